//! The time for which a workspace is open to confined processes, and the record by which it is put right afterwards.
//!
//! The record is written before any of them starts. So if all of a run is killed, whoever next uses the workspace can settle it.
//! Runs that share a folder share its record, and each holds a lock on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use board::text;
use serde::{Deserialize, Serialize};

use super::disarm::{self, GitEntry};
use super::import::PrivateGit;
use super::settings::Settings;
use crate::git::command::names;
use crate::git::working_tree::git_folder_of;
use crate::git::{Git, guards};

/// Where a sandbox has the objects that it borrows.
const BORROWED: &str = "/run/drover/git";
/// Each costs a mount or two.
const MOST_REPOSITORIES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkspaceKind {
    /// A worktree that drover made. With no `branch`, no commit that is made there is kept.
    Worktree { branch: Option<String> },
    /// A folder that drover made, so any repository in it is a run's.
    Scratch,
    /// A folder of the user's, whose repositories are only read.
    Folder,
}

/// What a sandbox must have at a path.
pub enum GitMount {
    /// A folder of drover's, which it may write to.
    Private(PathBuf),
    ReadOnly(PathBuf),
    /// A file with this in it.
    Content(String),
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    dir: PathBuf,
    trusted: BTreeSet<GitEntry>,
    /// The bare repositories among the project's own files, each with its [`disarm::fingerprint`].
    tracked: BTreeMap<PathBuf, String>,
    exports: Vec<PrivateGit>,
}

pub struct Exposure {
    pub mounts: Vec<(PathBuf, GitMount)>,
    checkouts: Vec<(PathBuf, PathBuf)>,
    record: PathBuf,
    lock: File,
}

impl Exposure {
    /// Where the record of `dir` is, among `records`.
    pub fn record_of(records: &Path, dir: &Path) -> PathBuf {
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.into());
        records.join(text::digest(dir.as_os_str().as_bytes()))
    }

    /// Gets `dir`, which is canonical, ready for a sandbox. `private` is where its private git folders are kept.
    /// Unless the sandbox `can_mount`, it finds the objects that it borrows where they are.
    pub fn begin(
        dir: &Path,
        kind: &WorkspaceKind,
        private: &Path,
        records: &Path,
        can_mount: bool,
    ) -> Result<Self, String> {
        let path = Self::record_of(records, dir);
        let failed = |error| format!("cannot write {}: {error}", path.display());
        settle(&path)?;
        // Nobody may settle or read the record between its making and its locking.
        let turn = sys::create_private_dir(records).and_then(|()| File::open(records)).map_err(failed)?;
        let (mut record, mut mounts) = (Record { dir: dir.into(), ..Record::default() }, Vec::new());
        let mut checkouts = Vec::new();
        if let WorkspaceKind::Worktree { branch } = kind {
            record.add_checkout(dir, branch.as_deref(), (private, can_mount), &mut mounts)?;
            checkouts = record.exports.iter().map(|it| (it.top.clone(), it.folder.join(&it.own))).collect();
            record.exports.retain(|_| branch.is_some());
        }
        let lock = loop {
            if *kind == WorkspaceKind::Folder {
                turn.lock().map_err(failed)?;
            }
            let lock = sys::open_private(&path)
                .and_then(|lock| lock.lock_shared().map(|()| lock))
                .map_err(failed)?;
            if lock.metadata().map_err(failed)?.nlink() > 0 {
                break lock;
            }
        };
        match read(&path) {
            // What has appeared since the first of these runs began may be that run's.
            Some(shared) if *kind == WorkspaceKind::Folder => record = shared,
            Some(_) | None => {
                if *kind == WorkspaceKind::Folder {
                    record.trusted = disarm::entries_in(dir, false);
                }
                let json = serde_json::to_vec(&record)
                    .map_err(|error| format!("cannot keep a record of {}: {error}", dir.display()))?;
                lock.set_len(0).and_then(|()| (&lock).write_all(&json)).map_err(failed)?;
                if !record.exports.is_empty() {
                    lock.sync_all().and_then(|()| turn.sync_all()).map_err(failed)?;
                }
            }
        }
        if *kind == WorkspaceKind::Folder {
            mounts.extend(Self::read_only(dir, &record.trusted)?);
        }
        Ok(Self { mounts, checkouts, record: path, lock })
    }

    /// The top of each checkout that has a private git folder, with its own part of that.
    pub fn checkouts(&self) -> &[(PathBuf, PathBuf)] {
        &self.checkouts
    }

    /// The mounts that let a sandbox read the repositories of the folder `dir`, without their credentials.
    fn read_only(dir: &Path, entries: &BTreeSet<GitEntry>) -> Result<Vec<(PathBuf, GitMount)>, String> {
        // A worktree's or a submodule's git folder lies elsewhere.
        let shared = git_folder_of(dir).canonicalize().ok().filter(|shared| !shared.starts_with(dir));
        let elsewhere = shared.map(|shared| disarm::entries_in(&shared, false)).unwrap_or_default();
        let mut mounts = Vec::new();
        for entry in entries
            .iter()
            .chain(&elsewhere)
            .filter(|entry| GitEntry::at(entry.path.clone()).as_ref() == Some(entry))
        {
            if entry.path.is_symlink() {
                return Err(format!(
                    "{} is a symbolic link, which a sandbox cannot keep from being replaced",
                    entry.path.display()
                ));
            }
            mounts.extend(Self::hiding_credentials(&entry.path));
            if mounts.len() > MOST_REPOSITORIES * 2 {
                return Err(format!(
                    "{} holds more than {MOST_REPOSITORIES} git repositories; work in a folder below it",
                    dir.display()
                ));
            }
        }
        Ok(mounts)
    }

    /// The mounts that let a sandbox read the git folder, or the `.git` file, at `path`.
    pub fn hiding_credentials(path: &Path) -> Vec<(PathBuf, GitMount)> {
        let files = ["config", "config.worktree"]
            .map(|name| path.join(name))
            .into_iter()
            .filter(|file| file.is_file());
        let cover = |file: PathBuf| {
            let kept = Settings::in_file(&file).unwrap_or_default().for_a_sandbox().to_file();
            (file, GitMount::Content(kept))
        };
        files.map(cover).chain([(path.into(), GitMount::ReadOnly(path.into()))]).collect()
    }

    /// For when its processes are gone. Returns what the run's log should say.
    pub fn end(self) -> Result<Vec<String>, String> {
        let said = read(&self.record).unwrap_or_default().put_right()?;
        if self.lock.try_lock().is_ok() {
            let _ = fs::remove_file(&self.record);
        }
        Ok(said)
    }
}

fn read(record: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(record).ok()?).ok()
}

/// Does what the end of an exposure would have, if `record` is of one that was cut short.
pub fn settle(record: &Path) -> Result<(), String> {
    let Some(lock) = File::open(record).ok().filter(|lock| lock.try_lock().is_ok()) else { return Ok(()) };
    if lock.metadata().is_ok_and(|found| found.nlink() == 0) {
        return Ok(());
    }
    Exposure { mounts: Vec::new(), checkouts: Vec::new(), record: record.into(), lock }.end().map(drop)
}

impl Record {
    /// Gives the checkout at `top` a private git folder, and each of its submodules too.
    fn add_checkout(
        &mut self,
        top: &Path,
        branch: Option<&str>,
        (private, can_mount): (&Path, bool),
        mounts: &mut Vec<(PathBuf, GitMount)>,
    ) -> Result<(), String> {
        let (git, name) = (Git::at(top).unguarded(), &text::digest(top.as_os_str().as_bytes())[..16]);
        let borrowed = Path::new(BORROWED).join(name);
        let found_at = if can_mount { borrowed.clone() } else { git.open()? };
        let checkout = PrivateGit::import(top, private.join(name), &found_at, branch)?;
        let (shared, own) = (checkout.shared.clone(), checkout.shared.join(&checkout.own));
        if top == self.dir {
            guards::mark(&own, shared.parent().filter(|_| shared.ends_with(".git")).unwrap_or(&shared))?;
        }
        let lent = fs::read_to_string(shared.join("objects/info/alternates")).unwrap_or_default();
        let lent = lent
            .lines()
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
            .map(|folder| (folder.clone(), folder));
        let objects = ["objects", "lfs/objects"].map(|name| (borrowed.join(name), shared.join(name)));
        let read_only = objects.into_iter().chain(lent).chain([(top.join(".git"), top.join(".git"))]);
        mounts.extend(
            read_only
                .filter(|(_, source)| source.exists())
                .map(|(at, source)| (at, GitMount::ReadOnly(source))),
        );
        mounts.push((shared, GitMount::Private(checkout.folder.clone())));
        self.trusted.extend(GitEntry::at(top.join(".git")));
        self.exports.push(checkout);

        let listed = git.bytes(&["ls-files", "--stage", "-z"], &[])?;
        let paths =
            listed.split(|&byte| byte == 0).filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
        let bare = paths
            .filter_map(|path| path.strip_suffix(b"/HEAD"))
            .map(|path| top.join(OsStr::from_bytes(path)));
        let bare = bare.filter(|folder| folder.canonicalize().is_ok_and(|real| real == *folder));
        self.tracked.extend(bare.map(|folder| (folder.clone(), disarm::fingerprint(&folder))));

        // Git goes into whatever the index calls a submodule, so a run must not be able to put its own repository there.
        let gitlinks = listed.split(|&byte| byte == 0).filter(|entry| entry.starts_with(b"160000"));
        for path in gitlinks.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1)) {
            let folder = top.join(OsStr::from_bytes(path));
            if folder.canonicalize().is_ok_and(|real| real == folder && real.is_dir()) {
                let is_drovers = folder.join(".git").is_file()
                    && git_folder_of(&folder)
                        .canonicalize()
                        .is_ok_and(|its| its.starts_with(own.join("modules")));
                if is_drovers {
                    self.add_checkout(&folder, None, (private, can_mount), mounts)?;
                } else {
                    mounts.push((folder.clone(), GitMount::ReadOnly(folder)));
                }
            }
        }
        Ok(())
    }

    fn put_right(&self) -> Result<Vec<String>, String> {
        if !self.dir.is_dir() {
            return Ok(Vec::new());
        }
        let (disarmed, mut said) = (disarm::disarm(&self.dir, &self.trusted, &self.tracked)?, Vec::new());
        if !disarmed.is_empty() {
            said.push(format!(
                "the hooks, settings and links that the run left for git are set aside, in {}",
                names(&disarmed)
            ));
        }
        for checkout in self.exports.iter().rev().filter(|checkout| checkout.shared.is_dir()) {
            // A git that was stopped with the run says nothing of the commits.
            let Err(why) = checkout.export().or_else(|_| checkout.export()) else {
                said.extend(
                    checkout
                        .keep_side_work()
                        .unwrap_or_else(|why| vec![format!("its other branches are not kept: {why}")]),
                );
                continue;
            };
            if let Some(shortage) = sys::shortage_near(&[&checkout.shared]) {
                return Err(format!("{shortage}: {why}"));
            }
            said.push(format!(
                "the commits that the run made in {} are not taken, though its files are: {why}",
                checkout.top.display()
            ));
        }
        Ok(said)
    }
}
