// All rows live in arrays, and only one page of them in the document, so size does not slow it.
"use strict";
const PAGE = 25;
const element = (id) => document.getElementById(id);
const table = element("features");
const given = JSON.parse(element("columns").textContent);
const names = given.names;
const symbols = given.symbols;
const lowered = names.map((name, row) => `${name}\n${symbols ? symbols[row] : ""}`.toLowerCase());
const columns = [
  ["rank", names.map((_, row) => row + 1)],
  ["feature", names],
  ...(symbols ? [["symbol", symbols]] : []),
  ...given.texts,
  ...given.numbers.map(([title, text]) => [title, text.split(",").map(Number)]),
];
const collator = new Intl.Collator(undefined, { numeric: true });
let sorted, matching, start;

function format(value) {
  if (typeof value === "string") return value;
  if (Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "-∞";
  if (Number.isInteger(value) || size >= 1000) return Math.round(value).toLocaleString("en");
  return size < 0.001 ? value.toExponential(1) : value.toPrecision(4);
}

function sort(column, ascending) {
  const values = columns[column][1];
  const sign = ascending ? 1 : -1;
  const compare = typeof values[0] === "string" ? collator.compare : (a, b) => (a > b) - (a < b);
  const missing = (row) => Number.isNaN(values[row]);
  sorted = [...names.keys()].sort(
    (a, b) => missing(a) - missing(b) || sign * compare(values[a], values[b]),
  );
  const headings = table.tHead.rows[0].cells;
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", ascending ? "ascending" : "descending");
  search();
}

function search() {
  const wanted = element("search").value.trim().toLowerCase();
  matching = sorted.filter((row) => lowered[row].includes(wanted));
  show(0);
}

function show(first) {
  start = first;
  const rows = matching.slice(start, start + PAGE);
  table.tBodies[0].replaceChildren();
  for (const row of rows) {
    const line = table.tBodies[0].insertRow();
    for (const [, values] of columns) line.insertCell().textContent = format(values[row]);
  }
  element("status").textContent = rows.length
    ? `${format(start + 1)} to ${format(start + rows.length)} of ${format(matching.length)}`
    : "No name matches";
  element("previous").disabled = start === 0;
  element("next").disabled = start + PAGE >= matching.length;
}

columns.forEach(([title], column) => {
  const heading = table.tHead.rows[0].appendChild(document.createElement("th"));
  heading.appendChild(document.createElement("button")).textContent = title;
  heading.onclick = () => sort(column, heading.getAttribute("aria-sort") !== "ascending");
});
table.classList.toggle("symbols", Boolean(symbols));
element("search").oninput = search;
element("previous").onclick = () => show(start - PAGE);
element("next").onclick = () => show(start + PAGE);
sort(0, true);
