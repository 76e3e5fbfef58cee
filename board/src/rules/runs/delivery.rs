//! Sending a result on its way, once nothing of its run is left: to its reviewers, and then to its target.

use crate::rules::tasks::contributions;
use crate::rules::tasks::settle::set_block;
use crate::{BlockCause, LandMethod, Landing, Mutation, Name, OwedReview, Result, Run, Task, WriteTx};

/// The caller stores `task`.
pub(super) fn deliver(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<()> {
    let is_replaced = |result| task.spec.runs == 1 || run.review.reworks == Some(result);
    task.review.returned.retain(|returned| !is_replaced(returned.result));
    if !Mutation::KeepAnApproval.is_on() || task.review.rejections == 0 {
        let owed = |reviewer: &Name| OwedReview {
            result: run.id,
            reviewer: reviewer.clone(),
            host: run.only_host(),
        };
        task.review.owed.extend(run.review.delivery.review.iter().map(owed));
        (task.review.accepted, task.review.failures) = (false, 0);
    }
    if task.spec.runs == 1 {
        return prepare_landing(tx, run, task);
    }
    // Only one of several results can land, and a person says which.
    task.for_review |= method_for(run, task).is_some();
    Ok(())
}

/// How the result of `run` is to land, if it is.
pub(crate) fn method_for(run: &Run, task: &Task) -> Option<LandMethod> {
    task.land_request
        .as_ref()
        .map(|(method, _)| *method)
        .or(run.review.delivery.land)
        .filter(|_| run.place.branch.is_some())
}

/// Has `task` land the result of `run` once it is approved, if that has anything to land.
pub(crate) fn prepare_landing(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<()> {
    let (Some(method), Some(checkout)) = (method_for(run, task), &run.place.checkout) else { return Ok(()) };
    if contributions::brings_nothing(task, checkout) {
        return Ok(());
    }
    let Some(target) = task.land_request.as_ref().map(|(_, target)| target).or(checkout.target.as_ref())
    else {
        let reason = format!("its base, {}, is not a branch that it could land on", checkout.base);
        return set_block(tx, &Name::drover(), task, BlockCause::Landing, reason);
    };
    task.landing = Some(Landing {
        result: run.id,
        profile: run.own_profile().clone(),
        commit: checkout.commit.clone(),
        method,
        target: target.clone(),
        host: run.only_host(),
        queued: None,
        moving: false,
    });
    Ok(())
}

/// Whether `task`, of which `run` has just closed, has work that is to land.
pub(super) fn is_bound_to_land(run: &Run, task: &Task) -> bool {
    task.landing.is_some() || (method_for(run, task).is_some() && !task.review.returned.is_empty())
}
