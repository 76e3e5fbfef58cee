//! Operations with short answers and few fields, for a model. They have the names that prompts written for Hermes Kanban use.

use board::view::inbox::{Item, ItemKind};
use board::view::{self, TaskDetail, TaskView};
use board::{After, Artifact, Draft, File, Name, Result, TaskId, TaskState, Tx};

use super::messages::Inbox;
use super::tasks::{ListTasks, Publish, Published};
use crate::api::declaring::*;

operations! {
    /// A task, with its prerequisites' results
    ShowInContext {
        /// Leave it out for your own task.
        task: Option<TaskId>,
    } -> TaskInContext,
    Declaration::read("showInContext")
        .tool(Tool::new("kanban_show", &["task_id"],
            "Read a task: its body, its prerequisites' results, its runs with their errors, its thread, and \
             its questions and answers. Call it before you start, and do not repeat what has already failed.").paged())
        => show_in_context;

    /// The newest tasks
    ListNewest {
        /// Only the tasks of this profile or agent.
        assignee: Option<Name>,
        /// One of waiting, ready, running, blocked, review, landing, done, cancelled.
        status: Option<String>,
        /// Only tasks with these labels.
        #[serde(default)]
        labels: Vec<String>,
        /// Only tasks with each of these words in the title, the body or the command.
        search: Option<String>,
        /// How many: 20 unless given, and 50 at most.
        limit: Option<usize>,
    } -> NewestTasks,
    Declaration::read("listNewest")
        .tool(Tool::new("kanban_list", &["assignee", "status", "labels", "search", "limit"],
            "List the newest tasks, without their bodies. Look here before you create one that may exist."))
        => list_newest;

    /// Publish a task with no command, `verify`, folder or variable, each of which would run outside a model's sandbox
    Create {
        /// One line.
        title: String,
        /// The profile or agent that should do it.
        assignee: Option<Name>,
        /// The work, in full.
        body: Option<String>,
        /// Tasks that must be done before it starts. Your own may be one.
        parents: Option<Vec<TaskId>>,
        /// Higher goes first. The default is 0.
        priority: Option<i32>,
        /// Repeating the call with this key gives the same task, even in a retry.
        idempotency_key: Option<String>,
        /// Capabilities that its worker must have.
        needs: Option<Vec<String>>,
        /// Labels to find it by.
        labels: Option<Vec<String>>,
        /// Files that it will edit, and so locks while it runs.
        files: Option<Vec<String>>,
        /// The git branch, tag or commit to start from, or task:ID. Without it, the task starts from its profile's base with
        /// its parents' commits.
        base: Option<board::Base>,
        /// Be its owner: you answer its questions, and it is done only when you close it.
        #[serde(default)]
        own: bool,
        /// How many results it wants, each from a different worker. The default is 1.
        runs: Option<u32>,
    } -> Published,
    Declaration::new("create", Anyone, Dispatches)
        .tool(Tool::new("kanban_create", &["title", "assignee", "body", "parents", "priority", "idempotency_key",
            "needs", "labels", "files", "base", "own*", "runs*"],
            "Publish a task for another worker, and get its id. It does not wait for that work. The worker \
             knows only the body and the results of the parents, so say what to do and how to tell that it is \
             done."))
        => create;

    /// The newest of what waits for the caller
    InboxDigest {} -> NewestItems,
    Declaration::read("inboxDigest")
        .tool(Tool::new("kanban_inbox", &[],
            "List what waits for you. Settle each item by its kind: message and message_expired with \
             kanban_ack; and, as an owner, question and proposal with kanban_answer, review with kanban_close or kanban_reject, \
             blocked with kanban_unblock or kanban_cancel.").paged())
        => inbox_digest;
}

const USUAL_LIST: usize = 20;
const LONGEST_LIST: usize = 50;

#[derive(Serialize, JsonSchema)]
pub struct TaskInContext {
    #[serde(flatten)]
    pub task: TaskDetail,
    pub prerequisites: Vec<HandOff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prerequisites_left_out: Option<usize>,
}

/// What a task leaves for those that come after it.
#[derive(Serialize, JsonSchema)]
pub struct HandOff {
    pub id: TaskId,
    pub title: String,
    pub state: TaskState,
    pub summary: Option<String>,
    pub data: Option<serde_json::Value>,
    pub artifacts: Option<Vec<Artifact>>,
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

fn show_in_context(input: ShowInContext, client: &mut Client) -> Result<TaskInContext> {
    let caller = client.caller()?;
    let id = input.task.map_or_else(|| client.enter_run(None).map(|run| run.task), Ok)?;
    client.read(|tx| {
        let (task, all) = (view::task_detail(tx, id, Some(&caller))?, tx.prerequisites(id)?);
        let older = all.len().saturating_sub(LONGEST_LIST);
        let prerequisites = all[older..].iter().map(|&(id, _)| hand_off(tx, id)).collect::<Result<_>>()?;
        Ok(TaskInContext { task, prerequisites, prerequisites_left_out: (older > 0).then_some(older) })
    })
}

fn hand_off(tx: &Tx<'_>, id: TaskId) -> Result<HandOff> {
    let (TaskDetail { task, summary, runs, .. }, results) =
        (view::task_detail(tx, id, None)?, tx.task(id)?.results);
    let result = runs.into_iter().find(|run| results.last() == Some(&run.id));
    let elsewhere = result.as_ref().filter(|run| tx.here.is_some() && !run.artifacts.is_empty());
    let next = elsewhere
        .map(|run| format!("Those paths are on the host {}; kanban_artifact fetches a file.", run.host));
    let (data, artifacts, branch) =
        result.map(|run| (run.data, Some(run.artifacts), run.branch)).unwrap_or_default();
    Ok(HandOff { id, title: task.title, state: task.state, summary, data, artifacts, branch, next })
}

/// Oldest first.
#[derive(Serialize, JsonSchema)]
pub struct NewestTasks {
    pub tasks: Vec<TaskView>,
    pub more: bool,
}

fn list_newest(input: ListNewest, client: &mut Client) -> Result<NewestTasks> {
    // Hermes Kanban has two other names for `waiting`.
    let state = input.status.iter().map(|status| match status.trim() {
        "todo" | "scheduled" => TaskState::Waiting.to_string(),
        other => other.into(),
    });
    let (state, limit) = (state.collect(), Some(input.limit.unwrap_or(USUAL_LIST).min(LONGEST_LIST)));
    let ListNewest { assignee: profile, labels: label, search, .. } = input;
    let page = ListTasks { state, profile, label, search, limit, ..ListTasks::default() }.perform(client)?;
    Ok(NewestTasks { tasks: page.tasks.into_iter().rev().collect(), more: page.next.is_some() })
}

fn create(input: Create, client: &mut Client) -> Result<Published> {
    let draft = Draft {
        title: Some(input.title),
        profile: input.assignee,
        body: input.body,
        after: input.parents.map(|ids| ids.into_iter().map(After::Task).collect()),
        priority: input.priority,
        key: input.idempotency_key,
        needs: input.needs,
        labels: input.labels,
        files: input.files.map(|paths| paths.into_iter().map(File::Path).collect()),
        own: input.own.then_some(true),
        runs: input.runs,
        base: input.base,
        ..Draft::default()
    };
    Publish::One(Box::new(draft)).perform(client)
}

#[derive(Serialize, JsonSchema)]
pub struct NewestItems {
    pub items: Vec<Item>,
    pub more: bool,
    pub left_out: u64,
}

fn inbox_digest(_: InboxDigest, client: &mut Client) -> Result<NewestItems> {
    let all = Inbox {}.perform(client)?;
    let (unlisted, all): (Vec<_>, Vec<_>) = all.into_iter().partition(|item| item.kind == ItemKind::LeftOut);
    // The newest of each kind in turn, so that a flood of one kind hides no other.
    let kinds = all.chunk_by(|a, b| a.kind == b.kind);
    let mut ranked: Vec<_> = kinds.flat_map(|kind| kind.iter().rev().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut items: Vec<_> = ranked.into_iter().take(LONGEST_LIST).map(|(_, item)| item.clone()).collect();
    items.sort_by_key(|item| (item.kind, item.id));
    let left_out = (all.len() - items.len()) as u64 + unlisted.iter().map(|item| item.id).sum::<u64>();
    Ok(NewestItems { items, more: left_out > 0, left_out })
}
