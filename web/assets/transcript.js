// What an agent says and does, as it happens, with a box to steer it.

import { request, write } from "./api.js";
import { h } from "./dom.js";
import { hasDraft } from "./drafts.js";
import { Follower } from "./follower.js";
import { clip, spend } from "./format.js";
import { replyForm } from "./forms.js";
import { badge, meta, panel, pending, problem, prose } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Run, TaskDetail, Transcript, TranscriptEntry } from "../types.js" */
/** A tool's call has its result with it. @typedef {{id: number, entry: TranscriptEntry, result?: Result}} Line */
/** @typedef {Extract<TranscriptEntry, {kind: "tool_result"}>} Result */

const MOST_LINES = 400;
/** A longer log is joined this far before its end. */
const MOST_BEHIND = 2 * 1024 * 1024;
const PIECES_AT_ONCE = 10;

class TranscriptWindow extends Follower {
  /** @type {Line[]} */
  lines = [];
  /** @type {Transcript | undefined} */
  latest;
  /** Some came before `lines`. */
  hasEarlier = false;
  #lastId = 0;

  get isBehind() {
    return !this.latest || this.latest.next < this.latest.size;
  }

  /** @param {boolean} open The run may yet write. */
  poll(open) {
    const wantsMore = this.following || this.lines.length < MOST_LINES;
    if (wantsMore && (open || this.isBehind || this.latest?.live)) this.whenDue(() => this.#readOn(this.following));
  }

  toStart() {
    return this.inTurn(async () => {
      const piece = await this.#fetch(0);
      Object.assign(this, { lines: [], hasEarlier: false, following: false });
      this.#take(piece);
    });
  }

  later() {
    return this.inTurn(async () => {
      this.#trim(MOST_LINES / 4);
      await this.#readOn(false);
    });
  }

  /** @param {boolean} toTheEnd */
  async #readOn(toTheEnd) {
    for (let pieces = 0; pieces < (toTheEnd ? PIECES_AT_ONCE : 1); pieces++) {
      const from = this.latest?.next ?? 0;
      let piece = await this.#fetch(from);
      if (toTheEnd && piece.size - piece.next > 2 * MOST_BEHIND) {
        piece = await this.#fetch(piece.size - MOST_BEHIND);
        // It starts in the middle of a line.
        piece.entries.shift();
        Object.assign(this, { lines: [], hasEarlier: true });
      }
      this.#take(piece);
      if (toTheEnd) this.#trim(MOST_LINES);
      if (!this.isBehind || piece.next === from) return;
    }
  }

  /** @param {number} most */
  #trim(most) {
    this.hasEarlier ||= this.lines.length > most;
    this.lines = this.lines.slice(-most);
  }

  /** @param {number} from */
  async #fetch(from) {
    return /** @type {Transcript} */ (await request(`/runs/${this.run}/transcript?from=${from}`));
  }

  /** @param {Transcript} piece */
  #take(piece) {
    this.latest = piece;
    const why = piece.elsewhere ? `Only ${piece.elsewhere} has what came before.` : "Some of the log was cut here.";
    if (piece.cut > 0) this.#add({ kind: "note", text: why, fragment: false });
    piece.entries.forEach((entry) => this.#add(entry));
  }

  /** @param {TranscriptEntry} entry */
  #add(entry) {
    if (entry.kind === "usage") return;
    const last = this.lines.at(-1)?.entry;
    if ("fragment" in entry && entry.fragment && last?.kind === entry.kind && last.fragment) {
      return void (last.text += entry.text);
    }
    const isItsCall = (/** @type {Line} */ line) =>
      "id" in entry && line.entry.kind === "tool_call" && line.entry.id === entry.id && !line.result;
    const call = this.lines.findLast(isItsCall);
    if (call && entry.kind === "tool_result") call.result = entry;
    // Some agents tell of a call again once they know all of its input.
    else if (call && entry.kind === "tool_call" && entry.id) call.entry = entry;
    else this.lines.push({ id: ++this.#lastId, entry });
  }
}

/** @type {TranscriptWindow | undefined} */
let shown;

/** The run whose transcript the reader has scrolled back into. */
export const transcriptBeingRead = () =>
  shown && !shown.following && document.querySelector(".transcript") ? shown.run : undefined;

/**
 * @param {Line} line
 * @param {number} run
 */
function lineView({ id, entry, result }, run) {
  /** @type {(part: string, text: string) => Child} */
  const text = (part, text) => prose(`${part} ${run} ${id}`, text);
  /** @type {(title: Child, ...content: Child[]) => Child} */
  const folded = (title, ...content) => h("details.step", { key: id }, h("summary", null, title), content);
  /** @param {Result} result */
  const output = (result) => h("div.mono.command", null, text("output", result.output || "(no output)"));
  switch (entry.kind) {
    case "message":
      return h("div.said", { key: id }, text("text", entry.text));
    case "reasoning":
      return folded([h("b", null, "Thinking"), h("span", null, clip(entry.text, 200))], text("text", entry.text));
    case "note":
      return h("div.muted.mono", { key: id }, text("text", entry.text));
    case "tool_call":
      return folded(
        [
          h("b", null, entry.name),
          h("span.mono", null, clip(entry.input, 200)),
          result?.failed && badge("bad", "failed"),
        ],
        h("div.mono.command", null, text("input", entry.input)),
        result && output(result),
      );
    case "tool_result":
      return folded([h("b", null, "A tool's result"), entry.failed && badge("bad", "failed")], output(entry));
  }
}

/**
 * It stays while it has text, even if the agent has stopped.
 * @param {TaskDetail} task
 * @param {Run | undefined} run The one whose output it is under.
 */
export function steerForm(task, run) {
  const name = `steer ${task.id}`;
  const isInUse = hasDraft(name) || document.activeElement?.closest(".steer");
  if ((!task.actions.includes("steer") || run?.ended_at) && !isInUse) return null;
  /** @type {import("./forms.js").Act} */
  const act = async ({ text }) => {
    await write(`/tasks/${task.id}/steer`, { text }, { seen: [task] });
    return `The agent of task ${task.id} is interrupted, and goes on with your words.`;
  };
  return h("div.steer", null, replyForm(name, { label: "Tell the agent something now", submit: "Steer" }, act));
}

/**
 * @param {TaskDetail} task
 * @param {Run} run
 * @param {Child} choices
 */
export function transcriptPanel(task, run, choices) {
  if (shown?.run !== run.id) shown = new TranscriptWindow(run.id);
  const transcript = shown;
  transcript.poll(!run.ended_at);
  const { latest, lines, following, isBehind } = transcript;
  const tools = h(
    "div.buttons",
    null,
    meta(`run ${run.id}`, run.model, spend(run) && `${spend(run)}${run.ended_at ? "" : " so far"}`),
    latest?.live && badge("busy", "live"),
    choices,
  );
  const toStart = async () => {
    await transcript.toStart();
    document.querySelector(".transcript")?.scrollTo(0, 0);
  };
  const content = h(
    "div.transcript",
    transcript.frameProps(`Transcript of run ${run.id}`, !isBehind),
    transcript.hasEarlier && h("button.more", { onclick: toStart }, "Earlier steps are left out. Read from the start"),
    lines.map((line) => lineView(line, run.id)),
    lines.length === 0 && h("p.empty", null, latest?.live ? "It has said nothing yet." : "It said nothing."),
    !following && isBehind && h("button.more", { onclick: () => transcript.later() }, "Show later steps"),
  );
  return panel(
    "Transcript",
    { tools },
    latest ? [content, problem(transcript)] : pending(transcript),
    steerForm(task, run),
  );
}
