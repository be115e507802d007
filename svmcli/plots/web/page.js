// Fills the page from its embedded content, and keeps the movable point's answer up to date.

const find = (selector) => document.querySelector(selector);
const content = JSON.parse(find("#content").textContent);
const { picture, classes, probe } = content;
const canvas = find("#picture");
const { valuesAt, markPoint } = drawPicture(canvas, picture);
const rounded = (value) => String(Number(value.toPrecision(6)));
const labelText = (label) => classes[label] ?? rounded(label);
const aside = (text) => html("p", { class: "aside" }, text);

const point = probe && { numbers: [...probe.numbers], codes: [...probe.codes] };
const refreshers = [];
const axes = picture.placing?.columns ?? [];

function table(header, rows) {
  const shown = (value) => (typeof value === "number" ? rounded(value) : (value ?? "-"));
  const line = (tag) => (row) => html("tr", {}, ...row.map((value) => html(tag, {}, shown(value))));
  return html("table", {}, line("th")(header), ...rows.map(line("td")));
}

function showWeights(section, weights) {
  if (!weights) return section.append(aside("A kernel model has no weight for each column."));
  const more = weights.more ? ` ${weights.more} smaller ones are not listed.` : "";
  section.append(table(weights.header, weights.rows));
  section.append(aside(`In the file's units, ranked by their size after scaling.${more}`));
}

function showWorst(section, worst) {
  if (!worst) return section.append(aside("To list them, name a file: svm plot MODEL DATA"));
  const rows = worst.rows.map(([row, ...others], at) => {
    const button = html("button", { title: "Move the point to this row" }, String(row));
    const { numbers, codes, labels } = worst;
    button.onclick = () =>
      move(structuredClone({ numbers: numbers[at], codes: codes[at], label: labels[at] }));
    return [probe ? button : String(row), ...others];
  });
  section.append(table(worst.header, rows));
}

// Inputs that edit one value of the point, and follow it when something else moves it.
function addControl(name, inputs, read, write) {
  for (const input of inputs) {
    input.setAttribute("aria-label", name);
    input.oninput = () => {
      if (input.value === "") return;
      write(Number(input.value));
      move({}, input);
    };
    refreshers.push((typing) => input === typing || (input.value = read()));
  }
  find("#controls").append(html("div", {}, name, ...inputs));
}

function addControls() {
  const box = () => html("input", { type: "number", step: "any" });
  const menu = (names) =>
    html("select", {}, ...names.map((name, value) => html("option", { value }, name || "(gap)")));
  if (probe.rule.scheme !== "one-class") {
    const [name, input] = classes.length ? ["true class", menu(classes)] : ["true value", box()];
    addControl(name, [input], () => point.label, (label) => (point.label = label));
  }
  probe.model.numeric.forEach((name, at) => {
    const [min, max] = probe.ranges[at];
    const inputs = [html("input", { type: "range", min, max, step: "any" }), box()];
    addControl(name, inputs, () => point.numbers[at], (value) => (point.numbers[at] = value));
  });
  probe.categorical.forEach((name, at) => {
    const inputs = [menu(probe.levels[at])];
    addControl(name, inputs, () => point.codes[at], (code) => (point.codes[at] = code));
  });
}

function move(changes, typing) {
  Object.assign(point, changes);
  const { rule } = probe;
  const scores = scoresOf(probe, point);
  const predicted = predict(rule, scores);
  if (rule.scheme === "one-class" || point.label === undefined) point.label = predicted;
  refreshers.forEach((refresh) => refresh(typing));
  showAnswer(scores, predicted);
  if (!picture.placing) return;
  const shown = axes.map((at) => point.numbers[at]);
  const quantities = [...shown, scores[0], marginOf(rule, scores, point.label), point.label, 1];
  markPoint(...picture.placing.matrix.map((row) => dot(row, quantities)));
  const how = canvas.onpointerdown ? "by dragging in the picture, or " : "";
  const left = axes.length > 0 && hasLeftSlice();
  canvas.classList.toggle("off-slice", left);
  find("#hint").textContent = left
    ? "The point has left the slice that is drawn, so the faded lines do not apply to it."
    : `Move the point ${how}with the sliders.`;
}

function hasLeftSlice() {
  return (
    point.numbers.some((value, at) => !axes.includes(at) && value !== probe.numbers[at]) ||
    point.codes.some((code, at) => code !== probe.codes[at])
  );
}

function showAnswer(scores, predicted) {
  if (!scores.every(Number.isFinite)) {
    return find("#answer").replaceChildren("These values are so large that the score overflows.");
  }
  const loss = `${probe.rule.squared ? "squared " : ""}${classes.length ? "hinge " : ""}loss`;
  const entry = (name, kind, value, text = rounded(value)) => [
    html("dt", {}, name),
    html("dd", { class: kind, title: value }, text),
  ];
  const names = probe.functions.map((name) => (scores.length > 1 ? `score ${name}` : name));
  find("#answer").replaceChildren(
    ...entry("prediction", "prediction", classes[predicted] ?? predicted, labelText(predicted)),
    ...entry(loss, "loss", lossOf(probe.rule, scores, point.label)),
    ...(classes.length ? scores : []).flatMap((score, at) => entry(names[at], "score", score)),
  );
}

function allowDragging() {
  canvas.classList.add("draggable");
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    canvas.setPointerCapture(event.pointerId);
    const toCanvas = canvas.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toCanvas);
    const [across, up] = valuesAt(x, y);
    point.numbers[axes[0]] = across;
    if (axes.length === 2) point.numbers[axes[1]] = up;
    else point.label = up;
    move({});
  };
}

document.title = find("h1").textContent = picture.title;
find("#caption").textContent = picture.caption;
drawLegend(find("#legend"), picture);
showWorst(find("#worst"), content.worst);
showWeights(find("#weights"), content.weights);
if (probe) {
  addControls();
  if (axes.length && picture.x.ticks.length) allowDragging();
  move({});
} else {
  find("#hint").textContent = `A page cannot score points for a model with ${content.obstacle}.`;
  if (picture.point) {
    markPoint(picture.point.x, picture.point.y);
    find("#answer").textContent = `The marked point: ${picture.point.text}`;
  }
}
