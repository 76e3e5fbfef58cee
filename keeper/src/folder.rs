//! The keepers' records, sockets and tokens on disk.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use board::Run;

use super::Keepers;
use crate::Home;

impl Keepers {
    /// Deletes what crashes left behind: sockets with no record, and the files of runs that are not `seated`.
    pub fn sweep(&self, seated: &[Run]) {
        let wanted: BTreeSet<PathBuf> = seated
            .iter()
            .flat_map(|run| [self.home.token_file(run.launch()), self.home.brief_file(run.launch())])
            .collect();
        for path in
            files(&self.home).filter(|path| !wanted.contains(path) && !path.with_extension("record").exists())
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn files(home: &Home) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(home.keepers()).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The paths of all the keepers' records.
pub(crate) fn records(home: &Home) -> impl Iterator<Item = PathBuf> + use<> {
    files(home).filter(|path| path.extension().is_some_and(|kind| kind == "record"))
}

pub(super) fn remove_files(record: &Path) {
    let _ = fs::remove_file(record.with_extension("sock"));
    let _ = fs::remove_file(record);
}
