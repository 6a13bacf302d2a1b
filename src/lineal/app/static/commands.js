// Everything that a key or a button can do. The help is written from the same table.

import { accept, acceptAll, giveClass, keep, setLabel, skip, undo } from "./answers.js";
import { addClass, browseClass, editClass, pickLabel } from "./classes.js";
import { $, make } from "./dom.js";
import { openFinish } from "./finish.js";
import { earlierScreen, moveCursor, nextScreen, openView, selectRange, toggleSelected } from "./screens.js";
import { CLASS_KEYS } from "./sidebar.js";
import { changed, classNames, currentCard, state } from "./state.js";
import { toggleHeat, toggleViewer } from "./viewer.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ALIASES = { "/": "L", " ": "Space", Escape: "Esc", Delete: "Backspace", "Ctrl+Z": "Z", "Ctrl+S": "W" };
const side = (kind) => state.view.name && openView({ kind, name: state.view.name });

/** By name: the key, what the help says, and the action. */
const COMMANDS = {
  move: ["← ↑ ↓ →", "Move; with Shift, select"],
  give: ["1 … 9 0", "Give one of the first ten classes"],
  pick: ["L", "Type any class, or a new one", pickLabel],
  accept: ["Enter", "Accept the guess", () => accept()],
  acceptAll: ["A", "Accept all guesses, except spot checks", acceptAll],
  none: ["X", "None of these", () => setLabel([])],
  skip: ["S", "Skip", skip],
  clear: ["Backspace", "Take the label away", () => setLabel(null)],
  keep: ["K", "Keep a suspect label", keep],
  undo: ["Z", "Undo", undo],
  select: [
    "Space",
    "Select, to answer for several at once",
    () => $("#viewer").open || toggleSelected(currentCard()),
  ],
  selectAll: ["Ctrl+A", "Select all", () => $("#viewer").open || selectRange(0, state.cards.length)],
  deselect: ["Esc", "Select none", () => state.selected.clear()],
  enlarge: ["E", "Enlarge", toggleViewer],
  heat: ["H", "Show what the model sees", toggleHeat],
  similar: [
    "F",
    "Find photos like this one",
    () => currentCard() && openView({ kind: "similar", photo: currentCard() }),
  ],
  next: ["N", "More photos", () => state.more && nextScreen()],
  previous: ["P", "Back one screen", () => state.loading || earlierScreen()],
  suggestions: ["G", "Go to the photos to label", () => openView({ kind: "suggestions" })],
  browse: ["B", "Browse a class", browseClass],
  turn: [
    "T",
    "Its labelled or its predicted photos",
    () => side(state.view.kind === "labelled" ? "predicted" : "labelled"),
  ],
  suspects: ["R", "Review suspect labels", () => openView({ kind: "suspects" })],
  aside: ["O", "See what was set aside", () => openView({ kind: "aside" })],
  add: ["C", "Add a class", addClass],
  edit: ["M", "Rename or merge a class", editClass],
  finish: ["W", "Save the model, sort the photos", openFinish],
  help: ["?", "", () => $("#help").showModal()],
  labelled: [null, "", () => side("labelled")],
  predicted: [null, "", () => side("predicted")],
};

function actionFor(event) {
  const control = event.ctrlKey || event.metaKey;
  const name = (control ? "Ctrl+" : "") + (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  if (ARROWS[name]) return () => moveCursor(...ARROWS[name], event.shiftKey && !$("#viewer").open);
  // A key that is held down would run through photos that nobody has seen.
  if (event.repeat) return null;
  // By position too, as some keyboards need Shift for digits.
  const given = control
    ? null
    : classNames()[CLASS_KEYS.indexOf(/^Digit(\d)$/.exec(event.code)?.[1] ?? name)];
  if (given) return () => giveClass(given);
  return Object.values(COMMANDS).find(([key]) => key === (ALIASES[name] ?? name))?.[2];
}

function onKey(event) {
  if (!state.summary || event.altKey || event.defaultPrevented || $("dialog[open]:not(#viewer)")) return;
  if (["Enter", " "].includes(event.key) && event.target.matches("button")) return;
  if (event.key === "Escape" && $("#viewer").open) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
  changed();
  if (!$("dialog[open]")) $("#grid").focus();
}

function onClick(event) {
  const button = event.target.closest("button");
  if (!button || !state.summary) return;
  if ("close" in button.dataset) button.closest("dialog").close();
  // Enter should go on accepting guesses, and not press this button again.
  if (!$("dialog[open]:not(#viewer)")) ($("#viewer[open]") ?? $("#grid")).focus();
  COMMANDS[button.dataset.do]?.[2]();
}

export function listenToCommands() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick);
  for (const [key, text] of Object.values(COMMANDS).filter(([, text]) => text)) {
    $("#keys").append(make("div", make("dt", make("kbd", key)), make("dd", text)));
  }
}
