// Moving between views, between the screens of a view, and among the cards of a screen.

import { $ } from "./dom.js";
import { call, changed, inTurn, isOpen, shownPhotos, state } from "./state.js";

const SMALLEST_CARD = 152;
const MOST_CARDS = 32;
let columns = 1;

/** Size the grid so that a screen needs no scrolling, and return how many cards it holds. */
export function fitGrid() {
  const { width, height } = $("#stage").getBoundingClientRect();
  const side = Math.max(SMALLEST_CARD, Math.sqrt((width * height) / MOST_CARDS));
  const rows = Math.max(1, Math.floor(height / side + 0.4));
  columns = Math.max(2, Math.floor(width / side));
  $("#grid").style.setProperty("--columns", columns);
  $("#grid").style.setProperty("--rows", rows);
  return columns * rows;
}

function load(view, earlier, fetchCards) {
  state.loading = true;
  return inTurn(async () => {
    try {
      const { summary, cards, total, more } = await fetchCards();
      Object.assign(state, {
        view,
        earlier,
        summary,
        cards,
        total: total ?? state.total,
        more: more ?? true,
      });
      state.selected.clear();
      state.cursor = Math.max(cards.findIndex(isOpen), 0);
      if (!$("dialog[open]")) $("#grid").focus();
    } finally {
      state.loading = false;
    }
  });
}

export function openView(view, earlier = []) {
  const { kind, name, photo } = view;
  // Suggestions that were passed over may come again, though not at once.
  const seen = earlier.slice(kind === "suggestions" ? -3 : 0).flat();
  const request = { kind, name, photos: photo ? [photo.id] : [], seen };
  return load({ answered: new Set(), ...view }, earlier, () => call("view", { ...request, n: fitGrid() }));
}

export function nextScreen() {
  if (!state.loading)
    openView(state.view, state.cards.length ? [...state.earlier, shownPhotos()] : state.earlier);
}

/** Show again the screen at this place in `state.earlier`. */
export function earlierScreen(place = state.earlier.length - 1) {
  const shown = state.earlier[place];
  return shown && load(state.view, state.earlier.slice(0, place), () => call("state", { shown }));
}

/** Go to the next card that waits for an answer; in a view of answered photos, simply to the next. */
export function advance() {
  const { cards, cursor } = state;
  const order = cards.map((_, step) => (cursor + 1 + step) % cards.length);
  state.cursor = order.find((place) => isOpen(cards[place])) ?? Math.min(cursor + 1, cards.length - 1);
  state.selected.clear();
}

export function moveCursor(across, down, extend) {
  const place = state.cursor + across + down * columns;
  if (place < 0 || place >= state.cards.length) return;
  if (extend) selectRange(state.cursor, place);
  state.cursor = place;
  changed();
}

export function selectRange(from, to) {
  state.cards
    .slice(Math.min(from, to), Math.max(from, to) + 1)
    .forEach((card) => state.selected.add(card.id));
}

export function toggleSelected(card) {
  if (card && !state.selected.delete(card.id)) state.selected.add(card.id);
}
