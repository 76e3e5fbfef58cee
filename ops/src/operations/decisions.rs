//! Decisions about one task, by the operator or by its owner. Each answers with the task, whatever else it changed.

use board::rules::tasks::contributions;
use board::view::{self, TaskView};
use board::{Answer, Code, Name, Request, Result, TaskId, text};

use crate::admin::EffectLock;
use crate::api::declaring::*;

operations! {
    /// Let a blocked task go on
    Unblock {
        /// The task.
        task: TaskId,
        /// Your decision, for the next run.
        note: Option<String>,
    } -> TaskView,
    Declaration::new("unblockTask", OperatorAndAgents, Dispatches).post("/tasks/{id}/unblock")
        .tool(Tool::for_agents("kanban_unblock", &["task_id", "note"],
            "Let a blocked task of yours go on, once its reason is dealt with. Its count of failures starts \
             again."))
        => |Self { task, note }, client| decide::<Self>(client, task, Request::Unblock { task, note });

    /// Take over from an owner who is away
    Adopt {
        /// The task.
        task: TaskId,
    } -> TaskView,
    Declaration::new("adoptTask", OperatorAndAgents, Wakes).post("/tasks/{id}/adopt")
        .tool(Tool::for_agents("kanban_adopt", &["task_id"],
            "Become the owner of a task whose owner is stale or retired."))
        => |Self { task }, client| decide::<Self>(client, task, Request::Adopt { task });

    /// Set a task aside until somebody decides
    Block {
        /// The task.
        task: TaskId,
        reason: String,
    } -> TaskView,
    Declaration::new("blockTask", Anyone, Dispatches).post("/tasks/{id}/block") => block;

    /// Finish a task by hand
    Complete {
        /// The task.
        task: TaskId,
        summary: String,
    } -> TaskView,
    Declaration::new("completeTask", OperatorAndAgents, Dispatches).post("/tasks/{id}/complete")
        => complete;

    /// Stop a task's worker, and make it ready again
    Reclaim {
        /// The task.
        task: TaskId,
    } -> TaskView,
    Declaration::new("reclaimTask", OperatorAndAgents, Dispatches).post("/tasks/{id}/reclaim")
        => |Self { task }, client| decide::<Self>(client, task, Request::Reclaim { task });

    /// Try a blocked or backing-off task now
    Retry {
        /// The task.
        task: TaskId,
    } -> TaskView,
    Declaration::new("retryTask", OperatorAndAgents, Dispatches).post("/tasks/{id}/retry")
        => |Self { task }, client| decide::<Self>(client, task, Request::Retry { task });

    /// Give a task to another profile
    Reassign {
        /// The task.
        task: TaskId,
        profile: Name,
    } -> TaskView,
    Declaration::new("reassignTask", OperatorAndAgents, Dispatches).post("/tasks/{id}/reassign")
        => |Self { task, profile }, client| decide::<Self>(client, task, Request::Reassign { task, profile });

    /// Hide a finished task
    Archive {
        /// The task.
        task: TaskId,
    } -> TaskView,
    Declaration::new("archiveTask", OperatorAndAgents, Writes).post("/tasks/{id}/archive")
        => |Self { task }, client| decide::<Self>(client, task, Request::Archive { task });

    /// Say whether an effect happened
    SettleEffect {
        /// The task.
        task: TaskId,
        name: String,
        happened: bool,
    } -> TaskView,
    Declaration::new("settleEffect", OperatorAndAgents, Dispatches).post("/tasks/{id}/effects")
        => settle_effect;

    /// Cancel a task for good
    Cancel {
        /// The task.
        task: TaskId,
        /// Stop its worker, if it has one.
        #[serde(default)]
        force: bool,
        /// Cancel the tasks that come after it too. Without this they are blocked.
        #[serde(default)]
        cascade: bool,
    } -> TaskView,
    Declaration::new("cancelTask", Anyone, Dispatches).post("/tasks/{id}/cancel")
        .tool(Tool { destroys: true, ..Tool::new("kanban_cancel", &["task_id", "force", "cascade"],
            "Cancel for good a task that you own, or one that you created and nobody has claimed.") })
        => cancel;
}

pub(super) fn decide<O: Operation>(client: &mut Client, task: TaskId, request: Request) -> Result<TaskView> {
    O::write(client, &request)?;
    client.read(|tx| view::task_view(tx, task))
}

fn complete(Complete { task, summary }: Complete, client: &mut Client) -> Result<TaskView> {
    let completed = decide::<Complete>(client, task, Request::Complete { task, summary })?;
    if client.read(|tx| contributions::is_withheld(tx, &tx.task(task)?))? {
        client.warnings.push(format!("its commits have not landed, and the tasks after it start without them; `drover land {task}` lands them"));
    }
    Ok(completed)
}

fn block(input: Block, client: &mut Client) -> Result<TaskView> {
    let task = input.task;
    input.store(client)?;
    client.read(|tx| view::task_view(tx, task))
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

fn settle_effect(input: SettleEffect, client: &mut Client) -> Result<TaskView> {
    let SettleEffect { task, name, happened } = input;
    client.refuse_ended_run()?;
    // Workers are kept away from the effect while a person says whether it happened.
    let _lock = EffectLock::take(&client.open()?.home, task, &name)?.ok_or_else(|| {
        Code::RunLive.error(format!("{} is under way right now; wait for its outcome", text::quote(&name)))
    })?;
    decide::<SettleEffect>(client, task, Request::Effect { task, name, happened })
}

fn cancel(input: Cancel, client: &mut Client) -> Result<TaskView> {
    let Cancel { task, force, cascade } = input;
    let answer = Cancel::write(client, &Request::Cancel { task, force, cascade })?;
    let (view, dependents) = client.read(|tx| Ok((view::task_view(tx, task)?, tx.dependents(task)?)))?;
    let blocked: Vec<TaskId> =
        dependents.into_iter().filter(|(_, state)| !state.is_final()).map(|(id, _)| id).collect();
    if let Some(others @ [_, ..]) = answer.tasks().get(1..) {
        client.warnings.push(format!("also cancelled: task {}", text::list(others, 20)));
    } else if !blocked.is_empty() {
        let blocked = text::list(&blocked, 20);
        client.warnings.push(format!("what comes after it can never start, and is blocked: task {blocked}"));
    }
    Ok(view)
}
