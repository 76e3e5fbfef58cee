// The API's JSON, as far as the dashboard reads it. docs/reference.md describes every field.

/** @typedef {"waiting" | "ready" | "running" | "blocked" | "review" | "done" | "cancelled"} State */
/** @typedef {{tokens: number, cost_usd: number}} Spend */

/**
 * @typedef {Spend & {
 *   id: number, title: string, state: State, profile: string | null, worker: string | null, owner: string | null,
 *   owner_declared: boolean, priority: number, labels: string[], command: string[] | null, needs: string[],
 *   after: number[], files: string[], not_before: string | null, schedule: string | null, failures: number,
 *   blocked_reason: string | null, cancelled_reason: string | null, created_at: string, finished_at: string | null,
 *   retry_at: string | null, attempts: number | null, timeout: string | null, verify: string | null,
 *   dir: string | null, archived: boolean
 * }} Task
 */
/** @typedef {{tasks: Task[], next: number | null}} TaskPage */

/**
 * @typedef {Task & {
 *   body: string, summary: string | null, runs: Run[], comments: Comment[], questions: Question[],
 *   effects: {name: string, state: string}[]
 * }} TaskInFull
 */

/**
 * @typedef {Spend & {
 *   id: number, task: number, actor: string, attempt: number, reason: string | null, detail: string | null,
 *   state: "working" | "waiting_on_owner" | "submitted" | "blocked" | "released" | "expired" | "failed" | "cancelled",
 *   note: string | null, summary: string | null, data: unknown, artifacts: {name: string, size: number}[],
 *   changed_left_out?: number,
 *   changed: {path: string, declared: boolean}[] | null, pulled: boolean, parked: boolean, verified: boolean | null,
 *   verifying: boolean, branch: string | null, peak_memory: number | null, started_at: string,
 *   heartbeat_at: string | null, ended_at: string | null, lease_expires_at: string | null, host: string
 * }} Run
 */
/** @typedef {Run & {title: string}} TitledRun */

/**
 * @typedef {{
 *   id: number, author: string, text: string, at: string, review: boolean,
 *   resolution: {by: string, text: string} | null
 * }} Comment
 */

/**
 * @typedef {{
 *   id: number, asker: string, text: string, state: "open" | "answered" | "withdrawn" | "expired",
 *   proposal: string | null, answer: string | null, answered_by: string | null, asked_at: string, expires_at: string
 * }} Question
 */

/**
 * @typedef {{
 *   kind: "question" | "proposal" | "review" | "blocked" | "message" | "message_expired" | "left_out",
 *   id: number, task: number | null, from: string | null, text: string, command: string
 * }} Item
 */

/**
 * @typedef {{
 *   name: string, running: number, concurrency: number | null, ready: number, paused: boolean,
 *   held_reason: string | null, held_until: string | null, spent_today: Spend, error: string | null,
 *   description?: string | null
 * }} Profile
 */

/**
 * @typedef {{
 *   daemon: {running: boolean, pid: number | null, last_tick_at: string | null, stalled: boolean},
 *   paused: boolean, tasks: Record<State, number>, profiles: Profile[], runs: TitledRun[], problems: string[],
 *   hosts: Host[],
 *   pools: {name: string, running: number, seats: number}[]
 * }} Status
 */

/** @typedef {{code: string, message: string, fix: string | null}} Reason */
/** @typedef {{state: string, reasons: Reason[]}} Why */
/** @typedef {{at: string, tasks: number[], outcome: State | null}} Slot */

/**
 * @typedef {{
 *   name: string, state: "active" | "paused" | "failing", title: string | null, cron: string | null,
 *   tz: string | null, every: string | null, next_at: string | null, recent: Slot[], queued: string[],
 *   skipped: number, error: string | null
 * }} Schedule
 */

/** @typedef {{name: string, state: string, capabilities: string[], heartbeat_at: string, tasks: number[]}} Agent */
/** @typedef {{path: string, task: number, actor: string, acquired_at: string}} Lock */
/** @typedef {{nodes: {id: number, title: string, state: State}[], edges: [number, number][], truncated: boolean}} Graph */
/**
 * @typedef {{
 *   text: string, from: number, next: number, size: number, live: boolean, cut: number, elsewhere: string | null,
 * }} LogPiece
 */
/** @typedef {{seq: number, at: string, actor: string, task: number | null, kind: string, sentence: string}} BoardEvent */

/**
 * @typedef {{
 *   id: string, name: string, here: boolean, state: "up" | "draining" | "silent" | "lost" | "stopped",
 *   drained: boolean, running: number, max_workers: number, profiles: string[], seen_at: string
 * }} Host
 */

export {};
