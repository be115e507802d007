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

const LETTER = 7.5; // pixels, at the picture's font size

// Draws at the canvas's own width, so that text keeps its size on any screen.
// Returns the map from the canvas to the picture's coordinates, and a way to mark a point.
function drawPicture(canvas, picture) {
  const { x, y, dots, groups } = picture;
  const frame = frameFor(canvas.clientWidth, picture);
  const { left, top, width, height, across, up } = frame;
  const trace = (points) =>
    points.map(([a, b], at) => {
      const lifted = !at || points[at - 1][0] === null;
      return a === null ? "" : `${lifted ? "M" : "L"}${across(a).toFixed(1)} ${up(b).toFixed(1)}`;
    }).join("");

  const box = { x: left, y: top, width, height };
  const inside = svg("svg", { ...box, viewBox: `${left} ${top} ${width} ${height}` });
  canvas.setAttribute("height", top + height + 48);
  canvas.replaceChildren(inside);
  for (const { colour, outlines } of picture.areas) {
    const d = outlines.map(trace).join("");
    inside.append(svg("path", { d, class: "of-slice", fill: colour, "fill-opacity": 0.12 }));
  }
  for (const line of picture.lines.filter(({ stroke }) => stroke === "thin")) {
    inside.append(path(trace(line.xy), line));
  }
  // Rows shrink as they get crowded. Without a placing, the dots mark places on curves.
  const size = picture.placing ? clamp(16 / (dots.xy.length + 1) ** 0.25, 1.8, 4.5) : 8;
  dots.xy.forEach(([a, b], at) => {
    inside.append(symbol(groups[dots.group[at]], across(a), up(b), size));
    if (dots.ringed[at]) inside.append(ring(across(a), up(b), size));
  });
  for (const line of picture.lines.filter(({ stroke }) => stroke !== "thin")) {
    inside.append(path(trace(line.xy), line, "of-slice"));
  }
  for (const note of picture.notes) {
    canvas.append(text(note.text, across(note.x), up(note.y), { class: "note of-slice" }));
  }
  if (x.ticks.length) canvas.append(svg("rect", { ...box, class: "frame" }));
  drawAxes(canvas, picture, frame);

  const within = (share, { low, high }) => low + clamp(share, 0, 1) * (high - low);
  const valuesAt = (a, b) => [within((a - left) / width, x), within(1 - (b - top) / height, y)];
  // A point beyond an axis is held at the frame, hollow. Returns whether it is.
  const markPoint = (a, b) => {
    const held = [clamp(a, x.low, x.high), clamp(b, y.low, y.high)];
    const beyond = held[0] !== a || held[1] !== b;
    const transform = `translate(${across(held[0])} ${up(held[1])})`;
    canvas.querySelector(".point")?.remove();
    canvas.append(svg("path", { d: CROSS, class: beyond ? "point beyond" : "point", transform }));
    return beyond;
  };
  return { valuesAt, markPoint };
}

function frameFor(canvasWidth, { x, y }) {
  const labelWidth = LETTER * Math.max(0, ...y.ticks.map(([, words]) => words.length));
  // Long class names go under their lanes, where they leave the rows the whole width.
  const labelsInside = !y.label && labelWidth > canvasWidth / 4;
  const left = labelsInside ? 12 : 30 + labelWidth;
  const [top, width] = [12, canvasWidth - left - 14];
  const height = Math.max(clamp(0.7 * canvasWidth, 290, 450), y.ticks.length * (labelsInside ? 60 : 18));
  const across = (value) => left + ((value - x.low) / (x.high - x.low)) * width;
  const up = (value) => top + ((y.high - value) / (y.high - y.low)) * height;
  return { left, top, width, height, across, up, labelsInside };
}

function drawAxes(canvas, { x, y }, { left, top, width, height, across, up, labelsInside }) {
  const bottom = top + height;
  const needed = sum(x.ticks.map(([, words]) => LETTER * (words.length + 2)));
  x.ticks.forEach(([place, words], at) => {
    canvas.append(svg("path", { d: `M${across(place)} ${bottom}v5`, class: "frame" }));
    if (at % Math.ceil(needed / width) === 0) canvas.append(text(words, across(place), bottom + 15));
  });
  for (const [place, words] of y.ticks) {
    canvas.append(svg("path", { d: `M${left} ${up(place)}h-5`, class: "frame" }));
    canvas.append(
      labelsInside
        ? text(words, left + 5, up(place) + 15, { "text-anchor": "start", class: "note" })
        : text(words, left - 8, up(place), { "text-anchor": "end" }),
    );
  }
  canvas.append(text(x.label, left + width / 2, bottom + 36));
  canvas.append(text(y.label, -top - height / 2, 8, { transform: "rotate(-90)" }));
}

function text(words, x, y, more) {
  return svg("text", { x, y, dy: ".35em", "text-anchor": "middle", ...more }, words);
}

function path(d, { stroke, colour }, kind = "") {
  const element = svg("path", { d, class: `${stroke} ${kind}` });
  if (colour) element.style.stroke = colour;
  return element;
}

function symbol({ shape, colour }, x, y, size) {
  const transform = `translate(${x} ${y}) scale(${size})`;
  return svg("path", { d: SHAPES[shape], fill: colour, transform });
}

function ring(cx, cy, size) {
  return svg("circle", { cx, cy, r: 1.9 * size, class: "ring", "stroke-width": size / 5 });
}

function drawLegend(legend, { groups, dots, lines }, hasPoint) {
  const add = (sample, name) =>
    legend.append(html("span", {}, svg("svg", { viewBox: "-13 -9 26 18" }, sample), " ", name));
  for (const group of groups) add(symbol(group, 0, 0, 5), group.name);
  if (dots.ringed.includes(true)) add(ring(0, 0, 4), "support vector");
  for (const line of lines) {
    if (line.name) add(path("M-13 0H13", line), line.name);
  }
  if (hasPoint) add(svg("path", { d: CROSS, transform: "scale(.8)" }), "your point");
}
