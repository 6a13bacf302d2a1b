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

async function keepFresh() {
  for (;;) {
    await pause(POLL_MS);
    if (isIdle()) await (state.summary ? refresh() : openView(state.view));
    paintProblem();
  }
}

async function keepAssessed() {
  for (;;) {
    await pause(POLL_MS / 4);
    if (!isIdle() || state.offline || state.summary?.assessed !== false) continue;
    const start = performance.now();
    await call("assess").catch(() => {});
    await refresh();
    await pause(REST * (performance.now() - start));
  }
}

[paintGrid, paintSidebar, paintViewer, paintFinish, paintProblem].forEach(onChange);
listenToCommands();
listenToGrid(toggleViewer);
listenToFinish();
addEventListener("resize", fitGrid);
addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());
openView(state.view);
keepFresh();
keepAssessed();
