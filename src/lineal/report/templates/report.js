const $ = (id) => document.getElementById(id);
const numbers = (text) => text.split(" ").map(Number);
const images = (count) => `${count.toLocaleString("en")} image${count === 1 ? "" : "s"}`;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

// The images behind a pair of classes, or behind one label.

function direction(cell, count, words) {
  const cards = [...$("confused").content.querySelectorAll(`[data-cells~="${cell}"]`)].map((card) => card.cloneNode(true));
  const pictured = cards.filter((card) => card.querySelector(".photo"));
  const part = make("div", "", make("h3", "", `${images(count)} ${words}`), make("div", "gallery", ...pictured));
  if (cards.length > pictured.length) part.append(make("div", "scroll listed", ...cards.slice(pictured.length)));
  if (count > cards.length) part.append(make("p", "note", `The report has no room for ${images(count - cards.length)} of these.`));
  part.hidden = !count;
  return part;
}

function showMistakes(title, ...directions) {
  $("pair-title").textContent = title;
  $("directions").replaceChildren(...directions);
  $("pair").showModal();
  $("pair").scrollTop = 0;
}

function showPair(i, j, forward, back) {
  const oneWay = (from, to, count) => direction(`${from}-${to}`, count, `of ${CLASSES[from]} taken for ${CLASSES[to]}`);
  showMistakes(`${images(forward + back)} mixed up`, oneWay(i, j, forward), oneWay(j, i, back));
}

function showLabel(k, missed, added) {
  const name = CLASSES[k];
  showMistakes(`Mistakes in ${images(missed + added)}`, direction(`missed-${k}`, missed, `in which ${name} was missed`), direction(`added-${k}`, added, `wrongly given ${name}`));
}

// One photo, enlarged. The arrows go through the others of its section.

let album = [];
let shown = 0;

function showPhoto(place) {
  shown = (place + album.length) % album.length;
  const photo = album[shown];
  $("enlarged").replaceChildren(...photo.cloneNode(true).children);
  $("about").replaceChildren(...photo.closest("figure").querySelector("figcaption").cloneNode(true).childNodes);
  $("position").textContent = `${shown + 1} of ${album.length}`;
  $("previous").hidden = $("next").hidden = album.length === 1;
  $("explained").hidden = !("heat" in photo.dataset);
  $("explained").querySelector("b").textContent = photo.dataset.heat ?? "";
}

function enlarge(photo) {
  const section = photo.closest("section, dialog");
  album = [...section.querySelectorAll(".photo")];
  $("explained").querySelector("input").checked = Boolean(section.querySelector(".switch input:checked"));
  showPhoto(album.indexOf(photo));
  $("viewer").showModal();
}

addEventListener("click", ({ target, clientX, clientY }) => {
  const button = target.closest("button");
  if (button?.dataset.pair) showPair(...numbers(button.dataset.pair));
  else if (button?.dataset.label) showLabel(...numbers(button.dataset.label));
  else if (button?.matches(".photo")) enlarge(button);
  else if (button?.matches("#previous, #next")) showPhoto(shown + (button.id === "next" ? 1 : -1));
  else if (target.matches("dialog")) {
    const { left, right, top, bottom } = target.getBoundingClientRect();
    if (clientX < left || clientX > right || clientY < top || clientY > bottom) target.close();
  }
});

$("viewer").addEventListener("keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) showPhoto(shown + step);
});

// The matrix is one stop for the Tab key. Left and right go through its mistakes, and up and down through its rows.

const cells = [...document.querySelectorAll("#matrix button")];
const rowOf = (cell) => cell.closest("tr").rowIndex;
const columnOf = (cell) => cell.parentElement.cellIndex;

function neighbour(cell, key) {
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (across) return cells[cells.indexOf(cell) + across];
  const down = key === "ArrowDown" ? 1 : -1;
  const rows = (other) => down * (rowOf(other) - rowOf(cell));
  const columns = (other) => Math.abs(columnOf(other) - columnOf(cell));
  return cells.filter((other) => rows(other) > 0).sort((a, b) => rows(a) - rows(b) || columns(a) - columns(b))[0];
}

for (const cell of cells) {
  const [i, j, count] = numbers(cell.dataset.pair);
  cell.title = cell.ariaLabel = `${images(count)} of ${CLASSES[i]} taken for ${CLASSES[j]}`;
  cell.tabIndex = cell === cells[0] ? 0 : -1;
  cell.addEventListener("keydown", (event) => {
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    neighbour(cell, event.key)?.focus();
  });
  cell.addEventListener("focus", () => {
    $("matrix").querySelector('[tabindex="0"]').tabIndex = -1;
    cell.tabIndex = 0;
  });
}
