// The classes, how good the model is, the progress of the analysis, and the counts in the header.

import { giveClass } from "./answers.js";
import { renameClass } from "./classes.js";
import { $, counted, isOutdated, make, number, percent, setText } from "./dom.js";
import { openView } from "./screens.js";
import { state, tint } from "./state.js";

export const CLASS_KEYS = "1234567890";
const TRENDS = {
  rising: "More labels still help.",
  level: "More labels will add little: the last half changed hardly anything.",
  unknown: "It is too early to tell whether more labels help. Keep going.",
};

function classRow([name, count], place) {
  const parts = [
    make("kbd", CLASS_KEYS[place]),
    make("span.dot"),
    make("span.name", name),
    make("span.count", number(count)),
  ];
  const buttons = [
    [make("button.give", ...parts), `Label as “${name}”`, () => giveClass(name)],
    [make("button.more", "View"), `Browse “${name}”`, () => openView({ kind: "labelled", name })],
    [make("button.more", "Edit"), `Rename or merge “${name}”`, () => renameClass(name)],
  ];
  // With hundreds of classes, tabbing through them would be a trap. The keys L, B and M reach them all.
  const row = make(
    "li",
    ...buttons.map(([button, title, onclick]) => Object.assign(button, { title, onclick, tabIndex: -1 })),
  );
  row.classList.toggle("current", name === state.view.name);
  return tint(row, name);
}

function qualityInWords({ quality, waiting, multiLabel, failed, classes }) {
  if (failed) return ["No model", "Your labels are still saved.", ""];
  if (!waiting) return ["All answered", "No photo is left to measure the model on.", ""];
  if (!quality) {
    const started = classes.filter(([, count]) => count).length > 1;
    return [
      "No model yet",
      started ? "It is being trained." : "It starts to learn once two classes have a photo.",
      "",
    ];
  }
  const { accuracy, checks, needed, skippedChecks } = quality;
  if (!accuracy)
    return [
      "Accuracy: unknown",
      `It is measured on random spot checks: ${checks} of ${needed} are done.`,
      "",
    ];
  const range = `${Math.floor(100 * accuracy.low)} to ${Math.ceil(100 * accuracy.high)}%`;
  const what = multiLabel
    ? "Counting all labels of an unlabelled photo together"
    : "On the unlabelled photos of your classes";
  const caveat = skippedChecks ? `, not counting ${number(skippedChecks)} skipped` : "";
  const interval = `${what}: about ${percent(accuracy.value)}, by ${counted(checks, "spot check")}${caveat}.`;
  return [`${range} right`, interval, TRENDS[quality.trend]];
}

function paintQuality(summary) {
  const accuracy = summary.waiting ? summary.quality?.accuracy : null;
  qualityInWords(summary).forEach((text, place) =>
    setText(["#accuracy", "#interval", "#trend"][place], text),
  );
  $("#range").hidden = !accuracy;
  for (const [name, share] of Object.entries(accuracy ?? {}))
    $("#range").style.setProperty(`--${name}`, `${100 * share}%`);
}

function paintAnalysis({ analysed, total, preparing, failed }) {
  $("#analysis").hidden = analysed === total || failed;
  const text = `Analysing ${number(analysed)} of ${number(total)}`;
  setText("#analysed", `${preparing.startsWith("Downloading") ? preparing : text}. You can label meanwhile.`);
  if (analysed) $("#analysis progress").value = analysed / total;
}

export function paintSidebar() {
  const { summary, view } = state;
  if (isOutdated($("#classes"), [summary.classes, view.name]))
    $("#classes").replaceChildren(...summary.classes.map(classRow));
  $("#no-classes").hidden = summary.classes.length > 0;
  paintQuality(summary);
  paintAnalysis(summary);
  for (const name of ["waiting", "suspects", "aside"])
    setText(`#n-${name}`, summary[name] ? number(summary[name]) : "");
  for (const button of document.querySelectorAll("nav button, #sides button")) {
    button.ariaCurrent = [view.kind, view.name && "browse"].includes(button.dataset.do);
  }
  $("#undo").disabled = !summary.canUndo;
  document.title = `${summary.source} · lineal label`;
}

export function paintProblem() {
  const stopped =
    "lineal has stopped. Your earlier answers are saved: run the command again, and open the new address.";
  setText("#problem", state.offline ? stopped : (state.summary?.problem ?? ""));
  $("#problem").hidden = !$("#problem").textContent;
}
