//! Who may do what to a task, and in which state. The rules and the list of a task's actions both ask here.

use serde::Serialize;

use super::bases;
use super::guards::{
    self, refuse_live_run, refuse_open_notes, require_decider, require_movable, require_unfinished,
};
use crate::rules::actors::Actor;
use crate::rules::agents;
use crate::{
    Advice, Block, Code, Name, QuestionState, Remedy, Result, Run, RunState, Task, TaskId, TaskState, Tx,
    Verdict, advice, text,
};

/// Something that a caller can do to a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::EnumIter, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Edit,
    Block,
    Unblock,
    Retry,
    Reclaim,
    Steer,
    Reassign,
    Complete,
    Close,
    Reject,
    Land,
    Adopt,
    Cancel,
    Archive,
    Answer,
    Propose,
}

/// The name of `actor`, and the task, if it may take `action` now.
pub fn authorize(tx: &Tx, actor: &Actor, action: Action, id: TaskId) -> Result<(Name, Task)> {
    let task = tx.task(id)?;
    check(tx, actor, action, &task).map(|()| (actor.name(), task))
}

/// Refuses `action` for all that does not depend on what is given with it.
pub fn check(tx: &Tx, actor: &Actor, action: Action, task: &Task) -> Result<()> {
    let (id, state) = (task.id, task.state);
    let why = Remedy::Why { task: Some(id.0) };
    let refuse_if =
        |wrong, message: Advice| if wrong { Code::WrongState.fail::<()>(message) } else { Ok(()) };
    match action {
        Action::Edit => {
            require_decider(tx, actor, task, "edit").and_then(|()| require_unfinished(task, "edited"))
        }
        Action::Block => require_movable(tx, actor, task, "block", "blocked"),
        Action::Unblock => {
            require_movable(tx, actor, task, "unblock", "unblocked")?;
            refuse_if(
                task.block.is_none(),
                advice!("task {id} is {state}, not blocked; `{}` says what it waits for", why),
            )
        }
        Action::Retry => {
            require_movable(tx, actor, task, "retry", "retried")?;
            refuse_if(
                task.block.is_none() && task.backoff.is_none(),
                advice!(
                    "task {id} is {state}, and neither blocked nor backing off; `{}` says what it waits for",
                    why
                ),
            )
        }
        Action::Reclaim => {
            require_decider(tx, actor, task, "reclaim")?;
            require_unfinished(task, "reclaimed")?;
            refuse_if(
                task.open.is_empty() && task.spec.restart.and(task.backoff).is_none(),
                advice!("task {id} is {state}, and has no worker to stop; see `{}`", why),
            )
        }
        Action::Steer => {
            require_decider(tx, actor, task, "steer").and_then(|()| steerable_runs(tx, task).map(drop))
        }
        Action::Reassign => check_reassign(tx, actor, task, None),
        Action::Complete => {
            require_movable(tx, actor, task, "complete", "completed")?;
            let block = Remedy::Block { task: Some(id.0) };
            refuse_live_run(tx, task, advice!("let it finish, or stop it first with `{}`", block))?;
            // An owner cannot skip a review that the profile's settings ask for.
            if !task.review.owed.is_empty() || (!task.plan.is_empty() && !task.is_approved()) {
                actor.operator(&format!("complete task {id}, which needs a review"))?;
            } else if actor.name() != task.answerer() {
                return actor.refuse(guards::who_may_close(tx, task)?, &format!("complete task {id}"));
            }
            refuse_open_notes(tx, task)
        }
        Action::Close => check_close(tx, actor, task),
        Action::Reject => check_reject(tx, actor, task),
        Action::Land => check_land(tx, actor, task),
        Action::Adopt => check_adopt(tx, actor, task),
        Action::Cancel => {
            require_canceller(actor, task)?;
            agents::refuse_retired(tx, actor)?;
            // One that is still being cancelled may be cancelled again, in case the order to stop was lost.
            let under_way = !task.open.is_empty() && matches!(task.verdict, Some(Verdict::Cancelled { .. }));
            if under_way { Ok(()) } else { require_unfinished(task, "cancelled") }
        }
        Action::Archive => {
            require_decider(tx, actor, task, "archive")?;
            let cancel = Remedy::Cancel { task: id.0, cascade: false };
            refuse_if(
                !state.is_final(),
                advice!(
                    "task {id} is {state}, and only one that is done or cancelled can be archived; `{}` ends it",
                    cancel
                ),
            )
        }
        Action::Answer | Action::Propose => {
            let proposes = check_answerer(tx, actor, task, true, "answer")?;
            let waits = || -> Result<bool> {
                Ok(tx.questions(id)?.iter().any(|question| takes_an_answer(question.state, task)))
            };
            let fits = proposes == (action == Action::Propose);
            refuse_if(!(fits && waits()?), format!("task {id} has no question for that").into())
        }
    }
}

/// The runs of `task` whose agents are at work in a conversation: never none.
pub(crate) fn steerable_runs(tx: &Tx, task: &Task) -> Result<Vec<Run>> {
    let (id, comment) = (task.id, Remedy::Comment { task: task.id.0 });
    let mut runs = tx.live_runs(task)?;
    let (is_live, question) = (!runs.is_empty(), runs.iter().find_map(|run| run.question));
    let is_an_agent =
        runs.iter().any(|run| tx.fleet.policies.get(&run.actor).is_some_and(|policy| policy.takes_a_model));
    runs.retain(|run| run.state == RunState::Working && run.usage.conversation.is_some());
    Code::WrongState.fail(match question {
        _ if !runs.is_empty() => return Ok(runs),
        Some(question) => advice!(
            "task {id} waits for an answer, and is not working; `{}` reaches it",
            Remedy::Answer { question: question.0 }
        ),
        None if is_an_agent => advice!(
            "the agent of task {id} has begun no conversation that it can resume; if it is still starting, try again in a moment, and otherwise use `{}` and then `{}`", comment, Remedy::Reclaim { task: id.0 }
        ),
        None if is_live => advice!(
            "the worker of task {id} has no conversation to steer; \
             `{}` and then `{}` start it again with your text",
            comment,
            Remedy::Reclaim { task: id.0 }
        ),
        None => advice!("nobody is working on task {id} just now; `{}` reaches later runs", comment),
    })
}

pub fn check_reassign(tx: &Tx, actor: &Actor, task: &Task, to: Option<&Name>) -> Result<()> {
    require_movable(tx, actor, task, "reassign", "reassigned")?;
    if !task.has_all_results() {
        return Ok(());
    }
    Code::WrongState.fail(advice!(
        "task {} has its result, and a submitted run is never reopened; `{}` sends it back, and `{}` does it again", task.id, Remedy::Reject { task: Some(task.id.0) },
        Remedy::AddLike { task: task.id.0, profile: to.map(Name::to_string), base: None }
    ))
}

/// Whether `actor` is the run that is reviewing `task`.
fn is_its_reviewer(actor: &Actor, task: &Task) -> bool {
    matches!(actor, Actor::Run(run) if task.review.run == Some(run.id))
}

/// The operator may approve in a reviewing profile's place. An owner may not, since the profile's settings ask for that review.
fn check_close(tx: &Tx, actor: &Actor, task: &Task) -> Result<()> {
    let (id, state) = (task.id, task.state);
    agents::refuse_retired(tx, actor)?;
    if is_its_reviewer(actor, task) {
        return Ok(());
    }
    if matches!(actor, Actor::Run(_)) || !task.may_approve(&actor.name()) {
        return actor.refuse(guards::who_may_close(tx, task)?, &format!("close task {id}"));
    }
    require_unfinished(task, "closed")?;
    if state != TaskState::Review {
        refuse_live_run(tx, task, "its result is not in yet".into())?;
    }
    if task.is_approved() && task.block.is_none() {
        return Code::WrongState.fail(format!("task {id} is {state}, and has all its approvals"));
    }
    let review_has_failed =
        task.next_review().is_some() && task.block.as_ref().is_some_and(Block::yields_to_a_verdict);
    if !(state == TaskState::Review || review_has_failed) || !task.has_all_results() {
        return Code::WrongState.fail(advice!(
            "task {id} is {state} with {} of {}, and only one in review can be closed; `{}` finishes it by hand",
            task.results.len(),
            text::count(task.spec.runs, "result"),
            Remedy::Complete { task: id.0 }
        ));
    }
    refuse_open_notes(tx, task)
}

fn check_reject(tx: &Tx, actor: &Actor, task: &Task) -> Result<()> {
    let (id, state) = (task.id, task.state);
    agents::refuse_retired(tx, actor)?;
    if is_its_reviewer(actor, task) {
        return Ok(());
    }
    if matches!(actor, Actor::Run(_)) || !(task.may_close(&actor.name()) || task.may_approve(&actor.name())) {
        return actor.refuse(guards::who_may_close(tx, task)?, &format!("reject a result of task {id}"));
    }
    require_unfinished(task, "sent back")?;
    if task.results.iter().all(|result| task.open.contains(result)) {
        return Code::WrongState.fail(advice!(
            "task {id} is {state}, and has no result to send back; see `{}`",
            Remedy::Why { task: Some(id.0) }
        ));
    }
    Ok(())
}

/// A task is landed by hand once it is done, or once its work has been repaired.
fn check_land(tx: &Tx, actor: &Actor, task: &Task) -> Result<()> {
    let (id, state) = (task.id, task.state);
    require_decider(tx, actor, task, "land")?;
    if let Some(landed) = &task.landed {
        return Code::WrongState.fail(format!(
            "task {id} has landed on {} already, as {}",
            landed.target,
            text::short_commit(&landed.commit)
        ));
    }
    let why = match state {
        TaskState::Done => None,
        TaskState::Blocked | TaskState::Landing => {
            require_movable(tx, actor, task, "land", "landed again").map(|()| None)?
        }
        TaskState::Review
            if task.open.is_empty() && task.spec.runs == 1 && task.may_approve(&actor.name()) =>
        {
            None
        }
        TaskState::Review => Some(advice!("`{}` comes first", Remedy::Approve { task: Some(id.0) })),
        TaskState::Waiting | TaskState::Ready | TaskState::Running => {
            Some("only a task that is done, blocked or in review can be landed by hand".into())
        }
        TaskState::Cancelled => Some("it never lands".into()),
    };
    if let Some(why) = why {
        return Code::WrongState.fail(advice!("task {id} is {state}, so {}", why));
    }
    match bases::last_run_on_a_branch(tx, task)? {
        Some(_) => refuse_open_notes(tx, task),
        None => Code::WrongState.fail(format!("task {id} never had a worktree, so it has no branch to land")),
    }
}

fn check_adopt(tx: &Tx, actor: &Actor, task: &Task) -> Result<()> {
    check_new_owner(tx, actor, task)?;
    if task.owner == Some(actor.name()) {
        return Ok(());
    }
    let advice = match tx
        .live_runs(task)?
        .iter()
        .find(|run| run.state == RunState::WaitingOnOwner)
        .and_then(|run| run.question)
    {
        Some(question) => {
            advice!("`{}` takes it over and answers it", Remedy::AdoptAndAnswer { question: question.0 })
        }
        None => {
            advice!("let it end, or have the operator stop it with `{}`", Remedy::Reclaim { task: task.id.0 })
        }
    };
    refuse_live_run(tx, task, advice)
}

/// Refuses unless `actor` owns `task`, or may take it over from an owner who is away.
pub(crate) fn check_new_owner(tx: &Tx, actor: &Actor, task: &Task) -> Result<()> {
    let id = task.id;
    match actor {
        Actor::Operator => {}
        Actor::Agent(name) => _ = agents::require_active(tx, name, "adopt a task")?,
        Actor::Run(_) => return actor.refuse("the operator or an enrolled agent", "adopt a task"),
    }
    require_unfinished(task, "adopted")?;
    let Some(from) = &task.owner else {
        return Code::WrongState
            .fail(format!("task {id} has no declared owner to take over from; the operator decides for it"));
    };
    if *from == actor.name() {
        return Ok(());
    }
    if !agents::is_away(tx, from)? {
        let retire =
            advice!("; the operator can retire it with `{}`", Remedy::Retire { agent: from.to_string() });
        return Code::OwnerPresent.fail(advice!(
            "task {id} can be adopted only when its owner is retired or stale, and `{from}` is neither{}",
            if *from == Name::operator() { "".into() } else { retire }
        ));
    }
    Ok(())
}

/// The owner or the operator cancels, and so may the publisher of an ownerless task before its first claim.
pub fn require_canceller(actor: &Actor, task: &Task) -> Result<()> {
    let publisher = task.spec.publisher.as_ref().filter(|_| task.owner.is_none() && task.worker.is_none());
    match (actor, task.current_owner().or(publisher).filter(|other| **other != Name::operator())) {
        (Actor::Operator, _) => Ok(()),
        (Actor::Agent(name), Some(other)) if name == other => Ok(()),
        (Actor::Run(run), _)
            if publisher == Some(&run.actor) || (task.awaits_plan == Some(run.task) && !run.is_review()) =>
        {
            Ok(())
        }
        (Actor::Agent(_), Some(other)) => {
            actor.refuse(format!("`{other}` or the operator"), &format!("cancel task {}", task.id))
        }
        (Actor::Agent(_), None) | (Actor::Run(_), _) => {
            actor.require_owner_or_operator(task, "cancel").map(drop)
        }
    }
}

/// Refuses anyone who may not answer the questions of `task`. It is true if their answer is only a proposal.
pub fn check_answerer(tx: &Tx, actor: &Actor, task: &Task, in_own_words: bool, verb: &str) -> Result<bool> {
    let (by, answerer) = (actor.name(), task.answerer());
    let proposes = matches!(actor, Actor::Operator) && by != answerer && in_own_words;
    agents::refuse_retired(tx, actor)?;
    if !matches!(actor, Actor::Run(_)) && (by == answerer || proposes) {
        Ok(proposes)
    } else if answerer == Name::operator() {
        actor.refuse("the operator", verb)
    } else {
        actor.refuse(format!("the task's owner, `{answerer}`,"), verb)
    }
}

pub fn takes_an_answer(question: QuestionState, task: &Task) -> bool {
    question == QuestionState::Open || (question == QuestionState::Expired && !task.state.is_final())
}
