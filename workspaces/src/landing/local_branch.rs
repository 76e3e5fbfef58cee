//! Moving a branch of the user's repository forward, with the checkout that has it.
//!
//! A git that is killed in a checkout leaves lock files, and some files new and some old. So a journal is written first, once
//! it is known that no file of the user's is in the way. Whoever finds that journal puts the checkout back as it was.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::Durability;

use crate::git::command::{error_text, names};
use crate::git::{Git, local_files, stale_locks};

/// The files in which git names a branch that it will come back to, and what it is doing meanwhile.
const AWAY: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "a rebase"),
    ("rebase-merge/update-refs", "a rebase"),
    ("rebase-apply/head-name", "a rebase"),
    ("BISECT_START", "a bisect"),
];
/// The files that show something unfinished on the branch that is checked out.
const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or a revert"),
    ("rebase-apply", "`git am`"),
    ("rebase-merge", "a rebase"),
];

pub struct LocalBranch<'a> {
    pub repository: &'a Path,
    pub branch: &'a str,
    pub journal: &'a Path,
    /// A hook would run the new files, and some are a confined run's.
    pub skips_hooks: bool,
}

pub enum MoveError {
    /// The user's work is in the way.
    Busy(String),
    Failed(String),
}

impl From<String> for MoveError {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

/// A move that has begun.
#[derive(Serialize, Deserialize)]
struct Journal {
    locks: Vec<PathBuf>,
    checkout: Option<PathBuf>,
    from: String,
    to: String,
}

impl LocalBranch<'_> {
    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub fn tip(&self) -> Result<Option<String>, String> {
        Git::at(self.repository).commit(&self.reference())
    }

    /// The checkout that has it, if one has and nothing there is in the way of `to`.
    pub fn free_checkout(&self, to: &str) -> Result<Option<PathBuf>, MoveError> {
        let (shared, branch) = (Git::at(self.repository).open()?, self.branch);
        for own in sys::paths_in(&shared.join("worktrees")).chain([shared.clone()]) {
            let names_it = |file| {
                fs::read_to_string(own.join(file))
                    .is_ok_and(|text| text.lines().any(|line| line == branch || line == self.reference()))
            };
            if let Some((_, what)) = AWAY.iter().find(|(file, _)| names_it(file)) {
                return Err(MoveError::Busy(format!(
                    "{what} of {branch} is under way in {}",
                    self.repository.display()
                )));
            }
        }
        let dir = match &self.checkouts(&shared)?[..] {
            [] => return Ok(None),
            [dir] => dir.clone(),
            several => {
                return Err(MoveError::Busy(format!(
                    "{branch} is checked out in several places: {}",
                    names(several)
                )));
            }
        };
        let own = Git::at(&dir).own_folder()?;
        if let Some((_, what)) = UNFINISHED.iter().find(|(file, _)| own.join(file).exists()) {
            return Err(MoveError::Busy(format!("{what} is under way in {}", dir.display())));
        }
        // Git would write the files before it met the last two.
        let locks = [
            own.join("index.lock"),
            own.join("HEAD.lock"),
            shared.join(format!("{}.lock", self.reference())),
        ];
        if let Some(lock) = locks.iter().find(|lock| lock.exists()) {
            return Err(MoveError::Busy(format!(
                "{} exists, so another git is at work, or was killed",
                lock.display()
            )));
        }
        match &local_files::in_the_way(Git::at(&dir), to)?[..] {
            [] => Ok(Some(dir)),
            files => Err(MoveError::Busy(format!(
                "local files in {} would be overwritten: {}",
                dir.display(),
                names(files)
            ))),
        }
    }

    fn checkouts(&self, shared: &Path) -> Result<Vec<PathBuf>, String> {
        let (mut found, mut dir) = (Vec::new(), None);
        let on_it = format!("branch {}", self.reference());
        for line in Git::at(self.repository).paths(&["worktree", "list", "--porcelain", "-z"])? {
            match line.as_os_str().as_bytes().strip_prefix(b"worktree ") {
                Some(path) => dir = Some(PathBuf::from(std::ffi::OsStr::from_bytes(path))),
                None if line.as_os_str() == on_it.as_str() => found.extend(dir.take()),
                None => {}
            }
        }
        // Git lists a checkout whose git folder lies elsewhere, as a submodule's does, by that folder.
        let real = |dir: PathBuf| if dir == shared { self.repository.to_owned() } else { dir };
        Ok(found.into_iter().map(real).filter(|dir| dir.exists()).collect())
    }

    /// Moves it from `from` to `to`. Returns false if it is somewhere else.
    pub fn advance(&self, from: &str, to: &str) -> Result<bool, MoveError> {
        let checkout = self.free_checkout(to)?;
        let git = Git::at(checkout.as_deref().unwrap_or(self.repository));
        let (shared, own) = (git.open()?, git.own_folder()?);
        let mut locks = vec![shared.join(format!("{}.lock", self.reference())), own.join("HEAD.lock")];
        locks.extend(
            ["index.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"]
                .map(|lock| own.join(lock))
                .into_iter()
                .filter(|_| checkout.is_some()),
        );
        locks.push(shared.join("packed-refs.lock"));
        locks.retain(|lock| !lock.exists());
        let journal = Journal { locks, checkout: checkout.clone(), from: from.into(), to: to.into() };
        let write = || {
            sys::replace_private(
                self.journal,
                &self.journal.with_extension("draft"),
                &serde_json::to_vec(&journal)?,
                Durability::PowerLoss,
            )
        };
        write().map_err(|error| format!("cannot write {}: {error}", self.journal.display()))?;
        let settings: &[&str] = if self.skips_hooks { &["-c", "core.hooksPath=/dev/null"] } else { &[] };
        let merge = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
            "--no-squash",
            "--no-verify-signatures",
            to,
        ];
        let output = match checkout {
            Some(_) if git.head()? != (from.to_owned(), Some(self.branch.to_owned())) => None,
            Some(_) => Some(git.output(&[settings, &merge].concat(), &[])),
            None => Some(git.output(
                &[settings, &["update-ref", "-m", "drover: land", &self.reference(), to, from]].concat(),
                &[],
            )),
        };
        let was_killed = output
            .as_ref()
            .is_some_and(|output| !output.as_ref().is_ok_and(|output| output.status.code().is_some()));
        let had_begun = if was_killed {
            repair(self.journal).map(|()| true)?
        } else {
            let had_begun = output.is_some() && journal.put_files_back()?;
            // The reference and the files must be on the disk before the journal goes, and before the board says so.
            sync(git.top)?;
            let _ = fs::remove_file(self.journal);
            had_begun
        };
        let tip = self.tip()?.unwrap_or_default();
        match output {
            Some(Ok(output)) if tip == from && checkout.is_some() && !had_begun => {
                Err(MoveError::Busy(error_text(&output)))
            }
            Some(output) if tip == from => {
                Err(MoveError::Failed(output.map_or_else(|why| why, |output| error_text(&output))))
            }
            Some(_) | None => Ok(!tip.is_empty() && git.is_ancestor(to, &tip)?),
        }
    }
}

/// Undoes what a killed git left of the move in `journal`, if there is one. That git must be gone.
pub fn repair(journal: &Path) -> Result<(), MoveError> {
    let Some(json) = sys::read_if_there(journal).map_err(|error| error.to_string())? else { return Ok(()) };
    if let Ok(interrupted) = serde_json::from_slice::<Journal>(&json) {
        stale_locks::remove_abandoned(interrupted.locks.clone(), interrupted.checkout.as_deref());
        if let Some(lock) = interrupted.locks.iter().find(|lock| lock.exists()) {
            return Err(MoveError::Busy(format!("another git is at work, and {} exists", lock.display())));
        }
        interrupted.put_files_back()?;
        interrupted.finish_files()?;
        interrupted.checkout.as_deref().filter(|dir| dir.exists()).map_or(Ok(()), sync)?;
    }
    Ok(fs::remove_file(journal).map_err(|error| error.to_string())?)
}

fn sync(dir: &Path) -> Result<(), String> {
    sys::sync_file_system(dir).map_err(|error| format!("cannot sync {}: {error}", dir.display()))
}

impl Journal {
    /// The checkout, if it still exists and has `commit` as its `HEAD`.
    fn checkout_at(&self, commit: &str) -> Result<Option<Git<'_>>, String> {
        let Some(git) = self.checkout.as_deref().filter(|dir| dir.exists()).map(Git::at) else {
            return Ok(None);
        };
        Ok((git.commit("HEAD")?.as_deref() == Some(commit)).then_some(git))
    }

    /// If the move did not happen, puts back the files that git had begun on, and returns whether there were any. A file with
    /// anything else in it, or staged for it, is the user's.
    fn put_files_back(&self) -> Result<bool, String> {
        let Some(git) = self.checkout_at(&self.from)? else { return Ok(false) };
        let staged = |commit| local_files::changed(git, &["--cached", commit]).map(BTreeSet::from_iter);
        let users = &staged(&self.from)? & &staged(&self.to)?;
        let mut gits = local_files::in_the_way(git, &self.to)?;
        gits.retain(|path| !users.contains(path) && self.is_as_git_left_it(git, path));
        if gits.is_empty() { Ok(false) } else { local_files::put_back(git, &gits).map(|()| true) }
    }

    /// If the move happened, writes again the files that a loss of power cut short.
    fn finish_files(&self) -> Result<(), String> {
        let Some(git) = self.checkout_at(&self.to)? else { return Ok(()) };
        let staged = local_files::changed(git, &["--cached"])?;
        let mut damaged = local_files::in_the_way(git, &self.from)?;
        damaged.retain(|path| !staged.contains(path) && self.is_as_git_left_it(git, path));
        if damaged.is_empty() { Ok(()) } else { local_files::put_back(git, &damaged) }
    }

    /// Git removes a file, and then writes the new one.
    fn is_as_git_left_it(&self, git: Git<'_>, path: &Path) -> bool {
        git.top.join(path).symlink_metadata().is_err() || local_files::is_cut_short(git, &self.to, path, true)
    }
}
