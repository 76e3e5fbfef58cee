//! The keepers' records and sockets on disk, and the briefs and tokens of their runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use board::{LaunchId, Run, text};

const BELOW_HOME: &str = "state/keepers";

/// The keepers' folder of one home.
#[derive(Clone)]
pub struct KeepersFolder {
    home: PathBuf,
}

impl KeepersFolder {
    pub fn in_home(home: &Path) -> Self {
        Self { home: home.into() }
    }

    pub fn path(&self) -> PathBuf {
        self.home.join(BELOW_HOME)
    }

    pub(crate) fn sandboxes(&self) -> sandbox::SandboxFolders {
        sandbox::SandboxFolders::in_home(&self.home)
    }

    pub fn token_file(&self, launch: LaunchId) -> PathBuf {
        self.path().join(format!("run-{}-{}-{:x}.token", launch.run, launch.nth, launch.tag))
    }

    pub fn brief_file(&self, launch: LaunchId) -> PathBuf {
        self.token_file(launch).with_extension("brief")
    }

    /// The home that a run's token file is in, if that is what `file` is.
    pub fn home_of_token_file(file: &Path) -> Option<&Path> {
        file.parent().filter(|folder| folder.ends_with(BELOW_HOME))?.ancestors().nth(2)
    }

    /// The variable by which a run's processes are found if their keeper dies, as `NAME=value`. It is not
    /// the token, which a person might copy into a shell of their own.
    pub fn mark(&self, run: &Run) -> String {
        let unique = format!("{} {} {}", run.token.reveal(), run.launches, self.home.display());
        format!("DROVER_MARK={}", text::digest(unique.as_bytes()))
    }

    /// The cgroup of the launch that has `mark`, if this process's daemon has cgroups.
    pub fn cgroup(mark: &str) -> Option<sys::Cgroup> {
        static OWN: std::sync::OnceLock<Option<sys::Cgroups>> = std::sync::OnceLock::new();
        Some(OWN.get_or_init(sys::Cgroups::own).as_ref()?.named(mark.rsplit('=').next()?))
    }

    /// The paths of all the keepers' records.
    pub fn records(&self) -> impl Iterator<Item = PathBuf> + use<> {
        sys::paths_in(&self.path()).filter(|path| path.extension().is_some_and(|kind| kind == "record"))
    }

    /// Deletes what crashes left behind: sockets with no record, and the files of runs that are not `seated`.
    pub fn remove_stale_files(&self, seated: &[Run]) {
        let launches = seated.iter().map(Run::launch);
        let wanted: BTreeSet<PathBuf> =
            launches.flat_map(|id| [self.token_file(id), self.brief_file(id)]).collect();
        let is_stale = |path: &PathBuf| !wanted.contains(path) && !path.with_extension("record").exists();
        sys::paths_in(&self.path()).filter(is_stale).for_each(|path| drop(fs::remove_file(path)));
    }
}

pub fn remove_files(record: &Path) {
    let _ = fs::remove_file(record.with_extension("sock"));
    let _ = fs::remove_file(record);
}
