//! Which bases a task may have, and the commit that `task:ID` stands for.

use crate::{After, Base, Code, Name, Queue, Remedy, Result, Run, Task, TaskId, Tx, advice, text};

/// Refuses a base that nobody who might take the task would use.
pub(super) fn check_base_is_used(tx: &Tx, task: &Task) -> Result<()> {
    match task.spec.base.as_ref().and_then(|_| takers_without_worktrees(tx, task)) {
        Some(takers) => Code::InvalidInput.fail(format!(
            "a task with a base needs a git worktree, and `{takers}` makes none; use a profile with workspace = \"worktree\""
        )),
        None => Ok(()),
    }
}

/// Refuses `task:ID` if that task has no commit and will never have one.
pub(super) fn check_base_task(tx: &Tx, id: TaskId) -> Result<()> {
    let author = tx.task(id)?;
    if last_commit_of(tx, &author)?.is_some() {
        return Ok(());
    }
    let why = match takers_without_worktrees(tx, &author) {
        _ if author.state.is_final() => format!("it is {}, and never had a worktree", author.state),
        Some(takers) => format!("it runs on `{takers}`, which makes no worktree"),
        None => return Ok(()),
    };
    Code::InvalidInput.fail(format!(
        "task {id} has no commit to start from: {why}; give a branch as the base, and put task {id} in `after`"
    ))
}

/// Refuses an edit of a base that has been used, or that would need a new prerequisite.
pub(super) fn check_new_base(tx: &Tx, task: &Task, base: &Base) -> Result<()> {
    let id = task.id;
    let runs = tx.runs_of(id)?;
    if let Some(branch) = runs.iter().find_map(|run| run.place.branch.as_ref()) {
        return Code::WrongState.fail(advice!(
            "task {id} has its branch, {branch}, so its base stays; `{}` starts afresh",
            Remedy::AddLike { task: id.0, profile: None, base: Some(base.to_string()) }
        ));
    }
    match base.after() {
        None => Ok(()),
        Some(After::Task(author)) if tx.prerequisites(id)?.iter().any(|(id, _)| id == author) => {
            check_base_task(tx, *author)
        }
        Some(After::Task(_) | After::Row(_)) => Code::InvalidInput
            .fail(format!("{base} is not a prerequisite of task {id}; put it in `after` as well")),
    }
}

fn takers_without_worktrees(tx: &Tx, task: &Task) -> Option<String> {
    let takers = tx.fleet.takers(&Queue { based: false, ..task.route() }).ok()?;
    (!takers.iter().any(|taker| makes_worktrees(tx, taker))).then(|| text::list(&takers, 5))
}

fn makes_worktrees(tx: &Tx, profile: &Name) -> bool {
    tx.fleet.policies.get(profile).is_some_and(|policy| policy.worktree)
}

fn last_commit_of(tx: &Tx, task: &Task) -> Result<Option<String>> {
    Ok(last_run_on_a_branch(tx, task)?.and_then(|run| revision_of(task, &run)))
}

/// A result stands for the commit that it was handed in with, or that has landed. Without one, as when a person has
/// finished the work, only the branch knows.
pub(super) fn revision_of(task: &Task, run: &Run) -> Option<String> {
    let handed_in = run.commit().filter(|_| task.results.contains(&run.id));
    let known = task.landed.as_ref().map(|landed| landed.source.as_str()).or(handed_in);
    known.map(str::to_owned).or_else(|| Some(format!("refs/heads/{}", run.place.branch.as_ref()?)))
}

/// The latest result that has a branch, or else the latest such run.
pub fn last_run_on_a_branch(tx: &Tx, task: &Task) -> Result<Option<Run>> {
    if let Some(landing) = &task.landing {
        return tx.find_run(landing.result);
    }
    let (runs, landed) =
        (tx.runs_of(task.id)?.into_iter(), task.landed.as_ref().map(|landed| landed.source.as_str()));
    Ok(runs.filter(|run| run.place.branch.is_some()).max_by_key(|run| {
        (run.commit().is_some() && run.commit() == landed, task.results.contains(&run.id), run.id)
    }))
}
