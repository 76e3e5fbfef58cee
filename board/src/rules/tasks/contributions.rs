//! The commits that prerequisites contribute to a task's branch.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::bases;
use crate::{After, Base, Checkout, Landed, Name, Result, Task, TaskId, Tx, Verdict};

/// How far back the prerequisites of prerequisites are followed. One that is further back is merged as git would merge it.
const MOST_CARRIED: usize = 200;

/// What one finished task has to give to those that come after it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contribution {
    pub task: TaskId,
    pub profile: Name,
    /// Git's name for its last commit.
    pub revision: String,
    pub branch: String,
    pub checkout: Option<Checkout>,
    pub landed: Option<Landed>,
    /// Its target, if it has a base of its own.
    pub chosen_target: Option<String>,
}

fn contribution_of(tx: &Tx, task: &Task) -> Result<Option<Contribution>> {
    let Some(run) = bases::last_run_on_a_branch(tx, task)? else { return Ok(None) };
    Ok(bases::revision_of(task, &run).zip(run.place.branch.clone()).map(|(revision, branch)| Contribution {
        task: task.id,
        profile: run.own_profile().clone(),
        revision,
        branch,
        chosen_target: task
            .spec
            .base
            .as_ref()
            .and_then(|_| Some(run.place.checkout.as_ref()?.target.clone()?.branch)),
        checkout: run.place.checkout,
        landed: task.landed.clone(),
    }))
}

fn base_task(task: &Task) -> Option<TaskId> {
    if let Some(Base::Task(After::Task(id))) = task.spec.base { Some(id) } else { None }
}

/// Those that the branch of `task` is to start with. A base of its own leaves only the task that this names.
pub fn direct(tx: &Tx, task: &Task) -> Result<Vec<Contribution>> {
    if task.spec.base.is_some() {
        return Ok(base_task(task)
            .map_or(Ok(None), |id| contribution_of(tx, &tx.task(id)?))?
            .into_iter()
            .collect());
    }
    let mut found = Vec::new();
    for (id, _) in tx.prerequisites(task.id)? {
        let prerequisite = tx.task(id)?;
        if !is_withheld(tx, &prerequisite)? {
            found.extend(contribution_of(tx, &prerequisite)?);
        }
    }
    Ok(found)
}

/// Whether `task` was completed by hand in the place of its review or its landing. That may well mean "go on without it", so
/// its commits go nowhere until somebody lands them.
pub fn is_withheld(tx: &Tx, task: &Task) -> Result<bool> {
    if task.landed.is_some() || !matches!(task.verdict, Some(Verdict::Completed { .. })) {
        return Ok(false);
    }
    Ok(bases::last_run_on_a_branch(tx, task)?.is_some_and(|run| {
        !run.review.delivery.review.is_empty()
            || run.review.delivery.land.is_some()
            || task.land_request.is_some()
    }))
}

/// Those that are in the branch of `task`, which started with the commits of `merged`. The nearest come first.
pub fn carried(tx: &Tx, task: &Task, merged: &[TaskId]) -> Result<Vec<Contribution>> {
    let mut due: VecDeque<TaskId> = merged.iter().copied().chain(base_task(task)).collect();
    let (most, mut seen, mut found) = (due.len() + MOST_CARRIED, BTreeSet::new(), Vec::new());
    while let Some(id) = due.pop_front().filter(|_| seen.len() < most) {
        let Some(task) = seen.insert(id).then(|| tx.find_task(id)).transpose()?.flatten() else { continue };
        let Some(contribution) = contribution_of(tx, &task)? else { continue };
        // All that a landed task carried has landed with it.
        if contribution.landed.is_none() {
            due.extend(
                contribution
                    .checkout
                    .iter()
                    .flat_map(|checkout| &checkout.merged)
                    .copied()
                    .chain(base_task(&task)),
            );
        }
        found.push(contribution);
    }
    Ok(found)
}

/// Where those of `contributions` that have landed did so.
pub fn landed(contributions: &[Contribution]) -> Vec<Landed> {
    contributions.iter().filter_map(|contribution| contribution.landed.clone()).collect()
}

/// Whether a result of `task` that left `checkout` has nothing for its target.
pub(crate) fn brings_nothing(task: &Task, checkout: &Checkout) -> bool {
    checkout.commit == checkout.base_commit && checkout.merged.is_empty() && base_task(task).is_none()
}
