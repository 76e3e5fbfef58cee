//! The commits that prerequisites contribute to a task's branch.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::bases;
use crate::{After, Base, Checkout, Landed, Name, Result, Task, TaskId, Tx};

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
}

fn contribution_of(tx: &Tx, task: &Task) -> Result<Option<Contribution>> {
    let Some(run) = bases::last_run_on_a_branch(tx, task)? else { return Ok(None) };
    Ok(bases::revision_of(task, &run).zip(run.place.branch.clone()).map(|(revision, branch)| Contribution {
        task: task.id,
        profile: run.own_profile().clone(),
        revision,
        branch,
        checkout: run.place.checkout,
        landed: task.landed.clone(),
    }))
}

fn base_task(task: &Task) -> Option<TaskId> {
    if let Some(Base::Task(After::Task(id))) = task.spec.base { Some(id) } else { None }
}

/// Those that the branch of `task` is to start with. A base of its own leaves only the task that this names.
pub fn direct(tx: &Tx, task: &Task) -> Result<Vec<Contribution>> {
    let ids: Vec<TaskId> = match task.spec.base {
        Some(_) => base_task(task).into_iter().collect(),
        None => tx.prerequisites(task.id)?.into_iter().map(|(id, _)| id).collect(),
    };
    ids.into_iter()
        .filter_map(|id| tx.task(id).and_then(|task| contribution_of(tx, &task)).transpose())
        .collect()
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
