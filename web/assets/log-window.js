// A bounded window on a run's log, which may be far too large to hold.

import { request, withQuery } from "./api.js";
import { Follower } from "./follower.js";

/** @import { Log, Screen } from "../types.js" */

const MOST_PIECES = 4;
/** A reader who follows the log and is further behind than this skips to the end. */
const MOST_BEHIND = 256 * 1024;

export class LogWindow extends Follower {
  /** Adjacent stretches of the log. @type {Screen[]} */
  pieces = [];
  /** What the server last said of the whole. @type {Pick<Log, "size" | "live" | "elsewhere"> | undefined} */
  latest;

  /** Whether there is output just before the window, rather than the log's start or a gap. */
  get hasEarlier() {
    return this.pieces[0]?.from > 0 && !this.pieces[0].cut;
  }

  get next() {
    return this.pieces.at(-1)?.next ?? 0;
  }

  /** How many bytes of output the window is made from. It may span a gap. */
  get held() {
    return this.pieces.reduce((sum, piece) => sum + piece.next - piece.from, 0);
  }

  /**
   * Called at every drawing, so that a log is followed for just as long as it is on screen.
   * @param {boolean} open The run may yet write, even if it has no worker now.
   */
  poll(open) {
    const { latest } = this;
    if (latest && !latest.live && !open && !(this.following && this.next < latest.size)) return;
    this.whenDue(async () => {
      if (!latest) return void (this.pieces = [await this.#fetch({})]);
      this.latest = /** @type {Log} */ (await request(`/runs/${this.run}/log?from=${latest.size}&limit=4`));
      const behind = this.latest.size - this.next;
      if (behind <= 0) return;
      if (this.following && behind > MOST_BEHIND) this.pieces = [await this.#fetch({})];
      // Text is never taken from under somebody who is reading it.
      else if (this.following || (this.pieces.at(-1)?.open && this.pieces.length < MOST_PIECES))
        await this.#readOn(this.following);
    });
  }

  toEnd() {
    return this.inTurn(async () => {
      this.pieces = [await this.#fetch({})];
      this.following = true;
    });
  }

  toStart() {
    return this.inTurn(async () => {
      this.pieces = [await this.#fetch({ from: 0 })];
      this.following = false;
    });
  }

  earlier() {
    return this.inTurn(async () => {
      if (!this.hasEarlier) return;
      this.pieces = [await this.#fetch({ before: this.pieces[0].from }), ...this.pieces].slice(0, MOST_PIECES);
      this.following = false;
    });
  }

  later() {
    return this.inTurn(() => this.#readOn(true));
  }

  /**
   * A piece that reached the end is read again, since more output may have redrawn its lines.
   * @param {boolean} trim
   */
  async #readOn(trim) {
    const [pieces, reached] = [[...this.pieces], this.next];
    const last = pieces.at(-1)?.open ? pieces.pop() : undefined;
    let piece = await this.#fetch({ from: last?.from ?? reached });
    pieces.push({ ...piece, cut: piece.cut || Boolean(last?.cut) });
    for (let more = 0; !piece.open && piece.next <= reached && more < 16; more++) {
      pieces.push((piece = await this.#fetch({ from: piece.next })));
    }
    this.pieces = trim ? pieces.slice(-MOST_PIECES) : pieces;
  }

  /** @param {{from?: number, before?: number}} place The end, if empty. */
  async #fetch(place) {
    const piece = /** @type {Screen} */ (await request(withQuery(`/runs/${this.run}/screen`, place)));
    this.latest = piece;
    return piece;
  }
}
