//! Fetching and pushing one branch of a remote.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::command::{QUEUE_MINUTES, error_text};
use super::{Git, stale_locks};

/// A remote of one repository.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub git: Git<'a>,
    pub name: &'a str,
}

/// Why a push did not go through.
pub enum PushError {
    /// Git said so, in these words.
    Refused(String),
    /// Git was stopped, so the remote may have taken it, or may yet.
    Interrupted(String),
}

impl Remote<'_> {
    pub fn tracking_ref(self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }

    /// The tip of its `branch`, or `None` if it has no such branch.
    pub fn fetch(self, branch: &str) -> Result<Option<String>, String> {
        let (shared, tracking, theirs) =
            (self.git.open()?, self.tracking_ref(branch), format!("refs/heads/{branch}"));
        // Of two gits that update one reference at once, one fails.
        let turn = File::open(shared.join("objects")).and_then(|folder| {
            sys::lock_within(&folder, Duration::from_mins(QUEUE_MINUTES), Duration::from_millis(5))
                .map(|_| folder)
        });
        stale_locks::remove_abandoned(vec![shared.join(format!("{tracking}.lock"))], None);
        let options = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-gc",
            "--refmap=",
        ];
        let refspec = format!("+{theirs}:{tracking}");
        let fetched = self.git.run(&[&["fetch"][..], &options, &["--", self.name, &refspec]].concat());
        drop(turn);
        match fetched {
            Ok(_) => self.git.commit(&tracking),
            Err(_)
                if self
                    .git
                    .run(&["ls-remote", "--", self.name, &theirs])
                    .is_ok_and(|listed| listed.is_empty()) =>
            {
                Ok(None)
            }
            Err(why) => Err(format!("cannot fetch {branch} from {}: {why}", self.name)),
        }
    }

    /// `revision`, fetched with `branch` if it is not here yet.
    pub fn find(self, revision: &str, branch: &str) -> Result<Option<String>, String> {
        if let Some(commit) = self.git.commit(revision)? {
            return Ok(Some(commit));
        }
        let tip = self.fetch(branch)?;
        if revision.starts_with("refs/") { Ok(tip) } else { self.git.commit(revision) }
    }

    /// Moves its `branch` forward to `commit`. It may also be moved back from `replacing`, or with no commit deleted.
    pub fn push(self, commit: &str, branch: &str, replacing: Option<&str>) -> Result<(), PushError> {
        let lease = replacing.map(|old| format!("--force-with-lease=refs/heads/{branch}:{old}"));
        let refspec = format!("{commit}:refs/heads/{branch}");
        let mut arguments = vec![
            "-c",
            "advice.pushUpdateRejected=false",
            "push",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ];
        arguments.extend(lease.as_deref().into_iter().chain(["--", self.name, &refspec]));
        let output = self.git.output(&arguments, &[]).map_err(PushError::Interrupted)?;
        match output.status.code() {
            Some(0) => Ok(()),
            Some(_) => Err(PushError::Refused(error_text(&output))),
            None => Err(PushError::Interrupted(error_text(&output))),
        }
    }
}

/// The commit that `revision` names, which a `remote` may have on `branch`.
pub fn find(
    git: Git<'_>,
    remote: Option<&str>,
    revision: &str,
    branch: &str,
) -> Result<Option<String>, String> {
    remote.map_or_else(|| git.commit(revision), |name| Remote { git, name }.find(revision, branch))
}

/// Where the `remote` of `repository` is. It may have a password in it.
pub fn remote_url(repository: &Path, remote: &str) -> Result<String, String> {
    Git::isolated(repository).run(&["remote", "get-url", "--", remote])
}
