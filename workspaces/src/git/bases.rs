//! What a task's branch is cut from, and which branch it is for.

use std::path::Path;

use board::{Code, Target, text};
use serde::{Deserialize, Serialize};

use super::Git;
use super::remote::Remote;

/// The bases that a task and its profile give.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bases {
    /// The task's own, unless that is another task.
    pub own: Option<String>,
    /// The profile's. With none, it is what the repository has checked out.
    pub usual: Option<String>,
    pub remote: Option<String>,
    /// The work is to land, so it needs a target whose history has its base.
    pub lands: bool,
}

pub struct Resolved {
    pub base: String,
    pub commit: String,
    pub target: Option<Target>,
}

/// Why there is no base, by whose trouble that is.
pub enum BaseError {
    Task(String),
    Profile(String),
    Remote(String),
}

impl BaseError {
    pub fn into_words(self) -> String {
        let (Self::Task(why) | Self::Profile(why) | Self::Remote(why)) = self;
        why
    }
}

impl Bases {
    /// Refuses a folder that is not a repository, and bases that cannot be used in it. It fetches only if they seem wrong.
    pub fn check(&self, repository: &Path) -> board::Result<Option<Target>> {
        let git = Git::at(repository);
        check_repository(repository)?;
        let resolved = self
            .resolve(git, false)
            .or_else(|error| if self.remote.is_some() { self.resolve(git, true) } else { Err(error) });
        resolved.map(|resolved| resolved.target).map_err(|error| Code::InvalidInput.error(error.into_words()))
    }

    /// With `fetch`, the remote is asked. Otherwise it is taken to be as it was last seen.
    pub(crate) fn resolve(&self, git: Git<'_>, fetch: bool) -> Result<Resolved, BaseError> {
        let Some(own) = &self.own else { return self.resolve_usual(git, fetch) };
        if let Some(branch) = self.branch(git, own, fetch)? {
            return Ok(branch);
        }
        let usual = self.resolve_usual(git, fetch);
        let usual = if self.lands { Some(usual?) } else { usual.ok() };
        let commit = git.require_commit(own).map_err(BaseError::Task)?;
        if let Some(usual) = usual.as_ref().filter(|_| self.lands)
            && !git.is_ancestor(&commit, &usual.commit).map_err(BaseError::Task)?
        {
            let of = self.remote.as_ref().map(|remote| format!(" of {remote}")).unwrap_or_default();
            return Err(BaseError::Task(format!(
                "the base {} is no branch{of}, and is not in the history of {}, so landing it there would bring commits that are not the task's",
                text::quote(own),
                usual.base
            )));
        }
        Ok(Resolved { base: own.clone(), commit, target: usual.and_then(|usual| usual.target) })
    }

    fn resolve_usual(&self, git: Git<'_>, fetch: bool) -> Result<Resolved, BaseError> {
        // `HEAD` would tell a later reader nothing.
        let given = self.usual.clone().filter(|usual| usual != "HEAD");
        let base = given.or_else(|| git.head().ok()?.1).unwrap_or("HEAD".into());
        if let Some(branch) = self.branch(git, &base, fetch)? {
            return Ok(branch);
        }
        if let Some(remote) = &self.remote {
            return Err(BaseError::Profile(format!(
                "the remote {remote} has no branch {}; push it first",
                text::quote(&base)
            )));
        }
        let commit = git.require_commit(&base).map_err(BaseError::Profile)?;
        if self.lands {
            return Err(BaseError::Profile(format!(
                "the base {} is not a branch, so nothing can land on it",
                text::quote(&base)
            )));
        }
        Ok(Resolved { base, commit, target: None })
    }

    /// `base`, if it is a branch.
    fn branch(&self, git: Git<'_>, base: &str, fetch: bool) -> Result<Option<Resolved>, BaseError> {
        let of_remote =
            self.remote.iter().flat_map(|remote| [format!("refs/remotes/{remote}/"), format!("{remote}/")]);
        let branch = of_remote
            .chain(["refs/heads/".into()])
            .find_map(|prefix| base.strip_prefix(&prefix))
            .unwrap_or(base);
        if branch == "HEAD"
            || branch.contains(['~', '^', ':', '?', '*', '[', '\\'])
            || branch.contains("@{")
            || branch.contains("..")
        {
            return Ok(None);
        }
        let (place, tip) = match &self.remote {
            None => {
                let tip = git.commit(&format!("refs/heads/{branch}")).map_err(BaseError::Profile)?;
                (git.open().map_err(BaseError::Profile)?.display().to_string(), tip)
            }
            Some(name) => {
                let (remote, url) = (
                    Remote { git, name },
                    git.run(&["remote", "get-url", "--", name]).map_err(BaseError::Profile)?,
                );
                let tip = if fetch { remote.fetch(branch) } else { git.commit(&remote.tracking_ref(branch)) };
                (url, tip.map_err(BaseError::Remote)?)
            }
        };
        let id = text::digest(format!("{place}\n{branch}").as_bytes())[..16].to_owned();
        let target = Target { branch: branch.into(), remote: self.remote.clone(), id };
        Ok(tip.map(|commit| Resolved { base: base.into(), commit, target: Some(target) }))
    }
}

/// Refuses a folder that is not a repository. This starts git.
pub fn check_repository(repository: &Path) -> board::Result<()> {
    Git::at(repository).open().map(drop).map_err(|why| Code::InvalidInput.error(why))
}

/// Git's name for where `target` was last seen.
pub fn revision_of(target: &Target) -> String {
    match &target.remote {
        Some(remote) => format!("refs/remotes/{remote}/{}", target.branch),
        None => format!("refs/heads/{}", target.branch),
    }
}
