//! Which files a run really changed: the difference between a look at its start and one at its end.
//!
//! In a git checkout that covers every file which git does not ignore; elsewhere, only the declared
//! ones. Nothing here can tell who made a change: the board takes out the files that others have locked.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use board::{File, Time, text};
use serde::{Deserialize, Serialize};

use crate::git::{Git, WorkingTree};

/// A larger file is compared by its size and time rather than by its content.
const HASHED_BYTES: u64 = 4 << 20;
const MOST_FILES: usize = 10_000;

/// How things stood when a run began.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    checkout: Option<WorkingTree>,
    head: Option<String>,
    /// Each file that was declared or differed from `head`, with a digest of it, or `None` if it was absent.
    seen: Vec<(File, Option<String>)>,
    /// What git said, if it failed. Which files changed can then never be told.
    #[serde(default)]
    error: Option<String>,
}

impl Baseline {
    /// Looks at the checkout that `dir` is in, and at the `declared` files.
    pub fn take(dir: &Path, declared: &[File]) -> Self {
        let of_a_file = || declared.iter().find_map(|file| WorkingTree::around(Path::new(&file.key())));
        // Locks name their files with every link followed.
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let mut baseline = Self { checkout: WorkingTree::around(&dir).or_else(of_a_file), ..Self::default() };
        baseline.error = baseline.record_checkout().err();
        baseline.declare(declared);
        baseline
    }

    /// Looks at the `declared` files alone. Git must not run in a folder whose repositories and scripts a confined run can write.
    pub fn of_files(declared: &[File]) -> Self {
        let mut baseline = Self::default();
        baseline.declare(declared);
        baseline
    }

    fn record_checkout(&mut self) -> Result<(), String> {
        let Some(checkout) = &self.checkout else { return Ok(()) };
        self.head = Git::at(&checkout.top).commit("HEAD")?;
        self.seen = self.differing()?.into_iter().map(|file| self.with_digest(file)).collect();
        Ok(())
    }

    fn differing_or_fail(&mut self) -> BTreeSet<File> {
        self.differing().map_err(|error| self.error = Some(error)).unwrap_or_default()
    }

    /// For a look that was taken late: what has been written since `start` counts as changed.
    pub fn backdated(mut self, start: Time) -> Self {
        let mut differing = self.differing_or_fail();
        let is_recent =
            |found: fs::Metadata| found.mtime() * 1000 + found.mtime_nsec() / 1_000_000 >= start.0;
        differing.retain(|file| self.path(file).symlink_metadata().is_ok_and(is_recent));
        self.seen.retain(|(file, _)| !differing.contains(file));
        self
    }

    /// Adds files that git might not report on. One that git can see keeps its state at the start.
    pub fn declare(&mut self, files: &[File]) {
        let mut known = self.differing_or_fail();
        known.extend(self.seen.iter().map(|(file, _)| file.clone()));
        let new: Vec<_> = files
            .iter()
            .filter(|file| !known.contains(file))
            .map(|file| self.with_digest(file.clone()))
            .collect();
        self.seen.extend(new);
    }

    /// The files that are different now.
    pub fn changed(&self) -> Result<Vec<File>, String> {
        let mut changed = &self.differing()? - &self.seen.iter().map(|(file, _)| file.clone()).collect();
        let rewritten = self.seen.iter().filter(|(file, before)| digest(&self.path(file)) != *before);
        changed.extend(rewritten.map(|(file, _)| file.clone()));
        Ok(changed.into_iter().collect())
    }

    /// A baseline serves only an announcement, so one that cannot be kept is merely missed.
    pub fn save(&self, path: &Path) {
        let _ = serde_json::to_vec(self).map(|json| sys::write_private(path, &json));
    }

    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// The files that differ from the commit at the start, whether committed since, staged or untracked.
    fn differing(&self) -> Result<BTreeSet<File>, String> {
        self.error.clone().map_or(Ok(()), Err)?;
        let Some(checkout) = &self.checkout else { return Ok(BTreeSet::new()) };
        let git = Git::at(&checkout.top);
        let diff = ["diff", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=none", "-z"];
        let mut paths = match &self.head {
            Some(head) => git.paths(&[&diff[..], &[head, "--"]].concat())?,
            None => git.paths(&["ls-files", "-z"])?,
        };
        paths.extend(git.paths(&["ls-files", "--others", "--exclude-standard", "-z"])?);
        paths.retain(|path| !path.to_string_lossy().starts_with(".agent-tasks/"));
        let (count, top) = (paths.len(), checkout.top.display());
        if count > MOST_FILES {
            return Err(format!(
                "{count} files differ in {top}, and changes are told only among {MOST_FILES}"
            ));
        }
        Ok(paths.iter().map(|path| checkout.file(path)).collect())
    }

    fn path(&self, file: &File) -> PathBuf {
        match (file, &self.checkout) {
            (File::InRepository { root, path }, Some(checkout)) if checkout.root == Path::new(root) => {
                checkout.top.join(path)
            }
            (File::InRepository { .. } | File::Path(_), _) => file.key().into(),
        }
    }

    fn with_digest(&self, file: File) -> (File, Option<String>) {
        let digest = digest(&self.path(&file));
        (file, digest)
    }
}

/// Something that changes when the file at `path` does, or `None` if there is none.
pub fn digest(path: &Path) -> Option<String> {
    let found = path.symlink_metadata().ok()?;
    let content = (found.is_file() && found.len() <= HASHED_BYTES).then(|| fs::read(path).ok()).flatten();
    let stamp = || format!("{} {} {}", found.len(), found.mtime(), found.mtime_nsec());
    Some(content.map_or_else(stamp, |bytes| text::digest(&bytes)))
}
