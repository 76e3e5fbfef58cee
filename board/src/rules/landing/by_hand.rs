//! Putting finished or repaired tasks in their queues.

use crate::rules::actors::Actor;
use crate::rules::tasks::settle::{prerequisites_being_landed, settle};
use crate::rules::tasks::{actions, comments, waiting_lists};
use crate::{
    Action, Answer, BranchTip, Code, EventData, Finding, Judgement, LandMethod, Landing, Policy, Result,
    TaskId, TaskState, WriteTx, limits,
};

/// Queues all of `tasks`, or none. What lands is the tip of each one's branch, as it was `found`.
pub fn land(
    tx: &WriteTx,
    actor: &Actor,
    tasks: &[TaskId],
    method: Option<LandMethod>,
    found: &[BranchTip],
) -> Result<Answer> {
    limits::LANDED_AT_ONCE.check(tasks.len())?;
    let found: std::collections::BTreeMap<_, _> = found.iter().map(|tip| (tip.task, tip)).collect();
    for &id in tasks {
        actions::authorize(tx, actor, Action::Land, id)?;
        if !found.contains_key(&id) {
            return Code::WrongState.fail(format!("task {id} has only just changed; try again"));
        }
    }
    // A prerequisite is older than what comes after it, unless both came from one file. Either way that one waits for it.
    found.values().try_for_each(|tip| queue(tx, actor, tip, method))?;
    Ok(Answer::Tasks(tasks.to_vec()))
}

fn queue(tx: &WriteTx, actor: &Actor, tip: &BranchTip, method: Option<LandMethod>) -> Result<()> {
    let (by, mut task, mut run) = (actor.name(), tx.task(tip.task)?, tx.run(tip.run)?);
    let is_as_approved = task.is_approved() && run.commit() == Some(&tip.commit);
    if !is_as_approved && !run.review.delivery.review.is_empty() {
        actor.operator(&format!("land a commit of task {} that its reviewers have not approved", task.id))?;
    }
    if !is_as_approved {
        let reason = Some(format!("landed by hand, as {}", tip.commit));
        run.review.judgements.push(Judgement {
            finding: Finding::Approved,
            by: by.clone(),
            run: None,
            reason,
            output: None,
            at: tx.now,
        });
        tx.store.put_run(&run)?;
        tx.emit_task(
            &by,
            &task,
            EventData::Approved { result: Some(run.id), commit: Some(tip.commit.clone()), note: None },
        )?;
    }
    if run.has_result() && !task.results.contains(&run.id) {
        task.results.push(run.id);
        task.claims.push((run.id, run.actor.clone()));
    }
    let earlier = task.land_request.as_ref().map(|(method, _)| *method);
    let method = method.or(earlier).or(run.review.delivery.land).unwrap_or(LandMethod::Merge);
    if method == LandMethod::Pr && !tx.fleet.policies.get(run.own_profile()).is_some_and(Policy::has_a_forge)
    {
        return Code::InvalidInput.fail(format!(
            "task {} cannot land by pull request, since `{}` has no [forge]; give it one, or choose another method",
            task.id,
            run.own_profile()
        ));
    }
    task.landing.as_mut().map_or(Ok(()), |landing| waiting_lists::leave_queue(tx, landing))?;
    task.landing = Some(Landing {
        result: run.id,
        profile: run.own_profile().clone(),
        commit: tip.commit.clone(),
        method,
        target: tip.target.clone(),
        // A repair by hand is on this host alone.
        host: if run.commit() == Some(&tip.commit) { run.only_host() } else { tx.here },
        queued: None,
        moving: false,
    });
    task.land_request = Some((method, tip.target.clone()));
    task.earlier_verdict = task.verdict.take().or(task.earlier_verdict.take());
    comments::settle_returned_notes(tx, &by, &mut task, "the task was landed by hand")?;
    task.reset_failures();
    (task.block, task.archived, task.early, task.review.accepted) = (None, false, false, true);
    (task.review.owed, task.review.returned) = (Vec::new(), Vec::new());
    task.unmet = prerequisites_being_landed(tx, &task)?;
    // One that was in the queue already joins it anew.
    if task.state == TaskState::Landing {
        task.state = TaskState::Blocked;
    }
    settle(tx, &by, &mut task)
}
