//! Putting the commits of a task's prerequisites on its base.

use board::{Checkout, Contribution, Fault, Status, Target, text};

use crate::git::Git;
use crate::git::command::names;
use crate::git::merging::{self, Committer};
use crate::{WorktreeInfo, WorktreePlan, or_blame, unstartable};

/// Moves the start of a worktree on to a commit that has all of them. `find` looks for a revision of a branch.
pub fn merge(
    plan: &WorktreePlan,
    start: WorktreeInfo,
    find: impl Fn(&str, &str) -> Result<Option<String>, Status>,
) -> Result<WorktreeInfo, Status> {
    let git = Git::at(&plan.repository);
    let failed = |why| {
        or_blame(Fault::Task, &[&plan.repository], format!("cannot merge its prerequisites' commits: {why}"))
    };
    let (mut head, mut merged, mut built_on) =
        (start.base_commit.clone(), Vec::new(), start.built_on.clone());
    let target = start.target.as_ref();
    for prerequisite in plan.prerequisites.iter().filter(|prerequisite| has_commits_to_give(prerequisite)) {
        let Contribution { task, revision, branch, checkout, .. } = prerequisite;
        let Some(commit) = find(revision, branch)? else {
            if checkout.as_ref().is_some_and(|checkout| is_of_this_repository(checkout, plan, target)) {
                let repository = plan.repository.display();
                let why = format!(
                    "the commit of task {task}, {revision}, is not in {repository}; on a shared board, give both profiles a `remote`"
                );
                return Err(unstartable(Fault::Prerequisites, why));
            }
            continue;
        };
        let beyond = merging::commits_beyond(git, &head, &commit).map_err(failed)?;
        if beyond.is_empty() {
            continue;
        }
        if git.is_ancestor(&head, &commit).map_err(failed)? {
            head = commit;
        } else {
            let ours = merging::stand_in(git, &head, &beyond, &plan.landed, &[]).map_err(failed)?;
            let merge = merging::merge(git, &ours, &commit).map_err(failed)?;
            if let Some(files) = merge.conflicts {
                let others = if merged.is_empty() {
                    "its base".into()
                } else {
                    format!("its base and task {}", text::list(&merged, 20))
                };
                let why = format!(
                    "the commits of its prerequisite, task {task}, conflict with {others} in: {}",
                    names(&files)
                );
                return Err(unstartable(Fault::Prerequisites, why));
            }
            let message = format!("Merge task {task}\n");
            head = Committer::of(git)
                .and_then(|by| by.commit(git, &merge.tree, &[&head, &commit], None, &message))
                .map_err(failed)?;
        }
        merged.push(*task);
        let its_bases = checkout.iter().flat_map(|checkout| &checkout.built_on);
        built_on.extend(its_bases.filter(|base| beyond.contains(*base)).cloned());
    }
    Ok(WorktreeInfo { base_commit: head, merged, built_on, ..start })
}

/// One that changed nothing would only bring the branch that it was cut from.
fn has_commits_to_give(prerequisite: &Contribution) -> bool {
    let is_bare = |checkout: &Checkout| {
        prerequisite.revision == checkout.base_commit
            && checkout.merged.is_empty()
            && !checkout.base.starts_with("task:")
    };
    prerequisite.landed.is_none() && !prerequisite.checkout.as_ref().is_some_and(is_bare)
}

fn is_of_this_repository(checkout: &Checkout, plan: &WorktreePlan, target: Option<&Target>) -> bool {
    checkout.repository.as_deref() == plan.repository.to_str()
        || (target.is_some() && checkout.target.as_ref() == target)
}
