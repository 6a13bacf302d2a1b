// The dialog that saves the model and sorts the photos.

import { $, counted, make, number } from "./dom.js";
import { call, inTurn, state } from "./state.js";

const MEANINGS = {
  _unsure: "too unsure",
  _foreign: "none of these",
  _none: "no label applies",
  _unreadable: "unreadable",
};

function saved({ path, photos, classes }) {
  return [
    make("p.done", `Saved ${path}, trained on ${counted(photos, "photo")} of ${number(classes)} classes.`),
  ];
}

function sorted({ path, folders }) {
  const rows = folders.map(([name, added, present]) => {
    const count = number(added) + (present ? `, and ${number(present)} there already` : "");
    return make(
      "li",
      make("span.name", Object.hasOwn(MEANINGS, name) ? `${name} (${MEANINGS[name]})` : name),
      make("span.count", count),
    );
  });
  const added = folders.reduce((sum, folder) => sum + folder[1], 0);
  return [make("p.done", `Added ${counted(added, "photo")} to ${path}.`), make("ul", ...rows)];
}

function handle(form, name, requestOf, describe) {
  const output = form.querySelector("output");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (output.querySelector(".working")) return;
    output.replaceChildren(make("p.working", "Working…"));
    try {
      await inTurn(() => {});
      const answer = await call(name, requestOf(form.elements));
      output.replaceChildren(
        ...describe(answer),
        ...answer.notes.slice(0, 5).map((note) => make("p.note", note)),
      );
    } catch (error) {
      output.replaceChildren(make("p.error", error.message));
    }
    output.scrollIntoView({ block: "nearest" });
  };
}

export function listenToFinish() {
  const options = ({ folder, accuracy, link }) => ({
    folder: folder.value,
    accuracy: Number(accuracy.value) || null,
    link: link.checked,
  });
  handle($("#save-form"), "save", () => ({}), saved);
  handle($("#sort-form"), "sort", options, sorted);
}

export function openFinish() {
  $("#sort-form").elements.folder.value ||= state.summary.folder;
  $("#sort-form").elements.accuracy.parentElement.hidden = state.summary.multiLabel;
  for (const output of document.querySelectorAll("output:not(:has(.working))")) output.replaceChildren();
  $("#finish").showModal();
}

export function paintFinish() {
  for (const line of document.querySelectorAll(".working"))
    line.textContent = `${state.summary.working || "Working"}…`;
}
