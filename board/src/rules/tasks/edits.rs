//! Editing a task that is not finished.

use super::settle::{lift_block, set_block, settle};
use super::{actions, bases, links, spec};
use crate::rules::actors::Actor;
use crate::rules::{locks, services};
use crate::store::encode;
use crate::{
    Action, Answer, BlockCause, Code, Draft, EventData, Origin, Remedy, Result, TaskId, WriteTx, advice,
};

pub fn edit(
    tx: &WriteTx,
    actor: &Actor,
    id: TaskId,
    changes: &Draft,
    no_after: &[TaskId],
    origin: Option<&Origin>,
) -> Result<Answer> {
    actions::authorize(tx, actor, Action::Edit, id)?;
    links::refuse_cycles(tx, &[id], changes.after.as_deref().unwrap_or_default())?;
    apply(tx, actor, id, changes, no_after, origin)
}

/// As `edit`, for a caller that has refused cycles.
pub fn apply(
    tx: &WriteTx,
    actor: &Actor,
    id: TaskId,
    changes: &Draft,
    no_after: &[TaskId],
    origin: Option<&Origin>,
) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Edit, id)?;
    if changes.restart.is_some()
        || changes.like.is_some()
        || changes.name.is_some()
        || changes.key.is_some()
        || changes.own.is_some()
        || changes.runs.is_some()
    {
        return Code::InvalidInput
            .fail("the owner, the number of runs and `restart` are fixed when a task is published; add a new task instead");
    }
    let after = changes.after.as_deref().unwrap_or_default();
    links::check(tx, &task, after, no_after)?;
    let given: serde_json::Map<_, _> = crate::store::decode(&encode(changes)?)?;
    let given: Vec<String> = given
        .into_iter()
        .map(|(field, _)| field)
        .chain((!no_after.is_empty()).then(|| "no_after".into()))
        .collect();
    if given.is_empty() {
        return Code::Usage.fail(advice!(
            "nothing to change; give at least one option, such as {} 5",
            Remedy::Give { option: "priority" }
        ));
    }
    let moves = changes.profile.is_some() && changes.profile != task.spec.profile;
    if (moves || changes.hold == Some(true)) && !task.open.is_empty() {
        return Code::RunLive.fail(advice!(
            "task {id} is running; `{}` moves it and `{}` holds it, \
             and both stop its worker",
            Remedy::Reassign { task: Some(id.0), profile: None },
            Remedy::Block { task: Some(id.0) }
        ));
    }
    if (changes.files.is_some() || changes.at.is_some()) && !task.open.is_empty() {
        return Code::RunLive.fail(advice!(
            "task {id} is running, so its start time and its files stay; its worker can add a file with `{}`",
            Remedy::Lock
        ));
    }
    spec::check_start(tx, changes.at.filter(|at| Some(at.resolve(tx.now)) != task.spec.not_before))?;
    if !after.is_empty() || !no_after.is_empty() {
        task.spec.base = changes.base.clone().or(task.spec.base);
        links::relink(tx, &by, &mut task, after, no_after)?;
    }
    changes.base.iter().try_for_each(|base| bases::check_new_base(tx, &task, base))?;
    if changes.files.is_some() {
        locks::free_kept_locks(tx, &mut task)?;
    }
    if changes.base.is_some() {
        lift_block(tx, &by, &mut task, BlockCause::PrerequisitesConflict)?;
    }
    let mut body = tx.body(id)?;
    spec::apply_draft(tx, &mut task, &mut body, changes, origin)?;
    services::check(&task)?;
    task.spec.note_host(tx.here);
    if changes.hold == Some(true) && task.block.is_none() {
        set_block(tx, &by, &mut task, BlockCause::Operator, "put on hold".into())?;
    }
    task.revision += 1;
    tx.store.put_spec(&task, &body)?;
    tx.emit_task(&by, &task, EventData::Edited { fields: given })?;
    settle(tx, &by, &mut task)?;
    Ok(Answer::Task(id))
}
