// A dialog that finds a class as its name is typed, or takes a new name.

import { $, make, number } from "./dom.js";
import { classNames, state, tint } from "./state.js";

const MOST_LISTED = 60;
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** The classes that hold the text: exact matches, then those that start with it, then the rest. */
function matches(text, likely) {
  const rank = (name) =>
    [name === text, plain(name) === plain(text), plain(name).startsWith(plain(text)), true].indexOf(true);
  const names = [...new Set([...likely, ...classNames()])].filter((name) =>
    plain(name).includes(plain(text)),
  );
  return names.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_LISTED);
}

export function classOptions(text, choose, likely = []) {
  const counts = new Map(state.summary.classes);
  return matches(text, likely).map((name) => ({
    name,
    text: name,
    note: number(counts.get(name) ?? 0),
    run: () => choose(name),
  }));
}

/** `optionsFor(text)` lists what can be chosen, each as {text, run} with perhaps a class's `name` and a `note`. */
export function pick(title, placeholder, optionsFor) {
  const [dialog, query, list] = [$("#picker"), $("#query"), $("#options")];
  let [options, chosen] = [[], 0];

  function confirm(option) {
    dialog.close();
    option.run();
  }

  function mark(place) {
    chosen = place;
    [...list.children].forEach((item, other) => (item.ariaSelected = other === chosen));
    list.children[chosen]?.scrollIntoView({ block: "nearest" });
    query.setAttribute("aria-activedescendant", `option-${chosen}`);
  }

  query.oninput = () => {
    options = optionsFor(query.value.trim().replace(/\s+/g, " "));
    const items = options.map((option, place) => {
      const item = make(
        "li",
        option.name && make("span.dot"),
        make("span.name", option.text),
        make("span.count", option.note),
      );
      return Object.assign(tint(item, option.name), {
        id: `option-${place}`,
        role: "option",
        onclick: () => confirm(option),
      });
    });
    list.replaceChildren(...items);
    mark(0);
  };
  query.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    if (!options.length) return;
    if (step) mark((chosen + step + options.length) % options.length);
    else confirm(options[chosen]);
  };
  $("#picker-title").textContent = title;
  Object.assign(query, { value: "", placeholder }).oninput();
  dialog.showModal();
}
