"use strict";
// Aligning, searching and showing texts. Users' text enters the page through text nodes alone.
// An alignment is a list of pieces: a text that is right, or a [reference, output] pair.
const $ = (id) => document.getElementById(id);
const report = JSON.parse($("report").textContent);
const gap = report.metric === "wer" ? " " : "";
const LETTER = String.raw`[\p{L}\p{N}\p{M}]`;
const UNSPACED =
  /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Thai}\p{sc=Laoo}\p{sc=Tibt}\p{sc=Mymr}\p{sc=Khmr}]/u;
const MOST_CELLS = 4e6;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(Infinity)) made.append(child);
  return made;
}

function folded(text) {
  const composed = text.normalize("NFC").replaceAll("’", "'");
  return report.normalisation.turkic
    ? composed.toLocaleLowerCase("tr")
    : composed.replaceAll("İ", "i").toLowerCase();
}

// As normalisation.py does it.
function withoutPunctuation(text) {
  const marks = new RegExp(
    String.raw`((?<=${LETTER})'(?=${LETTER})|(?<=\d)[.,:](?=\d))|([\p{Pd}/…])|\p{P}`,
    "gu",
  );
  return text.replace(marks, (_, kept, parting) => kept ?? (parting ? " " : ""));
}

const bare = (text) => withoutPunctuation(folded(text)).trim();
const spellings = new Map(
  JSON.parse($("spellings").textContent).flatMap(([from, to]) => [
    [bare(from), to],
    [folded(from), to],
  ]),
);

// The longest run of words that has a known spelling takes it. Any other word loses its case and its marks.
function normalised(query) {
  const words = folded(query).split(/\s+/),
    done = [];
  const plain = report.normalisation.punctuation === "ignored" ? bare : folded;
  const spelling = (count) => {
    const phrase = words.slice(0, count).join(" ");
    return spellings.get(phrase) ?? spellings.get(bare(phrase));
  };
  while (words.length) {
    let count = words.length;
    while (count > 1 && spelling(count) === undefined) count--;
    done.push(spelling(count) ?? plain(words[0]));
    words.splice(0, count);
  }
  return done.join(" ");
}

// Matches the words whole and in any case; null if there are none.
function patternOf(text) {
  const words = text.split(/\s+/).filter(Boolean),
    letters = [...words.join("")];
  if (!words.length) return null;
  const isSpaced = (letter) => report.normalisation.spaces !== "ignored" && !UNSPACED.test(letter);
  const escaped = words.map((word) =>
    word
      .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
      .replace(/i/g, "[iİ]")
      .replace(/ı/g, "[ıI]"),
  );
  const before = isSpaced(letters[0]) ? `(?<!${LETTER}'?)` : "",
    after = isSpaced(letters.at(-1)) ? `(?!'?${LETTER})` : "";
  return new RegExp(before + escaped.join(before ? " " : " ?") + after, "giu");
}

const partOf = (piece, side) => (typeof piece === "string" ? piece : piece[side]);
const sideOf = (pieces, side) =>
  pieces
    .map((piece) => partOf(piece, side))
    .filter(Boolean)
    .join(gap);

// For each piece, which of its characters on that side lie in a match. A match may span several pieces.
function matched(pieces, side, pattern) {
  const whole = sideOf(pieces, side),
    flags = new Uint8Array(whole.length);
  if (pattern)
    for (const found of whole.matchAll(pattern)) flags.fill(1, found.index, found.index + found[0].length);
  let start = 0;
  return pieces.map((piece) => {
    const length = partOf(piece, side).length,
      own = flags.subarray(start, start + length);
    if (length) start += length + gap.length;
    return own;
  });
}

function highlighted(text, flags) {
  const nodes = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = flags.indexOf(1 - flags[start], start);
    if (end < 0) end = text.length;
    nodes.push(flags[start] ? element("mark", "", text.slice(start, end)) : text.slice(start, end));
  }
  return nodes;
}

// `isSought` picks the pairs to mark whole.
function alignment(pieces, pattern = null, isSought = () => false) {
  const flags = [0, 1].map((side) => matched(pieces, side, pattern));
  const nodes = pieces.flatMap((piece, place) => {
    const [said, heard] = flags.map((side) => side[place]);
    if (typeof piece === "string")
      return [
        highlighted(
          piece,
          said.map((flag, at) => flag | heard[at]),
        ),
      ];
    if (isSought(piece)) for (const side of [said, heard]) side.fill(1);
    return [
      piece[0] && element("del", "", highlighted(piece[0], said)),
      piece[1] && element("ins", "", highlighted(piece[1], heard)),
    ];
  });
  const line = element(
    "div",
    "words",
    nodes.filter(Boolean).map((node, place) => (place && gap ? [gap, node] : node)),
  );
  line.dir = "auto";
  return line;
}

// The page holds no alignments of N-best lists, since few are ever opened.
function align(reference, output) {
  const isCounted = (unit) => unit !== " " || report.normalisation.spaces !== "ignored";
  const units = (text) => (gap ? text.split(" ").filter(Boolean) : [...text].filter(isCounted));
  const said = units(reference),
    heard = units(output);
  if (said.length * heard.length > MOST_CELLS) return [output];
  const costs = [Uint32Array.from({ length: heard.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= said.length; i++) {
    const above = costs[i - 1],
      row = (costs[i] = new Uint32Array(heard.length + 1).fill(i));
    for (let j = 1; j <= heard.length; j++)
      row[j] = Math.min(above[j - 1] + (said[i - 1] !== heard[j - 1]), above[j] + 1, row[j - 1] + 1);
  }
  const runs = [];
  for (let i = said.length, j = heard.length; i || j;) {
    const right = i > 0 && said[i - 1] === heard[j - 1];
    const both = right || (i && j && costs[i][j] === costs[i - 1][j - 1] + 1);
    const deleted = !both && i && costs[i][j] === costs[i - 1][j] + 1;
    if (runs[0]?.right !== right) runs.unshift({ right, sides: [[], []] });
    if (both || deleted) runs[0].sides[0].unshift(said[--i]);
    if (!deleted) runs[0].sides[1].unshift(heard[--j]);
  }
  return runs.map(({ right, sides }) => (right ? sides[0].join(gap) : sides.map((side) => side.join(gap))));
}
