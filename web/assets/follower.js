// What a window on a log and one on a transcript share: one request at a time, and a reader who may be at the end.

import { Failure } from "./api.js";
import { redraw } from "./redraw.js";

const POLL = 700;

/** @param {HTMLElement} element */
export const isAtEnd = (element) => element.scrollHeight - element.scrollTop - element.clientHeight < 8;

export class Follower {
  /** @type {Failure | undefined} */
  error;
  /** The reader is at the end, and wants to stay there. */
  following = true;
  #polledAt = -Infinity;
  /** @type {Promise<void> | undefined} */
  #busy;

  /** @param {number} run */
  constructor(run) {
    this.run = run;
  }

  /**
   * Takes a step, unless one is under way or has just been taken.
   * @param {() => Promise<void>} step
   */
  whenDue(step) {
    if (this.#busy || document.hidden || performance.now() - this.#polledAt < POLL) return;
    this.#polledAt = performance.now();
    void this.inTurn(step);
  }

  /** @param {() => Promise<void>} step */
  async inTurn(step) {
    while (this.#busy) await this.#busy;
    const take = async () => {
      try {
        await step();
        this.error = undefined;
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        this.error = error;
      } finally {
        this.#busy = undefined;
        redraw();
      }
    };
    await (this.#busy = take());
  }

  /**
   * Those of the box that shows it, which keeps to the end until the reader scrolls away.
   * @param {string} label
   * @param {boolean} hasTheEnd
   * @returns {import("./dom.js").Props}
   */
  frameProps(label, hasTheEnd) {
    return {
      key: this.run,
      tabindex: 0,
      role: "group",
      "aria-label": label,
      onscroll: (/** @type {{target: HTMLElement}} */ { target }) => {
        this.following = isAtEnd(target) && (this.following || hasTheEnd);
      },
      updated: (element) => this.following && element.scrollTo(0, element.scrollHeight),
    };
  }
}
