// The table of utterances. What it shows is held in the address, so that Back and reloading return to it.
const PAGE_ROWS = 50;
const USUAL = {
  search: "",
  filter: "all",
  sort: "errors",
  rising: "",
  page: "1",
  confusion: "",
  speaker: "",
};
const TERMS = {
  normalised_score: "Ranked by",
  score: "Score",
  acoustic: "Acoustic",
  lm: "LM",
  word_count: "Words",
  bias: "Bias",
  rescore: "Rescore",
};
const FILTERS = {
  wrong: (row) => row.errors > 0,
  better: (row) => row.change < 0,
  worse: (row) => row.change > 0,
  mendable: (row) => row.oracle !== null && row.oracle < row.errors,
  search: (row) => row.tags.includes("search error"),
  left: (row) => row.tags.includes("left the constraint"),
};
const sorters = [...document.querySelectorAll("[data-sort]")];
const naturally = new Intl.Collator(undefined, { numeric: true }).compare;
const rows = [];
let view,
  pattern,
  shown = [],
  opened = new Set();

async function unpack(name) {
  const holder = $(name);
  if (holder.type === "application/json") return JSON.parse(holder.textContent);
  const binary = atob(holder.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < binary.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

function isSought(piece) {
  const confusion = report.confusions[view.confusion];
  return (
    confusion &&
    typeof piece !== "string" &&
    piece[0] === confusion.reference &&
    piece[1] === confusion.output
  );
}

function figure(text, name, style = "") {
  const cell = element("td", style, text);
  cell.dataset.name = name;
  return cell;
}

function listOf({ reference, texts, errors, chosen, terms }) {
  const names = Object.keys(terms),
    best = errors.indexOf(Math.min(...errors));
  return element(
    "table",
    "",
    element(
      "thead",
      "",
      element(
        "tr",
        "",
        element("th", "label", "Rank"),
        element("th", "label text", "Hypothesis"),
        [...names.map((name) => TERMS[name]), "Errors"].map((name) => element("th", "", name)),
      ),
    ),
    element(
      "tbody",
      "",
      texts.map((text, rank) =>
        element(
          "tr",
          rank === best ? "marked" : "",
          element("td", "label rank", rank + 1, rank === chosen ? element("span", "tag", "output") : []),
          element("td", "label text", alignment(align(reference, text), pattern)),
          names.map((name) =>
            figure(terms[name][rank]?.toFixed(name === "word_count" ? 0 : 2) ?? "", TERMS[name], name),
          ),
          figure(errors[rank], "Errors"),
        ),
      ),
    ),
  );
}

async function showLists(row, line, button) {
  button.ariaExpanded = String(opened.has(row.id));
  const lists = opened.has(row.id) ? (await unpack(`lists-${row.block}`))[row.place] : [];
  if (line.nextSibling?.matches(".list")) line.nextSibling.remove();
  if (!opened.has(row.id)) return;
  const isReordered = report.settings.decoder && lists.some((list) => list.chosen > 0);
  const why = "These lists come from a wider search than the output did, and it found a higher score.";
  const cell = element("td", "", lists.map(listOf), isReordered ? element("p", "", why) : []);
  cell.colSpan = line.cells.length;
  line.after(element("tr", "list", cell));
}

function lineOf(row) {
  const systems = row.baseline
    ? [
        ["Output", row.pieces],
        ["Baseline", row.baseline],
      ]
    : [["", row.pieces]];
  const texts = {
    rate: `${(100 * row.rate).toFixed(1)}%`,
    change: row.change > 0 ? `+${row.change}` : row.change < 0 ? `−${-row.change}` : row.change,
  };
  const button = element("button", "", `${row.listed}-best`);
  const line = element(
    "tr",
    "",
    element(
      "td",
      "label id",
      element("bdi", "", row.id),
      row.speaker ? element("span", "speaker", row.speaker) : [],
      row.tags.map((tag) => element("span", "tag", tag)),
    ),
    element(
      "td",
      "label text",
      systems.map(([name, pieces]) => [
        name ? element("span", "system", name) : [],
        alignment(pieces, pattern, name === "Baseline" ? undefined : isSought),
      ]),
    ),
    sorters
      .slice(1)
      .map(({ dataset: { sort }, textContent }) =>
        figure(
          texts[sort] ?? row[sort] ?? "",
          textContent,
          sort === "change" && row.change ? (row.change < 0 ? "better" : "worse") : "",
        ),
      ),
    element("td", "", row.listed > 1 ? button : []),
  );
  button.onclick = () => {
    if (!opened.delete(row.id)) opened.add(row.id);
    showLists(row, line, button);
    remember();
  };
  return { line, finish: () => showLists(row, line, button) };
}

function select() {
  pattern = patternOf(normalised(view.search));
  const idPattern = patternOf(view.search),
    speaker = report.by_group?.[view.speaker],
    confusion = report.confusions[view.confusion];
  const textsOf = (row) =>
    [row.pieces, row.baseline ?? []].flatMap((pieces) => [sideOf(pieces, 0), sideOf(pieces, 1)]).join("\n");
  const isFound = (row) =>
    row.id.search(idPattern) >= 0 || (pattern && (row.texts ??= textsOf(row)).search(pattern) >= 0);
  shown = rows.filter(
    (row) =>
      (FILTERS[view.filter]?.(row) ?? true) &&
      (!speaker || row.speaker === speaker.name) &&
      (!confusion || row.pieces.some(isSought)) &&
      (!idPattern || isFound(row)),
  );
  const compare = view.sort === "id" ? naturally : (one, other) => (one ?? 0) - (other ?? 0);
  shown.sort((one, other) => (view.rising ? 1 : -1) * compare(one[view.sort], other[view.sort]));
  const narrowed = confusion
    ? `${confusion.reference || "(inserted)"} → ${confusion.output || "(deleted)"}`
    : speaker?.name;
  $("narrowed").hidden = !narrowed;
  $("narrowed").textContent = `Only ${narrowed} ✕`;
}

const pageNumber = () => Math.max(1, Math.min(parseInt(view.page) || 1, Math.ceil(shown.length / PAGE_ROWS)));

function draw() {
  select();
  const first = (pageNumber() - 1) * PAGE_ROWS,
    lines = shown.slice(first, first + PAGE_ROWS).map(lineOf);
  $("rows").replaceChildren(...lines.map(({ line }) => line));
  const loading = rows.length < report.utterances ? ", loading more…" : "";
  const [from, to, of] = [first + 1, first + lines.length, shown.length].map((number) =>
    number.toLocaleString("en"),
  );
  $("count").textContent = (lines.length ? `${from}–${to} of ${of}` : "No match") + loading;
  // A button that is really disabled would lose the keyboard's focus.
  $("previous").ariaDisabled = String(first === 0);
  $("next").ariaDisabled = String(first + PAGE_ROWS >= shown.length);
  $("filter").value = view.filter;
  if ($("search").value !== view.search) $("search").value = view.search;
  for (const button of sorters)
    button.parentNode.ariaSort =
      button.dataset.sort !== view.sort ? null : view.rising ? "ascending" : "descending";
  return Promise.all(lines.map(({ finish }) => finish()));
}

function remember() {
  history.replaceState({ scrollY, opened: [...opened] }, "");
}

function go(changes, amend = false) {
  remember();
  view = { ...view, page: "1", ...changes };
  const address = new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== USUAL[name]));
  history[amend ? "replaceState" : "pushState"](null, "", `#${address}`);
  draw();
}

async function restore() {
  const state = history.state;
  view = { ...USUAL, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  opened = new Set(state?.opened);
  await draw();
  if (state) scrollTo(0, state.scrollY);
  else if (location.hash) $("utterances").scrollIntoView();
}

function turn(button, pages) {
  if (button.ariaDisabled === "true") return;
  go({ page: String(pageNumber() + pages) });
  $("utterances").scrollIntoView();
}

async function load() {
  // This script follows the first block, so the others are still being read.
  const parsed = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  const placeWas = location.hash,
    state = history.state;
  for (let block = 0; $(`rows-${block}`); block++) {
    (await unpack(`rows-${block}`)).forEach((row, place) =>
      rows.push({ ...row, block, place, rate: row.errors / (row.length || 1) }),
    );
    if (block === 0) await restore().then(() => parsed);
  }
  await draw();
  if (placeWas && state && location.hash === placeWas) scrollTo(0, state.scrollY);
}

for (const button of sorters)
  button.onclick = () => {
    const sort = button.dataset.sort,
      rising = sort === view.sort ? !view.rising : sort === "id";
    go({ sort, rising: rising ? "yes" : "" });
  };
for (const link of document.querySelectorAll("a[href^='#']"))
  link.onclick = (event) => {
    event.preventDefault();
    go({ ...USUAL, ...Object.fromEntries(new URLSearchParams(link.hash.slice(1))) });
    $("utterances").scrollIntoView();
    $("narrowed").focus({ preventScroll: true });
  };
$("narrowed").onclick = () => {
  go({ confusion: "", speaker: "" });
  $("filter").focus();
};
// A search is one step of the history, however many keys it takes.
$("search").oninput = () => go({ search: $("search").value }, view.search !== "");
$("filter").onchange = () => go({ filter: $("filter").value });
$("previous").onclick = () => turn($("previous"), -1);
$("next").onclick = () => turn($("next"), 1);
history.scrollRestoration = "manual";
addEventListener("popstate", restore);
addEventListener("scrollend", remember);
load();
