// What the page shows, and the calls that keep it in step with the server.

export const state = {
  summary: null,
  view: { kind: "suggestions" },
  cards: [],
  cursor: 0,
  selected: new Set(),
  /** The photos of the view's earlier screens, a list for each. */
  earlier: [],
  total: 0,
  more: false,
  loading: true,
  offline: false,
  message: { text: "", isError: false },
  /** Calls that are waiting or under way. */
  pending: 0,
  /** The actions among them. */
  unsaved: 0,
};

const painters = [];
export const onChange = (paint) => painters.push(paint);
export const changed = () => state.summary && painters.forEach((paint) => paint());

export const classNames = () => state.summary.classes.map(([name]) => name);
export const currentCard = () => state.cards[state.cursor];
export const shownPhotos = () => state.cards.map((card) => card.id);
export const isReviewing = () => state.view.kind === "suspects";

/** The selected cards, or else the one under the cursor. */
export function targets() {
  if (state.loading) return [];
  const selected = state.cards.filter((card) => state.selected.has(card.id));
  return selected.length ? selected : [currentCard()].filter(Boolean);
}

/** What accepting would make of this card, or null. */
export function proposal(card) {
  if (isReviewing()) return isOpen(card) ? card.doubt : null;
  return card.label === null ? card.guess : null;
}

/** Whether the card still waits for an answer. */
export function isOpen(card) {
  if (isReviewing()) return Boolean(card.doubt) && !card.mark && !state.view.answered.has(card.id);
  return card.label === null && card.mark !== "skipped" && !card.error;
}

/** Hues a golden angle apart stay distinct for any number of classes. */
export function tint(element, name) {
  const place = classNames().indexOf(name);
  if (place >= 0) element.style.setProperty("--colour", `oklch(.68 .15 ${(245 + 137.5 * place) % 360})`);
  return element;
}

export function say(text, isError = false) {
  state.message = { text, isError };
  changed();
}

export async function call(name, request = {}) {
  let response;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(request) });
  } catch {
    response = null;
  }
  state.offline = !response || response.status === 403;
  if (state.offline) throw new Error("lineal is not answering.");
  const answer = await response.json().catch(() => ({ error: "lineal failed. The terminal says why." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let queue = Promise.resolve();

/** Run `task` after all earlier ones, so that quick keys reach the server in their order. */
export function inTurn(task) {
  state.pending += 1;
  queue = queue
    .then(task)
    .catch((error) => say(error.message, true))
    .finally(() => {
      state.pending -= 1;
      changed();
    });
  changed();
  return queue;
}

/** Take over an answer's cards, unless the page is already ahead of it. */
export function absorb(answer) {
  state.summary = answer.summary;
  if (state.unsaved) return;
  const fresh = new Map(answer.cards.map((card) => [card.id, card]));
  state.cards = state.cards.map((card) => fresh.get(card.id) ?? card);
}

export const refresh = () => inTurn(async () => absorb(await call("state", { shown: shownPhotos() })));
