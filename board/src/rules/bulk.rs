//! One decision about many tasks, for all of them or for none.

use super::actors::Actor;
use super::reviews::verdicts;
use super::tasks::{actions, edits, guards, links};
use super::{decisions, selection};
use crate::{Action, Answer, Decision, Result, Selection, WriteTx};

impl Decision {
    pub fn action(&self) -> Action {
        match self {
            Self::Retry => Action::Retry,
            Self::Cancel { .. } => Action::Cancel,
            Self::Block { .. } => Action::Block,
            Self::Unblock { .. } => Action::Unblock,
            Self::Close { .. } => Action::Close,
            Self::Archive => Action::Archive,
            Self::Reassign { .. } => Action::Reassign,
            Self::Edit { .. } => Action::Edit,
        }
    }
}

pub(super) fn decide(
    tx: &WriteTx,
    actor: &mut Actor,
    selection: &Selection,
    decision: &Decision,
) -> Result<Answer> {
    if matches!(actor, Actor::Run(_)) && decision.action() != Action::Cancel {
        return actor.refuse("the operator or an agent", "decide about several tasks at once");
    }
    let (tasks, passed_over) = selection::sort_out(tx, selection, |task| {
        actions::check(tx, actor, decision.action(), task)?;
        selection
            .seen
            .iter()
            .filter(|seen| seen.task == task.id)
            .try_for_each(|seen| guards::require_unchanged(tx, seen))?;
        let Decision::Edit { changes, no_after, .. } = decision else { return Ok(()) };
        links::check(tx, task, changes.after.as_deref().unwrap_or_default(), no_after)
    })?;
    let mut each = |decide: &dyn Fn(&mut Actor, crate::TaskId) -> Result<Answer>| {
        let about = |id| {
            move |error: crate::Error| error.within(format_args!("nothing is changed, because of task {id}"))
        };
        tasks.iter().map(|&id| decide(actor, id).map(|_| id).map_err(about(id))).collect::<Result<Vec<_>>>()
    };
    let tasks = match decision {
        Decision::Retry => each(&|actor, id| decisions::retry(tx, actor, id)),
        Decision::Block { reason } => each(&|actor, id| decisions::block(tx, actor, Some(id), reason, None)),
        Decision::Unblock { note } => each(&|actor, id| decisions::unblock(tx, actor, id, note.as_deref())),
        Decision::Close { note } => {
            each(&|actor, id| verdicts::approve(tx, actor, id, None, None, note.as_deref()))
        }
        Decision::Archive => each(&|actor, id| decisions::archive(tx, actor, id)),
        Decision::Reassign { profile } => each(&|actor, id| decisions::reassign(tx, actor, id, profile)),
        Decision::Edit { changes, no_after, origin } => {
            links::refuse_cycles(tx, &tasks, changes.after.as_deref().unwrap_or_default())?;
            each(&|actor, id| edits::apply(tx, actor, id, changes, no_after, origin.as_ref()))
        }
        Decision::Cancel { force, cascade } => decisions::cancel_all(tx, actor, &tasks, *force, *cascade),
    }?;
    Ok(Answer::Decided { tasks, passed_over })
}
