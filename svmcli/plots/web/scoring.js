// The model's arithmetic for one point, as in storage/portable.py, kernels.py and losses.py.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (left, right) => sum(left.map((value, at) => value * right[at]));

function scoresOf({ model, kernel, levels }, { numbers, codes }) {
  const scaled = numbers.map((value, at) => (value - model.center[at]) / model.spread[at]);
  const features = [
    ...model.products.map((product) => product.reduce((total, at) => total * scaled[at], 1)),
    ...levels.flatMap((names, column) => names.map((_, code) => Number(code === codes[column]))),
  ];
  const terms = model.vectors?.map((vector) => kernelValue(kernel, features, vector)) ?? features;
  // Each column of the matrix comes as the places and the values of what is not 0.
  return model.matrix.map(
    ([places, values], f) => model.bias[f] + dot(values, places.map((at) => terms[at])),
  );
}

function kernelValue({ name, gamma, degree, coef0 }, left, right) {
  if (name === "rbf") return Math.exp(-gamma * sum(left.map((v, at) => (v - right[at]) ** 2)));
  const argument = gamma * dot(left, right) + coef0;
  return name === "poly" ? argument ** degree : Math.tanh(argument);
}

function predict(rule, scores) {
  if (rule.scheme === "regress") return scores[0];
  if (scores.length === 1) return Number(scores[0] >= 0);
  if (rule.scheme !== "ovo") return scores.indexOf(Math.max(...scores));
  const standings = Array.from({ length: rule.n_classes }, (_, label) => {
    const duels = leads(rule, scores, label);
    const votes = duels.filter((lead, rival) => lead > 0 || (lead === 0 && rival < label)).length;
    return votes + sum(duels) / (3 * (Math.abs(sum(duels)) + 1));
  });
  return standings.indexOf(Math.max(...standings));
}

// How far the class is ahead of each of its rivals.
function leads({ scheme, n_classes: k }, scores, label) {
  if (scheme === "one-class") return scores;
  if (scheme === "binary") return [label ? scores[0] : -scores[0]];
  const rivals = [...Array(k).keys()].filter((rival) => rival !== label);
  if (scheme !== "ovo") return rivals.map((rival) => scores[label] - scores[rival]);
  const pair = (i, j) => scores[(i * (2 * k - i - 1)) / 2 + j - i - 1];
  return rivals.map((rival) => (rival < label ? pair(rival, label) : -pair(label, rival)));
}

function marginOf(rule, scores, label) {
  return rule.scheme === "regress" ? label - scores[0] : Math.min(...leads(rule, scores, label));
}

function lossOf(rule, scores, label) {
  return sum(shortfalls(rule, scores, label).map((s) => Math.max(s, 0) ** (rule.squared ? 2 : 1)));
}

function shortfalls(rule, scores, label) {
  switch (rule.scheme) {
    case "regress":
      return [Math.abs(label - scores[0]) - rule.epsilon];
    case "one-class":
      return [-scores[0]];
    case "ovr":
      return scores.map((score, at) => 1 - (at === label ? score : -score));
    case "crammer-singer":
      return [rule.delta - marginOf(rule, scores, label)];
    default:
      return leads(rule, scores, label).map((lead) => rule.delta - lead);
  }
}
