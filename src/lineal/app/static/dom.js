// Small helpers. Names only ever enter the page as text nodes or attribute values.

export const $ = (selector) => document.querySelector(selector);

/** As in make("span.name", "rose"). Children that are null, false or empty are left out. */
export function make(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** No chance is rounded up to certainty. */
export const percent = (share) => `${Math.min(Math.round(100 * share), 99)}%`;

/** Changing a live region to the same text would make a screen reader say it again. */
export function setText(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

/** Whether `element` was last drawn from other data than this. */
export function isOutdated(element, data) {
  const [before, now] = [element.drawnFrom, JSON.stringify(data)];
  element.drawnFrom = now;
  return before !== now;
}
