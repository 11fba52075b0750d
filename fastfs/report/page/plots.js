// The plots. `view` is one comparison, and `samples` has each sample's name and label.
const MOST_NAMED = 40;
const [COLD, MILD, HOT] = ["#2166ac", "#f7f7f7", "#b2182b"];

// The features of the table as dots, coloured by what was found. A click chooses one.
function featurePlot(figure, view, xs, ys, axes, named, choose) {
  const { sides, centre } = view.volcano;
  const shades = [GREY, BLUE, RED];
  const points = view.labels
    .map((name, row) => ({ name, row, x: xs[row], y: ys[row], shade: shades[sides[row]] }))
    .filter(({ x, y }) => Number.isFinite(x) && Number.isFinite(y));
  const kinds = ["q ≥ 0.05", ...(centre ? [`below ${centre}`, `above ${centre}`] : ["down", "up"])];
  key(figure, shades.map((shade, side) => [shade, `${kinds[side]} (${count(points.filter((p) => p.shade === shade).length)})`]));
  const chart = new Chart(figure, axes);
  chart.dots(points, points.length > 2000 ? 4 : 6);
  chart.names(points.slice(0, named), points.slice(0, 5000));
  chart.explore(points, (point) => point.name, (point) => choose(point.row));
  const ring = chart.ring(null);
  chart.mark = (row) => chart.ring(points.find((point) => point.row === row), ring);
  return chart;
}

function around(centre, values) {
  const reach = 1.08 * extent([0, ...values.map((x) => Math.abs(x - centre))])[1];
  return [centre - reach, centre + reach];
}

const onlyBest = (view) => (view.labels.length < view.total ? ` Only the ${view.noun}s of the table are drawn.` : "");

function onlySome({ names, total, evenly }) {
  const how = evenly ? "drawn evenly from the classes" : "drawn at random";
  return names.length < total ? ` These are ${count(names.length)} of the ${count(total)} samples, ${how}.` : "";
}

function volcano(figure, view, choose) {
  const effect = view.column(view.volcano.effect);
  const heights = numbers(view.volcano.heights);
  const zeros = heights.includes(Infinity);
  const top = extent([0, ...heights])[1] * (zeros ? 1.1 : 1);
  caption(figure, "Effect and evidence", `Choose a dot, or a ${view.noun} in the table.${zeros ? " A p of zero is at the top." : ""}${onlyBest(view)}`);
  const axes = { x: around(view.volcano.centre, effect.values), y: [0, 1.1 * top], height: 310, xTitle: view.volcano.title, yTitle: `−log10 p (${view.test})` };
  return featurePlot(figure, view, effect.values, heights.map((y) => Math.min(y, top)), axes, 10, choose);
}

function maPlot(figure, view, choose) {
  const [means, effect] = [view.column("mean").values, view.column(view.volcano.effect)];
  caption(figure, "MA plot", `The grey cloud should lie on zero at every level of expression.${onlyBest(view)}`);
  const axes = { x: padded(means, 0.03), y: around(0, effect.values), xTitle: "mean log2 counts per million", yTitle: effect.meaning };
  const chart = featurePlot(figure, view, means, effect.values, axes, 0, choose);
  for (const level of new Set([view.threshold, -view.threshold])) chart.line(axes.x.map((x) => [x, level]), INK);
  return chart;
}

function histogram(figure, { histogram: bars, test, threshold, noun }) {
  const level = threshold ? "With a fold-change threshold, unchanged genes pile up at p = 1." : "Elsewhere the bars should be level.";
  caption(figure, "P-values", `Real effects make a peak at zero. ${level}`);
  key(figure, [[RED, `if no ${noun} mattered`]]);
  const chart = new Chart(figure, { x: [0, 1], y: [0, 1.06 * Math.max(1, ...bars)], xTitle: `p (${test})`, yTitle: `${noun}s` });
  const width = (chart.right - chart.left) / bars.length - 1.5;
  bars.forEach((n, bin) => chart.line([0, n].map((y) => [(bin + 0.5) / bars.length, y]), BLUE, { "stroke-width": width }));
  chart.line([0, 1].map((x) => [x, mean(bars)]), RED, { "stroke-dasharray": "5 4", "stroke-width": 1.5 });
}

function meanVariance(figure, { trend, curve }) {
  caption(figure, "Mean-variance trend", "The test relies on it, and it should fall. If it first rises, raise min_count.");
  const [xs, ys, levels] = [trend.x, trend.y, curve.y].map(numbers);
  const yTitle = "square root of the standard deviation";
  const chart = new Chart(figure, { x: padded(xs, 0.03), y: [0, padded(ys)[1]], xTitle: "mean log2 count", yTitle });
  chart.dots(xs.map((x, n) => ({ x, y: ys[n], shade: GREY })).filter(({ x, y }) => Number.isFinite(x + y)), 3.5);
  chart.line(numbers(curve.x).map((x, n) => [x, levels[n]]), RED, { "stroke-width": 2 });
}

// Each sample with its name, label and colour, and the key to the colours.
function labelled({ names, labels, groups, label: title }) {
  const values = numbers(labels);
  const [low, high] = extent(values);
  const shade = (label) => {
    if (!(groups.length ? label >= 0 : Number.isFinite(label))) return GREY;
    return groups.length || !title ? colour(label) : mix("#f2c14e", "#1b3a6b", (label - low) / (high - low));
  };
  const said = (label) => (groups.length ? groups[label] ?? "not compared" : `${title} ${short(label)}`);
  const members = names.map((name, place) => {
    const label = values[place];
    return { name, place, label, shade: shade(label), said: title ? `${name} (${said(label)})` : name };
  });
  const shown = groups.length ? [...groups.keys()] : title ? [low, high] : [];
  return [members, shown.map((label) => [shade(label), said(label)])];
}

function samplePlot(figure, samples, xTitle, yTitle, tell, reaching = { x: [], y: [] }) {
  const [[members, colours], xs, ys] = [labelled(samples), numbers(samples.x), numbers(samples.y)];
  const points = members.map((member, n) => ({ ...member, x: xs[n], y: ys[n] }));
  key(figure, colours);
  const chart = new Chart(figure, { x: padded([...xs, ...reaching.x], 0.1), y: padded([...ys, ...reaching.y], 0.1), xTitle, yTitle });
  chart.dots(points, points.length > 200 ? 5 : 9);
  const suspects = points.filter((point) => samples.flagged.includes(point.place));
  for (const point of suspects) chart.ring(point).classList.add("flagged");
  chart.names([...new Set([...suspects, ...(points.length > MOST_NAMED ? [] : points)])], points);
  chart.explore(points, tell);
}

function components(figure, samples) {
  caption(figure, "Principal components", "Found without the label, so a swapped sample lies among the wrong colour. Point at a dot for its name." + onlySome(samples));
  const titles = samples.shares.map((share, n) => `PC ${n + 1} (${Math.round(100 * share)}% of the variance)`);
  samplePlot(figure, samples, ...titles, (point) => point.said);
}

function libraries(figure, samples) {
  caption(figure, "Library sizes", "A factor far from 1 marks a sample of unusual composition.");
  const tell = ({ said, x, y }) => `${said}: about ${short(+x.toPrecision(3))} reads, factor ${short(y)}`;
  samplePlot(figure, samples, "reads", "normalisation factor", tell, { x: [0], y: [0.9, 1.1] });
}

function rocCurves(figure, view, samples) {
  const { groups, labels, values } = samples;
  caption(figure, "ROC curves", `The best ${view.noun}s. One that is lower in ${groups[1]} lies under the diagonal.${onlySome(samples)}`);
  const rows = [...view.slots.keys()].slice(0, 5).filter((row) => view.slots[row] >= 0);
  key(figure, rows.map((row) => [colour(row), view.labels[row]]));
  const titles = { xTitle: `false positive rate (${groups[0]})`, yTitle: `true positive rate (${groups[1]})` };
  const chart = new Chart(figure, { x: [-0.02, 1.02], y: [-0.02, 1.02], ...titles });
  chart.line([[0, 0], [1, 1]], GREY, { "stroke-dasharray": "5 4" });
  const codes = numbers(labels);
  for (const row of rows) {
    const own = numbers(values[view.slots[row]]);
    const parts = [0, 1].map((code) => own.filter((x, place) => codes[place] === code && !Number.isNaN(x)));
    const rates = (least) => parts.map((part) => part.filter((x) => x >= least).length / (part.length || 1));
    chart.line([...parts.flat().sort(ascending).map(rates), [0, 0]], colour(row), { "stroke-width": 2, class: "roc" });
  }
}

function heatMap(figure, view, samples, choose) {
  const rows = [...view.slots.keys()].slice(0, 30).filter((row) => view.slots[row] >= 0);
  caption(figure, "Heat map", `The best ${view.noun}s, each standardised across the samples. Missing values are grey.${onlySome(samples)}`);
  const [members, colours] = labelled(samples);
  members.sort((a, b) => a.label - b.label);
  key(figure, [[`linear-gradient(90deg, ${COLD}, ${MILD}, ${HOT})`, "from −2.5 to 2.5 standard deviations"], ...colours]);
  const grid = add(figure, "div", { class: "heat" });
  const strip = (shades) => {
    const pen = add(grid, "canvas", { width: shades.length, height: 1 }).getContext("2d");
    shades.forEach((shade, x) => Object.assign(pen, { fillStyle: shade }).fillRect(x, 0, 1, 1));
    return pen.canvas;
  };
  add(grid, "span", {}, samples.label);
  const band = strip(members.map((member) => member.shade));
  band.className = "band";
  const lines = rows.map((row) => {
    const values = numbers(samples.values[view.slots[row]]);
    const known = values.filter(Number.isFinite);
    const middle = mean(known);
    const spread = Math.sqrt(mean(known.map((x) => (x - middle) ** 2))) || 1;
    const scores = members.map(({ place }) => (values[place] - middle) / spread);
    // Features go by the class in which they peak, or by the half of a continuous label.
    const parts = samples.groups.length ? samples.groups.map(() => []) : [[], []];
    scores.forEach((z, n) => parts[samples.groups.length ? members[n].label : +(2 * n >= scores.length)].push(z || 0));
    const means = parts.map((part) => (part.length ? mean(part) : -Infinity));
    return { row, scores, peak: means.indexOf(Math.max(...means)) };
  });
  for (const { row, scores } of lines.sort((a, b) => a.peak - b.peak)) {
    add(grid, "button", { class: "link" }, view.labels[row]).onclick = () => choose(row);
    strip(scores.map((z) => (Number.isFinite(z) ? mix(MILD, z < 0 ? COLD : HOT, Math.min(1, Math.abs(z) / 2.5)) : GREY)));
  }
  const width = band.clientWidth / members.length;
  if (width >= 13) columnNames(grid, members.map((member) => member.name), width);
}

// One feature's values: in each class, against a continuous label, or as survival curves.
function featureValues(figure, samples, values) {
  const points = labelled(samples)[0]
    .map((member) => ({ ...member, x: member.label, y: values[member.place] }))
    .filter(({ y }) => Number.isFinite(y));
  const said = [onlySome(samples)];
  if (points.length < values.length) said.push(`Samples without a value: ${count(values.length - points.length)}.`);
  if (!points.length) return said;
  if (samples.events) return [...said, survival(figure, samples, points)];
  const axes = { y: padded(points.map(({ y }) => y)), xTitle: samples.label, yTitle: samples.unit, height: 250 };
  const classes = samples.label ? samples.groups : ["all samples"];
  let chart;
  if (classes.length) {
    const parts = classes.map((_, code) => points.filter(({ label }) => label === code));
    chart = new Chart(figure, { ...axes, classes: classes.map((name, code) => `${name} (${count(parts[code].length)})`) });
    said.push(strips(chart, parts, samples.blocks));
  } else {
    chart = new Chart(figure, { ...axes, x: padded(points.map(({ x }) => x)) });
    for (const point of points) point.shade = BLUE;
  }
  chart.dots(points, points.length > 100 ? 4.5 : 9);
  for (const point of points) if (samples.flagged.includes(point.place)) chart.ring(point).classList.add("flagged");
  chart.explore(points, (point) => `${point.said}: ${short(point.y)}`);
  return [...said, samples.adjusted ? "The test is adjusted, but these values are not." : ""];
}

// Spreads each class's points sideways, and draws what goes under them.
function strips(chart, parts, blocks) {
  const joined = new Map();
  parts.forEach((part, code) => {
    if (blocks) part.sort((a, b) => blocks[a.place] - blocks[b.place]);
    part.forEach((point, n) => {
      point.x = code + 0.4 * ((part.length < 10 ? (n + 0.5) / part.length : (n * 0.618) % 1) - 0.5);
      if (blocks) joined.set(blocks[point.place], [...(joined.get(blocks[point.place]) ?? []), [point.x, point.y]]);
    });
  });
  for (const block of joined.values()) chart.line(block, GREY, { opacity: joined.size > 20 ? 0.4 : 1 });
  parts.forEach((part, code) => {
    const values = part.map(({ y }) => y);
    const [left, right, low, high] = [code - 0.3, code + 0.3, quantile(values, 0.25), quantile(values, 0.75)];
    if (values.length >= 10) chart.line([[left, low], [left, high], [right, high], [right, low], [left, low]], INK, { opacity: 0.5 });
    if (values.length) chart.line([left, right].map((x) => [x, mean(values)]), INK, { "stroke-width": 2, class: "mean" });
  });
  const boxes = parts.some((part) => part.length >= 10) ? ", and boxes quartiles" : "";
  return `Bars are means${boxes}.${blocks ? " Lines join the samples of a pair, block or donor." : ""}`;
}

function survival(figure, { events, label }, points) {
  const middle = quantile(points.map(({ y }) => y), 0.5);
  const above = points.some(({ y }) => y > middle) ? (y) => y > middle : (y) => y >= middle;
  const halves = [[BLUE, "low", false], [RED, "high", true]]
    .map(([shade, name, high]) => [shade, name, points.filter(({ y }) => above(y) === high)])
    .filter(([, , half]) => half.length);
  key(figure, halves.map(([shade, name, half]) => [shade, `${name} (${count(half.length)}; ${count(half.filter((p) => events[p.place]).length)} events)`]));
  const times = extent([0, ...points.map(({ x }) => x)]);
  const chart = new Chart(figure, { x: times, y: [0, 1.03], xTitle: label, yTitle: "share without the event", height: 250 });
  for (const [shade, , half] of halves) {
    // At equal times, those who were censored are still at risk of the events.
    half.sort((a, b) => a.x - b.x || events[b.place] - events[a.place]);
    let share = 1;
    const steps = [[times[0], 1]];
    half.forEach(({ x, place }, gone) => {
      steps.push([x, share]);
      if (events[place]) steps.push([x, (share *= 1 - 1 / (half.length - gone))]);
      else chart.line([[x, share - 0.015], [x, share + 0.015]], shade);
    });
    chart.line(steps, shade, { "stroke-width": 2, class: "curve" });
  }
  return "Kaplan-Meier curves below and above the median, without covariates. Ticks are censored times. The best of many look better here than they will on new patients.";
}
