//! The home folder: where everything lies.

use std::path::{Path, PathBuf};

use board::{Code, Error, LaunchId, Name, Result, Run, RunId};
use profiles::Config;

use crate::location::Visitor;
use crate::os;

/// A home. Its path is absolute, and valid UTF-8.
#[derive(Debug, Clone)]
pub struct Home {
    path: PathBuf,
    visitor: Visitor,
}

impl Home {
    /// Opens the home at `path`, making it if this is its first use.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |error| Error::io(format_args!("use {} as the home", path.display()), error);
        if !path.join("board.db").exists() {
            logs::create_private_dir(&path.join("profiles")).map_err(unusable)?;
        }
        Self::at(path.canonicalize().map_err(unusable)?)
    }

    /// The home at `path`, which is not made if it is missing.
    pub fn as_found(path: &Path) -> Result<Self> {
        let whole = path.canonicalize().or_else(|_| std::path::absolute(path));
        Self::at(whole.map_err(|error| Error::io(format_args!("find {}", path.display()), error))?)
    }

    fn at(path: PathBuf) -> Result<Self> {
        if path.to_str().is_none() {
            return Code::InvalidInput
                .fail(format!("the home's path, {}, is not valid UTF-8", path.display()));
        }
        Ok(Self { path, visitor: Visitor::default() })
    }

    pub(crate) fn visited_by(self, visitor: Visitor) -> Self {
        Self { visitor, ..self }
    }

    pub(crate) fn visitor(&self) -> &Visitor {
        &self.visitor
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("board.db")
    }

    /// A warning, if the home is on a file system that may break the locks of a SQLite board.
    pub fn file_system_warning(&self) -> Result<Option<String>> {
        let (kind, refused) = match os::file_system(&self.path) {
            os::FileSystem::Local => return Ok(None),
            os::FileSystem::Network(kind) => (kind, true),
            os::FileSystem::Shared(kind) => (kind, false),
        };
        if self.shared_address(&Config::load(&self.path))?.is_some() {
            return Ok(None);
        }
        let message = format!(
            "{} is on {kind}, where SQLite's write-ahead log is not safe from corruption; choose a --home on a local disk",
            self.path.display()
        );
        if refused { Code::UnsafeFileSystem.fail(message) } else { Ok(Some(message)) }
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
        let entries = self.state("baselines").read_dir().into_iter().flatten().flatten();
        for run in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<RunId>().ok()) {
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

    pub fn worker_log(&self, name: &Name) -> PathBuf {
        self.path.join(format!("logs/workers/{name}.log"))
    }

    pub fn run_logs(&self) -> PathBuf {
        self.path.join("logs/runs")
    }

    pub fn run_log(&self, run: RunId) -> PathBuf {
        self.run_logs().join(run.to_string())
    }

    pub(crate) fn workspace(&self, name: &str) -> PathBuf {
        self.path.join("work").join(name)
    }

    pub(crate) fn memory(&self, profile: &Name) -> PathBuf {
        self.path.join("memory").join(profile.as_str())
    }

    pub(crate) fn daemon_lock(&self) -> PathBuf {
        self.path.join("daemon.lock")
    }

    /// One of drover's own working files, which are no interface.
    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.path.join("state").join(name)
    }

    /// The keepers' records and sockets, and the briefs and tokens of their runs.
    pub(crate) fn keepers(&self) -> PathBuf {
        self.state("keepers")
    }

    pub(crate) fn token_file(&self, launch: LaunchId) -> PathBuf {
        self.keepers().join(format!("run-{}-{}-{:x}.token", launch.run, launch.nth, launch.tag))
    }

    /// The home that a run's token file is in, if that is what `file` is.
    pub fn of_token_file(file: &Path) -> Option<&Path> {
        file.parent().filter(|folder| folder.ends_with("state/keepers"))?.ancestors().nth(2)
    }

    pub(crate) fn brief_file(&self, launch: LaunchId) -> PathBuf {
        self.token_file(launch).with_extension("brief")
    }
}
