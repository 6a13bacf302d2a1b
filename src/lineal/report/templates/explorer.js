// The page. The plane runs from -2 to 2 on both axes.
const $ = (id) => document.getElementById(id);
const NAMES = ["A", "B", "C"];
const SQUARE = [[-2, -2], [2, -2], [2, 2], [-2, 2]];
const BATCH = { gd: Infinity, minibatch: 4, sgd: 1 };
const cells = [...document.querySelectorAll("#weights input")];
let model = [[0.6, 0.3, 0], [-0.3, 0.6, -0.2], [-0.2, -0.7, 0.2]];
let points, batch, history, selected, dragging, timer;

const settings = () => ({
  loss: $("loss").value,
  penalty: $("penalty").value,
  reg: $("reg").value === $("reg").min ? 0 : +(10 ** $("reg").value).toPrecision(2),
  rate: +(10 ** $("rate").value).toPrecision(2),
});
const fixed = (value, digits = 2) => (Math.abs(value) < 1e4 ? value.toFixed(digits) : value.toExponential(0));
const inside = (value) => Math.max(-1.95, Math.min(1.95, value));

function region(row, k) {
  if (model.slice(0, k).some((earlier) => `${earlier}` === `${row}`)) return ""; // Ties go to the first class.
  const polygon = model.reduce((part, other) => clip(part, row.map((w, j) => w - other[j])), SQUARE);
  return `<polygon class="region" points="${polygon}" fill="${COLORS[k]}"/>`;
}

function zeroLine([w1, w2, b], k) {
  const length = Math.hypot(w1, w2);
  if (Math.abs(b) >= 3 * length) return "";
  const tip = Math.min(0.12 + 0.2 * length, 1);
  return `<path class="zero" stroke="${COLORS[k]}" d="M0 -4V4M0 0H${tip}m-.08 -.05l.08 .05l-.08 .05"
    transform="rotate(${(Math.atan2(w2, w1) * 180) / Math.PI}) translate(${-b / length})"/>`;
}

function marker(point, i) {
  const halo = batch.length < points.length && batch.includes(point) ? '<circle class="halo" r=".17"/>' : "";
  return `<g data-point="${i}" class="point ${point === selected ? "selected" : ""}"
    transform="translate(${point.x}) scale(1 -1)">${halo}<circle r=".2" fill="transparent"/>
    <circle class="disc" r=".1" fill="${COLORS[point.y]}"/><text transform="scale(.01)" y="4">${NAMES[point.y]}</text></g>`;
}

function tableRow(point, i) {
  const scores = scoresOf(model, point.x);
  const { value } = LOSSES[settings().loss](scores, point.y);
  return `<tr data-point="${i}" class="${point === selected ? "selected" : ""}">
    <td style="color:${COLORS[point.y]}"><b>${NAMES[point.y]}</b></td>${point.x.map((v) => `<td>${fixed(v)}</td>`).join("")}
    ${scores.map((s, k) => `<td class="${k !== winner(scores) ? "" : k === point.y ? "right" : "wrong"}">${fixed(s)}</td>`).join("")}
    <td>${fixed(value)}</td></tr>`;
}

function draw() {
  const now = settings();
  const { data, penalty, gradient } = objective(model, points, now);
  history[history.length - 1] = data + penalty;
  const recent = history.slice(-600);
  const top = Math.max(...recent, 1e-9);
  $("scene").innerHTML = [...model.map(region), ...model.map(zeroLine), ...points.map(marker)].join("");
  $("rows").innerHTML = points.map(tableRow).join("");
  $("curve").setAttribute("points", recent.map((f, i) => [i / Math.max(recent.length - 1, 30), 1 - f / top]));
  cells.forEach((cell, i) => {
    if (cell !== document.activeElement) cell.value = fixed(model.flat()[i]);
    cell.nextElementSibling.textContent = fixed(gradient.flat()[i]);
  });
  const shown = {
    "reg-value": now.reg,
    "rate-value": now.rate,
    "data-loss": fixed(data, 3),
    "penalty-loss": fixed(penalty, 3),
    total: fixed(data + penalty, 3),
    correct: `${points.filter(({ x, y }) => winner(scoresOf(model, x)) === y).length}/${points.length}`,
    steps: history.length - 1,
    formula: $("loss").selectedOptions[0].dataset.formula,
    run: timer ? "Pause" : "Run",
  };
  for (const [id, text] of Object.entries(shown)) if ($(id).textContent !== `${text}`) $(id).textContent = text;
  $("remove").disabled = !selected || points.length === 1;
}

function step() {
  const pool = [...points];
  const size = Math.min(BATCH[$("solver").value], pool.length);
  batch = Array.from({ length: size }, () => pool.splice(Math.floor(Math.random() * pool.length), 1)[0]);
  const next = descend(model, batch, settings());
  $("diverged").hidden = next.flat().every((w) => Math.abs(w) < 1e6);
  if ($("diverged").hidden) {
    model = next;
    history.push(0);
  } else timer = clearInterval(timer);
  draw();
}

function restart(weights = model) {
  [model, batch, history] = [weights, [], [0]];
  $("diverged").hidden = true;
  draw();
}

function loadExample() {
  [points, selected] = [structuredClone(EXAMPLES[$("example").value]), null];
  restart();
}

function position({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform($("scene").getScreenCTM().inverse());
  return [inside(x), inside(y)];
}

function pick(event) {
  selected = points[event.target.closest("[data-point]")?.dataset.point];
  return selected;
}

$("plane").onpointerdown = (event) => {
  if (!pick(event)) points.push((selected = { x: position(event), y: +$("label").value }));
  $("plane").setPointerCapture(event.pointerId);
  dragging = true;
  draw();
};
$("plane").onpointermove = (event) => {
  if (!dragging || !selected) return;
  selected.x = position(event);
  draw();
};
$("plane").onlostpointercapture = () => (dragging = false);
$("rows").onpointerdown = (event) => pick(event) && draw();
$("remove").onclick = () => {
  [points, selected] = [points.filter((point) => point !== selected), null];
  draw();
};
$("step").onclick = step;
$("run").onclick = () => {
  timer = timer ? clearInterval(timer) : setInterval(step, 50);
  draw();
};
$("random").onclick = () => restart(model.map((row) => row.map(() => Math.random() * 2 - 1)));
$("zero").onclick = () => restart(model.map(() => [0, 0, 0]));
$("example").onchange = loadExample;
for (const id of ["loss", "penalty", "reg"]) $(id).oninput = () => restart();
$("rate").oninput = draw;
cells.forEach((cell, i) => {
  cell.oninput = () => {
    if (Math.abs(cell.valueAsNumber) < 1e6) model[Math.floor(i / 3)][i % 3] = cell.valueAsNumber;
    draw();
  };
});
loadExample();
