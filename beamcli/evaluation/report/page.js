"use strict";
// Users' text enters the page through text nodes alone.
const PAGE_ROWS = 50;
const $ = (id) => document.getElementById(id);
const report = JSON.parse($("report").textContent);
const gap = report.metric === "wer" ? " " : "";
const rows = [];
const view = { key: "errors", direction: -1, page: 0, shown: [] };
const naturally = new Intl.Collator(undefined, { numeric: true }).compare;
const folded = (text) => text.normalize("NFC").toLowerCase();

async function unpack(name) {
  const holder = $(name);
  if (holder.type === "application/json") return JSON.parse(holder.textContent);
  const binary = atob(holder.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < binary.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  for (const child of children.flat()) made.append(child);
  return made;
}

function sideOf(row, side) {
  const parts = row.pieces.map((piece) => (typeof piece === "string" ? piece : piece[side]));
  return parts.filter(Boolean).join(gap);
}

function alignment(row) {
  return row.pieces.flatMap((piece) => {
    if (typeof piece === "string") return [piece, gap];
    const sides = [piece[0] && element("del", "", piece[0]), piece[1] && element("ins", "", piece[1])];
    return [...sides.filter(Boolean), gap];
  });
}

// Underlines the units of a hypothesis that lie outside its longest common subsequence with the reference.
function marked(text, reference) {
  const split = (whole) => (gap ? whole.split(" ") : [...whole]);
  const bare = (unit) => folded(unit).replace(/[\p{P}\s]/gu, "");
  const units = split(text), ours = units.map(bare), theirs = split(reference).map(bare);
  if (ours.length * theirs.length > 1e6) return [text];
  const common = [...ours, ""].map(() => new Uint16Array(theirs.length + 1));
  for (let i = ours.length - 1; i >= 0; i--)
    for (let j = theirs.length - 1; j >= 0; j--)
      common[i][j] = ours[i] === theirs[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  let j = 0;
  return units.flatMap((unit, i) => {
    while (j < theirs.length && ours[i] !== theirs[j] && common[i][j + 1] > common[i + 1][j]) j++;
    const right = ours[i] === theirs[j];
    if (right) j++;
    return [right || !ours[i] ? unit : element("ins", "", unit), gap];
  });
}

async function toggleList(row, line, button) {
  const open = button.ariaExpanded !== "true";
  button.ariaExpanded = String(open);
  if (!open) return line.nextSibling?.matches(".list") && line.nextSibling.remove();
  const entries = (await unpack(`lists-${row.block}`))[row.place];
  const best = entries.findIndex((entry) => entry[2] === row.oracle), reference = sideOf(row, 0);
  const headings = ["Rank", "Hypothesis", "Score", "Errors"];
  const table = element("table", "",
    element("tr", "", headings.map((name, column) => element("th", column === 1 ? "label" : "", name))),
    entries.map(([text, score, errors], rank) => element("tr", rank === best ? "marked" : "",
      element("td", "", rank + 1),
      element("td", "label text", marked(text, reference)),
      element("td", "", score === null ? "" : score.toFixed(2)),
      element("td", "", errors))));
  const cell = element("td", "", table);
  cell.colSpan = 7;
  line.after(element("tr", "list", cell));
}

function lineOf(row) {
  const button = element("button", "", `${row.listed}-best`);
  const line = element("tr", "",
    element("td", "label id", row.id, row.tags.map((tag) => element("span", "tag", tag))),
    element("td", "label text", alignment(row)),
    [row.length, row.errors, `${(100 * row.rate).toFixed(1)}%`, row.oracle].map((figure) => element("td", "", figure)),
    element("td", "", button));
  button.ariaExpanded = "false";
  button.onclick = () => toggleList(row, line, button);
  return line;
}

function draw() {
  const first = view.page * PAGE_ROWS, page = view.shown.slice(first, first + PAGE_ROWS);
  $("rows").replaceChildren(...page.map(lineOf));
  count();
}

function count() {
  const first = view.page * PAGE_ROWS, last = Math.min(first + PAGE_ROWS, view.shown.length);
  const [from, to, of] = [first + 1, last, view.shown.length].map((number) => number.toLocaleString("en"));
  const loading = rows.length < report.utterances ? ", loading more…" : "";
  $("count").textContent = (last ? `${from}–${to} of ${of}` : "No match") + loading;
  $("previous").disabled = view.page === 0;
  $("next").disabled = last >= view.shown.length;
}

function select() {
  const wanted = folded($("search").value.trim());
  const passes = {
    all: () => true,
    wrong: (row) => row.errors > 0,
    mendable: (row) => row.oracle < row.errors,
    search: (row) => row.tags.includes("search error"),
  }[$("filter").value];
  const matches = (row) => (row.haystack ??= folded([row.id, sideOf(row, 0), sideOf(row, 1)].join("\n"))).includes(wanted);
  const { key, direction } = view;
  const compare = key === "id" ? naturally : (one, other) => one - other;
  view.shown = rows.filter((row) => passes(row) && (!wanted || matches(row)));
  view.shown.sort((one, other) => direction * compare(one[key], other[key]));
  for (const button of document.querySelectorAll("[data-sort]"))
    button.parentNode.ariaSort = button.dataset.sort !== key ? null : direction > 0 ? "ascending" : "descending";
}

function restart() {
  view.page = 0;
  select();
  draw();
}

function turn(pages) {
  view.page += pages;
  draw();
  $("utterances").scrollIntoView();
}

async function load() {
  // This script follows the first block, so the others are still being read.
  const parsed = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  for (let block = 0; $(`rows-${block}`); block++) {
    (await unpack(`rows-${block}`)).forEach(([id, pieces, length, errors, oracle, listed, tags], place) =>
      rows.push({ id, pieces, length, errors, oracle, listed, tags, block, place, rate: errors / (length || 1) }));
    if (block === 0) {
      restart();
      await parsed;
    }
  }
  const before = view.shown;
  select();
  // Drawing again would close any list that is open, so it is done only if the rows on show have changed.
  const upTo = view.shown.slice(0, (view.page + 1) * PAGE_ROWS);
  if (upTo.every((row, place) => row === before[place])) count();
  else draw();
}

for (const button of document.querySelectorAll("[data-sort]"))
  button.onclick = () => {
    const key = button.dataset.sort;
    view.direction = key === view.key ? -view.direction : key === "id" ? 1 : -1;
    view.key = key;
    restart();
  };
$("search").oninput = $("filter").onchange = restart;
$("previous").onclick = () => turn(-1);
$("next").onclick = () => turn(1);
load();
