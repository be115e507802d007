// Fills the page from its embedded content, and keeps the movable point's answer up to date.

const find = (selector) => document.querySelector(selector);
const content = JSON.parse(find("#content").textContent);
const { picture, classes, probe } = content;
const canvas = find("#picture");
const rounded = (value) => String(Number(value.toPrecision(6)));
const chance = (share) => (share > 0.999 ? "over 0.999" : share.toPrecision(3));
const aside = (words) => html("p", { class: "aside" }, words);
// Without a least width, a long name would wrap to a few letters a line.
const roomFor = (words) => `min-width: ${Math.min(words.length, 13)}ch`;

// The mean of two middle values may come as 0.15000000000000002.
const tidy = (value) => value && Number(value.toPrecision(15));
const start = probe && { numbers: probe.numbers.map(tidy), codes: probe.codes };
const point = structuredClone(start); // a number that is null is a gap
const refreshers = [];
const axes = picture.placing?.columns ?? [];
const draggable = Boolean(probe) && axes.length > 0 && picture.x.ticks.length > 0;
let drawing; // what drawPicture returned

function table(header, rows) {
  const isText = header.map((_, at) => typeof rows[0][at] === "string");
  const cell = (tag) => (value, at) => {
    const shown = typeof value === "number" ? rounded(value) : (value ?? "-");
    return html(tag, isText[at] ? { class: "words", style: roomFor(shown) } : {}, shown);
  };
  const line = (tag) => (row) => html("tr", {}, ...row.map(cell(tag)));
  const element = html("table", {}, line("th")(header), ...rows.map(line("td")));
  return html("div", { class: "scrolling" }, element);
}

function showWeights(section, weights) {
  if (!weights) return section.remove();
  const more = weights.more ? ` ${weights.more} smaller ones are not listed.` : "";
  section.append(html("h2", {}, weights.title), table(weights.header, weights.rows));
  section.append(aside(weights.about + more));
}

function showWorst(section, worst) {
  if (!worst) return section.append(aside("To list them, name a file: svm plot MODEL DATA"));
  const rows = worst.rows.map(([row, ...others], at) => {
    const button = html("button", { title: "Move your point to this row" }, String(row));
    const { numbers, codes, labels } = worst;
    button.onclick = () =>
      move(structuredClone({ numbers: numbers[at], codes: codes[at], label: labels[at] }));
    return [probe ? button : String(row), ...others];
  });
  section.append(table(worst.header, rows));
}

// Inputs that edit one value of the point, and follow it when something else moves it.
function addControl(name, inputs, read, write) {
  const id = `control-${refreshers.length}`;
  inputs.at(-1).id = id;
  for (const input of inputs) {
    input.setAttribute("aria-label", name);
    input.setAttribute("autocomplete", "off"); // or going back would restore it, and not the point
    input.oninput = () => {
      write(input.value === "" ? null : Number(input.value));
      move({}, input);
    };
    refreshers.push((typing) => {
      if (input !== typing) input.value = read() ?? "";
      // A box grows with its number: cut short, 8.9e-16 would read as 8.9.
      if (input.type === "number") input.style.width = `${Math.max(9, input.value.length) + 4}ch`;
    });
  }
  const label = html("label", { for: id }, name);
  find("#controls").append(html("div", {}, label, html("span", {}, ...inputs)));
}

function addControls() {
  // The step is for the arrow keys. Any number is valid.
  const box = (step, placeholder = "gap") =>
    html("input", { type: "number", step, placeholder, "aria-invalid": false });
  const option = (name, value) => html("option", { value }, name || "(gap)");
  const truth = [() => point.label, (label) => (point.label = label)];
  if (probe.rule.scheme === "regress") {
    point.label = null;
    addControl("true value", [box(probe.label_step, "unknown")], ...truth);
  } else if (probe.rule.scheme !== "one-class") {
    addControl("true class", [html("select", {}, ...classes.map(option))], ...truth);
  }
  probe.model.scaling.names.forEach((name, at) => {
    const slider = probe.sliders[at];
    // The keyboard skips the slider, since the box beside it does the same.
    const inputs = [html("input", { type: "range", tabindex: -1, ...slider }), box(slider.step)];
    addControl(name, inputs, () => point.numbers[at], (value) => (point.numbers[at] = value));
  });
  probe.categorical.forEach((name, at) => {
    const menu = html("select", {}, ...probe.levels[at].map(option), option("(unseen)", -1));
    addControl(name, [menu], () => point.codes[at], (code) => (point.codes[at] = code));
  });
}

function move(changes, typing) {
  Object.assign(point, changes);
  const scores = scoresOf(probe, point);
  const overflows = !scores.every(Number.isFinite);
  const predicted = overflows ? undefined : predict(probe, scores);
  if (probe.rule.scheme === "one-class" || point.label === undefined) point.label = predicted;
  refreshers.forEach((refresh) => refresh(typing));
  if (overflows) {
    find("#answer").replaceChildren("These values are so large that the score overflows.");
    find("#scores").replaceChildren();
    canvas.querySelector(".point")?.remove();
    return;
  }
  showAnswer(scores, predicted);
  const beyond = picture.placing && drawing.markPoint(...placeOf(scores, point.label ?? predicted));
  const offSlice = axes.length > 0 && hasLeftSlice();
  canvas.classList.toggle("off-slice", offSlice);
  const remarks = [
    beyond && "Your point is beyond the axis, so its cross is hollow and held at the edge.",
    offSlice && "Your point has left the slice that is drawn, so the faded lines do not apply to it.",
  ];
  find("#remarks").textContent = remarks.filter(Boolean).join(" ");
}

// As Placing, in plots/picture.py.
function placeOf(scores, label) {
  const numbers = withGapsFilled(probe.model.scaling, point.numbers);
  const margin = marginOf(probe.rule, scores, label);
  const quantities = [...axes.map((at) => numbers[at]), scores[0], margin, label, 1];
  return picture.placing.matrix.map((row) => dot(row, quantities));
}

function hasLeftSlice() {
  return (
    point.numbers.some((value, at) => !axes.includes(at) && value !== start.numbers[at]) ||
    point.codes.some((code, at) => code !== start.codes[at])
  );
}

function showAnswer(scores, predicted) {
  const { rule, calibration } = probe;
  const entry = (name, kind, value, words = rounded(value)) =>
    html("div", {}, html("dt", {}, name), html("dd", { class: kind, title: value }, words));
  const label = classes[predicted];
  const answer = [entry("prediction for your point", "prediction", label ?? predicted, label)];
  const details = [];
  if (point.label !== null) {
    const name = `${rule.squared ? "squared " : ""}${classes.length ? "hinge " : ""}loss`;
    answer.push(entry(name, "loss", lossOf(rule, scores, point.label)));
  }
  if (calibration) {
    const entries = probabilitiesOf(rule, calibration, scores).map((share, at) =>
      entry(`probability of ${classes[at]}`, "probability", share, chance(share)),
    );
    if (classes.length === 2) answer.push(entries[1]);
    else details.push(...entries);
  }
  if (scores.length > 1) {
    details.push(...scores.map((score, at) => entry(`score ${probe.functions[at]}`, "score", score)));
  } else if (classes.length) {
    answer.push(entry("score", "score", scores[0]));
  }
  find("#answer").replaceChildren(...answer);
  find("#scores").replaceChildren(...details);
}

function allowDragging() {
  // To about a pixel, so that the boxes do not fill with digits.
  const coarse = (value, { low, high }) =>
    Number(value.toFixed(clamp(Math.ceil(-Math.log10((high - low) / 1000)), 0, 100)));
  canvas.classList.add("draggable");
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    canvas.setPointerCapture(event.pointerId);
    const { left, top } = canvas.getBoundingClientRect();
    const [across, up] = drawing.valuesAt(event.clientX - left, event.clientY - top);
    point.numbers[axes[0]] = coarse(across, picture.x);
    if (axes.length === 2) point.numbers[axes[1]] = coarse(up, picture.y);
    else point.label = coarse(up, picture.y);
    move({});
  };
}

function explainPoint() {
  const sentences = [
    `A row to try the model on${picture.placing ? ", marked by the cross" : ""}.`,
    `It starts as ${probe.typed ? "the row given to --point" : "a typical row: the medians"}.`,
    draggable && "Drag it in the picture, or change it here.",
    content.worst && "A number under Worst rows moves it to that row.",
    "An empty box is a gap, which is scored as the median.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function draw() {
  drawing = drawPicture(canvas, picture);
  if (probe) move({}, document.activeElement);
  else if (picture.point) drawing.markPoint(picture.point.x, picture.point.y);
}

document.title = find("h1").textContent = picture.title;
find("#about").textContent = content.about;
find("#caption").textContent = picture.caption;
drawLegend(find("#legend"), picture, probe ? picture.placing : picture.point);
showWorst(find("#worst"), content.worst);
showWeights(find("#weights"), content.weights);
if (probe) {
  find("#hint").textContent = explainPoint();
  addControls();
  if (draggable) allowDragging();
} else {
  find("#hint").textContent = `A page cannot score points for a model with ${content.obstacle}.`;
  if (picture.point) find("#answer").textContent = `Your point: ${picture.point.text}`;
}
draw();
let drawnWidth = canvas.clientWidth;
new ResizeObserver(() => {
  if (canvas.clientWidth === drawnWidth) return;
  drawnWidth = canvas.clientWidth;
  requestAnimationFrame(draw);
}).observe(find("figure"));
