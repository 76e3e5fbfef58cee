//! The files that `setup` and `verify` wrote in a worktree. They are no part of a result until a worker changes them.
//!
//! The state of the worktree is stored before either command starts. So what one wrote can be told even if it was
//! killed with its keeper: the next launch ends the recording before its worker starts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::Durability;

use crate::git::Git;
use crate::git::status::{self, Entry, Kind};
use crate::manifest::BY_PRODUCTS_EXTENSION;
use crate::{Preparation, changes};

/// Each path below the worktree's top, with its fingerprint.
type Fingerprints = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct ByProductRecord {
    files: Fingerprints,
    /// What was uncommitted when the command that is being recorded began.
    before: Option<Fingerprints>,
    /// That command is `verify`.
    checking: bool,
    /// Those of the `files` that were as committed until a `verify` wrote them.
    by_a_check: BTreeSet<String>,
    /// The files whose changes one of the commands told git to overlook.
    overlooked: BTreeSet<String>,
}

impl ByProductRecord {
    /// Whether `entry`, of the repository `within` the worktree at `top`, is as a command left it.
    pub fn has(&self, top: &Path, within: &Path, entry: &Entry) -> bool {
        let path = within.join(&entry.path);
        let known = self.files.get(&*path.to_string_lossy());
        known.is_some_and(|known| is_unclaimed(known, &fingerprint(&top.join(&path), entry)))
    }
}

pub struct ByProducts(PathBuf);

impl ByProducts {
    pub fn of(preparation: &Preparation) -> Self {
        Self::beside(&preparation.manifest)
    }

    pub fn beside(manifest: &Path) -> Self {
        Self(manifest.with_extension(BY_PRODUCTS_EXTENSION))
    }

    pub fn read(&self) -> Result<ByProductRecord, String> {
        match fs::read(&self.0).and_then(|json| Ok(serde_json::from_slice(&json)?)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(ByProductRecord::default()),
            read => read.map_err(|error| format!("cannot read {}: {error}", self.0.display())),
        }
    }

    /// Whatever is written in the worktree at `top` from now on is a by-product, of `verify` if it is `checking`.
    pub fn begin_recording(&self, top: &Path, checking: bool) -> Result<(), String> {
        self.undo_checks(top)?;
        self.write(&ByProductRecord { before: Some(fingerprints(top)?), checking, ..self.read()? })
    }

    /// This does nothing unless a recording has begun.
    pub fn end_recording(&self, top: &Path) -> Result<(), String> {
        let mut record = self.read()?;
        let Some(before) = record.before.take() else { return Ok(()) };
        let mut files = fingerprints(top)?;
        files.retain(|path, _| match before.get(path) {
            // A worker's file stays the worker's, though a command has touched it since.
            Some(was) => record.files.get(path).is_some_and(|known| is_unclaimed(known, was)),
            None => true,
        });
        let by_this_check = files.keys().filter(|path| record.checking && !before.contains_key(*path));
        record.by_a_check.extend(by_this_check.cloned());
        record.overlooked = overlooked(top)?.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        self.write(&ByProductRecord { files, ..record })
    }

    /// Puts back the tracked files that a `verify` rewrote, as a formatter does. They are in no commit, so the next
    /// check would otherwise pass on what the result does not have.
    pub fn undo_checks(&self, top: &Path) -> Result<(), String> {
        self.end_recording(top)?;
        let record = self.read()?;
        for status in if record.by_a_check.is_empty() { Vec::new() } else { status::statuses(top)? } {
            let is_by_a_check = |entry: &&Entry| {
                entry.kind == Kind::Tracked
                    && entry.committed.is_some()
                    && record.by_a_check.contains(&*status.within.join(&entry.path).to_string_lossy())
                    && record.has(top, &status.within, entry)
            };
            let restore =
                ["--literal-pathspecs", "restore", "-SW", "--pathspec-from-file=-", "--pathspec-file-nul"];
            let paths = status.entries.iter().filter(is_by_a_check).map(|entry| &entry.path);
            Git::at(&top.join(&status.within)).run_on(&restore, paths)?;
        }
        Ok(())
    }

    /// Has git look again at the files that the worker told it to overlook, so that their changes are committed.
    pub fn reveal_hidden_changes(&self, top: &Path) -> Result<(), String> {
        let (known, mut paths) = (self.read()?.overlooked, overlooked(top)?);
        paths.retain(|path| !known.contains(&*path.to_string_lossy()));
        let update = |option| Git::at(top).run_on(&["update-index", option, "-z", "--stdin"], paths.iter());
        update("--no-assume-unchanged").and_then(|()| update("--no-skip-worktree"))
    }

    /// The worktree is being made anew.
    pub fn forget(&self) {
        let _ = fs::remove_file(&self.0);
    }

    fn write(&self, record: &ByProductRecord) -> Result<(), String> {
        let draft = self.0.with_extension("draft");
        let write =
            || sys::replace_private(&self.0, &draft, &serde_json::to_vec(record)?, Durability::PowerLoss);
        write().map_err(|error| format!("cannot write {}: {error}", self.0.display()))
    }
}

/// The files that are marked `assume-unchanged` or `skip-worktree`, but for those that a sparse checkout leaves out.
fn overlooked(top: &Path) -> Result<Vec<PathBuf>, String> {
    let listed = Git::at(top).bytes(&["ls-files", "-v", "-z"], &[])?;
    let marked = listed.split(|&byte| byte == 0).filter_map(|entry| {
        let path = Path::new(OsStr::from_bytes(entry.get(2..)?));
        let is_there = || top.join(path).symlink_metadata().is_ok();
        (entry[0] == b'h' || (entry[0].eq_ignore_ascii_case(&b's') && is_there())).then(|| path.to_owned())
    });
    Ok(marked.collect())
}

fn fingerprints(top: &Path) -> Result<Fingerprints, String> {
    let mut found = Fingerprints::new();
    for status in status::statuses(top)? {
        for entry in &status.entries {
            let path = status.within.join(&entry.path);
            found.insert(path.to_string_lossy().into_owned(), fingerprint(&top.join(path), entry));
        }
    }
    Ok(found)
}

/// A worker claims a by-product by changing it, or with `git add`. Drover itself unstages one before it commits.
fn is_unclaimed(known: &str, now: &str) -> bool {
    known == now || now.strip_prefix('.').is_some_and(|rest| known.get(1..) == Some(rest))
}

/// It starts with git's letter for how the file is staged.
fn fingerprint(path: &Path, entry: &Entry) -> String {
    let content = match entry.kind {
        Kind::Repository | Kind::Submodule { .. } => Git::at(path).commit("HEAD").ok().flatten(),
        Kind::Tracked | Kind::Untracked | Kind::Conflicted => changes::digest(path),
    };
    let executable = path.symlink_metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
    format!("{} {executable} {}", char::from(entry.staged), content.unwrap_or_default())
}
