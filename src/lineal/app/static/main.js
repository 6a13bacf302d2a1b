// Start the page, and keep it up to date with the analysis, other tabs and edits of the CSV.

import { listenToCommands } from "./commands.js";
import { listenToFinish, paintFinish } from "./finish.js";
import { listenToGrid, paintGrid } from "./grid.js";
import { fitGrid, openView } from "./screens.js";
import { paintProblem, paintSidebar } from "./sidebar.js";
import { call, onChange, refresh, state } from "./state.js";
import { paintViewer, toggleViewer } from "./viewer.js";

const POLL_MS = 1000;
/** Cross-validation rests for this many times as long as it ran, which leaves the processor to the guesses. */
const REST = 2;

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
const isIdle = () => !state.pending && !document.hidden;

/** Whether an empty view has gained photos, by the analysis or in another tab. */
function hasNews() {
  const { summary, view, cards, earlier } = state;
  const count = { suggestions: summary.waiting, suspects: earlier.length ? 0 : summary.suspects }[view.kind];
  return !cards.length && count > 0 && !state.offline;
}

async function start() {
  await openView(state.view);
  paintProblem();
  // Whoever opens photos that are all labelled has come to check the labels.
  if (state.summary?.waiting === 0) openView({ kind: "suspects" });
}

async function keepFresh() {
  for (;;) {
    await pause(POLL_MS);
    if (!isIdle()) continue;
    if (state.summary) await (hasNews() ? openView(state.view) : refresh());
    else await start();
  }
}

async function keepAssessed() {
  for (;;) {
    await pause(POLL_MS / 4);
    if (!isIdle() || state.offline || state.summary?.assessed !== false) continue;
    const began = performance.now();
    await call("assess").catch(() => {});
    await refresh();
    await pause(REST * (performance.now() - began));
  }
}

[paintGrid, paintSidebar, paintViewer, paintFinish, paintProblem].forEach(onChange);
listenToCommands();
listenToGrid(toggleViewer);
listenToFinish();
addEventListener("resize", fitGrid);
addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());
start();
keepFresh();
keepAssessed();
