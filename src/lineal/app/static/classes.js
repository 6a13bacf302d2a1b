// Choosing, adding, renaming, merging and browsing classes.

import { act, giveClass } from "./answers.js";
import { counted } from "./dom.js";
import { classOptions, pick } from "./picker.js";
import { openView } from "./screens.js";
import { classNames, say, state, targets } from "./state.js";

const isNew = (text) => text && !classNames().includes(text);

export function pickLabel() {
  const cards = targets();
  if (!cards.length) return;
  const choose = (name) => giveClass(name, cards);
  const likely = cards[0].top.map(([name]) => name);
  pick(
    `Label ${cards.length > 1 ? counted(cards.length, "photo") : "this photo"}`,
    "Type a class, old or new",
    (text) => [
      ...classOptions(text, choose, likely),
      ...(isNew(text) ? [{ text: `New class “${text}”`, run: () => choose(text) }] : []),
    ],
  );
}

export function addClass() {
  pick("Add a class", "Its name", (name) =>
    name ? [{ text: `Add “${name}”`, run: () => act({ action: "add", name }) }] : [],
  );
}

function pickClass(title, choose) {
  if (!classNames().length) return say("There are no classes yet.");
  pick(title, "Type to search", (text) => classOptions(text, choose));
}

export const browseClass = () => pickClass("Browse a class", (name) => openView({ kind: "labelled", name }));
export const editClass = () => pickClass("Rename or merge which class?", renameClass);

export function renameClass(name) {
  async function change(request) {
    if (!(await act({ ...request, name })) || state.view.name !== name) return;
    openView(request.to ? { kind: state.view.kind, name: request.to } : { kind: "suggestions" });
  }
  const rename = (to) => change({ action: "rename", to });
  const isEmpty = !new Map(state.summary.classes).get(name);
  pick(`Rename or merge “${name}”`, "A new name, or the class to merge into", (text) => [
    ...(isNew(text) ? [{ text: `Rename to “${text}”`, run: () => rename(text) }] : []),
    ...(isEmpty && !text
      ? [{ text: "Remove this empty class", run: () => change({ action: "remove" }) }]
      : []),
    ...classOptions(text, rename)
      .filter((option) => option.name !== name)
      .map((option) => ({ ...option, text: `Merge into “${option.name}”` })),
  ]);
}
