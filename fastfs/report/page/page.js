// The table, the chosen feature, and the switch between comparisons. All rows live in arrays, and
// only one page of them in the document, so size does not slow it.
const PAGE = 20;
const find = (selector) => document.querySelector(selector);
const sections = [...document.querySelectorAll(".comparison")];
const [table, box, menu] = [find("#features table"), find("#search"), find("#switch select")];
const collator = new Intl.Collator(undefined, { numeric: true });
let report, view, chosen, chosenName, sorted, matching, start;
let order = { name: "#", rising: true };
let charts = [];

async function unpacked() {
  const bytes = Uint8Array.from(atob(find("#data").textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function viewOf(comparison) {
  const ranks = { name: "#", numeric: true, cells: comparison.slots.map((_, row) => row + 1).join("\n") };
  const columns = [ranks, ...comparison.columns].map((column) => {
    const cells = column.cells.split("\n").slice(0, comparison.slots.length);
    return { ...column, cells, values: column.numeric ? numbers(column.cells) : cells };
  });
  const column = (name) => columns.find((each) => each.name === name);
  const [names, symbols] = [columns[1].cells, column("symbol")?.cells ?? []];
  const labels = names.map((name, row) => symbols[row] || name);
  const lowered = names.map((name, row) => `\n${name}\n${symbols[row] ?? ""}\n`.toLowerCase());
  return { ...comparison, ...report.studies[comparison.study], columns, column, names, labels, lowered };
}

// The search, the order and the chosen feature carry over to the next comparison.
function compare(place) {
  view = viewOf(report.comparisons[place]);
  chosen = Math.max(0, view.names.indexOf(chosenName));
  sections.forEach((section, n) => (section.hidden = n !== place));
  document.querySelectorAll(".overview tbody tr").forEach((line, n) => (line.ariaCurrent = n === place));
  document.querySelectorAll(".dots .text .link").forEach((name) => (name.closest("tr").ariaCurrent = +name.dataset.class === place));
  menu.selectedIndex = place;
  sections[place].querySelector(".best").after(find("#explorer"));
  const shown = view.names.length;
  const among = view.cut ? "" : ` of ${count(view.total)}`;
  find("#features h2").textContent = shown < view.total || view.cut ? `The best ${count(shown)}${among} ${view.noun}s` : `All ${view.noun}s`;
  table.tHead.rows[0].replaceChildren();
  for (const column of view.columns) {
    const heading = add(table.tHead.rows[0], "th", { class: column.numeric ? "" : "text" });
    const button = add(heading, "button", { title: `Sort by ${column.name}` }, column.meaning || column.name);
    button.onclick = () => sort(column, heading.ariaSort !== "ascending");
  }
  const same = view.column(order.name);
  sort(same ?? view.columns[0], same ? order.rising : true);
  plot();
}

function sort(column, rising) {
  order = { name: column.name, rising };
  const [{ values }, sign] = [column, rising ? 1 : -1];
  const before = column.numeric ? ascending : collator.compare;
  const missing = (row) => Number.isNaN(values[row]) || values[row] === "";
  sorted = [...view.names.keys()].sort((a, b) => missing(a) - missing(b) || sign * before(values[a], values[b]));
  view.columns.forEach((each, n) => {
    table.tHead.rows[0].cells[n].ariaSort = each !== column ? null : rising ? "ascending" : "descending";
  });
  search();
}

// A name that is typed in full comes before those that only contain it.
function search() {
  const typed = box.value.trim().toLowerCase();
  const wanted = [typed, ...typed.split(",").map((word) => word.trim()).filter(Boolean)];
  const found = sorted.filter((row) => wanted.some((word) => view.lowered[row].includes(word)));
  const exact = (row) => Boolean(typed) && wanted.some((word) => view.lowered[row].includes(`\n${word}\n`));
  matching = [...found.filter(exact), ...found.filter((row) => !exact(row))];
  turnTo(0);
}

function turnTo(first) {
  start = first;
  const rows = matching.slice(start, start + PAGE);
  table.tBodies[0].replaceChildren();
  for (const row of rows) {
    const line = add(table.tBodies[0], "tr", { "aria-current": row === chosen });
    view.columns.forEach(({ cells, numeric }, n) => {
      const cell = add(line, "td", { class: numeric ? "" : "text" });
      (n === 1 ? add(cell, "button", { class: "link" }) : cell).append(cells[row]);
    });
    line.onclick = () => choose(row);
  }
  find("#status").textContent = rows.length
    ? `${count(start + 1)} to ${count(start + rows.length)} of ${count(matching.length)}`
    : `No name matches. A ${view.noun} that was filtered out is not listed.`;
  find("#previous").disabled = start === 0;
  find("#next").disabled = start + PAGE >= matching.length;
}

function choose(row, reveal = true) {
  [chosen, chosenName] = [row, view.names[row]];
  [...table.tBodies[0].rows].forEach((line, n) => (line.ariaCurrent = matching[start + n] === row));
  describe();
  // On a narrow screen, and from the plots further down, the values would be out of sight.
  const { top } = find("#chosen").getBoundingClientRect();
  if (reveal && (top < -150 || top > innerHeight - 200)) find("#chosen").scrollIntoView();
}

function describe() {
  const [figure, slot, { samples }] = [find("#chosen"), view.slots[chosen], view];
  figure.hidden = !view.names.length;
  if (figure.hidden) return;
  const name = view.labels[chosen] === view.names[chosen] ? "" : `${view.names[chosen]}, `;
  caption(figure, view.labels[chosen], `${name}number ${count(chosen + 1)} of ${count(view.total)}`);
  let said = ["This report was written without the samples' values."];
  if (samples && slot >= 0) said = featureValues(figure, samples, numbers(samples.values[slot]));
  else if (samples) said = [];
  const carried = view.slots.indexOf(-1);
  if (samples && carried >= 0) said.push(`To keep this file small, it has values for the best ${count(carried)} ${view.noun}s.`);
  add(figure, "p", { class: "aside" }, said.join(" "));
  const list = add(figure, "dl");
  for (const column of view.columns.slice(2).filter((each) => each.name !== "symbol" && each.cells[chosen])) {
    add(list, "dt", {}, column.meaning || column.name);
    add(list, "dd", {}, column.cells[chosen]);
  }
  for (const chart of charts) chart.mark(chosen);
}

function plot() {
  const { samples } = view;
  const wanted = [
    view.components && ((figure) => components(figure, view.components)),
    view.histogram && ((figure) => histogram(figure, view)),
    view.volcano?.ma && ((figure) => charts.push(maPlot(figure, view, choose))),
    samples?.groups.length === 2 && !view.libraries && ((figure) => rocCurves(figure, view, samples)),
    view.libraries && ((figure) => libraries(figure, view.libraries)),
    view.trend && ((figure) => meanVariance(figure, view)),
  ].filter(Boolean);
  find("#volcano").hidden = !view.volcano;
  charts = view.volcano ? [volcano(find("#volcano"), view, choose)] : [];
  find("#plots").replaceChildren();
  // A figure knows its width only when all are in place.
  wanted.map(() => add(find("#plots"), "figure")).forEach((figure, n) => wanted[n](figure));
  // A censored time is no value to sort samples by.
  if (samples && !samples.events) heatMap(add(find("#plots"), "figure", { class: "wide" }), view, samples, choose);
  describe();
}

function step(event) {
  const line = event.target.closest("tr");
  const next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button").focus();
  choose(matching[start + next.sectionRowIndex], false);
}

unpacked().then((content) => {
  report = content;
  for (const part of document.querySelectorAll("#plain, .best")) part.hidden = true;
  find("#explorer").hidden = find("#plots").hidden = false;
  document.querySelectorAll(".overview tbody tr").forEach((line, place) => {
    const name = line.cells[0].firstChild ?? "";
    add(menu, "option", {}, line.cells[0].textContent);
    add(line.cells[0], "button", { class: "link" }, name);
    line.onclick = () => compare(place);
  });
  for (const name of document.querySelectorAll(".dots .link")) {
    name.onclick = () => {
      compare(+name.dataset.class);
      choose(+(name.dataset.row ?? 0), false);
      sections[name.dataset.class].scrollIntoView();
    };
  }
  find("#switch").hidden = sections.length < 2;
  menu.onchange = () => compare(menu.selectedIndex);
  box.oninput = search;
  box.onkeydown = (event) => {
    if (event.key === "Enter" && matching.length) choose(matching[0]);
  };
  table.tBodies[0].onkeydown = step;
  find("#previous").onclick = () => turnTo(start - PAGE);
  find("#next").onclick = () => turnTo(start + PAGE);
  compare(0);
  let width = innerWidth;
  onresize = () => {
    if (width !== innerWidth) plot();
    width = innerWidth;
  };
});
