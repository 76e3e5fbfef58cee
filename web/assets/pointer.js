// A click goes to what the person was pointing at, or nowhere, however the page has changed meanwhile.

import { toast } from "./toast.js";

const CONTROLS = "button, input[type=checkbox], a[href]:not(.bar)";
/** Nobody sees a change and stops a click in less time than this. */
const REACTION = 600;
/** A hand at rest moves a mouse by less than this. */
const TREMOR = 12;

/**
 * What the mouse last came to. If a drawing has put another control there since, that is the `intruder`. The
 * page may be moving at the person's own wish `movedUntil` a time, and the control is looked up after that.
 * @type {{x: number, y: number, control: Element | null, label?: string | null, intruder?: Element, since?: number, movedUntil?: number} | undefined}
 */
let aim;
/** A finger gives no warning, so for it each button's last move is noted. @type {WeakMap<Element, number>} */
const movedAt = new WeakMap();
let touching = matchMedia("(pointer: coarse)").matches;

/** @param {EventTarget | null} target */
const controlOf = (target) => (target instanceof Element ? target.closest(CONTROLS) : null);
/** @param {Element} element */
const topOf = (element) => element.getBoundingClientRect().top;

export function watchPointer() {
  document.addEventListener("pointermove", ({ pointerType, clientX: x, clientY: y, target }) => {
    if (pointerType !== "mouse") return;
    const control = controlOf(target);
    const unaware =
      aim?.since && (performance.now() - aim.since < REACTION || Math.hypot(x - aim.x, y - aim.y) < TREMOR);
    if (!unaware || control !== aim?.intruder) aim = { x, y, control, label: control?.textContent };
  });
  document.addEventListener("pointerdown", ({ pointerType }) => (touching = pointerType !== "mouse"));
  // What the person's own scrolling or typing brings under the pointer is what they are pointing at.
  addEventListener(
    "wheel",
    ({ clientX: x, clientY: y }) => (aim = { x, y, control: null, movedUntil: performance.now() + REACTION }),
  );
  addEventListener(
    "keydown",
    () => aim && (aim = { x: aim.x, y: aim.y, control: null, movedUntil: performance.now() + REACTION }),
  );
  addEventListener("hashchange", () => (aim = undefined));
  document.documentElement.addEventListener("pointerleave", () => (aim = undefined));
  document.addEventListener("click", onClick, { capture: true });
}

/** @param {MouseEvent} click */
function onClick(click) {
  const [control, intruder] = [controlOf(click.target), aim?.intruder];
  aim = undefined;
  // A key makes a click too, whose count is zero.
  if (!control || click.detail === 0) return;
  const justMoved = touching && performance.now() - (movedAt.get(control) ?? -Infinity) < REACTION;
  if (control !== intruder && !justMoved) return;
  click.preventDefault();
  click.stopPropagation();
  toast("warn", "The page changed just where you were pointing, so nothing was done. Look again.");
}

/**
 * Makes a change to the page. The field that is being typed in, or else the button that is pointed at, stays where it
 * is on the screen.
 * @param {() => void} change
 */
export function holdingStill(change) {
  if (aim?.movedUntil && performance.now() > aim.movedUntil) {
    const control = controlOf(document.elementFromPoint(aim.x, aim.y));
    aim = { x: aim.x, y: aim.y, control, label: control?.textContent };
  }
  const candidates = [document.activeElement, aim?.control];
  const anchor = candidates.find((element, nth) => {
    const fits = element?.matches(nth === 0 ? "main textarea" : "main :is(button, input):not(.log *)");
    return fits && element && topOf(element) > 0 && topOf(element) < innerHeight;
  });
  const buttons = () => (touching ? [...document.querySelectorAll("button")] : []);
  const [top, tops] = [anchor ? topOf(anchor) : 0, new Map(buttons().map((button) => [button, topOf(button)]))];
  change();
  if (anchor?.isConnected && topOf(anchor) !== top) scrollBy(0, topOf(anchor) - top);
  for (const button of buttons()) {
    if (!(Math.abs(topOf(button) - (tops.get(button) ?? NaN)) < TREMOR)) movedAt.set(button, performance.now());
  }
  if (!aim || aim.movedUntil) return;
  const there = controlOf(document.elementFromPoint(aim.x, aim.y));
  const isTheSame = there === aim.control && (there?.tagName !== "BUTTON" || there.textContent === aim.label);
  if (!there || isTheSame) aim.intruder = aim.since = undefined;
  else if (there !== aim.intruder) Object.assign(aim, { intruder: there, since: performance.now() });
}
