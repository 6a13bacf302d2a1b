// Select, move, add and remove points, by pointer and by keyboard.
const RADIUS = 0.11;
const FINGER_PIXELS = 18; // How far from a point's centre a touch still takes it.
const SLIP_PIXELS = 4; // A press that moves less than this is not a drag.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
let press = null;

const inside = (x) => x.map((value) => +Math.max(-1.9, Math.min(1.9, value)).toFixed(2));
const distance = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);
const nearest = (items, measure) => items.reduce((a, b) => (measure(b) < measure(a) ? b : a));
const pixels = (length) => length / $("scene").getScreenCTM().a;

function position({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform($("scene").getScreenCTM().inverse());
  return [x, y];
}

function select(point) {
  selected = point;
  draw();
}

const focusSelected = () => $("points").children[points.indexOf(selected)].focus({ preventScroll: true });

function pointsChanged() {
  $("example").value = "";
  edited();
}

function move(point, x) {
  point.x = inside(x);
  pointsChanged();
}

function add(x, y = +$("label").value) {
  points.push((selected = { x: inside(x), y }));
  pointsChanged();
}

// The free spot that is nearest to the selected point, or to the origin.
function freeSpot() {
  const centre = selected?.x ?? [0, 0];
  const steps = ticks(-1.8, 1.8, 0.1);
  const free = steps.flatMap((u) => steps.map((v) => [u, v])).filter((x) => points.every((p) => distance(p.x, x) > 2 * RADIUS));
  return free.length ? nearest(free, (x) => distance(x, centre)) : centre;
}

function remove() {
  if (points.length === 1) return;
  const i = points.indexOf(selected);
  points.splice(i, 1);
  selected = points[Math.max(i - 1, 0)];
  pointsChanged();
}

function onPointerDown(event) {
  press = null; // A second finger or button ends the gesture.
  if (!event.isPrimary || event.button !== 0 || event.ctrlKey) return;
  const start = position(event);
  const point = nearest(points, ({ x }) => distance(x, start));
  const reach = Math.max(RADIUS, event.pointerType === "mouse" ? 0 : pixels(FINGER_PIXELS));
  press = distance(point.x, start) <= reach ? { start, point, from: point.x } : { start };
  if (!press.point) return;
  $("plane").setPointerCapture(event.pointerId);
  select(point);
  focusSelected();
}

function onPointerMove(event) {
  if (!press || !event.buttons) return;
  const now = position(event);
  // The browser decides whether a touch on an empty spot is a tap or a swipe.
  press.moved ||= distance(now, press.start) > pixels(SLIP_PIXELS) && (press.point || event.pointerType === "mouse");
  if (press.moved && press.point) move(press.point, now.map((value, j) => press.from[j] + value - press.start[j]));
}

// A swipe, a pinch and a right-click end in no click, so they add no point.
function onClick() {
  if (press && !press.point && !press.moved) {
    add(press.start);
    focusSelected();
  }
  press = null;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !selected) return;
  const { key, shiftKey } = event;
  const label = NAMES.indexOf(key.toUpperCase());
  if (key in ARROWS) move(selected, selected.x.map((value, j) => value + ARROWS[key][j] * (shiftKey ? 0.25 : 0.05)));
  else if (key === " ") select(points.at((points.indexOf(selected) + (shiftKey ? -1 : 1)) % points.length));
  else if (key === "Delete" || key === "Backspace") remove();
  else if (label >= 0) add(freeSpot(), label);
  else return;
  event.preventDefault();
  focusSelected();
}

$("plane").onpointerdown = onPointerDown;
$("plane").onpointermove = onPointerMove;
$("plane").onpointercancel = () => (press = null);
$("plane").onlostpointercapture = () => press?.point && (press = null);
$("plane").onclick = onClick;
$("plane").onkeydown = onKey;
// The browser would give the focus to the topmost point, which need not be the nearest.
$("plane").onmousedown = (event) => event.preventDefault();
// A touch on a point drags it; anywhere else it scrolls the page.
$("plane").addEventListener("touchstart", (event) => press?.point && event.cancelable && event.preventDefault(), { passive: false });
// On the document: Chromium makes any SVG element that has a focus listener a stop for Tab.
document.addEventListener("focusin", ({ target }) => target.matches(".point") && select(points[target.dataset.point]));
$("rows").onclick = ({ target }) => target.closest("tr") && select(points[target.closest("tr").sectionRowIndex]);
$("add").onclick = () => add(freeSpot());
$("remove").onclick = remove;
