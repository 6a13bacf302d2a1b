// The user's answers. Each shows at once, and is put right if the server could not save it.

import { counted } from "./dom.js";
import { advance, earlierScreen, nextScreen, openView } from "./screens.js";
import {
  absorb,
  call,
  changed,
  inTurn,
  isOpen,
  isReviewing,
  proposal,
  refresh,
  say,
  shownPhotos,
  state,
  targets,
} from "./state.js";

/** Resolves to the server's answer, or to nothing if the action failed. */
export async function act(request) {
  let answer;
  state.unsaved += 1;
  await inTurn(async () => {
    answer = await call("act", { ...request, shown: shownPhotos() }).finally(() => (state.unsaved -= 1));
    absorb(answer);
    say(answer.message);
  });
  return answer;
}

const isFinished = () => !["labelled", "aside"].includes(state.view.kind) && !state.cards.some(isOpen);

let turns = 0;

/** Once the last answer on a screen is saved, the next screen comes. */
async function answer(cards, request, outcome, moveOn = true) {
  if (!cards.length) return;
  const [turn, view, before] = [++turns, state.view, cards.map((card) => ({ ...card }))];
  for (const card of cards) {
    Object.assign(card, outcome(card));
    view.answered.add(card.id);
  }
  if (moveOn) advance();
  if (await act({ ...request, photos: cards.map((card) => card.id) })) {
    if (moveOn && turn === turns && view === state.view && isFinished()) nextScreen();
    return;
  }
  cards.forEach((card, place) => {
    Object.assign(card, before[place]);
    view.answered.delete(card.id);
  });
  if (state.cards.includes(cards[0])) state.cursor = state.cards.indexOf(cards[0]);
  if (state.offline) changed();
  else refresh();
}

/** `label` is a list of names: empty for "none of these", or null for no answer. */
export const setLabel = (label, cards = targets()) =>
  answer(cards, { action: "label", label }, () => ({ label, mark: "" }), label !== null);

/** With several labels a photo, a class is switched on or off, and the cursor stays. */
export function giveClass(name, cards = targets()) {
  if (!state.summary.multiLabel) return setLabel([name], cards);
  const removing = cards.every((card) => card.label?.includes(name));
  const outcome = (card) => {
    const names = [...(card.label ?? []).filter((other) => other !== name), ...(removing ? [] : [name])];
    return { label: names.length ? names.sort() : null, mark: "" };
  };
  return answer(cards, { action: "toggle", name }, outcome, false);
}

export function accept(wanted = targets()) {
  const cards = wanted.filter(proposal);
  if (cards.length) {
    const request = { action: "accept", labels: cards.map(proposal), overrule: isReviewing() };
    return answer(cards, request, (card) => ({ label: proposal(card), mark: "" }));
  }
  if (wanted.some(isOpen)) return say("There is no guess yet. Give a class with its number, or with L.");
  if (isFinished()) return nextScreen();
  advance();
  changed();
}

/** Spot checks are left out: accepted unseen, they would make any model look perfect. */
export const acceptable = () => state.cards.filter((card) => isOpen(card) && card.guess && !card.check);

export function acceptAll() {
  if (state.loading) return;
  if (isReviewing()) return say("Your own labels are replaced only one by one, or after you select them.");
  const open = state.cards.filter(isOpen);
  if (acceptable().length || !open.length) return accept(acceptable());
  if (!open.some(proposal)) return accept(open);
  say(
    `${counted(open.length, "spot check")} left. They measure the model, so look at each and press Enter, or correct it.`,
  );
}

export const skip = () =>
  answer(
    targets().filter((card) => card.label === null),
    { action: "skip" },
    () => ({ mark: "skipped" }),
  );

export function keep() {
  for (const card of targets().filter((card) => card.label)) setLabel(card.label, [card]);
}

/** Undo the last action, and go back to where it happened. */
export async function undo() {
  const photos = (await act({ action: "undo" }))?.photos ?? [];
  const holds = (screen) => screen.some((photo) => photos.includes(photo));
  photos.forEach((photo) => state.view.answered.delete(photo));
  if (state.view.name && !state.summary.classes.some(([name]) => name === state.view.name)) {
    return openView({ kind: "suggestions" });
  }
  const wasJustBefore = !holds(shownPhotos()) && holds(state.earlier.at(-1) ?? []);
  if (wasJustBefore) await earlierScreen();
  if (holds(shownPhotos())) state.cursor = shownPhotos().findIndex((photo) => photos.includes(photo));
  changed();
}
