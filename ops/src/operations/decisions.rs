//! Decisions about one task, by the operator or by its owner. Each answers with the task, whatever else it changed.

use board::view::{self, TaskView};
use board::{Answer, Name, Request, Result, TaskId, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::{Access, Callers, Declaration, Operation, Tool};
use crate::client::Client;

/// Accept the results of a task in review
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Close {
    /// The task.
    pub task: TaskId,
}

impl Operation for Close {
    type Output = TaskView;
    const DECLARED: Declaration = Declaration::new("closeTask", Callers::OperatorAndAgents, Access::Dispatches).post("/tasks/{id}/close").tool(Tool::for_agents("kanban_close", &["task_id"], "Accept the results of your task in review, after reading them with kanban_show. Tasks that come after \
         it can then start. A result is never reopened: for more work, create another task."));

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Close { task: self.task })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Let a blocked task go on
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unblock {
    /// The task.
    pub task: TaskId,
    /// Your decision, for the next run.
    pub note: Option<String>,
}

impl Operation for Unblock {
    type Output = TaskView;
    const DECLARED: Declaration = Declaration::new("unblockTask", Callers::OperatorAndAgents, Access::Dispatches).post("/tasks/{id}/unblock").tool(Tool::for_agents("kanban_unblock", &["task_id", "note"], "Let a blocked task of yours go on, once its reason is dealt with. Its count of failures starts again."));

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Unblock { task: self.task, note: self.note })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Take over from an owner who is away
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adopt {
    /// The task.
    pub task: TaskId,
}

impl Operation for Adopt {
    type Output = TaskView;
    const DECLARED: Declaration = Declaration::new("adoptTask", Callers::OperatorAndAgents, Access::Wakes)
        .post("/tasks/{id}/adopt")
        .tool(Tool::for_agents(
            "kanban_adopt",
            &["task_id"],
            "Become the owner of a task whose owner is stale or retired.",
        ));

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Adopt { task: self.task })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Set a task aside until somebody decides
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// The task.
    pub task: TaskId,
    pub reason: String,
}

impl Operation for Block {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("blockTask", Callers::Anyone, Access::Dispatches).post("/tasks/{id}/block");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        let task = self.task;
        self.store(client)?;
        client.read(|tx| view::task_view(tx, task))
    }
}

impl Block {
    /// The answer is a run if the caller's own was on that task.
    pub fn store(self, client: &mut Client) -> Result<Answer> {
        let own = client.own_run().ok().filter(|run| run.task == self.task);
        let changed = own.as_ref().and_then(|_| client.changed_files());
        let answer =
            Self::write(client, &Request::Block { task: Some(self.task), reason: self.reason, changed })?;
        own.iter().for_each(|run| client.forget_baseline(run));
        Ok(answer)
    }
}

/// Finish a task by hand
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Complete {
    /// The task.
    pub task: TaskId,
    pub summary: String,
}

impl Operation for Complete {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("completeTask", Callers::OperatorAndAgents, Access::Dispatches)
            .post("/tasks/{id}/complete");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Complete { task: self.task, summary: self.summary })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Stop a task's worker, and make it ready again
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reclaim {
    /// The task.
    pub task: TaskId,
}

impl Operation for Reclaim {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("reclaimTask", Callers::OperatorAndAgents, Access::Dispatches)
            .post("/tasks/{id}/reclaim");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Reclaim { task: self.task })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Try a blocked or backing-off task now
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// The task.
    pub task: TaskId,
}

impl Operation for Retry {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("retryTask", Callers::OperatorAndAgents, Access::Dispatches)
            .post("/tasks/{id}/retry");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Retry { task: self.task })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Give a task to another profile
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reassign {
    /// The task.
    pub task: TaskId,
    pub profile: Name,
}

impl Operation for Reassign {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("reassignTask", Callers::OperatorAndAgents, Access::Dispatches)
            .post("/tasks/{id}/reassign");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Reassign { task: self.task, profile: self.profile })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Hide a finished task
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    /// The task.
    pub task: TaskId,
}

impl Operation for Archive {
    type Output = TaskView;
    const DECLARED: Declaration = Declaration::new("archiveTask", Callers::OperatorAndAgents, Access::Writes)
        .post("/tasks/{id}/archive");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        Self::write(client, &Request::Archive { task: self.task })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Say whether an effect happened
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SettleEffect {
    /// The task.
    pub task: TaskId,
    pub name: String,
    pub happened: bool,
}

impl Operation for SettleEffect {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("settleEffect", Callers::OperatorAndAgents, Access::Dispatches)
            .post("/tasks/{id}/effects");

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        client.refuse_ended_run()?;
        let _turn = client.open()?.hold_effect(self.task, &self.name)?;
        Self::write(client, &Request::Effect { task: self.task, name: self.name, happened: self.happened })?;
        client.read(|tx| view::task_view(tx, self.task))
    }
}

/// Cancel a task for good
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// The task.
    pub task: TaskId,
    /// Stop its worker, if it has one.
    #[serde(default)]
    pub force: bool,
    /// Cancel the tasks that come after it too. Without this they are blocked.
    #[serde(default)]
    pub cascade: bool,
}

impl Operation for Cancel {
    type Output = TaskView;
    const DECLARED: Declaration = Declaration::new("cancelTask", Callers::Anyone, Access::Dispatches)
        .post("/tasks/{id}/cancel")
        .tool(Tool {
            destroys: true,
            ..Tool::for_agents(
                "kanban_cancel",
                &["task_id", "force", "cascade"],
                "Cancel for good a task that you own, or one that you created and nobody has claimed.",
            )
        });

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        let Self { task, force, cascade } = self;
        let answer = Self::write(client, &Request::Cancel { task, force, cascade })?;
        let (view, dependents) = client.read(|tx| Ok((view::task_view(tx, task)?, tx.dependents(task)?)))?;
        let blocked: Vec<TaskId> =
            dependents.into_iter().filter(|(_, state)| !state.is_final()).map(|(id, _)| id).collect();
        client.warnings.extend(match answer.tasks() {
            [_, others @ ..] if !others.is_empty() => {
                Some(format!("also cancelled: task {}", text::list(others, 20)))
            }
            _ if blocked.is_empty() => None,
            _ => Some(format!(
                "what comes after it can never start, and is blocked: task {}",
                text::list(&blocked, 20)
            )),
        });
        Ok(view)
    }
}
