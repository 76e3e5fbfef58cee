//! The branch that a merge queue lands on: in the repository itself, or on its remote.

use std::path::{Path, PathBuf};

use board::{StallCause, Target};

use super::local_branch::{self, LocalBranch, MoveError};
use crate::git::Git;
use crate::git::remote::{PushError, Remote};

/// Why the queue has to wait.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trouble {
    pub cause: StallCause,
    pub detail: String,
}

impl From<String> for Trouble {
    fn from(detail: String) -> Self {
        Self { cause: StallCause::GitFailed, detail }
    }
}

impl From<MoveError> for Trouble {
    fn from(error: MoveError) -> Self {
        match error {
            MoveError::Busy(detail) => Self { cause: StallCause::CheckoutBusy, detail },
            MoveError::Failed(detail) => detail.into(),
        }
    }
}

pub struct TargetBranch {
    pub repository: PathBuf,
    pub target: Target,
    /// Where a move of the local branch is noted while it is under way.
    pub journal: PathBuf,
    pub skips_hooks: bool,
}

impl TargetBranch {
    fn local(&self) -> LocalBranch<'_> {
        LocalBranch {
            repository: &self.repository,
            branch: &self.target.branch,
            journal: &self.journal,
            skips_hooks: self.skips_hooks,
        }
    }

    fn remote(&self) -> Option<Remote<'_>> {
        self.target.remote.as_deref().map(|name| Remote { git: Git::at(&self.repository), name })
    }

    /// Puts right whatever a git that was killed in moving the local branch has left.
    pub fn repair(journal: &Path) -> Result<(), Trouble> {
        Ok(local_branch::repair(journal)?)
    }

    /// Where it is now.
    pub fn tip(&self) -> Result<String, Trouble> {
        let advice = "restore it, or give the profile another `base` and `drover land` each task again";
        Ok(self.find_tip()?.ok_or_else(|| format!("the branch {} is gone; {advice}", self.target))?)
    }

    pub fn find_tip(&self) -> Result<Option<String>, Trouble> {
        Ok(match self.remote() {
            Some(remote) => remote
                .fetch(&self.target.branch)
                .map_err(|detail| Trouble { cause: StallCause::RemoteUnreachable, detail })?,
            None => self.local().tip()?,
        })
    }

    /// Whether `commit` is in this repository, and `tip` comes from it.
    pub fn has(&self, tip: &str, commit: &str) -> Result<bool, Trouble> {
        Ok(self.knows(commit)? && Git::at(&self.repository).is_ancestor(commit, tip)?)
    }

    pub fn knows(&self, commit: &str) -> Result<bool, Trouble> {
        Ok(Git::at(&self.repository).commit(commit)?.is_some())
    }

    /// Refuses a move to `to` that the user's checkout is in the way of.
    pub fn require_free(&self, to: &str) -> Result<(), Trouble> {
        if self.remote().is_none() {
            self.local().free_checkout(to)?;
        }
        Ok(())
    }

    /// Tries to move it from `from` to `to`, and never by force. Only its tip says for sure whether that happened.
    ///
    /// The outer error means that it may still happen: a push was cut short. The inner one says why it will not.
    pub fn try_to_move(&self, from: &str, to: &str) -> Result<Result<(), Trouble>, Trouble> {
        let Some(remote) = self.remote() else {
            return Ok(self.local().advance(from, to).map(drop).map_err(Trouble::from));
        };
        match remote.push(to, &self.target.branch, None) {
            Ok(()) => Ok(Ok(())),
            Err(PushError::Refused(detail)) => Ok(Err(Trouble { cause: StallCause::PushRefused, detail })),
            Err(PushError::Interrupted(why)) => Err(Trouble {
                cause: StallCause::RemoteUnreachable,
                detail: format!("the push was cut short: {why}"),
            }),
        }
    }

    /// Brings the local branch up to the remote's `tip`, if it is only behind and nothing is in the way.
    pub fn follow_remote(&self, tip: &str) -> Result<(), Trouble> {
        match self.local().tip()?.filter(|own| self.remote().is_some() && own != tip) {
            Some(own) if self.has(tip, &own)? => Ok(self.local().advance(&own, tip).map(drop)?),
            Some(_) | None => Ok(()),
        }
    }
}
