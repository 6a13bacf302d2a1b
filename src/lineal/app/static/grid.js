// The grid of photos, with the heading above it and the tools below.

import { accept, acceptable } from "./answers.js";
import { $, counted, isOutdated, make, number, percent, setText } from "./dom.js";
import { selectRange, toggleSelected } from "./screens.js";
import { changed, classNames, isOpen, isReviewing, proposal, state, targets, tint } from "./state.js";

export const labelText = (label) => label.join(", ") || "none of these";

function givenCaption(card) {
  const caption = make(
    "div.caption.given",
    make("span.name", labelText(card.label)),
    isOpen(card) ? null : "✓",
  );
  return tint(caption, card.label[0]);
}

function guessCaption(card, guess) {
  const chance = make("span.count", isReviewing() ? "model" : percent(card.confidence));
  const caption = make(
    "div.caption.guess",
    make("span.dot"),
    make("span.name", `${labelText(guess)}?`),
    chance,
  );
  caption.title = `Accept “${labelText(guess)}”`;
  return tint(caption, guess[0]);
}

function captions(card) {
  const guess = card.mark === "skipped" ? null : proposal(card);
  const shown = [card.label && givenCaption(card), guess && guessCaption(card, guess)].filter(Boolean);
  return shown.length ? shown : [make("div.caption.blank", make("span.name", card.mark || card.name))];
}

function newCard(card) {
  const picture = Object.assign(make("img"), {
    src: `photos/${card.id}/small`,
    alt: card.name,
    draggable: false,
  });
  picture.onerror = () =>
    picture.replaceWith(make("div.broken", `Cannot be read: ${card.error ?? card.name}`));
  return Object.assign(make("div.card", picture), {
    id: `photo-${card.id}`,
    role: "option",
    title: card.name,
  });
}

function paintCard(element, card, place) {
  element.classList.toggle("current", place === state.cursor);
  element.classList.toggle("answered", !isOpen(card) && !["labelled", "aside"].includes(state.view.kind));
  element.ariaSelected = state.selected.has(card.id);
  const [guess, before] = [proposal(card) && labelText(proposal(card)), element.dataset.guess];
  if (!isOutdated(element, [card, guess, classNames().length])) return;
  const badge = card.check && isOpen(card) && !isReviewing() ? [make("span.badge", "spot check")] : [];
  [...element.children].slice(1).forEach((child) => child.remove());
  element.append(...captions(card), ...badge);
  // A guess that changes under the user's eyes must not be accepted unseen.
  if (guess && before && guess !== before) element.querySelector(".guess")?.classList.add("changed");
  element.dataset.guess = guess ?? "";
}

function heading() {
  const { view, summary, total } = state;
  const started = summary.classes.filter(([, count]) => count).length > 1;
  const advice = summary.multiLabel
    ? "A class's key switches it on or off; Enter moves on."
    : "Correct the wrong guesses, then accept the rest.";
  const first = summary.classes.length
    ? "Press a class's number, or L to type a name."
    : "Press L and type what the framed photo shows.";
  return {
    suggestions: [
      "Label these next",
      started ? advice : `${first} Guesses start once two classes have a photo.`,
    ],
    labelled: [view.name, `${counted(total, "photo")} with this label, the latest first.`],
    predicted: [
      view.name,
      `${counted(total, "unlabelled photo")} that the model puts here, the surest first.`,
    ],
    similar: [`Like ${view.photo?.name}`, "Unlabelled photos, the most alike first. Space selects several."],
    suspects: ["Suspect labels", "Trained without these photos, the model disagrees with their labels."],
    aside: ["Set aside", "Skipped, “none of these” or unreadable. None of them is a class."],
  }[view.kind];
}

function whyEmpty() {
  if (state.view.kind === "suggestions")
    return [
      "Every photo has an answer",
      "Press R to review suspect labels, or W to save the model and sort the photos.",
    ];
  if (isReviewing() && state.summary.analysed < state.summary.total && !state.summary.failed) {
    return ["The photos are still being analysed", "Suspect labels will appear here."];
  }
  if (state.earlier.length)
    return ["That was the last of them", "Press G for more photos to label, or P to go back."];
  return {
    labelled: [
      "No photo has this label yet",
      "Find one example, label it, and press F on it to see more like it.",
    ],
    predicted: [
      "The model puts no other photo here",
      "Press T, and then F on a labelled photo, to see the nearest ones.",
    ],
    similar: ["No unlabelled photo is left", "Press G to go back."],
    suspects: ["No label looks wrong", "Photos appear here when the other labels speak against theirs."],
    aside: ["Nothing is set aside", "S skips a photo, and X marks it as none of your classes."],
  }[state.view.kind];
}

function paintTools() {
  const { view, cards, selected, summary } = state;
  for (const button of $("#tools").children) button.disabled = !cards.length;
  $("#accept-all").firstChild.data = `Accept all ${acceptable().length || ""} `;
  $("#accept-all").disabled = !acceptable().length;
  $("#accept").firstChild.data =
    summary.multiLabel && targets().some((card) => !isOpen(card)) ? "Done " : "Accept ";
  $("#accept-all").hidden = isReviewing() || ["labelled", "aside"].includes(view.kind);
  $("#accept").hidden = view.kind === "labelled";
  $("#keep").hidden = !isReviewing();
  $("#skip").hidden = isReviewing() || view.kind === "labelled";
  $("#previous").disabled = !state.earlier.length;
  $("#next").disabled = !state.more || !cards.length;
  $("#sides").hidden = !view.name;
  $("#message").className = state.message.isError ? "error" : "";
  setText(
    "#message",
    selected.size ? `${counted(selected.size, "photo")} selected. Esc clears.` : state.message.text,
  );
  const progress = `${number(summary.labelled)} of ${number(summary.total)} labelled`;
  setText(
    "#saved",
    summary.labelled ? `${progress} · ${summary.file}` : `Answers are saved in ${summary.file}`,
  );
}

export function paintGrid() {
  const [grid, cards] = [$("#grid"), state.cards];
  if (
    isOutdated(
      grid,
      cards.map((card) => card.id),
    )
  )
    grid.replaceChildren(...cards.map(newCard));
  cards.forEach((card, place) => paintCard(grid.children[place], card, place));
  const current = grid.children[state.cursor];
  if (grid.getAttribute("aria-activedescendant") !== current?.id)
    current?.scrollIntoView({ block: "nearest" });
  grid.setAttribute("aria-activedescendant", current?.id ?? "");
  grid.ariaBusy = state.loading;
  const [title, hint] = heading();
  setText("#title", title);
  setText("#hint", state.loading ? "Finding photos…" : hint);
  $("#empty").hidden = cards.length > 0 || state.loading;
  whyEmpty().forEach((text, place) => ($("#empty").children[place].textContent = text));
  paintTools();
}

export function listenToGrid(enlarge) {
  $("#grid").onclick = (event) => {
    const place = [...$("#grid").children].indexOf(event.target.closest(".card"));
    if (place < 0 || state.loading) return;
    const [from, card] = [state.cursor, state.cards[place]];
    state.cursor = place;
    if (event.target.closest(".guess")) return accept([card]);
    if (event.shiftKey) selectRange(from, place);
    else toggleSelected(card);
    changed();
  };
  $("#grid").ondblclick = (event) => event.target.matches("img") && enlarge();
}
