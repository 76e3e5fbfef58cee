//! Every route of the API.

use axum::http::{Method, StatusCode};
use board::schedule::Order;
use board::{HostOrder, Request};

use super::Shape::{self, Many, Media, One, OneOrMany};
use super::{Handler, Operation, Parameter, Route, fleet, graph, history, output, tasks, worker};
use crate::boards::Lane;

const fn special(
    name: &'static str,
    path: &'static str,
    gives: Shape,
    handler: Handler,
    about: &'static str,
) -> Route {
    Route {
        method: Method::GET,
        path,
        name,
        about,
        query: &[],
        takes: None,
        gives,
        status: StatusCode::OK,
        handler,
    }
}

const fn get(
    name: &'static str,
    path: &'static str,
    gives: Shape,
    operation: Operation,
    about: &'static str,
) -> Route {
    special(name, path, gives, Handler::Board(Lane::Read, operation), about)
}

const fn post(
    name: &'static str,
    path: &'static str,
    gives: Shape,
    operation: Operation,
    about: &'static str,
) -> Route {
    special(name, path, gives, Handler::Board(Lane::Write, operation), about).by(Method::POST)
}

impl Route {
    const fn query(mut self, query: &'static [Parameter]) -> Self {
        self.query = query;
        self
    }

    const fn takes(mut self, body: Shape) -> Self {
        self.takes = Some(body);
        self
    }

    const fn creates(mut self) -> Self {
        self.status = StatusCode::CREATED;
        self
    }

    const fn by(mut self, method: Method) -> Self {
        // A method cannot be dropped in a constant.
        std::mem::forget(std::mem::replace(&mut self.method, method));
        self
    }
}

const fn text(name: &'static str, about: &'static str) -> Parameter {
    Parameter { name, kind: "string", about }
}

const fn number(name: &'static str, about: &'static str) -> Parameter {
    Parameter { name, kind: "integer", about }
}

const TASK: Shape = One("Task");
const RUN: Shape = One("Run");
const TAIL: &[Parameter] = &[number("tail", "How many lines: 200, and at most 5000")];
const OF_TASK: Parameter = number("task", "Only this task's");

#[rustfmt::skip]
pub static ROUTES: &[Route] = &[
    special("health", "/healthz", One("Health"), Handler::Health, "503 if the daemon is dead or stalled"),
    special("metrics", "/metrics", Media("text/plain"), Handler::Metrics, "Metrics for Prometheus"),
    get("openapi", "/api/v1/openapi.json", One("Document"), crate::openapi::serve, "This document"),

    get("status", "/api/v1/status", One("Status"), fleet::status, "The fleet at a glance"),
    get("why", "/api/v1/why", One("Why"), fleet::why, "Why anything is not running"),
    get("inbox", "/api/v1/inbox", Many("InboxItem"), fleet::inbox, "What waits for the caller"),
    get("listProfiles", "/api/v1/profiles", Many("Profile"), fleet::profiles, "The profiles, with their errors"),
    get("listLocks", "/api/v1/locks", Many("Lock"), fleet::locks, "The files that are locked"),
    get("stats", "/api/v1/stats", One("Stats"), fleet::stats, "The runs, summed up by profile and period").query(&[
        text("since", "A time, or a duration before now: 7d"),
        text("by", "hour, day or week"),
        text("profile", "Only this profile's or agent's runs"),
    ]),
    post("pause", "/api/v1/pause", One("Paused"), |call| fleet::pause(call, true), "Start no new runs").takes(One("Pause")),
    post("resume", "/api/v1/resume", One("Paused"), |call| fleet::pause(call, false), "End a pause, and lift holds").takes(One("Pause")),
    post("drainHost", "/api/v1/hosts/{name}/drain", One("Host"), |call| fleet::order_host(call, HostOrder::Drain), "Give a host of a shared board no new task"),
    post("resumeHost", "/api/v1/hosts/{name}/resume", One("Host"), |call| fleet::order_host(call, HostOrder::Resume), "Let a drained host take tasks again"),

    get("listTasks", "/api/v1/tasks", One("TaskPage"), tasks::list, "A page of tasks, newest first").query(&[
        text("state", "Any of these states, with commas between"),
        text("profile", "The profile that it names, or that last worked on it"),
        text("label", "All of these labels, with commas between"),
        text("schedule", "The schedule that published it"),
        text("search", "Text in the title or the body"),
        Parameter { name: "archived", kind: "boolean", about: "Include archived tasks" },
        number("limit", "How many: 50, and at most 1000"),
        number("before", "The `next` of the page before"),
    ]),
    post("addTasks", "/api/v1/tasks", OneOrMany("Task"), tasks::publish, "Publish a task, or all of an array or none")
        .takes(OneOrMany("Draft")).creates(),
    get("showTask", "/api/v1/tasks/{id}", One("TaskDetail"), tasks::detail, "A task with its runs and its thread"),
    post("editTask", "/api/v1/tasks/{id}", TASK, tasks::edit, "Change the fields that are given").takes(One("Draft")).by(Method::PATCH),
    get("whyTask", "/api/v1/tasks/{id}/why", One("Why"), tasks::why, "Why a task is not running"),
    get("brief", "/api/v1/tasks/{id}/brief", One("Brief"), tasks::brief, "What its worker is told"),
    get("graph", "/api/v1/tasks/{id}/graph", One("Graph"), graph::around, "The nearest tasks before and after it")
        .query(&[number("limit", "How many tasks: 60, and at most 500")]),
    post("reclaimTask", "/api/v1/tasks/{id}/reclaim", TASK, |call| tasks::plain(call, |task| Request::Reclaim { task }), "Stop its worker, and make it ready again"),
    post("retryTask", "/api/v1/tasks/{id}/retry", TASK, |call| tasks::plain(call, |task| Request::Retry { task }), "Try a blocked or backing-off task now"),
    post("closeTask", "/api/v1/tasks/{id}/close", TASK, |call| tasks::plain(call, |task| Request::Close { task }), "Accept the results of a task in review"),
    post("adoptTask", "/api/v1/tasks/{id}/adopt", TASK, |call| tasks::plain(call, |task| Request::Adopt { task }), "Take over from an owner who is away"),
    post("archiveTask", "/api/v1/tasks/{id}/archive", TASK, |call| tasks::plain(call, |task| Request::Archive { task }), "Hide a finished task"),
    post("reassignTask", "/api/v1/tasks/{id}/reassign", TASK, tasks::reassign, "Give it to another profile").takes(One("Reassign")),
    post("unblockTask", "/api/v1/tasks/{id}/unblock", TASK, tasks::unblock, "Let a blocked task go on").takes(One("Note")),
    post("blockTask", "/api/v1/tasks/{id}/block", TASK, tasks::block, "Set it aside until somebody decides").takes(One("Reason")),
    post("cancelTask", "/api/v1/tasks/{id}/cancel", TASK, tasks::cancel, "Cancel it for good").takes(One("Cancel")),
    post("completeTask", "/api/v1/tasks/{id}/complete", TASK, tasks::complete, "Finish it by hand").takes(One("Complete")),
    post("settleEffect", "/api/v1/tasks/{id}/effects", TASK, tasks::effect, "Say whether an effect happened").takes(One("SettleEffect")),
    post("comment", "/api/v1/tasks/{id}/comments", One("Comment"), tasks::comment, "Add to its thread").takes(One("NewComment")),
    post("resolveComment", "/api/v1/comments/{id}/resolve", One("Comment"), tasks::resolve, "Settle a review note").takes(One("Text")),
    get("showQuestion", "/api/v1/questions/{id}", One("Question"), worker::question, "A question, with its answer if it has one"),
    post("answer", "/api/v1/questions/{id}/answer", One("Question"), tasks::answer, "Answer a question").takes(One("Answer")),
    post("send", "/api/v1/messages", One("Message"), fleet::send, "Send a message").takes(One("NewMessage")),
    post("ack", "/api/v1/messages/{id}/ack", One("Message"), fleet::ack, "Acknowledge a message"),

    get("listSchedules", "/api/v1/schedules", Many("Schedule"), fleet::schedules, "The schedules, with their recent outcomes"),
    post("pauseSchedule", "/api/v1/schedules/{name}/pause", One("Schedule"), |call| fleet::order(call, Order::Pause), "Publish no more slots"),
    post("resumeSchedule", "/api/v1/schedules/{name}/resume", One("Schedule"), |call| fleet::order(call, Order::Resume), "Publish slots again"),
    post("triggerSchedule", "/api/v1/schedules/{name}/trigger", Many("Task"), fleet::trigger, "Publish an extra slot now").takes(One("Trigger")),

    get("listRuns", "/api/v1/runs", One("RunPage"), history::runs, "Recent runs, newest first, with long texts cut").query(&[
        text("since", "A time, or a duration before now: 24h"),
        number("limit", "How many: 500, and at most 5000"),
    ]),
    get("showRun", "/api/v1/runs/{id}", RUN, history::run, "A run"),
    get("runLog", "/api/v1/runs/{id}/log", One("Log"), output::run_log, "A piece of a run's output").query(&[
        number("from", "The offset to start at; without it, the last bytes are given"),
        number("limit", "How many bytes: 65536, and from 4 to 1048576"),
    ]),
    get("artifact", "/api/v1/runs/{id}/artifacts/{name}", Media("application/octet-stream"), output::artifact, "Download an artifact")
        .query(&[number("nth", "Which of several with this name: 1")]),
    get("workerLog", "/api/v1/workers/{name}/log", One("Lines"), output::worker_log, "The end of a worker's daemon log").query(TAIL),
    get("daemonLog", "/api/v1/daemon/log", One("Lines"), output::daemon_log, "The end of the daemon's own log").query(TAIL),
    get("listEvents", "/api/v1/events", One("EventPage"), history::events, "A page of events, oldest first")
        .query(&[number("after", "The `seq` to start after: 0"), OF_TASK, number("limit", "How many: 200, and at most 2000")]),
    special("streamEvents", "/api/v1/events/stream", Media("text/event-stream"), Handler::Stream, "Each Event as it happens, and a `ping` every 5 seconds")
        .query(&[number("after", "The `seq` to start after: the latest"), OF_TASK]),

    get("listAgents", "/api/v1/agents", Many("Agent"), fleet::agents, "The agents"),
    post("enroll", "/api/v1/agents", One("Agent"), fleet::enroll, "Let an agent own and claim tasks").takes(One("Enroll")),
    post("retire", "/api/v1/agents/{name}/retire", One("Agent"), fleet::retire, "Take an agent off the board"),
    post("attend", "/api/v1/agent/heartbeat", One("Agent"), worker::attend, "As an agent: say that it is still there"),
    post("claim", "/api/v1/claim", One("Grant"), worker::claim, "As an agent: take a task, or get 404 nothing_to_claim").takes(One("Claim")),
    post("heartbeat", "/api/v1/run/heartbeat", One("Heartbeat"), worker::heartbeat, "As a run: renew the lease").takes(One("Note")),
    post("ask", "/api/v1/run/ask", One("Question"), worker::ask, "As a run: ask the task's owner").takes(One("Text")),
    post("submit", "/api/v1/run/submit", RUN, worker::submit, "As a run: hand in the result").takes(One("Submit")),
    post("release", "/api/v1/run/release", RUN, worker::release, "As a run: give the task back").takes(One("Reason")),
    post("block", "/api/v1/run/block", RUN, worker::block, "As a run: block the task").takes(One("Reason")),
    post("usage", "/api/v1/run/usage", RUN, worker::usage, "As a run: report what was spent since the last report").takes(One("Usage")),
];
