// Show the state. The plane runs from -2 to 2 on both axes.
const $ = (id) => document.getElementById(id);
const NAMES = ["A", "B", "C"];
const SQUARE = [[-2, -2], [2, -2], [2, 2], [-2, 2]];
const CHART_STEPS = 600;
const MARKER = `<g role="button" aria-roledescription="point"><circle r=".17"/><circle class="disc" r=".1"/>
  <text transform="scale(.01)" y="4"></text></g>`;
const cells = [...document.querySelectorAll("#weights input")];

function fixed(value, digits = 2) {
  if (Math.abs(value) >= 1e4) return value.toExponential(1).replace("+", "");
  return (+value.toFixed(digits)).toFixed(digits); // Rounding twice drops the sign of -0.00.
}

// A typed weight is shown as it is; one that descent found is rounded.
const weightText = (value) => (`${value}`.length <= 9 ? `${value}` : fixed(value, 3));

function setText(element, text) {
  if (element.textContent !== `${text}`) element.textContent = text;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

// One child for each point. Children are reused, since replacing one would drop its focus or a press on it.
function childrenFor(parent, html) {
  while (parent.children.length > points.length) parent.lastElementChild.remove();
  while (parent.children.length < points.length) parent.insertAdjacentHTML("beforeend", html);
  return [...parent.children];
}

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

function drawMarker(marker, i) {
  const point = points[i];
  const [ring, disc, letter] = marker.children;
  setAttributes(marker, {
    class: point === selected ? "point selected" : "point",
    transform: `translate(${point.x[0]} ${-point.x[1]})`,
    tabindex: point === (selected ?? points[0]) ? 0 : -1,
    "data-point": i,
    "aria-label": `Point ${i + 1} of ${points.length}, class ${NAMES[point.y]}, at ${point.x.map((v) => fixed(v)).join(", ")}`,
  });
  ring.setAttribute("class", batch.includes(point) ? "ring halo" : "ring");
  disc.setAttribute("fill", COLORS[point.y]);
  setText(letter, NAMES[point.y]);
}

function drawRow(row, i) {
  const { x, y } = points[i];
  const scores = scoresOf(model, x);
  const numbers = [...x, ...scores, LOSSES[$("loss").value](scores, y).value];
  [NAMES[y], ...numbers.map((v) => fixed(v))].forEach((text, j) => setText(row.cells[j], text));
  scores.forEach((_, k) => (row.cells[3 + k].className = k !== winner(scores) ? "" : k === y ? "right" : "wrong"));
  row.cells[0].style.color = COLORS[y];
  row.className = points[i] === selected ? "selected" : "";
}

// The least of 1, 2, 5, 10, 20 and so on that cuts `span` into at most `parts` parts.
function tickSpacing(span, parts) {
  const decade = 10 ** Math.floor(Math.log10(span / parts));
  return decade * [1, 2, 5, 10].find((factor) => span <= factor * decade * parts);
}

function ticks(low, high, spacing) {
  const first = Math.ceil(low / spacing);
  const length = Math.floor(high / spacing + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => +((first + i) * spacing).toPrecision(12));
}

function drawChart() {
  const { width, height } = $("chart").getBoundingClientRect();
  const [left, right, top, bottom] = [54, width - 16, 8, height - 34];
  const recent = curve.slice(-CHART_STEPS - 1);
  const [first, last] = [curve.length - recent.length, Math.max(curve.length - 1, 20)];
  const highest = Math.max(...recent, 0.004);
  const spacing = tickSpacing(highest, 4);
  const ceiling = Math.ceil(highest / spacing) * spacing;
  const across = (step) => left + ((right - left) * (step - first)) / (last - first);
  const up = (value) => bottom - ((bottom - top) * value) / ceiling;
  const levels = ticks(0, ceiling, spacing).map((value) =>
    `<line x1="${left}" x2="${right}" y1="${up(value)}" y2="${up(value)}"/>
    <text class="level" x="${left - 6}" y="${up(value)}" dy="4" text-anchor="end">${value < 1e4 ? value : fixed(value)}</text>`);
  const steps = ticks(first, last, tickSpacing(last - first, 6)).map((step) =>
    `<text class="count" x="${across(step)}" y="${bottom + 16}" text-anchor="middle">${step}</text>`);
  $("chart").innerHTML = `${levels.join("")}${steps.join("")}
    <text x="${(left + right) / 2}" y="${height - 3}" text-anchor="middle">step</text>
    <text transform="translate(9 ${(top + bottom) / 2}) rotate(-90)" text-anchor="middle">objective</text>
    <polyline id="curve" points="${recent.map((value, i) => [across(first + i), up(value)])}"/>
    <circle r="3" cx="${across(curve.length - 1)}" cy="${up(curve.at(-1))}"/>`;
}

// `typing` is the weight box whose text must be left alone, as the user is in the middle of it.
function drawWeights(gradient, typing) {
  cells.forEach((cell, i) => {
    const text = weightText(model.flat()[i]);
    if (cell !== typing && cell.value !== text) cell.value = text;
    cell.setAttribute("aria-invalid", cell === typing && !isWeight(cell.valueAsNumber));
    setText(cell.nextElementSibling, fixed(gradient.flat()[i]));
  });
}

function drawWarning(typing) {
  const refused = typing && !isWeight(typing.valueAsNumber);
  const reason = refused
    ? `A weight is a number from −${MAX_WEIGHT} to ${MAX_WEIGHT}. Until you type one, it stays ${weightText(weightBefore)}.`
    : rateWarning();
  $("warning").hidden = !reason;
  $("status").hidden = !!reason;
  $("lower").hidden = refused || +$("rate").value === lowerRate();
  setText($("reason"), reason);
  setText($("lower"), `Use rate ${power(lowerRate())}`);
}

function draw(typing) {
  const now = settings();
  const { data, penalty, gradient } = objective(model, points, now);
  const correct = points.filter(({ x, y }) => winner(scoresOf(model, x)) === y).length;
  curve[curve.length - 1] = data + penalty;
  $("regions").innerHTML = [...model.map(region), ...model.map(zeroLine)].join("");
  childrenFor($("points"), MARKER).forEach(drawMarker);
  childrenFor($("rows"), `<tr>${"<td></td>".repeat(7)}</tr>`).forEach(drawRow);
  drawChart();
  drawWeights(gradient, typing);
  drawWarning(typing);
  const shown = {
    "reg-value": now.reg,
    "rate-value": now.rate,
    "data-loss": fixed(data, 3),
    "penalty-loss": fixed(penalty, 3),
    total: fixed(data + penalty, 3),
    correct: `${correct}/${points.length}`,
    status: `Step ${curve.length - 1} · objective ${fixed(data + penalty, 3)} · ${correct} of ${points.length} correct`,
    formula: $("loss").selectedOptions[0].dataset.formula,
    run: timer ? "Pause" : "Run",
  };
  for (const [id, text] of Object.entries(shown)) setText($(id), text);
  for (const id of ["reg", "rate"]) $(id).setAttribute("aria-valuetext", now[id]);
  $("remove").disabled = !selected || points.length === 1;
}
