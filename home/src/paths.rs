//! The home folder: where everything lies.

use std::path::{Path, PathBuf};

use board::{Code, Error, Name, Result, Run, RunId, TaskId};
use keeper::KeepersFolder;
use profiles::Config;

use crate::opened_for::OpenedFor;

/// A home. Its path is absolute, and valid UTF-8.
#[derive(Debug, Clone)]
pub struct Home {
    pub(crate) path: PathBuf,
    pub(crate) opened_for: OpenedFor,
}

impl Home {
    /// The settings and the profiles as they are now.
    pub fn config(&self) -> Config {
        Config::load(&self.path, |url| stores::postgres::Address::parse(url).map(drop))
    }

    /// Opens the home at `path`, making it if this is its first use.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |error| Error::io(format_args!("use {} as the home", path.display()), error);
        if !path.join("board.db").exists() {
            sys::create_private_dir(&path.join("profiles")).map_err(unusable)?;
        }
        Self::at(path.canonicalize().map_err(unusable)?)
    }

    /// The home at `path`, which is not made if it is missing.
    pub fn as_found(path: &Path) -> Result<Self> {
        let whole = path.canonicalize().or_else(|_| std::path::absolute(path));
        Self::at(whole.map_err(cannot("find", path))?)
    }

    fn at(path: PathBuf) -> Result<Self> {
        if path.to_str().is_none() {
            return Code::InvalidInput
                .fail(format!("the home's path, {}, is not valid UTF-8", path.display()));
        }
        Ok(Self { path, opened_for: OpenedFor::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("board.db")
    }

    pub fn artifacts(&self, run: RunId) -> PathBuf {
        self.path.join(format!("artifacts/{run}"))
    }

    /// Where this home has, or would have, its copy. Only the end of the path is taken from the board:
    /// the home may have moved since, or be another host's.
    pub fn artifact(&self, run: RunId, artifact: &board::Artifact) -> PathBuf {
        let path = Path::new(&artifact.path);
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        self.artifacts(run).join(folder).join(path.file_name().unwrap_or_default())
    }

    /// How the files of a run stood when it began.
    pub fn baseline(&self, run: RunId) -> PathBuf {
        self.state(&format!("baselines/{run}"))
    }

    /// Removes the baselines of runs before `newest` that are not `open`.
    pub fn forget_baselines(&self, newest: RunId, open: &[Run]) {
        for run in runs_in(&self.state("baselines")) {
            if run < newest && open.iter().all(|open| open.id != run) {
                let _ = std::fs::remove_file(self.baseline(run));
            }
        }
    }

    pub fn web_token(&self) -> PathBuf {
        self.path.join("web.token")
    }

    pub fn daemon_log(&self) -> PathBuf {
        self.path.join("logs/daemon.log")
    }

    /// What the merge queues have done, with the output of their checks.
    pub fn landing_log(&self) -> PathBuf {
        self.path.join("logs/landing.log")
    }

    /// Each merge queue has a folder here while it is being served.
    pub fn merge_queues(&self) -> PathBuf {
        self.state("landing")
    }

    /// The records of which repositories keep the commits of tasks' rounds.
    pub(crate) fn round_records(&self) -> PathBuf {
        self.state("rounds")
    }

    pub fn rounds(&self, task: &board::Task) -> workspaces::Rounds {
        workspaces::Rounds::of(&self.round_records(), task.id, &task.spec.idempotency_key)
    }

    pub fn worker_log(&self, name: &Name) -> PathBuf {
        self.path.join(format!("logs/workers/{name}.log"))
    }

    pub fn run_logs(&self) -> PathBuf {
        self.path.join("logs/runs")
    }

    pub fn run_log(&self, run: RunId) -> PathBuf {
        self.run_logs().join(run.to_string())
    }

    pub fn workspace(&self, name: &str) -> PathBuf {
        self.path.join("work").join(name)
    }

    /// What is remembered of each workspace.
    pub fn manifests(&self) -> PathBuf {
        self.state("workspaces")
    }

    pub fn manifest(&self, workspace: &str) -> PathBuf {
        self.manifests().join(format!("{workspace}.deed"))
    }

    pub fn memory(&self, profile: &Name) -> PathBuf {
        self.path.join("memory").join(profile.as_str())
    }

    pub(crate) fn daemon_lock(&self) -> PathBuf {
        self.path.join("daemon.lock")
    }

    /// One of drover's own working files, which are no interface.
    pub fn state(&self, name: &str) -> PathBuf {
        self.path.join("state").join(name)
    }

    pub fn sandboxes(&self) -> sandbox::SandboxFolders {
        sandbox::SandboxFolders::in_home(&self.path)
    }

    /// The keepers' records and sockets, and the briefs and tokens of their runs.
    pub fn keepers(&self) -> KeepersFolder {
        KeepersFolder::in_home(&self.path)
    }
}

pub fn names_in(folder: &Path) -> Vec<String> {
    sys::paths_in(folder).filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect()
}

/// A workspace's name starts with its task's id.
pub fn task_of_workspace(name: &str) -> Option<TaskId> {
    name.split(['-', '.']).next()?.parse().ok()
}

/// The error for what could not be done to `path`.
pub fn cannot<'a>(doing: &'a str, path: &'a Path) -> impl Fn(std::io::Error) -> Error + Copy + 'a {
    move |error| Error::io(format_args!("{doing} {}", path.display()), error)
}

/// The runs that the entries of `folder` are named for.
pub(crate) fn runs_in(folder: &Path) -> Vec<RunId> {
    names_in(folder).iter().filter_map(|name| name.parse().ok()).collect()
}
