// Draws a Picture (plots/picture.py) as SVG. Text only ever enters the page as text nodes.

const SHAPES = {
  circle: "M-1 0a1 1 0 0 0 2 0a1 1 0 0 0-2 0",
  triangle: "M0-1.2L1.1 .8H-1.1z",
  square: "M-.85-.85H.85V.85H-.85z",
  diamond: "M0-1.2L1.2 0L0 1.2L-1.2 0z",
  wedge: "M0 1.2L1.1-.8H-1.1z",
};
const CROSS = "M0-4L5-9L9-5L4 0L9 5L5 9L0 4L-5 9L-9 5L-4 0L-9-5L-5-9z";

const maker = (namespace) => (tag, attributes = {}, ...children) => {
  const element = document.createElementNS(`http://www.w3.org/${namespace}`, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
};
const html = maker("1999/xhtml");
const svg = maker("2000/svg");

// Returns the maps from the picture's coordinates to the canvas, and back.
function drawPicture(canvas, picture) {
  const { x, y, dots, groups } = picture;
  const left = 30 + 7.5 * Math.max(0, ...y.ticks.map(([, text]) => text.length));
  const [width, height, top] = [650 - left, Math.max(430, 18 * y.ticks.length), 10];
  const across = (value) => left + ((value - x.low) / (x.high - x.low)) * width;
  const up = (value) => top + ((y.high - value) / (y.high - y.low)) * height;
  const bottom = top + height;
  const trace = (points) =>
    points.map(([a, b], at) => {
      const lifted = !at || points[at - 1][0] === null;
      return a === null ? "" : `${lifted ? "M" : "L"}${across(a).toFixed(1)} ${up(b).toFixed(1)}`;
    }).join("");
  const text = (words, a, b, more) =>
    svg("text", { x: a, y: b, dy: ".35em", "text-anchor": "middle", ...more }, words);

  const box = { x: left, y: top, width, height };
  const inside = svg("svg", { ...box, viewBox: `${left} ${top} ${width} ${height}` });
  canvas.setAttribute("viewBox", `0 0 670 ${bottom + 48}`);
  canvas.append(inside);
  for (const { colour, outlines } of picture.areas) {
    const d = outlines.map(trace).join("");
    inside.append(svg("path", { d, class: "of-slice", fill: colour, "fill-opacity": 0.12 }));
  }
  const size = Math.min(4.5, Math.max(1.8, 16 / (dots.xy.length + 1) ** 0.25));
  dots.xy.forEach(([a, b], at) => {
    inside.append(symbol(groups[dots.group[at]], across(a), up(b), size));
    if (dots.ringed[at]) inside.append(ring(across(a), up(b), size));
  });
  for (const { stroke, xy } of picture.lines) {
    inside.append(svg("path", { d: trace(xy), class: `${stroke} of-slice` }));
  }
  for (const note of picture.notes) {
    canvas.append(text(note.text, across(note.x), up(note.y), { class: "note of-slice" }));
  }

  if (x.ticks.length) canvas.append(svg("rect", { ...box, class: "frame" }));
  for (const [place, words] of x.ticks) {
    canvas.append(svg("path", { d: `M${across(place)} ${bottom}v5`, class: "frame" }));
    canvas.append(text(words, across(place), bottom + 15));
  }
  for (const [place, words] of y.ticks) {
    canvas.append(svg("path", { d: `M${left} ${up(place)}h-5`, class: "frame" }));
    canvas.append(text(words, left - 8, up(place), { "text-anchor": "end" }));
  }
  canvas.append(text(x.label, left + width / 2, bottom + 36));
  canvas.append(text(y.label, -top - height / 2, 8, { transform: "rotate(-90)" }));

  const within = (share, { low, high }) => low + Math.min(1, Math.max(0, share)) * (high - low);
  const valuesAt = (a, b) => [within((a - left) / width, x), within((bottom - b) / height, y)];
  const markPoint = (a, b) => {
    inside.querySelector(".point")?.remove();
    const transform = `translate(${across(a)} ${up(b)})`;
    inside.append(svg("path", { d: CROSS, class: "point", transform }));
  };
  return { valuesAt, markPoint };
}

function symbol({ shape, colour }, x, y, size) {
  const transform = `translate(${x} ${y}) scale(${size})`;
  return svg("path", { d: SHAPES[shape], fill: colour, transform });
}

function ring(cx, cy, size) {
  return svg("circle", { cx, cy, r: 1.9 * size, class: "ring", "stroke-width": size / 5 });
}

function drawLegend(legend, { groups, dots, lines }) {
  const add = (sample, name) =>
    legend.append(html("span", {}, svg("svg", { viewBox: "-13 -9 26 18" }, sample), " ", name));
  for (const group of groups) add(symbol(group, 0, 0, 5), group.name);
  if (dots.ringed.includes(true)) add(ring(0, 0, 4), "support vector");
  for (const { name, stroke } of lines) {
    if (name) add(svg("path", { d: "M-13 0H13", class: stroke }), name);
  }
}
