// The state, the descent and its controls.
const BATCH = { gd: Infinity, minibatch: 4, sgd: 1 };
const FIRST_WEIGHTS = [[0.6, 0.3, 0], [-0.3, 0.6, -0.2], [-0.2, -0.7, 0.2]];
const MAX_WEIGHT = 1000;
const STEP_MILLISECONDS = 50;
// A run stops once the objective is this many times what it was at the start, and at W = 0.
const DIVERGED = 20;
// A step overshot if it raised the objective by this share, and by more than 0.01. Batches are noisy, so they get more.
const OVERSHOOT = { gd: 0.02, minibatch: 0.5, sgd: 0.5 };
const WARNING_STEPS = 60; // An overshoot is reported for this long: three seconds of a run.

let model, points, selected, timer;
let batch; // The points of the last stochastic step.
let curve; // The objective after each step.
let run; // What has happened since the user last changed something.
let weightBefore; // The value that a weight box had when it took the focus.

const power = (exponent) => +(10 ** exponent).toPrecision(2);
const isWeight = (value) => Math.abs(value) <= MAX_WEIGHT;
const zeros = () => NAMES.map(() => [0, 0, 0]);
const settings = () => ({
  loss: $("loss").value,
  penalty: $("penalty").value,
  reg: $("reg").value === $("reg").min ? 0 : power($("reg").value),
  rate: power($("rate").value),
});

function valueAt(weights) {
  const { data, penalty } = objective(weights, points, settings());
  return data + penalty;
}

function rateWarning() {
  const { penalty, reg, rate } = settings();
  const factor = +(1 - 2 * rate * reg * PENALTIES[penalty][0]).toPrecision(2);
  const outcome = run.diverged ? "Stopped: the steps diverge." : "The learning rate is too high.";
  if (factor <= -1) {
    const formula = `1 − 2·rate·reg = −${-factor}`.replaceAll(" ", "\u00a0");
    return `${outcome} The penalty alone multiplies W by ${formula} at each step, so W flips and never settles.`;
  }
  if (run.diverged) return `${outcome} At a learning rate of ${rate}, they jump over the minimum and land higher up.`;
  if (curve.length - run.overshotAt >= WARNING_STEPS) return "";
  return $("solver").value === "gd"
    ? `The objective went up. At a learning rate of ${rate}, a step can jump over the minimum.`
    : `The objective jumps about. At a learning rate of ${rate}, a step that suits its batch harms the other points.`;
}

// The slider's position for a rate that is safe, and at most a third of the present one.
function lowerRate() {
  const { value, min, step } = $("rate");
  const safe = Math.floor(Math.log10(safeRate(points, settings())) / step) * step;
  return Math.max(Math.min(safe, value - 0.5), min);
}

function pause() {
  timer = clearInterval(timer);
}

function step() {
  const pool = [...points];
  const size = BATCH[$("solver").value];
  batch = size < pool.length ? Array.from({ length: size }, () => pool.splice(Math.floor(Math.random() * pool.length), 1)[0]) : [];
  const next = descend(model, batch.length ? batch : points, settings());
  const [before, after] = [valueAt(model), valueAt(next)];
  const fits = next.flat().every(isWeight);
  if (fits) {
    model = next;
    curve.push(after);
  }
  if (after < valueAt(run.best)) run.best = model;
  if (after - before > Math.max(OVERSHOOT[$("solver").value] * before, 0.01)) run.overshotAt = curve.length;
  run.diverged = !fits || after > run.ceiling;
  if (run.diverged) pause();
  draw();
}

// The user changed the points, a weight or a setting, so the steps so far say nothing about the next.
function edited(typing) {
  const ceiling = DIVERGED * Math.max(valueAt(model), valueAt(zeros()));
  run = { best: model, ceiling, overshotAt: -Infinity, diverged: false };
  batch = [];
  draw(typing);
}

function restart(weights = model) {
  [model, curve] = [weights, [0]];
  edited();
}

function loadExample() {
  [points, selected] = [structuredClone(EXAMPLES[$("example").value]), null];
  restart();
}

function reset() {
  pause();
  for (const menu of document.querySelectorAll("select")) menu.selectedIndex = 0;
  for (const id of ["reg", "rate"]) $(id).value = $(id).defaultValue;
  model = FIRST_WEIGHTS;
  loadExample();
}

function connectWeightBox(cell, i) {
  Object.assign(cell, { min: -MAX_WEIGHT, max: MAX_WEIGHT });
  cell.onfocus = () => {
    pause();
    weightBefore = model.flat()[i];
    draw();
  };
  cell.oninput = () => {
    const value = isWeight(cell.valueAsNumber) ? cell.valueAsNumber : (weightBefore ?? model.flat()[i]);
    model = model.map((row, k) => row.map((w, j) => (3 * k + j === i ? value : w)));
    pause();
    edited(cell);
  };
  cell.addEventListener("keydown", ({ key }) => key === "Enter" && cell.onfocus());
  cell.onblur = () => {
    weightBefore = undefined;
    draw();
  };
}

$("run").onclick = () => {
  if (timer) pause();
  else timer = setInterval(step, STEP_MILLISECONDS);
  draw();
};
$("step").onclick = () => {
  pause();
  step();
};
$("restart").onclick = () => {
  pause();
  restart(FIRST_WEIGHTS);
};
$("lower").onclick = () => {
  $("rate").value = lowerRate();
  restart(run.best);
  $("run").focus();
};
$("reset").onclick = reset;
$("random").onclick = () => restart(model.map((row) => row.map(() => +(Math.random() * 2 - 1).toFixed(2))));
$("zero").onclick = () => restart(zeros());
$("example").onchange = loadExample;
for (const id of ["loss", "penalty", "reg"]) $(id).oninput = () => restart();
for (const id of ["solver", "rate"]) $(id).oninput = () => edited();
cells.forEach(connectWeightBox);
window.onresize = drawChart;
reset();
