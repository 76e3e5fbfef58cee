//! Telling whether a home's settings or profiles have been edited.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::SecretsFile;
use crate::config::{PROFILES, SETTINGS, profile_files};

/// The identity, size and times of a home's files: cheap to take, and different after any edit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigStamp(Vec<(PathBuf, Option<[i64; 4]>)>);

fn stamp(path: &Path) -> Option<[i64; 4]> {
    path.metadata().ok().map(|file| [file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()])
}

impl ConfigStamp {
    pub fn take(home: &Path) -> Self {
        Self::of(home, profile_files(home))
    }

    /// The stamp of what a watch does not cover, if it can cover the folder of profiles. `watch` is given that folder
    /// and each file in it, and says whether it will hear of changes there. It would not hear where a link leads.
    pub fn beside_a_watch(home: &Path, watch: impl Fn(&Path) -> bool) -> Option<Self> {
        let folder = Self::of(home, vec![PROFILES.into()]);
        if home.join(PROFILES).exists() && !watch(&home.join(PROFILES)) {
            return None;
        }
        let files = profile_files(home).into_iter().map(|path| home.join(path));
        let unwatched = files.filter(|path| path.is_symlink() || !watch(path));
        Some(Self(unwatched.map(|path| (path.clone(), stamp(&path))).chain(folder.0).collect()))
    }

    /// Whether none of its files has changed.
    pub fn is_current(&self) -> bool {
        self.0.iter().all(|(path, then)| stamp(path) == *then)
    }

    fn of(home: &Path, paths: Vec<PathBuf>) -> Self {
        let paths =
            paths.into_iter().chain([SETTINGS.into(), SecretsFile::NAME.into()]).map(|path| home.join(path));
        Self(paths.map(|path| (path.clone(), stamp(&path))).collect())
    }
}
