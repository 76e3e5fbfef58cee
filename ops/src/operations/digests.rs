//! Operations cut to the measure of a model, with the names that prompts written for Hermes Kanban use.

use board::view::inbox::{Item, ItemKind};
use board::view::{self, TaskDetail, TaskView};
use board::{After, Artifact, Draft, File, Name, Result, TaskId, TaskState, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::messages::Inbox;
use super::tasks::{ListTasks, Publish, Published};
use crate::api::{Access, Callers, Declaration, Operation, Tool};
use crate::client::Client;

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

/// A task, with its prerequisites' results
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowInContext {
    /// Leave it out for your own task.
    pub task: Option<TaskId>,
}

impl Operation for ShowInContext {
    type Output = TaskInContext;
    const DECLARED: Declaration = Declaration::read("showInContext").tool(Tool::new("kanban_show", &["task_id"], "Read a task: its body, its prerequisites' results, its runs with their errors, its thread, and its \
         questions and answers. Call it before you start, and do not repeat what has already failed.").paged());

    fn perform(self, client: &mut Client) -> Result<TaskInContext> {
        let id = self.task.map_or_else(|| client.enter_run(None).map(|run| run.task), Ok)?;
        client.read(|tx| {
            let (task, all) = (view::task_detail(tx, id)?, tx.prerequisites(id)?);
            let older = all.len().saturating_sub(LONGEST_LIST);
            let prerequisites =
                all[older..].iter().map(|&(id, _)| hand_off(tx, id)).collect::<Result<_>>()?;
            Ok(TaskInContext { task, prerequisites, prerequisites_left_out: (older > 0).then_some(older) })
        })
    }
}

fn hand_off(tx: &Tx<'_>, id: TaskId) -> Result<HandOff> {
    let (TaskDetail { task, summary, runs, .. }, results) =
        (view::task_detail(tx, id)?, tx.task(id)?.results);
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

/// The newest tasks
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListNewest {
    /// Only the tasks of this profile or agent.
    pub assignee: Option<Name>,
    /// One of waiting, ready, running, blocked, review, done, cancelled.
    pub status: Option<String>,
    /// Only tasks with these labels.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Only tasks with this text in the title or the body.
    pub search: Option<String>,
    /// How many: 20 unless given, and 50 at most.
    pub limit: Option<usize>,
}

impl Operation for ListNewest {
    type Output = NewestTasks;
    const DECLARED: Declaration = Declaration::read("listNewest").tool(Tool::new(
        "kanban_list",
        &["assignee", "status", "labels", "search", "limit"],
        "List the newest tasks, without their bodies. Look here before you create one that may exist.",
    ));

    fn perform(self, client: &mut Client) -> Result<NewestTasks> {
        // Hermes Kanban has two other names for `waiting`.
        let state = self.status.iter().map(|status| match status.trim() {
            "todo" | "scheduled" => TaskState::Waiting.to_string(),
            other => other.into(),
        });
        let (state, limit) = (state.collect(), Some(self.limit.unwrap_or(USUAL_LIST).min(LONGEST_LIST)));
        let list = ListTasks {
            state,
            profile: self.assignee,
            label: self.labels,
            search: self.search,
            limit,
            ..ListTasks::default()
        };
        let page = list.perform(client)?;
        Ok(NewestTasks { tasks: page.tasks.into_iter().rev().collect(), more: page.next.is_some() })
    }
}

/// Publish a task with no command, `verify`, folder or variable, each of which would run outside a model's sandbox
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Create {
    /// One line.
    pub title: String,
    /// The profile or agent that should do it.
    pub assignee: Option<Name>,
    /// The work, in full.
    pub body: Option<String>,
    /// Tasks that must be done before it starts. Your own may be one.
    pub parents: Option<Vec<TaskId>>,
    /// Higher goes first. The default is 0.
    pub priority: Option<i32>,
    /// Repeating the call with this key gives the same task, even in a retry.
    pub idempotency_key: Option<String>,
    /// Capabilities that its worker must have.
    pub needs: Option<Vec<String>>,
    /// Labels to find it by.
    pub labels: Option<Vec<String>>,
    /// Files that it will edit, and so locks while it runs.
    pub files: Option<Vec<String>>,
    /// Be its owner: you answer its questions, and it is done only when you close it.
    #[serde(default)]
    pub own: bool,
    /// How many results it wants, each from a different worker. The default is 1.
    pub runs: Option<u32>,
}

impl Operation for Create {
    type Output = Published;
    const DECLARED: Declaration = Declaration::new("create", Callers::Anyone, Access::Dispatches).tool(Tool::new("kanban_create", &["title", "assignee", "body", "parents", "priority", "idempotency_key", "needs", "labels", "files", "own*", "runs*"], "Publish a task for another worker, and get its id. It does not wait for that work. The worker knows \
         only the body and the results of the parents, so say what to do and how to tell that it is done."));

    fn perform(self, client: &mut Client) -> Result<Published> {
        let draft = Draft {
            title: Some(self.title),
            profile: self.assignee,
            body: self.body,
            after: self.parents.map(|ids| ids.into_iter().map(After::Task).collect()),
            priority: self.priority,
            key: self.idempotency_key,
            needs: self.needs,
            labels: self.labels,
            files: self.files.map(|paths| paths.into_iter().map(File::Path).collect()),
            own: self.own.then_some(true),
            runs: self.runs,
            ..Draft::default()
        };
        Publish::One(Box::new(draft)).perform(client)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct NewestItems {
    pub items: Vec<Item>,
    pub more: bool,
    pub left_out: u64,
}

/// The newest of what waits for the caller
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InboxDigest {}

impl Operation for InboxDigest {
    type Output = NewestItems;
    const DECLARED: Declaration = Declaration::read("inboxDigest").tool(Tool::new("kanban_inbox", &[], "List what waits for you. Settle each item by its kind: message and message_expired with kanban_ack; \
         and, as an owner, question and proposal with kanban_answer, review with kanban_close, blocked \
         with kanban_unblock or kanban_cancel.").paged());

    fn perform(self, client: &mut Client) -> Result<NewestItems> {
        let all = Inbox {}.perform(client)?;
        let (unlisted, all): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|item| item.kind == ItemKind::LeftOut);
        // The newest of each kind in turn, so that a flood of one kind hides no other.
        let kinds = all.chunk_by(|a, b| a.kind == b.kind);
        let mut ranked: Vec<_> = kinds.flat_map(|kind| kind.iter().rev().enumerate()).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut items: Vec<_> = ranked.into_iter().take(LONGEST_LIST).map(|(_, item)| item.clone()).collect();
        items.sort_by_key(|item| (item.kind, item.id));
        let left_out = (all.len() - items.len()) as u64 + unlisted.iter().map(|item| item.id).sum::<u64>();
        Ok(NewestItems { items, more: left_out > 0, left_out })
    }
}
