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

    /// Whether a person has replaced what drover pushed with `theirs`, and the task's `work` still has the old history. What they
    /// have removed, such as a secret, must not come back.
    pub fn is_rewritten(&self, theirs: &str, work: &str) -> Result<bool, String> {
        let git = Git::at(self.repository);
        let has = |tip: &str, commit: &str| {
            Ok::<_, String>(git.commit(commit)?.is_some() && git.is_ancestor(commit, tip)?)
        };
        let Some((_, proposed)) = &self.pull.proposed else { return Ok(false) };
        for pushed in &self.pull.pushed {
            if has(theirs, pushed)? {
                return Ok(false);
            }
        }
        Ok(!has(work, theirs)? || (has(work, proposed)? && !has(theirs, proposed)?))
    }

    /// How the branch is to get `commit`, `from` where it is. The inner error names the files in which people's commits conflict.
    pub fn plan(&self, from: Option<String>, commit: &str) -> Result<Result<Push, String>, String> {
        let git = Git::at(self.repository);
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

    /// Whether the target, at `tip`, has all of `head`, which came from the task's `commit`. A branch that somebody has emptied
    /// adds nothing to its target either, and that does not count.
    pub fn is_merged(&self, head: &str, commit: &str, tip: &str) -> Result<bool, String> {
        let (git, has) = (Git::at(self.repository), |commit| {
            Ok::<_, String>(self.compare(commit, tip)? == Some(Standing::Merged))
        });
        let brings_anything = || {
            git.run(&["diff", "--name-only", &format!("{tip}...{head}"), "--"]).map(|files| !files.is_empty())
        };
        Ok(has(head)? && (has(commit)? || brings_anything()?))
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
