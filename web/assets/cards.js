// A list of things to decide that holds still. A newcomer goes to the end, a card that is settled keeps its room while
// the pointer is over the list, and one that has been typed in stays until its text is sent or discarded.

import { h } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { redraw } from "./redraw.js";

/** @import { Child } from "./dom.js" */
/**
 * @typedef {object} Card
 * @property {string} key It is another when the matter is another.
 * @property {string} group The cards of one task share this, and so does the one that stands in for them as it loads.
 * @property {string} label
 * @property {() => Child} [header]
 * @property {() => Child} body
 */
/** @typedef {{card: Card, rank: number, element?: HTMLElement}} Place */

const MOST_PLACES = 30;

/** One list is on the page at a time. */
let list = { name: "", places: /** @type {Map<string, Place>} */ (new Map()), ranked: 0 };

/** @param {Place} place */
const isTypedIn = ({ element }) =>
  [...(element?.querySelectorAll("textarea") ?? [])].some((field) => field.value) ||
  Boolean(element?.querySelector(".refusal"));

const isPointedAt = () => Boolean(document.querySelector("#decisions:hover"));

/** @param {string} name */
function placesOf(name) {
  const hasLeft = [...list.places.values()].some(({ element }) => element && !element.isConnected);
  if (list.name !== name || hasLeft) list = { name, places: new Map(), ranked: 0 };
  return list.places;
}

/**
 * The groups that must stay, even if newer ones would push them to another page.
 * @param {string} name
 */
export function groupsInUse(name) {
  /** @param {Place} place */
  const isInUse = (place) => isPointedAt() || isTypedIn(place) || place.element?.matches(":focus-within");
  return new Set([...placesOf(name).values()].filter(isInUse).map(({ card }) => card.group));
}

/**
 * @param {string} name
 * @param {Card[]} cards
 * @returns {Child} Nothing, if there is no card to show.
 */
export function steadyCards(name, cards) {
  const places = placesOf(name);
  const current = new Set(cards.map(({ key }) => key));
  for (const card of cards) {
    const known = places.get(card.key);
    if (known) known.card = card;
    else if (places.size < MOST_PLACES)
      places.set(card.key, { card, rank: places.get(card.group)?.rank ?? list.ranked++ });
  }
  const hasMatter = cards.length > 0 || [...places.values()].some(isTypedIn);
  for (const [key, place] of places) {
    const keepsItsRoom =
      hasMatter && key !== place.card.group && (isPointedAt() || place.element?.matches(":focus-visible"));
    // The focus may be in a field that is still empty, and that its owner is about to type in.
    const hasTheCaret = place.element?.querySelector("textarea:focus");
    if (!current.has(key) && !keepsItsRoom && !isTypedIn(place) && !hasTheCaret) places.delete(key);
  }
  const views = [...places.values()].sort((a, b) => a.rank - b.rank).map((place) => view(place, current));
  return views.length > 0 && h("div", { id: "decisions" }, views);
}

/**
 * @param {Place} place
 * @param {Set<string>} current
 */
function view(place, current) {
  const { card, element } = place;
  const mounted = (/** @type {HTMLElement} */ made) => void (place.element = made);
  const props = { key: card.key, tabindex: -1, "data-stop": true, "aria-label": card.label, mounted };
  if (current.has(card.key)) return h("article.item", props, card.header?.(), card.body());
  if (!isTypedIn(place) && !element?.querySelector("textarea:focus")) {
    const room = { style: { height: `${element?.offsetHeight}px` }, "aria-label": "Settled", class: "settled" };
    return h("article.item", { ...props, ...room }, card.header?.(), null, h("p.muted", null, "This is settled."));
  }
  const discard = () => {
    for (const form of element?.querySelectorAll("form") ?? []) keepDraft(form.dataset.name ?? "", {});
    list.places.delete(card.key);
    redraw();
  };
  const notice = h(
    "div.changed",
    null,
    h("p", null, "This has been settled, or has changed. What you typed here has not been sent."),
    h("button", { onclick: discard }, "Discard"),
  );
  return h("article.item", { ...props, "aria-label": "Unsent text" }, card.header?.(), card.body(), notice);
}
