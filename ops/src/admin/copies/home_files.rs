//! The home's files that a copy reads and writes.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use board::{Artifact, Result, RunId};
use home::{Home, cannot};
use stores::copy::Files;
use tempfile::TempPath;

/// The folder, in `state/`, of the files that a restore is writing.
pub const DRAFTS: &str = "restoring";

/// An empty file in `folder`, for the owner alone, that is removed unless it is given a name.
pub fn draft_in(folder: &Path) -> Result<TempPath> {
    let draft = tempfile::Builder::new().prefix(".drover-draft-").tempfile_in(folder);
    Ok(draft.map_err(cannot("write in", folder))?.into_temp_path())
}

/// The home's artifacts. Those that it writes are removed again, unless the board takes the runs that name them.
pub struct Artifacts<'a> {
    home: &'a Home,
    made: RefCell<Vec<PathBuf>>,
}

impl<'a> Artifacts<'a> {
    pub fn of(home: &'a Home) -> Self {
        Self { home, made: RefCell::default() }
    }

    pub fn keep(self) {
        self.made.take();
    }
}

impl Files for Artifacts<'_> {
    fn path(&self, run: RunId, artifact: &Artifact) -> String {
        self.home.artifact(run, artifact).to_string_lossy().into_owned()
    }

    fn read(&self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        self.home.read_artifact(run, artifact)
    }

    fn write(&self, run: RunId, artifact: &Artifact, content: &[u8]) -> Result<()> {
        let copy = self.home.artifact(run, artifact);
        match self.read(run, artifact)? {
            Some(found) if found == content => return Ok(()),
            Some(_) => {}
            None => self.made.borrow_mut().push(copy.clone()),
        }
        home::store_artifact(&copy, content).map_err(cannot("write", &copy))
    }
}

impl Drop for Artifacts<'_> {
    fn drop(&mut self) {
        for copy in self.made.take() {
            let _ = std::fs::remove_file(&copy);
            // These go only if they are empty.
            copy.ancestors().skip(1).take(3).for_each(|folder| drop(std::fs::remove_dir(folder)));
        }
    }
}
