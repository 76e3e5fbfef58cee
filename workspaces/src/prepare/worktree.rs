//! Making a task's worktree, from wherever an earlier attempt left off.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use board::{Fault, Status};

use super::moved;
use crate::commit::by_products::ByProducts;
use crate::git::{Git, stale_locks, submodules, worktree_lock};
use crate::{Manifest, Preparation, WorktreeInfo, WorktreePlan, machine_fault, or_blame};

/// Whether git finished checking `dir` out, and it has changed since. Git writes the index last. Any doubt is a yes.
fn was_worked_in(dir: &Path) -> bool {
    let git = Git::at(dir);
    // Submodules are checked out afterwards, and may be half made.
    let changes =
        || git.run(&["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all"]);
    git.has_own_file("index") != Ok(false) && changes() != Ok(String::new())
}

impl WorktreePlan {
    fn blame<'a>(&'a self, fault: Fault, dir: &'a Path) -> impl Fn(String) -> Status + 'a {
        move |error| or_blame(fault, &[dir, &self.repository], error)
    }

    /// Sees to it that `dir` is the task's worktree. The files of one that exists are left exactly as they are.
    pub fn make(&self, preparation: &Preparation, dir: &Path) -> Result<Manifest, Status> {
        let (git, task_fault) = (Git::at(&self.repository), self.blame(Fault::Task, dir));
        let shared = git.open().map_err(self.blame(self.repository_fault, dir))?;
        let is_its_worktree = || Git::at(dir).open().is_ok_and(|its| its == shared);
        moved::follow(preparation, dir, &self.repository).map_err(&task_fault)?;
        let manifest = preparation.manifest();
        stale_locks::clear(&shared, dir, &self.branch);
        let earlier = manifest.as_ref().and_then(|manifest| manifest.worktree.clone());
        let half_made = earlier.as_ref().is_some_and(|info| !info.whole);
        let info = match earlier {
            // Git can finish a worktree and still fail, in a hook. A person may have worked there since.
            Some(info) if half_made && is_its_worktree() && was_worked_in(dir) => info,
            _ if dir.symlink_metadata().is_ok() && !half_made => {
                let (dir, repository) = (dir.display(), self.repository.display());
                let why = format!(
                    "{dir} is in the way, and is not this task's worktree of {repository}; move it away"
                );
                return manifest.filter(|_| is_its_worktree()).ok_or_else(|| task_fault(why));
            }
            earlier => self.add(preparation, dir, &shared, earlier)?,
        };
        submodules::check_out(dir, &shared).map_err(self.blame(self.base_fault, dir))?;
        preparation.write_manifest(Some(WorktreeInfo { whole: true, ..info }))
    }

    /// Has git make the worktree, in the place of any `earlier` one that is half made or has been deleted.
    fn add(
        &self,
        preparation: &Preparation,
        dir: &Path,
        shared: &Path,
        earlier: Option<WorktreeInfo>,
    ) -> Result<WorktreeInfo, Status> {
        let (git, task_fault) = (Git::at(&self.repository), self.blame(Fault::Task, dir));
        let lock = worktree_lock(shared).map_err(self.blame(self.repository_fault, dir))?;
        lock.lock().map_err(|error| machine_fault("lock the repository", error))?;
        let earlier = earlier.filter(|info| Git::at(&info.repository).open().is_ok_and(|its| its == shared));
        if dir.symlink_metadata().is_ok() {
            fs::remove_dir_all(dir).map_err(|error| machine_fault("remove a half-made worktree", error))?;
        }
        if earlier.is_some() {
            // Git still lists a worktree whose folder has gone, and has it locked if it was never finished.
            let _ = git.with_path(dir).run(&["worktree", "remove", "-ff"]);
        }
        let (branch, repository) = (&self.branch, self.repository.display());
        let tip = git.commit(&format!("refs/heads/{branch}")).map_err(&task_fault)?;
        let (info, has_work) = match (tip, earlier) {
            (Some(tip), Some(info)) if tip != info.base_commit => (info, true),
            (Some(_), None) => {
                return Err(task_fault(format!(
                    "{repository} has a branch {branch} already, which was not made for this task; rename it with `git branch -m`"
                )));
            }
            (Some(_) | None, _) => (self.resolve_base(git).map_err(self.blame(self.base_fault, dir))?, false),
        };
        preparation.write_manifest(Some(WorktreeInfo { whole: false, ..info.clone() }))?;
        ByProducts::of(preparation).forget();
        if !has_work
            && let Err(why) = git.run(&["branch", "--force", "--no-track", branch, &info.base_commit])
        {
            let fault = if takes_branches(git, &info) { Fault::Task } else { self.repository_fault };
            return Err(self.blame(fault, dir)(format!("cannot make the branch {branch}: {why}")));
        }
        sys::create_parent(dir).map_err(|error| machine_fault("create work/", error))?;
        // The repository has just taken a branch, so what fails now is most likely what is checked out.
        let fault = if has_work { Fault::Task } else { self.base_fault };
        let failed = |why| self.blame(fault, dir)(format!("cannot make a worktree for {branch}: {why}"));
        self.check_out(dir, shared, lock).map(|()| info).map_err(failed)
    }

    /// Filters can take long, so the repository's `lock` is given up before any file is written.
    fn check_out(&self, dir: &Path, shared: &Path, lock: fs::File) -> Result<(), String> {
        let (git, worktree) = (Git::at(&self.repository), Git::at(dir));
        let add = ["worktree", "add", "--quiet", "--no-checkout"].map(OsStr::new);
        git.run(&[&add[..], &[dir.as_os_str(), self.branch.as_ref()]].concat())?;
        drop(lock);
        // Git-crypt looks for its keys in the checkout's own git folder.
        let keys = [git.own_folder()?.as_path(), shared].map(|folder| folder.join("git-crypt/keys"));
        if let Some(keys) = keys.iter().find(|keys| keys.is_dir()) {
            copy_keys(keys, &worktree.own_folder()?.join("git-crypt/keys"))
                .map_err(|error| format!("cannot copy git-crypt's keys: {error}"))?;
        }
        // The rest is what `git worktree add` would have done. It looks for the hook from the user's checkout.
        worktree.run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"])?;
        let hook = self.repository.join(git.run(&["rev-parse", "--git-path", "hooks/post-checkout"])?);
        if hook.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0) {
            let (head, _) = worktree.head()?;
            let run =
                ["-c", "alias.drover-hook=!unset GIT_DIR GIT_WORK_TREE; exec", "drover-hook"].map(OsStr::new);
            let before = "0".repeat(head.len());
            let arguments = [hook.as_os_str(), before.as_ref(), head.as_ref(), "1".as_ref()];
            worktree.run(&[&run[..], &arguments].concat())?;
        }
        Ok(())
    }

    fn resolve_base(&self, git: Git<'_>) -> Result<WorktreeInfo, String> {
        let (base, repository) = (&self.base, self.repository.display());
        let never_made = || format!("its base, {base}, never had a worktree, so it left no commit");
        let revision = self.revision.as_ref().ok_or_else(never_made)?;
        let absent = || format!("its base, {base}, stands for {revision}, which is not in {repository}");
        let base_commit = match revision == base {
            true => git.require_commit(revision)?,
            false => git.commit(revision)?.ok_or_else(absent)?,
        };
        // `HEAD` would tell a later reader nothing.
        let checked_out = (self.base == "HEAD").then(|| git.head().ok()?.1).flatten();
        Ok(WorktreeInfo {
            repository: self.repository.clone(),
            branch: self.branch.clone(),
            base: checked_out.unwrap_or_else(|| self.base.clone()),
            base_commit,
            whole: false,
        })
    }
}

/// Whether the repository would take another task's branch. None is made.
fn takes_branches(git: Git<'_>, info: &WorktreeInfo) -> bool {
    let branch = format!("refs/heads/drover/trial-{}", std::process::id());
    let trial = format!("start\ncreate {branch} {}\nprepare\nabort\n", info.base_commit);
    git.bytes(&["update-ref", "--stdin"], trial.as_bytes()).is_ok()
}

/// A link would let `git-crypt lock` in a worktree delete the user's only key.
fn copy_keys(from: &Path, to: &Path) -> std::io::Result<()> {
    sys::create_private_dir(to)?;
    fs::read_dir(from)?
        .try_for_each(|key| key.and_then(|key| fs::copy(key.path(), to.join(key.file_name()))).map(drop))
}
