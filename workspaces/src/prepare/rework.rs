//! Making a worktree ready for the run that reworks a result which was sent back, or which failed its check.

use std::fs;
use std::path::Path;

use board::{Fault, PullRequest, Status, Target};

use crate::commit::by_products::ByProducts;
use crate::commit::conflicts;
use crate::git::command::{error_text, names};
use crate::git::remote::Remote;
use crate::git::{Git, bases, local_files, merging, status, submodules};
use crate::landing::PullBranch;
use crate::{Manifest, Preparation, WorktreeInfo, WorktreePlan, diff, or_blame, sync_files};

/// What a merge did to the worktree, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Merged {
    Nothing,
    Cleanly,
    WithConflicts,
}

/// A worktree with its manifest, which each step stores before it changes any file.
pub struct Reworking<'a> {
    pub preparation: &'a Preparation,
    pub plan: &'a WorktreePlan,
    pub dir: &'a Path,
    pub manifest: &'a mut Manifest,
}

impl Reworking<'_> {
    fn info(&self) -> WorktreeInfo {
        self.manifest.worktree.clone().unwrap_or_default()
    }

    fn store(&mut self, info: WorktreeInfo) -> Result<(), Status> {
        sync_files(self.dir)?;
        self.manifest.worktree = Some(WorktreeInfo { unsynced_in: Some(sys::boot_id()), ..info });
        self.manifest.write(&self.preparation.manifest)
    }

    fn failed(&self, why: String) -> Status {
        or_blame(Fault::Task, &[self.dir], format!("cannot make the worktree ready for another round: {why}"))
    }

    fn is_due(&self) -> bool {
        self.plan.rework.as_ref().is_some_and(|rework| self.info().reworks != Some(rework.result))
    }

    /// Before `setup`: undoes a merge that was cut short, and takes up a round that another host did.
    pub fn begin(&mut self) -> Result<(), Status> {
        let git = Git::at(self.dir);
        if let Some(tree) = self.info().merging {
            let undo = || {
                local_files::put_back(git, &local_files::in_the_way(git, &tree)?)
                    .and_then(|()| git.run(&["merge", "--quit"]))
            };
            undo().map_err(|why| self.failed(why))?;
            self.store(WorktreeInfo { merging: None, ..self.info() })?;
        }
        if !self.is_due() || !self.plan.rework.as_ref().is_some_and(|rework| rework.elsewhere) {
            return Ok(());
        }
        let Some((commit, theirs)) = self.plan.reworked(self.dir)? else { return Ok(()) };
        if git.is_ancestor(&commit, "HEAD").map_err(|why| self.failed(why))? {
            return Ok(());
        }
        // What is here was left by an earlier round, or by an attempt that another host has since made good.
        git.run(&["reset", "--quiet", "--hard", &commit]).map_err(|why| self.failed(why))?;
        self.manifest.set_up.clear();
        self.store(WorktreeInfo { whole: true, pushed_to: self.info().pushed_to, ..theirs })
    }

    /// After `setup`, which might not work among conflicts: merges in what people pushed to its pull request, and the target
    /// if that is called for. Returns whether files
    /// have changed, with no conflict among them.
    pub fn finish(&mut self) -> Result<bool, Status> {
        let Some(rework) = self.plan.rework.as_ref().filter(|_| self.is_due()) else {
            return if self.plan.follows_a_failed_check { self.catch_up_if_simple() } else { Ok(false) };
        };
        let mut info = self.info();
        let mut merged = rework
            .pull_request
            .as_ref()
            .map_or(Ok(Merged::Nothing), |pull| self.take_peoples_commits(&mut info, pull))?;
        // Git makes one merge at a time. If the target conflicts too, that is found when the result is in.
        if let Some(target) = rework.catch_up_with.as_ref().filter(|_| merged != Merged::WithConflicts) {
            let tip = self.tip_of(target)?;
            merged = merged.max(self.merge_target(&mut info, target, tip)?);
        }
        self.store(WorktreeInfo { reworks: Some(rework.result), ..info }).map(|()| merged == Merged::Cleanly)
    }

    fn take_peoples_commits(
        &mut self,
        info: &mut WorktreeInfo,
        pull: &PullRequest,
    ) -> Result<Merged, Status> {
        let branch = Target { branch: pull.branch.clone(), ..pull.target.clone() };
        let Some(tip) = self.find_tip(&branch)?.filter(|tip| !pull.has_only_drovers_commits(tip)) else {
            return Ok(Merged::Nothing);
        };
        let (git, remote) = (Git::at(self.dir), branch.remote.as_deref().unwrap_or_default());
        if !(PullBranch { repository: self.dir, remote, pull })
            .is_rewritten(&tip, "HEAD")
            .map_err(|why| self.failed(why))?
        {
            return self.merge(info, &branch, &tip, &tip);
        }
        // The result that this drops is kept with the task's rounds.
        let base = git
            .run(&["reset", "--quiet", "--hard", &tip])
            .and_then(|_| git.run(&["merge-base", "HEAD", &info.base_commit]));
        info.base_commit = base.map_err(|why| self.failed(why))?;
        Ok(Merged::Cleanly)
    }

    /// The check may have failed for a fault of the target's, which has been mended since. The worker is not told of this merge,
    /// so it is made only if nothing is in its way.
    fn catch_up_if_simple(&mut self) -> Result<bool, Status> {
        let (git, mut info) = (Git::at(self.dir), self.info());
        let Some(target) = info.target.clone() else { return Ok(false) };
        let tip = self.tip_of(&target)?;
        let is_simple = || {
            diff::require_committed(self.dir, &self.preparation.manifest)?;
            let merge = merging::merge(git, "HEAD", &self.stand_in(&tip)?)?;
            let is_on_its_branch = git.head()?.1.as_ref() == Some(&self.plan.branch);
            if !is_on_its_branch || merge.conflicts.is_some() || git.is_ancestor(&tip, "HEAD")? {
                return Ok(false);
            }
            self.clear_the_way(&merge.tree).map(|()| true)
        };
        if is_simple() != Ok(true) {
            return Ok(false);
        }
        let merged = self.merge_target(&mut info, &target, tip)?;
        self.store(info).map(|()| merged == Merged::Cleanly)
    }

    fn stand_in(&self, tip: &str) -> Result<String, String> {
        let git = Git::at(self.dir);
        merging::stand_in(
            git,
            tip,
            &merging::commits_beyond(git, tip, "HEAD")?,
            &self.plan.landed,
            &self.info().built_on,
        )
    }

    fn tip_of(&self, target: &Target) -> Result<String, Status> {
        self.find_tip(target)?.ok_or_else(|| self.failed(format!("its target, {target}, is gone")))
    }

    fn find_tip(&self, target: &Target) -> Result<Option<String>, Status> {
        let git = Git::at(&self.plan.repository);
        let tip = match &target.remote {
            Some(name) => Remote { git, name }.fetch(&target.branch),
            None => git.commit(&bases::revision_of(target)),
        };
        tip.map_err(|why| or_blame(self.plan.remote_fault(), &[self.dir], why))
    }

    fn merge_target(
        &mut self,
        info: &mut WorktreeInfo,
        target: &Target,
        tip: String,
    ) -> Result<Merged, Status> {
        let theirs = self.stand_in(&tip).map_err(|why| self.failed(why))?;
        let merged = self.merge(info, target, &tip, &theirs)?;
        info.base_commit.clone_from(&tip);
        info.built_on.push(tip);
        Ok(merged)
    }

    /// Merges `theirs`, which stands in for the `tip` of `branch`.
    fn merge(
        &mut self,
        info: &mut WorktreeInfo,
        branch: &Target,
        tip: &str,
        theirs: &str,
    ) -> Result<Merged, Status> {
        let git = Git::at(self.dir);
        let plan = || {
            if git.is_ancestor(tip, "HEAD")? {
                return Ok(None);
            }
            let tree = merging::merge(git, "HEAD", theirs)?.tree;
            self.clear_the_way(&tree).map(|()| Some(tree))
        };
        let Some(tree) = plan().map_err(|why| self.failed(why))? else { return Ok(Merged::Nothing) };
        self.store(WorktreeInfo { merging: Some(tree), ..info.clone() })?;
        let conflicted = self.run_merge(branch, tip, theirs).map_err(|why| self.failed(why))?;
        info.conflicts = conflicts::record(self.dir, &conflicted, theirs);
        info.conflict_label = theirs.into();
        Ok(if conflicted.is_empty() { Merged::Cleanly } else { Merged::WithConflicts })
    }

    /// Removes what `setup` or `verify` wrote where `tree` has something else. Any other such file is a person's.
    fn clear_the_way(&self, tree: &str) -> Result<(), String> {
        let git = Git::at(self.dir);
        let in_the_way = local_files::in_the_way(git, tree)?;
        if in_the_way.is_empty() {
            return Ok(());
        }
        let record = ByProducts::of(self.preparation).read()?;
        let mut edited = status::entries(git)?;
        edited
            .retain(|entry| in_the_way.contains(&entry.path) && !record.has(self.dir, Path::new(""), entry));
        if !edited.is_empty() {
            let edited: Vec<_> = edited.into_iter().map(|entry| entry.path).collect();
            return Err(format!(
                "changes that are not committed are in the way of its target's: {}",
                names(&edited)
            ));
        }
        local_files::put_back(git, &in_the_way)
    }

    /// Merges `theirs`, which stands in for `tip`, and returns the files that are in conflict. With none, it commits.
    fn run_merge(&self, target: &Target, tip: &str, theirs: &str) -> Result<Vec<std::path::PathBuf>, String> {
        let (git, message) = (Git::at(self.dir), format!("Merge {target} into {}", self.plan.branch));
        let merge = [
            "merge",
            "--no-ff",
            "--no-commit",
            "--no-squash",
            "--no-autostash",
            "--no-verify-signatures",
            "--no-log",
            "-m",
            &message,
            theirs,
        ];
        let output = git.output(&[git.identity(), &merge].concat(), &[])?;
        let merge_head = git.own_folder()?.join("MERGE_HEAD");
        if output.status.code().is_none() || !merge_head.exists() {
            return Err(error_text(&output));
        }
        fs::write(&merge_head, format!("{tip}\n"))
            .map_err(|error| format!("cannot write {}: {error}", merge_head.display()))?;
        let conflicted = git.paths(&["diff", "--name-only", "--diff-filter=U", "-z"])?;
        if conflicted.is_empty() {
            git.run(&[git.identity(), &["commit", "--quiet", "--no-verify", "-m", &message]].concat())?;
        }
        submodules::check_out(self.dir, &git.open()?).map(|()| conflicted)
    }
}
