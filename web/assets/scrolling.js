// Where the page is scrolled to after a move: to the top for a new view, and to where it was for Back and Forward.

const MOST_REMEMBERED = 100;
/** A view is drawn before its readings come, so the place may not exist at first. */
const PATIENCE = 3000;

/** By entry of the history. @type {Map<number, number>} */
const positions = new Map();
/** @type {{top: number, until: number} | undefined} */
let wanted;
let entry = 0;
let turnsAPage = false;

/** Gives the present entry of the history a number, and returns whether it had one. */
function enter() {
  const known = typeof history.state === "number";
  entry = known ? history.state : Math.random();
  history.replaceState(entry, "");
  return known;
}

export function watchScrolling() {
  history.scrollRestoration = "manual";
  enter();
  for (const event of ["wheel", "touchstart", "keydown", "pointerdown"])
    addEventListener(event, () => (wanted = undefined));
  addEventListener(
    "click",
    ({ target }) => (turnsAPage = target instanceof Element && target.matches("[data-to-top]")),
  );
}

/**
 * Called when the address has changed, before anything is drawn.
 * @param {boolean} isAnotherView
 */
export function noteMove(isAnotherView) {
  if (history.state === entry) return;
  positions.set(entry, scrollY);
  for (const oldest of [...positions.keys()].slice(0, -MOST_REMEMBERED)) positions.delete(oldest);
  const top = enter() ? positions.get(entry) : isAnotherView || turnsAPage ? 0 : undefined;
  wanted = top === undefined ? undefined : { top, until: top ? performance.now() + PATIENCE : 0 };
  turnsAPage = false;
}

/** Called as the page is drawn. */
export function restoreScroll() {
  if (!wanted) return;
  scrollTo(0, wanted.top);
  if (performance.now() > wanted.until) wanted = undefined;
}
