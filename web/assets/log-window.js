// A bounded window on a run's log, which may be far too large to hold.

import { Failure, request, withQuery } from "./api.js";
import { printable } from "./format.js";
import { redraw } from "./redraw.js";

/** @import { Log } from "../types.js" */

const PIECE = 64 * 1024;
const MOST_BYTES = 4 * PIECE;
const MOST_PIECES = 500;
const SMALLEST_REQUEST = 4;
const POLL = 700;

export class LogWindow {
  /** Adjacent stretches of the log. @type {Log[]} */
  pieces = [];
  /** What the server last said of the whole. @type {Log | undefined} */
  latest;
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

  get from() {
    return this.pieces[0]?.from ?? 0;
  }

  /** Whether there is output just before the window, rather than the log's start or a gap. */
  get hasEarlier() {
    return this.from > 0 && !this.pieces[0].cut;
  }

  get next() {
    return this.pieces.at(-1)?.next ?? 0;
  }

  /** How many bytes the window has. It may span a gap. */
  get held() {
    return this.pieces.reduce((sum, piece) => sum + piece.next - piece.from, 0);
  }

  get #isFull() {
    return this.held > MOST_BYTES || this.pieces.length > MOST_PIECES;
  }

  /**
   * Called at every drawing, so that a log is followed for just as long as it is on screen.
   * @param {boolean} open The run may yet write, even if it has no worker now.
   */
  poll(open) {
    const behind = this.following && this.next < (this.latest?.size ?? 0);
    if (this.latest && !this.latest.live && !open && !behind) return;
    if (this.#busy || document.hidden || performance.now() - this.#polledAt < POLL) return;
    this.#polledAt = performance.now();
    if (!this.latest) return void this.toEnd();
    // Text is never taken from under somebody who is reading it.
    if (!this.following && this.#isFull) return;
    void this.#inTurn(async () => {
      const piece = await this.#fetch(this.next);
      if (this.following && piece.size - piece.next > PIECE) this.pieces = [await this.#fetch()];
      else if (this.following || piece.next === piece.size) this.#append(piece, this.following);
    });
  }

  toEnd() {
    return this.#inTurn(async () => {
      this.pieces = [await this.#fetch()];
      this.following = true;
    });
  }

  toStart() {
    return this.#inTurn(async () => {
      this.pieces = [await this.#fetch(0)];
      this.following = false;
    });
  }

  earlier() {
    return this.#inTurn(async () => {
      if (!this.hasEarlier) return;
      const from = Math.max(0, this.from - PIECE);
      const piece = await this.#fetch(from, Math.max(this.from - from, SMALLEST_REQUEST));
      // Past a gap, or too near the start, the server gives more than was missing.
      if (piece.next > this.from) this.pieces = [piece];
      else this.pieces.unshift(piece);
      this.following = false;
      while (this.#isFull && this.pieces.length > 1) this.pieces.pop();
    });
  }

  later() {
    return this.#inTurn(async () => this.#append(await this.#fetch(this.next), true));
  }

  /**
   * @param {Log} piece
   * @param {boolean} trim
   */
  #append(piece, trim) {
    if (this.from === this.next) this.pieces = [piece];
    else if (piece.next > this.next) this.pieces.push(piece);
    while (trim && this.#isFull && this.pieces.length > 1) this.pieces.shift();
  }

  /**
   * @param {number} [from] The end, if absent.
   * @param {number} [limit]
   */
  async #fetch(from, limit = PIECE) {
    this.latest = /** @type {Log} */ (await request(withQuery(`/runs/${this.run}/log`, { from, limit })));
    const { text, cut, elsewhere } = this.latest;
    // Stepping back can land inside a character, whose bytes are left for the piece before.
    const torn = from && from < this.from && !cut ? text.slice(0, 3).search(/[^\ufffd]|$/) : 0;
    const why = elsewhere
      ? `since only ${printable(elsewhere)} has the whole log`
      : "by the log's size limit or a full disk";
    const gap = cut ? `\n[drover: output was cut here, ${why}]\n` : "";
    return { ...this.latest, from: this.latest.from + torn, text: gap + printable(text.slice(torn)) };
  }

  /** @param {() => Promise<void>} step */
  async #inTurn(step) {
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
}
