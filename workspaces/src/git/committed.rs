//! A repository as a new worktree of it would be: only what is committed counts.

use std::path::{Path, PathBuf};

use board::{Code, Result};

use super::command::Git;

pub struct CommittedFiles {
    pub top: PathBuf,
    pub branch: String,
    /// The names at its top.
    names: Vec<PathBuf>,
}

impl CommittedFiles {
    /// The one that `dir` is in.
    pub fn around(dir: &Path) -> Result<Self> {
        let refuse = |why: String| Code::InvalidInput.error(why);
        let nowhere = || refuse(format!("{} is not in a git repository", dir.display()));
        let top = dir.ancestors().find(|folder| folder.join(".git").exists()).ok_or_else(nowhere)?;
        let (git, shown) = (Git::at(top), top.display());
        if git.commit("HEAD").map_err(refuse)?.is_none() {
            return Err(refuse(format!("{shown} has no commit to start from; make one first")));
        }
        let detached = || refuse(format!("{shown} is on no branch; check out the one that the work is for"));
        let branch = git.head().map_err(refuse)?.1.ok_or_else(detached)?;
        let names = git.paths(&["ls-tree", "-z", "--name-only", "HEAD"]).map_err(refuse)?;
        Ok(Self { top: top.into(), branch, names })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|found| found == Path::new(name))
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// A committed file's text, or nothing.
    pub fn text(&self, path: &str) -> String {
        let text = Git::at(&self.top).run(&["cat-file", "blob", &format!("HEAD:{path}")]).unwrap_or_default();
        text.trim_start_matches('\u{feff}').into()
    }
}
