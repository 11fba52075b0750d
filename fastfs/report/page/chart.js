// Elements, and a chart with two axes. What a user wrote only ever becomes a text node. Titles,
// keys and the names of classes are HTML, which wraps, so that none is cut off.
"use strict";
const [BLUE, RED, GREY, INK] = ["#2a6fb0", "#d1495b", "#b4bcc6", "#3e4c59"];
const PALETTE = [BLUE, RED, "#2a9d8f", "#e9a23b", "#7b5ea7", "#8c6d53", "#e07bb5", "#6c7a89", "#93b23c", "#4cc3e0"];
const colour = (place) => PALETTE[place] ?? `hsl(${place * 137.5} 55% ${35 + (place % 3) * 12}%)`;
const mix = (from, to, share) => `color-mix(in oklab, ${from}, ${to} ${Math.round(100 * share)}%)`;

const count = (n) => n.toLocaleString("en");
const short = (x) => (Math.abs(x) >= 1000 && Math.abs(x) < 1e15 ? count(Math.round(x)) : `${+x.toPrecision(4)}`);
const numbers = (lines) => lines.split("\n").map((text) => Number(text.replace("inf", "Infinity")));
const ascending = (a, b) => (a > b) - (a < b);
const mean = (values) => values.reduce((sum, x) => sum + x, 0) / values.length;

function quantile(values, share) {
  const sorted = [...values].sort(ascending);
  const place = share * (sorted.length - 1);
  const below = sorted[Math.floor(place)];
  return below + (place % 1) * (sorted[Math.ceil(place)] - below);
}

function extent(values) {
  const finite = values.filter(Number.isFinite);
  const ends = [Math.min, Math.max].map((best) => finite.reduce((a, b) => best(a, b), finite[0] ?? 0));
  return ends[0] < ends[1] ? ends : [-1, 1].map((side) => ends[0] + side * (Math.abs(ends[0]) || 1));
}

function padded(values, share = 0.07) {
  const [low, high] = extent(values);
  return [low - share * (high - low), high + share * (high - low)];
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const add = (parent, tag, attributes = {}, ...children) =>
  parent.appendChild(filled(document.createElement(tag), attributes, children));
const draw = (parent, tag, attributes = {}, ...children) =>
  parent.appendChild(filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children));

function caption(figure, title, words) {
  figure.replaceChildren();
  const heading = add(figure, "figcaption");
  add(heading, "h2", {}, title);
  add(heading, "p", {}, words);
  return figure;
}

function key(figure, entries) {
  const list = add(figure, "ul", { class: "key" });
  for (const [shade, name] of entries) add(list, "li", { style: `--shade: ${shade}` }, name);
}

// Round numbers in a range, each with its label.
function ticks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((n) => (high - low) / (n * power) <= most);
  const first = Math.ceil(low / step);
  const places = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  const plain = step >= 1e-4 && step < 1e15;
  const format = { maximumSignificantDigits: 12, notation: step >= 1e4 && plain ? "compact" : plain ? "standard" : "scientific" };
  return places.map((at) => [at, at ? at.toLocaleString("en", format) : "0"]);
}

class Chart {
  // `x` and `y` are ranges. With `classes`, x has a column for each, centred on its number.
  constructor(figure, { x, y, xTitle, yTitle, classes, height = 270 }) {
    const levels = ticks(y, 6);
    const left = 12 + 7.5 * Math.max(1, ...levels.map(([, label]) => label.length));
    const least = left + 18 * (classes?.length ?? 0) + 8;
    const width = Math.max(figure.firstChild.clientWidth, least);
    const [right, top, bottom] = [width - 8, 8, height - (classes ? 4 : 22)];
    x ??= [-0.5, classes.length - 0.5];
    this.x = (value) => left + ((value - x[0]) / (x[1] - x[0])) * (right - left);
    this.y = (value) => bottom - ((value - y[0]) / (y[1] - y[0])) * (bottom - top);
    Object.assign(this, { figure, left, right, top, bottom, width });

    add(figure, "p", { class: "axis" }, `↑ ${yTitle}`);
    const frame = add(add(figure, "div", { class: "scroll" }), "div", { style: `width: ${width}px; --least: ${least}px`, class: "frame" });
    const described = { role: "img", "aria-label": `${yTitle} against ${xTitle}` };
    this.svg = draw(frame, "svg", { viewBox: `0 0 ${width} ${height}`, ...described });
    for (const [at, label] of levels) {
      this.line([[x[0], at], [x[1], at]], "#e9edf1");
      draw(this.svg, "text", { x: left - 6, y: this.y(at) + 4, "text-anchor": "end" }, label);
    }
    for (const [at, label] of classes ? [] : ticks(x, Math.max(5, width / 70))) {
      this.line([[at, y[0]], [at, y[1]]], "#e9edf1");
      const across = Math.min(Math.max(this.x(at), 4 * label.length), width - 4 * label.length);
      draw(this.svg, "text", { x: across, y: bottom + 16, "text-anchor": "middle" }, label);
    }
    if (classes) {
      const margins = `margin: 0 ${800 / width}% 0 ${(100 * left) / width}%`;
      columnNames(frame, classes, (right - left) / classes.length).style.cssText = margins;
    }
    add(figure, "p", { class: "axis across" }, classes ? xTitle : `${xTitle} →`);
  }

  line(points, stroke, look = {}) {
    const d = `M${points.map(([x, y]) => `${this.x(x)} ${this.y(y)}`).join("L")}`;
    return draw(this.svg, "path", { d, stroke, fill: "none", ...look });
  }

  // One path for each colour, and one dot for each pixel: 200,000 elements would stall the page.
  dots(points, size) {
    const paths = new Map([[GREY, new Set()]]);
    for (const { x, y, shade } of points) {
      if (!paths.has(shade)) paths.set(shade, new Set());
      paths.get(shade).add(`M${Math.round(this.x(x))} ${Math.round(this.y(y))}h0`);
    }
    const look = { "stroke-width": size, "stroke-linecap": "round", opacity: 0.75 };
    for (const [shade, spots] of paths) draw(this.svg, "path", { d: [...spots].join(""), style: `stroke: ${shade}`, ...look });
  }

  // Each name goes to the nearest place that covers no other, and none of the `dots`. If there is
  // none it is left out, and pointing shows it.
  names(points, dots) {
    const taken = dots.map((dot) => ({ x: this.x(dot.x), y: this.y(dot.y), w: 2, h: 2 }));
    const offsets = [-4, -3, -2, -1, 0, 1, 2, 3, 4]
      .flatMap((line) => [0, 8, -8, 30, -30, 60, -60, 100, -100].map((side) => [side, 13 * line]))
      .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));
    for (const point of points) {
      const [x, y] = [this.x(point.x), this.y(point.y)];
      const text = draw(this.svg, "text", { class: "name", "text-anchor": "middle" }, point.name);
      const [w, h] = [text.getComputedTextLength() / 2 + 2, 6.5];
      const inside = (at) => at.x - w >= this.left && at.x + w <= this.width && at.y > h && at.y + h < this.bottom;
      const clear = (at) => taken.every((t) => Math.abs(t.x - at.x) >= t.w + w || Math.abs(t.y - at.y) >= t.h + h);
      const free = offsets
        .map(([side, down]) => ({ x: x + side + Math.sign(side) * w, y: y + down, w, h, end: x + side }))
        .find((at) => inside(at) && clear(at));
      if (free) {
        taken.push(free);
        filled(text, { x: free.x, y: free.y + 4 }, []);
        this.svg.prepend(draw(this.svg, "path", { d: `M${x} ${y}L${free.end} ${free.y}`, stroke: "#8793a0", "stroke-width": 0.6 }));
      } else text.remove();
    }
  }

  ring(point, circle = draw(this.svg, "circle", { class: "ring", r: 7 })) {
    circle.style.display = point ? "" : "none";
    return point ? filled(circle, { cx: this.x(point.x), cy: this.y(point.y) }, []) : circle;
  }

  // Pointing at a dot tells of it, and a click chooses it.
  explore(points, tell, choose) {
    const [tip, circle] = [add(this.figure, "p", { class: "tip" }), this.ring(null)];
    const nearest = (event) => {
      const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
      let [best, least] = [null, 20];
      for (const point of points) {
        const distance = Math.hypot(this.x(point.x) - at.x, this.y(point.y) - at.y);
        if (distance < least) [best, least] = [point, distance];
      }
      return best;
    };
    const show = (point) => {
      this.ring(point, circle);
      tip.textContent = point ? tell(point) : "";
      this.svg.style.cursor = point && choose ? "pointer" : "";
      return point;
    };
    this.svg.onmousemove = (event) => show(nearest(event));
    this.svg.onmouseleave = () => show(null);
    this.svg.onclick = (event) => {
      const point = show(nearest(event));
      if (point) choose?.(point);
    };
  }
}

// Names under columns of equal width. They stand upright where a word would not fit.
function columnNames(parent, names, width) {
  const words = names.map((name) => name.match(/[^ _]*[ _]?/g));
  const upright = width < Math.min(7 * Math.max(...words.flat().map((word) => word.length)) + 4, 90);
  const list = add(parent, "div", { class: upright ? "columns upright" : "columns" });
  for (const name of words) {
    const parts = upright ? name : name.flatMap((word) => [word, document.createElement("wbr")]);
    add(add(list, "div"), "span", {}, ...parts);
  }
  return list;
}
