// The API's JSON. Generated from the OpenAPI document by `DROVER_UPDATE=1 cargo test dashboards_types`.

export type Action = "edit" | "block" | "unblock" | "retry" | "reclaim" | "steer" | "reassign" | "complete" | "close" | "reject" | "land" | "adopt" | "cancel" | "archive" | "answer" | "propose";

export type Agent = {
  name: string;
  state: string;
  guest: boolean;
  capabilities: Array<string>;
  heartbeat_at: string;
  stale_after: string;
  tasks: Array<number>;
};

export type Artifact = {
  name: string;
  path: string;
  size: number;
};

export type BlockCause = "operator" | "worker" | "attempts" | "releases" | "rate_limited" | "budget" | "prerequisite_cancelled" | "question" | "effect" | "pull_request_closed" | "prerequisites_conflict" | "rounds" | "landing";

export type Brief = {
  task: number;
  brief: string;
};

export type Cap = {
  tokens?: number | null;
  usd?: number | null;
};

export type CatchUp = "none" | "latest" | "all";

export type Cause = {
  code: WhyCode;
  message: string;
  fix: string | null;
  remedies: Array<Remedy>;
};

export type Change = {
  path: string;
  declared: boolean;
};

export type ChangedFile = {
  path: string;
  renamed_from: string | null;
  old_mode: string | null;
  new_mode: string | null;
  binary: boolean;
  added: number;
  removed: number;
  patch: string | null;
};

export type Code = "io" | "disk_full" | "board_busy" | "board_damaged" | "board_moved" | "board_replaced" | "board_too_new" | "board_unavailable" | "unsafe_file_system" | "daemon_failed" | "alert_undelivered" | "work_unfinished" | "usage" | "invalid_input" | "invalid_settings" | "limit_exceeded" | "cycle" | "no_such_task" | "no_such_run" | "no_such_profile" | "no_such_comment" | "no_such_agent" | "no_such_question" | "no_such_receiver" | "no_such_message" | "no_such_effect" | "no_such_schedule" | "no_such_artifact" | "no_such_route" | "no_such_host" | "wrong_state" | "task_changed" | "run_live" | "prerequisite_cancelled" | "key_reused" | "not_allowed" | "no_identity" | "bad_token" | "foreign_origin" | "would_deadlock" | "ambiguous_run" | "name_taken" | "not_enrolled" | "agent_stale" | "not_claimable" | "paused" | "lock_held" | "question_open" | "note_open" | "owner_present" | "effect_in_doubt" | "daemon_running" | "run_over" | "timeout" | "nothing_to_claim";

export type Comment = {
  id: number;
  task: number;
  author: string;
  text: string;
  run: number | null;
  at: string;
  review: boolean;
  sent_back: boolean;
  resolution: Resolution | null;
};

export type Conclusion = "completed" | "failed" | "blocked" | "abandoned";

export type Daemon = {
  running: boolean;
  pid: number | null;
  last_tick_at: string | null;
  stalled: boolean;
};

export type Decided = {
  tasks: Array<number>;
  passed_over: Array<PassedOver>;
};

export type Denial = {
  host: string;
  profile: string;
};

export type Diff = {
  task: number;
  target: string | null;
  commit: string | null;
  diff: string;
  truncated: boolean;
};

export type Draft = {
  name?: string | null;
  key?: string | null;
  like?: number | null;
  title?: string | null;
  body?: string | null;
  profile?: string | null;
  needs?: string | Array<string> | null;
  after?: number | string | Array<number | string> | null;
  priority?: number | null;
  at?: string | null;
  labels?: string | Array<string> | null;
  attempts?: number | null;
  timeout?: string | number | null;
  verify?: string | null;
  model?: string | null;
  restart?: Restart | null;
  dir?: string | null;
  base?: string | null;
  env?: Record<string, string> | null;
  command?: string | Array<string> | null;
  hold?: boolean | null;
  files?: string | Array<string> | null;
  own?: boolean | null;
  runs?: number | null;
};

export type Effect = {
  name: string;
  state: EffectState;
  run: number;
  at: string;
};

export type EffectState = "happened" | "did_not_happen" | "intended" | "unknown" | "in_doubt";

export type Error = {
  error: Problem;
};

export type Event = {
  seq: number;
  at: string;
  actor: string;
  task: number | null;
  run: number | null;
  worker: string | null;
  kind: string;
  data: Record<string, unknown>;
  sentence: string;
};

export type EventPage = {
  events: Array<Event>;
  next: number | null;
  last_seq: number;
};

export type FailedGroup = {
  cause: string;
  tasks: Array<number>;
  example: string;
  command: string;
};

export type Failure = {
  error: string;
  since: string;
  attempts: number;
  retry_at: string;
};

export type FileDiffs = {
  target: string | null;
  commit: string | null;
  files: Array<ChangedFile>;
  files_left_out: number;
};

export type Finding = "approved" | "rejected" | "conflict" | "check_failed" | "secret";

export type Finished = {
  count: number;
  tasks: Array<FinishedTask>;
};

export type FinishedTask = {
  id: number;
  title: string;
  target: string | null;
  commit: string | null;
};

export type ForgeLink = {
  number: number;
  url: string;
};

export type Grant = {
  task: number;
  run: number;
  token: string;
  idempotency_key: string;
  agent: string;
  title: string;
  files: Array<string>;
  attempt: number;
  lease_expires_at: string;
};

export type Graph = {
  nodes: Array<Node>;
  edges: Array<Array<number>>;
  truncated: boolean;
};

export type Heartbeat = {
  id: number;
  task: number;
  actor: string;
  attempt: number;
  state: RunState;
  reason: Reason | null;
  detail: string | null;
  exit_code: number | null;
  signal: number | null;
  note: string | null;
  summary: string | null;
  data: unknown;
  artifacts: Array<Artifact>;
  changed: Array<Change> | null;
  changed_left_out?: number | null;
  stopped: Array<Leftover>;
  stopped_left_out?: number | null;
  pulled: boolean;
  ended_as: Conclusion | null;
  parked: boolean;
  verified: boolean | null;
  verifying: boolean;
  reviews: number | null;
  approved: boolean | null;
  judgements: Array<Judgement>;
  sandbox: boolean;
  network_denied: Array<Denial>;
  conversation: string | null;
  model: string | null;
  tokens: number;
  cost_usd: number;
  cpu_ms: number | null;
  peak_memory: number | null;
  workspace: string | null;
  branch: string | null;
  commit: string | null;
  base: string | null;
  base_commit: string | null;
  host: string;
  pid: number | null;
  started_at: string;
  heartbeat_at: string | null;
  ended_at: string | null;
  lease_expires_at: string | null;
  messages: Array<Message>;
  messages_left_out: number;
};

export type HoldCause = "rate_limited" | "broken" | "provider" | "tripped" | "unauthenticated" | "budget" | "missing_secret";

export type Holder = {
  run: number;
  actor: string;
};

export type Host = {
  id: string;
  name: string;
  release: string;
  here: boolean;
  state: HostStanding;
  drained: boolean;
  running: number;
  max_workers: number;
  profiles: Array<string>;
  seen_at: string;
  lease_expires_at: string;
};

export type HostStanding = "up" | "draining" | "lost" | "stopped" | "silent";

export type InboxItem = {
  kind: ItemKind;
  id: number;
  task: number | null;
  from: string | null;
  text: string;
  at: string | null;
  command: string;
  remedies: Array<Remedy>;
};

export type ItemKind = "question" | "proposal" | "review" | "blocked" | "message" | "message_expired" | "landing" | "pull_request" | "left_out";

export type Judgement = {
  finding: Finding;
  by: string;
  run: number | null;
  reason: string | null;
  output: string | null;
  at: string;
};

export type KeptWorkspaces = {
  count: number;
  bytes: number;
  exact: boolean;
};

export type Landed = {
  commit: string;
  target: string;
  at: string;
};

export type Leftover = {
  pid: number;
  command: string;
  busy: boolean;
};

export type Lines = {
  lines: Array<string>;
  earlier: number | null;
};

export type Lock = {
  path: string;
  repository: string | null;
  task: number;
  run: number;
  actor: string;
  acquired_at: string;
  lease_expires_at: string | null;
  waiting: number;
  waiters: Array<number>;
};

export type Log = {
  text: string;
  from: number;
  next: number;
  size: number;
  live: boolean;
  cut: number;
  elsewhere: string | null;
};

export type MergeQueue = {
  target: string;
  remote: string | null;
  repository: string | null;
  length: number;
  tasks: Array<number>;
  checking: Array<number> | null;
  stalled: StallCause | null;
  detail: string | null;
};

export type Message = {
  id: number;
  from: string;
  to: Array<string>;
  broadcast: boolean;
  text: string;
  sent_at: string;
  expires_at: string;
};

export type Need = {
  task: number | null;
  text: string;
  command: string;
};

export type Node = {
  id: number;
  title: string;
  state: TaskState;
};

export type Outcomes = {
  submitted: number;
  rejected: number;
  failed: number;
  expired: number;
  blocked: number;
  released: number;
  cancelled: number;
  live: number;
};

export type Overlap = "skip" | "queue" | "replace";

export type PassedOver = {
  state: TaskState;
  tasks: Array<number>;
  reason: string;
};

export type Paused = {
  profile: string | null;
  paused: boolean;
};

export type Period = "hour" | "day" | "week";

export type PlannedTask = {
  id: number;
  title: string;
  state: TaskState;
  profile: string | null;
};

export type Pool = {
  name: string;
  running: number;
  seats: number;
};

export type Problem = {
  code: Code;
  message: string;
  remedies: Array<Remedy>;
};

export type Profile = {
  name: string;
  running: number;
  concurrency: number | null;
  ready: number;
  paused: boolean;
  paused_by_name: boolean;
  held_cause: HoldCause | null;
  held_reason: string | null;
  held_until: string | null;
  spent_today: Spend;
  error: string | null;
  shell?: boolean;
  lease?: string;
  renew_on?: RenewOn;
  timeout?: string | null;
  attempts?: number;
  backoff?: string;
  cooldown?: string;
  exit_grace?: string;
  kill_grace?: string;
  require_submit?: boolean;
  memory_limit?: number | null;
  cpu_limit?: number | null;
  process_limit?: number | null;
  sandbox?: boolean;
  verify?: Verify | null;
  service?: boolean;
  description: string | null;
  command: Array<string> | null;
  capabilities: Array<string>;
  dir: string | null;
  env: Array<string>;
  transcript: boolean;
};

export type ProfileCost = {
  profile: string;
  runs: number;
  tokens: number;
  cost_usd: number;
};

export type ProfileStatus = {
  name: string;
  running: number;
  concurrency: number | null;
  ready: number;
  paused: boolean;
  paused_by_name: boolean;
  held_cause: HoldCause | null;
  held_reason: string | null;
  held_until: string | null;
  spent_today: Spend;
  error: string | null;
};

export type Question = {
  id: number;
  task: number;
  run: number;
  asker: string;
  text: string;
  state: QuestionState;
  proposal: string | null;
  answer: string | null;
  answered_by: string | null;
  asked_at: string;
  expires_at: string;
};

export type QuestionState = "open" | "answered" | "withdrawn" | "expired";

export type Queued = {
  tasks: Array<Task>;
};

export type Reason = "worker" | "rate_limited" | "provider" | "budget" | "shutdown" | "lease" | "question" | "exit" | "signal" | "timeout" | "memory" | "no_result" | "gave_up" | "spawn" | "lost" | "cancel" | "reclaim" | "reassign" | "block";

export type Receiver = {
  name: string;
  on: Array<string>;
  digest: string | null;
  pending: number;
  more: boolean;
  oldest_at: string | null;
  failure: Failure | null;
  undelivered: Undelivered | null;
};

export type RecentEvents = {
  events: Array<TitledEvent>;
  truncated: boolean;
};

export type Remedy = {
  action: "add";
} | {
  action: "add_like";
  task: number;
  profile: string | null;
  base: string | null;
} | {
  action: "edit";
} | {
  action: "start_now";
  task: number;
} | {
  action: "block";
  task: number | null;
} | {
  action: "unblock";
  task: number;
  with_note: boolean;
} | {
  action: "retry";
  task: number;
} | {
  action: "reclaim";
  task: number;
} | {
  action: "reassign";
  task: number | null;
  profile: string | null;
} | {
  action: "complete";
  task: number;
} | {
  action: "close";
  task: number;
} | {
  action: "approve";
  task: number | null;
} | {
  action: "reject";
  task: number | null;
} | {
  action: "diff";
  task: number;
} | {
  action: "land";
  task: number;
} | {
  action: "set_base";
  task: number;
} | {
  action: "drop_prerequisites";
  task: number;
  prerequisites: Array<number>;
} | {
  action: "adopt";
  task: number;
} | {
  action: "cancel";
  task: number;
  cascade: boolean;
} | {
  action: "settle_effect";
  task: number;
  name: string;
} | {
  action: "comment";
  task: number;
} | {
  action: "resolve";
  comment: number | null;
} | {
  action: "answer";
  question: number;
} | {
  action: "accept_proposal";
  question: number;
} | {
  action: "adopt_and_answer";
  question: number;
} | {
  action: "ack";
  message: number;
} | {
  action: "claim";
  task: number | null;
} | {
  action: "open";
} | {
  action: "ask";
} | {
  action: "lock";
} | {
  action: "submit";
} | {
  action: "why";
  task: number | null;
} | {
  action: "show_task";
} | {
  action: "list_tasks";
  state: string | null;
} | {
  action: "list_scheduled_tasks";
  schedule: string;
} | {
  action: "read_log";
  task: number;
  follow: boolean;
} | {
  action: "read_profile_log";
  profile: string;
} | {
  action: "read_daemon_log";
  host: string | null;
} | {
  action: "read_landing_log";
} | {
  action: "read_inbox";
} | {
  action: "read_events";
} | {
  action: "read_status";
} | {
  action: "list_locks";
} | {
  action: "pause";
} | {
  action: "resume";
  profile: string | null;
} | {
  action: "start_daemon";
  host: string | null;
} | {
  action: "stop_daemon";
  host: string | null;
} | {
  action: "restore";
} | {
  action: "test_receiver";
  receiver: string;
} | {
  action: "list_hosts";
} | {
  action: "resume_host";
  host: string;
} | {
  action: "forget_host";
  host: string;
} | {
  action: "enroll";
  agent: string | null;
} | {
  action: "grant_capability";
  agent: string;
} | {
  action: "retire";
  agent: string;
} | {
  action: "attend";
} | {
  action: "add_schedule";
} | {
  action: "list_schedules";
} | {
  action: "edit_schedule";
  schedule: string;
} | {
  action: "remove_schedule";
  schedule: string;
} | {
  action: "resume_schedule";
  schedule: string;
} | {
  action: "trigger_schedule";
  schedule: string;
} | {
  action: "act_as";
  agent: string;
} | {
  action: "name_agent";
} | {
  action: "name_run";
} | {
  action: "check_token";
} | {
  action: "omit_token";
} | {
  action: "give_command";
} | {
  action: "give";
  option: string;
};

export type RenewOn = "heartbeat" | "output" | "alive";

export type Replay = {
  tasks: Array<ReplayedTask>;
  steps: Array<Step>;
  truncated: boolean;
};

export type ReplayedTask = {
  id: number;
  title: string;
  state: TaskState | null;
  holders: Array<Holder>;
  results: Array<Holder>;
};

export type Report = {
  since: string;
  until: string;
  landed: Finished;
  finished: Finished;
  cancelled: number;
  failed: Array<FailedGroup>;
  needs_you: Array<Need>;
  skipped: Array<SkippedSlots>;
  cost: Array<ProfileCost>;
  unfinished: {
    blocked?: number;
    cancelled?: number;
    done?: number;
    landing?: number;
    ready?: number;
    review?: number;
    running?: number;
    waiting?: number;
  };
};

export type Resolution = {
  by: string;
  text: string;
  at: string;
};

export type Restart = "always" | "on-failure";

export type Run = {
  id: number;
  task: number;
  actor: string;
  attempt: number;
  state: RunState;
  reason: Reason | null;
  detail: string | null;
  exit_code: number | null;
  signal: number | null;
  note: string | null;
  summary: string | null;
  data: unknown;
  artifacts: Array<Artifact>;
  changed: Array<Change> | null;
  changed_left_out?: number | null;
  stopped: Array<Leftover>;
  stopped_left_out?: number | null;
  pulled: boolean;
  ended_as: Conclusion | null;
  parked: boolean;
  verified: boolean | null;
  verifying: boolean;
  reviews: number | null;
  approved: boolean | null;
  judgements: Array<Judgement>;
  sandbox: boolean;
  network_denied: Array<Denial>;
  conversation: string | null;
  model: string | null;
  tokens: number;
  cost_usd: number;
  cpu_ms: number | null;
  peak_memory: number | null;
  workspace: string | null;
  branch: string | null;
  commit: string | null;
  base: string | null;
  base_commit: string | null;
  host: string;
  pid: number | null;
  started_at: string;
  heartbeat_at: string | null;
  ended_at: string | null;
  lease_expires_at: string | null;
};

export type RunPage = {
  runs: Array<TitledRun>;
  truncated: boolean;
  failures_since: string | null;
};

export type RunState = "working" | "waiting_on_owner" | "submitted" | "released" | "expired" | "failed" | "blocked" | "cancelled";

export type Schedule = {
  name: string;
  state: ScheduleState;
  title: string | null;
  tasks: number | null;
  cron: string | null;
  tz: string | null;
  every: string | null;
  overlap: Overlap | null;
  catch_up: CatchUp | null;
  next_at: string | null;
  last: Slot | null;
  recent: Array<Slot>;
  queued: Array<string>;
  skipped: number;
  last_skip: Skip | null;
  error: string | null;
  created_at: string | null;
};

export type ScheduleDetail = {
  name: string;
  state: ScheduleState;
  title: string | null;
  tasks: number | null;
  cron: string | null;
  tz: string | null;
  every: string | null;
  overlap: Overlap | null;
  catch_up: CatchUp | null;
  next_at: string | null;
  last: Slot | null;
  recent: Array<Slot>;
  queued: Array<string>;
  skipped: number;
  last_skip: Skip | null;
  error: string | null;
  created_at: string | null;
  dir: string | null;
  path: string | null;
  host: string | null;
  plan: Array<unknown>;
};

export type ScheduleState = "active" | "paused" | "failing";

export type Screen = {
  spans: Array<StyledText>;
  from: number;
  next: number;
  size: number;
  open: boolean;
  live: boolean;
  cut: boolean;
  elsewhere: string | null;
};

export type Service = {
  task: number;
  title: string;
  restart: Restart | null;
  state: TaskState;
  up_since: string | null;
  pid: number | null;
  host: string | null;
  restarts: number;
  crash_loop: boolean;
  retry_at: string | null;
  last_exit: string | null;
};

export type Skip = {
  first: string;
  last: string;
  count: number;
  at_least: boolean;
  reason: SkipReason;
  detail: string;
};

export type SkipReason = "overlap" | "missed" | "queue_full" | "replaced" | "paused" | "removed" | "failed";

export type SkippedSlots = {
  schedule: string;
  reason: SkipReason;
  count: number;
};

export type Slot = {
  at: string;
  tasks: Array<number>;
  outcome: TaskState | null;
  outcome_of: number | null;
};

export type Spend = {
  tokens: number;
  cost_usd: number;
};

export type SpendScope = "step" | "launch" | "conversation";

export type Spender = {
  name: string;
  kind: SpenderKind;
  spent: Array<Spend>;
  daily_budget: Cap;
  forgiven: Spend;
};

export type SpenderKind = "profile" | "member" | "deleted_profile";

export type Spending = {
  days: Array<string>;
  resets_at: string;
  spenders: Array<Spender>;
  total: Array<Spend>;
};

export type StallCause = "target_failing" | "checkout_busy" | "remote_unreachable" | "push_refused" | "git_failed";

export type Stats = {
  since: string;
  until: string;
  by: Period | null;
  rows: Array<StatsRow>;
  total: Tally;
};

export type StatsRow = {
  period: string | null;
  profile: string;
  runs: number;
  outcomes: Outcomes;
  reasons: Record<string, number>;
  retries: number;
  waiting_ms: {
    count: number;
    median: number | null;
    p95: number | null;
    max: number | null;
    total: number;
  };
  running_ms: {
    count: number;
    median: number | null;
    p95: number | null;
    max: number | null;
    total: number;
  };
  tokens: number;
  cost_usd: number;
  cpu_ms: number | null;
  peak_memory: number | null;
};

export type Status = {
  daemon: Daemon;
  paused: boolean;
  tasks: {
    blocked?: number;
    cancelled?: number;
    done?: number;
    landing?: number;
    ready?: number;
    review?: number;
    running?: number;
    waiting?: number;
  };
  profiles: Array<ProfileStatus>;
  hosts: Array<Host>;
  pools: Array<Pool>;
  runs: Array<TitledRun>;
  services: Array<Service>;
  merge_queues: Array<MergeQueue>;
  sent_back: number;
  receivers: Array<Receiver>;
  workspaces: KeptWorkspaces;
  problems: Array<string>;
};

export type Step = {
  seq: number;
  at: string;
  task: number;
  run: number | null;
  actor: string;
  kind: string;
  sentence: string;
  state: TaskState | null;
  holders: Array<Holder>;
  results: Array<Holder>;
};

export type StyledText = {
  text: string;
  style: string;
};

export type Tally = {
  runs: number;
  outcomes: Outcomes;
  reasons: Record<string, number>;
  retries: number;
  waiting_ms: {
    count: number;
    median: number | null;
    p95: number | null;
    max: number | null;
    total: number;
  };
  running_ms: {
    count: number;
    median: number | null;
    p95: number | null;
    max: number | null;
    total: number;
  };
  tokens: number;
  cost_usd: number;
  cpu_ms: number | null;
  peak_memory: number | null;
};

export type Task = {
  id: number;
  title: string;
  body?: string | null;
  state: TaskState;
  revision: number;
  profile: string | null;
  owner: string | null;
  priority: number;
  labels: Array<string>;
  command: Array<string> | null;
  needs: Array<string>;
  after: Array<number>;
  waits_for: Array<number>;
  files: Array<string>;
  runs_wanted: number;
  not_before: string | null;
  schedule: string | null;
  scheduled_at: string | null;
  failures: number;
  blocked_reason: string | null;
  blocked_cause: BlockCause | null;
  cancelled_reason: string | null;
  owner_declared: boolean;
  created_at: string;
  finished_at: string | null;
  retry_at: string | null;
  worker: string | null;
  attempts: number | null;
  timeout: string | null;
  verify: string | null;
  model: string | null;
  restart: Restart | null;
  dir: string | null;
  base: string | null;
  env: Record<string, string>;
  tokens: number;
  cost_usd: number;
  archived: boolean;
  rejections: number;
  sent_back: boolean;
  reviewer: string | null;
  awaits_plan: number | null;
  target: string | null;
  landed: Landed | null;
  pull_request: ForgeLink | null;
  issue: ForgeLink | null;
};

export type TaskDetail = {
  id: number;
  title: string;
  body?: string | null;
  state: TaskState;
  revision: number;
  profile: string | null;
  owner: string | null;
  priority: number;
  labels: Array<string>;
  command: Array<string> | null;
  needs: Array<string>;
  after: Array<number>;
  waits_for: Array<number>;
  files: Array<string>;
  runs_wanted: number;
  not_before: string | null;
  schedule: string | null;
  scheduled_at: string | null;
  failures: number;
  blocked_reason: string | null;
  blocked_cause: BlockCause | null;
  cancelled_reason: string | null;
  owner_declared: boolean;
  created_at: string;
  finished_at: string | null;
  retry_at: string | null;
  worker: string | null;
  attempts: number | null;
  timeout: string | null;
  verify: string | null;
  model: string | null;
  restart: Restart | null;
  dir: string | null;
  base: string | null;
  env: Record<string, string>;
  tokens: number;
  cost_usd: number;
  archived: boolean;
  rejections: number;
  sent_back: boolean;
  reviewer: string | null;
  awaits_plan: number | null;
  target: string | null;
  landed: Landed | null;
  pull_request: ForgeLink | null;
  issue: ForgeLink | null;
  summary: string | null;
  completed_by: string | null;
  runs: Array<Run>;
  results: Array<number>;
  comments: Array<Comment>;
  questions: Array<Question>;
  effects: Array<Effect>;
  plan: Array<PlannedTask>;
  actions: Array<Action>;
};

export type TaskPage = {
  tasks: Array<Task>;
  next: number | null;
};

export type TaskState = "waiting" | "ready" | "running" | "blocked" | "review" | "landing" | "done" | "cancelled";

export type TitledEvent = {
  seq: number;
  at: string;
  actor: string;
  task: number | null;
  run: number | null;
  worker: string | null;
  kind: string;
  data: Record<string, unknown>;
  sentence: string;
  title: string | null;
};

export type TitledRun = {
  id: number;
  task: number;
  actor: string;
  attempt: number;
  state: RunState;
  reason: Reason | null;
  detail: string | null;
  exit_code: number | null;
  signal: number | null;
  note: string | null;
  summary: string | null;
  data: unknown;
  artifacts: Array<Artifact>;
  changed: Array<Change> | null;
  changed_left_out?: number | null;
  stopped: Array<Leftover>;
  stopped_left_out?: number | null;
  pulled: boolean;
  ended_as: Conclusion | null;
  parked: boolean;
  verified: boolean | null;
  verifying: boolean;
  reviews: number | null;
  approved: boolean | null;
  judgements: Array<Judgement>;
  sandbox: boolean;
  network_denied: Array<Denial>;
  conversation: string | null;
  model: string | null;
  tokens: number;
  cost_usd: number;
  cpu_ms: number | null;
  peak_memory: number | null;
  workspace: string | null;
  branch: string | null;
  commit: string | null;
  base: string | null;
  base_commit: string | null;
  host: string;
  pid: number | null;
  started_at: string;
  heartbeat_at: string | null;
  ended_at: string | null;
  lease_expires_at: string | null;
  title: string;
  round: number;
};

export type Transcript = {
  entries: Array<TranscriptEntry>;
  next: number;
  size: number;
  live: boolean;
  cut: number;
  elsewhere: string | null;
};

export type TranscriptEntry = {
  kind: "message";
  text: string;
  fragment: boolean;
} | {
  kind: "reasoning";
  text: string;
  fragment: boolean;
} | {
  kind: "tool_call";
  id: string | null;
  name: string;
  input: string;
} | {
  kind: "tool_result";
  id: string | null;
  output: string;
  failed: boolean;
} | {
  kind: "usage";
  tokens: number;
  cost_usd: number;
  covers: SpendScope;
} | {
  kind: "note";
  text: string;
  fragment: boolean;
};

export type Undelivered = {
  count: number;
  seq: number;
  at: string;
  error: string;
};

export type Verify = {
  command: string;
  timeout: string;
};

export type Why = {
  state: string;
  reasons: Array<Cause>;
};

export type WhyCode = "daemon_down" | "daemon_stalled" | "daemon_stopping" | "board_locked" | "host_down" | "host_draining" | "settings_invalid" | "receiver_failing" | "alerts_late" | "alert_undelivered" | "fleet_paused" | "max_workers" | "profile_paused" | "profile_held" | "profile_full" | "pool_full" | "profile_missing" | "profile_invalid" | "rate_limited" | "budget_spent" | "unroutable" | "awaiting_agent" | "lock_held" | "question" | "review" | "review_limit" | "sent_back" | "network_denied" | "plan" | "landing" | "target_failing" | "checkout_busy" | "remote_unreachable" | "push_refused" | "git_failed" | "pull_request" | "pull_request_stalled" | "forge_unavailable" | "issue_ignored" | "prerequisite" | "prerequisite_cancelled" | "not_before" | "schedule_failing" | "schedule_paused" | "slot_at_work" | "slot_queued" | "slot_skipped" | "backoff" | "blocked" | "starting" | "running" | "verifying" | "stopping" | "process_survives" | "finished" | "no_work";
