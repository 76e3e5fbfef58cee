//! Running git in one checkout. An error is a sentence that quotes git.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use board::text;

/// These would send git to another repository than the one in its folder.
const REDIRECTIONS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// These say where git's settings and programs are.
const SETTINGS: [&str; 5] =
    ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"];

#[derive(Clone, Copy)]
pub(crate) struct Git<'a> {
    top: &'a Path,
    env: &'a [String],
    sealed: bool,
}

impl<'a> Git<'a> {
    pub fn at(top: &'a Path) -> Self {
        Self { top, env: &[], sealed: false }
    }

    /// With no more of this process's environment than a worker gets, and git's own settings. Git runs
    /// the filters and hooks that it finds, and a worker may have put them there.
    pub fn sealed(top: &'a Path) -> Self {
        Self { sealed: true, ..Self::at(top) }
    }

    /// With these variables, each `NAME=value`, over this process's own.
    pub fn with_env(self, env: &'a [String]) -> Self {
        Self { env, ..self }
    }

    pub fn top(self) -> &'a Path {
        self.top
    }

    /// What git prints, without the last newline.
    pub fn run<S: AsRef<OsStr>>(self, arguments: &[S]) -> Result<String, String> {
        let top =
            self.top.canonicalize().map_err(|error| format!("cannot use {}: {error}", self.top.display()))?;
        let mut git = Command::new("git");
        if self.sealed {
            git.env_clear().envs(crate::environment::inherited());
            git.envs(SETTINGS.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        }
        git.envs(self.env.iter().filter_map(|variable| variable.split_once('=')));
        REDIRECTIONS.iter().for_each(|name| _ = git.env_remove(name));
        // A damaged checkout must not be taken for a folder of some repository around it.
        git.env("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(&top)).env("GIT_TERMINAL_PROMPT", "0");
        git.arg("-C").arg(&top).args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
        let output =
            git.stdin(Stdio::null()).output().map_err(|error| format!("cannot start `git`: {error}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let mut lines = said.lines().filter(|line| !line.trim().is_empty());
        let verdict = lines.clone().find_map(|line| line.strip_prefix("fatal: ")).or(lines.next_back());
        Err(verdict.map_or_else(|| format!("git ended with {}", output.status), |line| text::line(line, 400)))
    }

    /// The folder that all the repository's worktrees share.
    pub fn open(self) -> Result<PathBuf, String> {
        let shared = self.run(&["rev-parse", "--git-common-dir"]);
        let shared =
            shared.and_then(|shared| self.top.join(shared).canonicalize().map_err(|error| error.to_string()));
        shared.map_err(|why| format!("{} cannot be used as a git repository: {why}", self.top.display()))
    }

    /// Whether git keeps a file of this name for this checkout.
    pub fn has_own_file(self, name: &str) -> Result<bool, String> {
        Ok(self.top.join(self.run(&["rev-parse", "--git-path", name])?).exists())
    }

    /// A line for each file that is changed or untracked, whatever the settings would hide.
    pub fn changes(self) -> Result<String, String> {
        self.run(&["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"])
    }

    pub fn commit(self, revision: &str) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]).ok()
    }

    pub fn require_commit(self, base: &str) -> Result<String, String> {
        self.commit(base).ok_or_else(|| {
            let top = self.top.display();
            if base == "HEAD" {
                return format!("{top} has no commit to start from; make one, or name a `base`");
            }
            let names =
                self.run(&["for-each-ref", "--count=1000", "--format=%(refname:short)"]).unwrap_or_default();
            let hint = text::suggest(base, names.lines());
            format!("the base {} names no commit in {top}; {hint}", text::quote(base))
        })
    }

    /// The commit that is checked out, and its branch if it is on one.
    pub fn head(self) -> Result<(String, Option<String>), String> {
        let said = self.run(&["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"])?;
        let (commit, name) = said.split_once('\n').unwrap_or((&said, ""));
        Ok((commit.to_owned(), name.strip_prefix("refs/heads/").map(str::to_owned)))
    }
}

/// The lock under which a repository's worktrees are made and removed, since git fails if two do so at
/// once. It is on the `shared` folder itself, so it holds across homes and leaves no file behind.
pub(crate) fn turnstile(shared: &Path) -> Result<File, String> {
    File::open(shared).map_err(|error| format!("cannot lock {}: {error}", shared.display()))
}
