// The mathematics. A model has one row [w1, w2, b] for each class; a point is {x: [x1, x2], y: class}.
const sum = (values) => values.reduce((a, b) => a + b, 0);
const scoresOf = (model, [x1, x2]) => model.map(([w1, w2, b]) => w1 * x1 + w2 * x2 + b);
const winner = (scores) => scores.indexOf(Math.max(...scores));

// A loss gives its value for one point, and its derivative by each score.
function softmax(scores, y) {
  const top = Math.max(...scores);
  const logTotal = top + Math.log(sum(scores.map((s) => Math.exp(s - top))));
  return { value: logTotal - scores[y], byScore: scores.map((s, k) => Math.exp(s - logTotal) - (k === y)) };
}

const hinge = (power) => (scores, y) => {
  const violations = scores.map((s, k) => (k === y ? 0 : Math.max(0, s - scores[y] + 1)));
  const byScore = violations.map((v) => (v > 0 ? power * v ** (power - 1) : 0));
  byScore[y] = -sum(byScore);
  return { value: sum(violations.map((v) => v ** power)), byScore };
};

const LOSSES = { softmax, hinge: hinge(1), "squared-hinge": hinge(2) };
// The factors of W² and |W|.
const PENALTIES = { l2: [1, 0], l1: [0, 1], "elastic-net": [1, 1] };

// The two terms of F = mean loss + reg R(W), and its gradient. The bias is not penalised.
function objective(model, points, { loss, penalty, reg }) {
  const [square, absolute] = PENALTIES[penalty].map((factor) => factor * reg);
  const weights = model.flatMap((row) => row.slice(0, 2));
  const gradient = model.map((row) => row.map((w, j) => (j < 2 ? 2 * square * w + absolute * Math.sign(w) : 0)));
  let data = 0;
  for (const { x, y } of points) {
    const { value, byScore } = LOSSES[loss](scoresOf(model, x), y);
    data += value / points.length;
    byScore.forEach((g, k) => [...x, 1].forEach((input, j) => (gradient[k][j] += (g * input) / points.length)));
  }
  return { data, penalty: sum(weights.map((w) => square * w * w + absolute * Math.abs(w))), gradient };
}

function descend(model, batch, settings) {
  const { gradient } = objective(model, batch, settings);
  return model.map((row, k) => row.map((w, j) => w - settings.rate * gradient[k][j]));
}

// One over a bound on the objective's curvature: a step of this rate cannot overshoot. The hinge has corners
// in place of curvature, and borrows the squared hinge's bound. At the corner of |W| each of the six weights
// rattles, which costs up to rate * reg² apiece; the last term keeps their sum under 0.01.
function safeRate(points, { loss, penalty, reg }) {
  const [square, absolute] = PENALTIES[penalty].map((factor) => factor * reg);
  const size = sum(points.map(({ x }) => x[0] ** 2 + x[1] ** 2 + 1)) / points.length;
  return 1 / ((loss === "softmax" ? 0.5 : 6) * size + 2 * square + (6 * absolute ** 2) / 0.01);
}

// The part of a convex polygon where a x1 + b x2 + c >= 0.
function clip(polygon, line) {
  return polygon.flatMap((p, i) => {
    const q = polygon[(i + 1) % polygon.length];
    const [[here], [next]] = [scoresOf([line], p), scoresOf([line], q)];
    const crossing = p.map((start, j) => start + ((q[j] - start) * here) / (here - next));
    return [...(here >= 0 ? [p] : []), ...(here >= 0 !== next >= 0 ? [crossing] : [])];
  });
}
