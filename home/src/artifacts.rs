//! Reading and writing a home's copies of artifacts.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use board::{Artifact, Result, RunId};

use crate::{Home, cannot};

impl Home {
    /// `None` if its copy has been removed.
    pub fn read_artifact(&self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        let copy = self.artifact(run, artifact);
        sys::read_if_there(&copy).map_err(cannot("read", &copy))
    }
}

/// Writes an artifact's copy in a home, durably, and whole or not at all.
pub fn store_artifact(copy: &Path, content: &[u8]) -> io::Result<()> {
    // A server's threads may fetch the same one at once.
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let nth = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft = copy.with_file_name(format!(".draft-{}-{nth}", std::process::id()));
    sys::replace_private(copy, &draft, content, sys::Durability::PowerLoss)?;
    // The run's folder, `artifacts` and the home may have new entries too.
    copy.ancestors().skip(2).take(3).try_for_each(|folder| File::open(folder)?.sync_all())
}
