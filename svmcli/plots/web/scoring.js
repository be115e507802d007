// The model's arithmetic for one point, as in model/: portable.py, decision_rule.py, probability.py.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (left, right) => sum(left.map((value, at) => value * right[at]));
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const placeOfLargest = (values) => values.indexOf(Math.max(...values));
const upTo = (count) => [...Array(count).keys()];

function scoresOf({ model, kernel, levels }, { numbers, codes }) {
  const features = [
    ...numericFeatures(model.scaling, numbers),
    ...levels.flatMap((names, column) => names.map((_, code) => Number(code === codes[column]))),
  ];
  const weighted = features.map((value, at) => value * (model.relevance?.[at] ?? 1));
  const { cells } = model;
  const cell = cells && cellOf(cells, features);
  const term = (vector, at) =>
    cells && cells.of_vector[at] !== cell ? 0 : kernelValue(kernel, weighted, vector);
  const terms = model.vectors?.map(term) ?? features;
  const bias = cells ? cells.bias[cell] : model.bias;
  // Each column of the matrix comes as the places and the values of what is not 0.
  return model.matrix.map(
    ([places, values], f) => bias[f] + dot(values, places.map((at) => terms[at])),
  );
}

function cellOf({ directions, thresholds, children }, features) {
  let node = 0;
  while (node >= 0) {
    const [low, high] = children[node];
    node = dot(features, directions[node]) > thresholds[node] ? high : low;
  }
  return ~node;
}

function withGapsFilled(scaling, numbers) {
  const isGap = (value) => value === null || scaling.gap_numbers.includes(value);
  return numbers.map((value, at) => (isGap(value) ? scaling.medians[at] : value));
}

function numericFeatures(scaling, numbers) {
  const { center, spread, knots, ranks, products } = scaling;
  const scaled = withGapsFilled(scaling, numbers).map((value, at) => {
    const standard = (value - center[at]) / spread[at];
    return knots ? (standard + interpolate(standard, knots[at], ranks[at])) / 2 : standard;
  });
  return products.map((product) => product.reduce((total, at) => total * scaled[at], 1));
}

// Straight between the knots, and level beyond the outer ones.
function interpolate(value, knots, heights) {
  const next = knots.findIndex((knot) => knot > value);
  if (next === 0) return heights[0];
  if (next < 0) return heights.at(-1);
  const share = (value - knots[next - 1]) / (knots[next] - knots[next - 1]);
  return heights[next - 1] + share * (heights[next] - heights[next - 1]);
}

function kernelValue({ name, gamma, degree, coef0 }, left, right) {
  const distance = (size) => sum(left.map((value, at) => size(value - right[at])));
  if (name === "rbf") return Math.exp(-gamma * distance((difference) => difference ** 2));
  if (name === "laplace") return Math.exp(-gamma * distance(Math.abs));
  if (name === "linear") return dot(left, right);
  const argument = gamma * dot(left, right) + coef0;
  return name === "poly" ? argument ** degree : Math.tanh(argument);
}

function predict({ rule, calibration }, scores) {
  if (rule.scheme === "regress") return scores[0];
  if (calibration) {
    const { threshold, miss_costs: costs } = calibration;
    const probabilities = probabilitiesOf(rule, calibration, scores);
    if (threshold !== null) return Number(probabilities[1] >= threshold);
    return placeOfLargest(probabilities.map((share, label) => share * (costs?.[label] ?? 1)));
  }
  if (scores.length === 1) return Number(scores[0] >= 0);
  if (rule.scheme !== "ovo") return placeOfLargest(scores);
  const standings = upTo(rule.n_classes).map((label) => {
    const duels = leads(rule, scores, label);
    const votes = duels.filter((lead, rival) => lead > 0 || (lead === 0 && rival < label)).length;
    return votes + sum(duels) / (3 * (Math.abs(sum(duels)) + 1)); // under half a vote: breaks ties
  });
  return placeOfLargest(standings);
}

function probabilitiesOf(rule, { parameters }, scores) {
  const classes = upTo(rule.n_classes);
  const pairwise = rule.scheme === "binary" || rule.scheme === "ovo";
  const standings = classes.map((label) =>
    pairwise ? marginOf(rule, scores, label) / 2 : scores[label] / rule.delta,
  );
  const best = Math.max(...standings);
  const [slopes, offsets] = [parameters, parameters.slice(classes.length)];
  const logits = classes.map((at) => slopes[at] * Math.asinh(standings[at] - best) + offsets[at]);
  const odds = logits.map((logit) => Math.exp(logit - Math.max(...logits)));
  return odds.map((value) => value / sum(odds));
}

// How far the class is ahead of each of its rivals.
function leads({ scheme, n_classes: k }, scores, label) {
  if (scheme === "one-class") return scores;
  if (scheme === "binary") return [label ? scores[0] : -scores[0]];
  const rivals = upTo(k).filter((rival) => rival !== label);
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
