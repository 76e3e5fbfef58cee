//! The branch of a pull request: bringing it up to date without losing anybody's commits, and comparing it with its target.

use std::path::Path;

use board::PullRequest;

use crate::git::Git;
use crate::git::command::names;
use crate::git::merging::{self, Committer};
use crate::git::remote::{PushError, Remote};

pub struct PullBranch<'a> {
    pub repository: &'a Path,
    pub remote: &'a str,
    pub pull: &'a PullRequest,
}

/// A move of the branch.
pub struct Push {
    pub from: Option<String>,
    pub to: String,
    /// It drops commits, all of which are drover's own.
    rewrites: bool,
}

/// How a pull request's head stands to its target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// The target has all of it, however that came about.
    Merged,
    Mergeable,
    /// These files conflict.
    Conflict(String),
}

impl PullBranch<'_> {
    fn remote(&self) -> Remote<'_> {
        Remote { git: Git::at(self.repository), name: self.remote }
    }

    /// Where the remote has `branch` now.
    pub fn tip_of(&self, branch: &str) -> Result<Option<String>, String> {
        self.remote().fetch(branch)
    }

    /// How the branch is to get `commit`. The inner error names the files in which people's commits conflict with that.
    pub fn plan(&self, commit: &str) -> Result<Result<Push, String>, String> {
        let (git, from) = (Git::at(self.repository), self.tip_of(&self.pull.branch)?);
        let (to, rewrites) = match from.as_deref() {
            None => (commit.into(), false),
            Some(theirs) if git.is_ancestor(theirs, commit)? => (commit.into(), false),
            Some(theirs) if self.pull.has_only_drovers_commits(theirs) => (commit.into(), true),
            Some(theirs) if git.is_ancestor(commit, theirs)? => (theirs.into(), false),
            Some(theirs) => {
                let merge = merging::merge(git, commit, theirs)?;
                if let Some(files) = &merge.conflicts {
                    return Ok(Err(names(files)));
                }
                let message = format!("Merge the commits that were pushed to {}\n", self.pull.branch);
                (Committer::of(git)?.commit(git, &merge.tree, &[commit, theirs], None, &message)?, false)
            }
        };
        Ok(Ok(Push { from, to, rewrites }))
    }

    /// Git refuses if somebody has pushed since the plan was made.
    pub fn push(&self, push: &Push) -> Result<(), String> {
        if push.from.as_ref() == Some(&push.to) {
            return Ok(());
        }
        let replacing = push.from.as_deref().filter(|_| push.rewrites);
        self.remote().push(&push.to, &self.pull.branch, replacing).map_err(
            |(PushError::Refused(why) | PushError::Interrupted(why))| {
                format!("cannot push {} to {}: {why}", self.pull.branch, self.remote)
            },
        )
    }

    /// `None` if `head` can no longer be had.
    pub fn compare(&self, head: &str, tip: &str) -> Result<Option<Standing>, String> {
        let git = Git::at(self.repository);
        let Some(head) = self.remote().find(head, &self.pull.branch)? else { return Ok(None) };
        let merge = merging::merge(git, tip, &head)?;
        Ok(Some(match merge.conflicts {
            Some(files) => Standing::Conflict(names(&files)),
            None if merge.tree != merging::tree_of(git, tip)? => Standing::Mergeable,
            None => Standing::Merged,
        }))
    }
}
