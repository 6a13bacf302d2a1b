// The enlarged photo, with the model's likeliest classes and its heat map.

import { giveClass } from "./answers.js";
import { $, isOutdated, make, percent, setText } from "./dom.js";
import { labelText } from "./grid.js";
import { CLASS_KEYS } from "./sidebar.js";
import { changed, classNames, currentCard, state, tint } from "./state.js";

let showsHeat = false;

export function toggleViewer() {
  if ($("#viewer").open || !currentCard()) return $("#viewer").close();
  state.selected.clear();
  $("#viewer").showModal();
  $("#viewer").focus();
  changed();
}

export function toggleHeat() {
  showsHeat = !showsHeat || !$("#viewer").open;
  if ($("#viewer").open) changed();
  else toggleViewer();
}

function choice([name, chance]) {
  const key = CLASS_KEYS[classNames().indexOf(name)];
  const button = make(
    "button",
    key && make("kbd", key),
    make("span.dot"),
    make("span.name", name),
    make("span.count", percent(chance)),
  );
  button.style.setProperty("--chance", `${100 * chance}%`);
  button.onclick = () => giveClass(name);
  return make("li", tint(button, name));
}

function paintHeat(card) {
  const [heat, name] = [$("#heat"), card.top[0]?.[0]];
  $("#show-heat").ariaPressed = showsHeat;
  $("#show-heat").disabled = !name;
  if (!isOutdated(heat, [card.id, name, showsHeat])) return;
  heat.hidden = true;
  heat.onload = heat.onerror = null;
  setText("#heat-note", showsHeat && name ? "Working out the heat map…" : "");
  if (!showsHeat || !name) return;
  heat.onload = () => {
    heat.hidden = false;
    setText("#heat-note", `The bright parts speak for “${name}”.`);
  };
  heat.onerror = () => setText("#heat-note", "There is no heat map for this photo.");
  heat.src = `photos/${card.id}/heat?at=${Date.now()}`;
}

export function paintViewer() {
  const [card, large] = [currentCard(), $("#large")];
  if (!$("#viewer").open) return;
  if (!card) return $("#viewer").close();
  if (isOutdated(large, card.id)) {
    // The last photo must not stay on view while the keys already label this one.
    large.style.visibility = "hidden";
    large.onload = large.onerror = () => {
      $("#picture").style.setProperty("--ratio", large.naturalWidth / large.naturalHeight || 1);
      large.style.visibility = "";
    };
    Object.assign(large, { src: `photos/${card.id}/large`, alt: card.name });
  }
  const status = card.label
    ? `Labelled “${labelText(card.label)}”`
    : card.mark
      ? "Skipped"
      : "Not labelled yet";
  setText("#viewer-name", card.name);
  setText(
    "#viewer-label",
    state.message.isError
      ? state.message.text
      : `${state.cursor + 1} of ${state.cards.length} · ${card.error ?? status}`,
  );
  if (isOutdated($("#top"), card.top)) $("#top").replaceChildren(...card.top.map(choice));
  paintHeat(card);
}
