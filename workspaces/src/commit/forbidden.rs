//! What drover will not commit for a worker: a secret's value, and a file that is too large for a repository.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use board::text;

use crate::git::status::Entry;
use crate::git::{Git, submodules};

const A_REPOSITORY: &str = "is a git repository of its own, whose files would be left out";
const A_SECRET: &str = "the value of a secret in it";

const LARGEST_NEW_FILE: u64 = 50 << 20;
/// Files are searched a piece at a time. The overlap is more than any variable can hold.
const PIECE: u64 = 16 << 20;
const OVERLAP: usize = 512 << 10;

/// Says how many secrets' values a text has.
pub type CountSecrets<'a> = &'a dyn Fn(&[u8]) -> usize;

/// A search of one repository, which is `within` the worktree, for what it has gained `since` a commit.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub git: Git<'a>,
    pub within: &'a Path,
    pub since: &'a str,
    /// `None` if there are no secrets.
    pub secrets_in: Option<CountSecrets<'a>>,
}

/// One version of a file in git's store.
struct Blob {
    id: String,
    size: u64,
    path: PathBuf,
}

impl Search<'_> {
    /// What is forbidden among `entries`, which are yet to be committed, and in the files of the last commit.
    pub fn in_files(self, entries: &[Entry]) -> Result<Vec<String>, String> {
        let mut faults = Vec::new();
        for entry in entries {
            faults.extend(excess_size(self.git, entry, entries)?.map(|size| self.fault(&entry.path, &size)));
        }
        let Some(secrets_in) = self.secrets_in else { return Ok(faults) };
        let mut new = entries.iter().filter(|entry| entry.committed.is_none());
        if new.any(|entry| secrets_in(entry.path.as_os_str().as_bytes()) > 0) {
            faults.push(format!("a file's name has {A_SECRET}"));
        }
        // Otherwise the next attempt would get past this by committing the file itself.
        let committed =
            self.git.paths(&["diff-tree", "-r", "-z", "--name-only", self.since, "HEAD", "--"])?;
        for path in entries.iter().map(|entry| &entry.path).chain(&committed).collect::<BTreeSet<_>>() {
            let whole = self.git.top.join(path);
            let now = match whole.symlink_metadata() {
                Ok(found) if found.is_file() => File::open(&whole).and_then(|file| count(file, secrets_in)),
                Ok(_) => Ok(secrets_in(whole.read_link().unwrap_or_default().as_os_str().as_bytes())),
                Err(_) => continue,
            };
            let now = now.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            faults.extend(self.gained_secret(path, now)?);
        }
        Ok(faults)
    }

    /// What is forbidden in any commit of the worker's own, even if a later one removes it: a push would send them all.
    /// The worker may have merged `base_now`.
    pub fn in_history(self, base_now: Option<&str>) -> Result<BTreeSet<String>, String> {
        let Self { git, within, since, secrets_in } = self;
        let own_commits = ["HEAD", "--not", since, base_now.unwrap_or(since), "--remotes", "--"];
        let blobs = blobs_of(git, &own_commits)?;
        let (large, small): (Vec<_>, Vec<_>) =
            blobs.into_iter().partition(|blob| blob.size > LARGEST_NEW_FILE);
        let mut faults = self.secrets_among(small, &own_commits)?;
        for blob in large {
            let known =
                git.with_path(&self.at_start(&blob.path)).ask(&["rev-parse", "--verify", "--quiet"])?;
            faults.extend(known.is_none().then(|| self.fault(&blob.path, &too_large(blob.size))));
        }
        // Each change is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", and then its path.
        let changes = git.paths(&["diff-index", "-z", "--ignore-submodules=dirty", since, "--"])?;
        for [change, path] in changes.as_chunks().0 {
            let (change, folder, within) = (change.to_string_lossy(), git.top.join(path), &within.join(path));
            let [was, "160000", old, ..] = change.split(' ').collect::<Vec<_>>()[..] else { continue };
            if was == ":160000" && Git::at(&folder).commit(old).is_ok_and(|found| found.is_some()) {
                faults.extend(
                    Search { git: Git::at(&folder), within, since: old, secrets_in }.in_history(None)?,
                );
            } else if was != ":160000" && !submodules::is_listed(git, path)? {
                faults.insert(format!("{} {A_REPOSITORY}", name(within)));
            }
        }
        Ok(faults)
    }

    /// The secrets in all that `commits` add, which are given as to `git rev-list`.
    pub fn secrets_in_commits(self, commits: &[&str]) -> Result<BTreeSet<String>, String> {
        if self.secrets_in.is_none() {
            return Ok(BTreeSet::new());
        }
        self.secrets_among(blobs_of(self.git, commits)?, commits)
    }

    /// Those in the blobs `small`, and in the messages, authors and names of files of `commits`.
    fn secrets_among(self, mut small: Vec<Blob>, commits: &[&str]) -> Result<BTreeSet<String>, String> {
        let mut faults = BTreeSet::new();
        let Some(secrets_in) = self.secrets_in else { return Ok(faults) };
        let log = [&["log", "--format=%an %ae%n%B", "--name-only", "--no-renames"][..], commits].concat();
        if secrets_in(&self.git.bytes(&log, &[])?) > 0 {
            faults.insert(format!("a commit's message or a file's name has {A_SECRET}"));
        }
        while !small.is_empty() {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(blob) = small.pop_if(|_| size < PIECE) {
                size += blob.size + 1;
                batch.push(blob);
            }
            let ids: String = batch.iter().map(|blob| format!("{}\n", blob.id)).collect();
            // Each blob comes after a line with its id, and before a newline.
            let printed = self.git.bytes(&["cat-file", "--batch=%(objectname)"], ids.as_bytes())?;
            let mut start = 0;
            for blob in &batch {
                let content = start + blob.id.len() + 1..start + blob.id.len() + 1 + blob.size as usize;
                start = content.end + 1;
                let now = secrets_in(printed.get(content).ok_or("git printed less of a file than it has")?);
                faults.extend(self.gained_secret(&blob.path, now)?);
            }
        }
        Ok(faults)
    }

    /// The fault of the file at `path`, if the secrets that it has `now` are more than it had.
    fn gained_secret(self, path: &Path, now: usize) -> Result<Option<String>, String> {
        let Some(secrets_in) = self.secrets_in.filter(|_| now > 0) else { return Ok(None) };
        // Git-crypt is there to keep secrets in a repository.
        if filter_of(self.git, path)?.starts_with("git-crypt") {
            return Ok(None);
        }
        let had = self.git.with_path(&self.at_start(path)).output(&["cat-file", "--filters"], &[])?;
        let had = count(&had.stdout[..], secrets_in).map_err(|error| error.to_string())?;
        Ok((now > had).then(|| self.fault(path, A_SECRET)))
    }

    /// Git's name for the file at `path` as it was.
    fn at_start(self, path: &Path) -> OsString {
        [self.since.as_ref(), path.as_os_str()].join(":".as_ref())
    }

    fn fault(self, path: &Path, what: &str) -> String {
        format!("{} has {what}", name(&self.within.join(path)))
    }
}

pub fn name(path: &Path) -> String {
    text::line(&path.to_string_lossy(), 200)
}

fn blobs_of(git: Git<'_>, commits: &[&str]) -> Result<Vec<Blob>, String> {
    let objects = git.bytes(&[&["rev-list", "--objects"], commits].concat(), &[])?;
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let listed = git
        .bytes(&["cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)"], &objects)?;
    let blob = |line: &[u8]| {
        let mut fields = line.strip_prefix(b"blob ")?.splitn(3, |&byte| byte == b' ');
        let id = str::from_utf8(fields.next()?).ok()?.to_owned();
        let size = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
        Some(Blob { id, size, path: OsStr::from_bytes(fields.next()?).into() })
    };
    Ok(listed.split(|&byte| byte == b'\n').filter_map(blob).collect())
}

fn too_large(size: u64) -> String {
    format!("{}, and a new file may have {}", text::rough_size(size), text::size(LARGEST_NEW_FILE))
}

fn count(mut content: impl Read, secrets_in: CountSecrets<'_>) -> io::Result<usize> {
    let (mut piece, mut found) = (Vec::new(), 0);
    while content.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
        found += secrets_in(&piece);
        piece.drain(..piece.len().saturating_sub(OVERLAP));
    }
    Ok(found)
}

/// The size of `entry`, in words, if it is new and past the limit. `all` are the entries beside it.
fn excess_size(git: Git<'_>, entry: &Entry, all: &[Entry]) -> Result<Option<String>, String> {
    let size = git.top.join(&entry.path).symlink_metadata().map_or(0, |found| found.len());
    // Git LFS keeps only a pointer in the repository.
    if size <= LARGEST_NEW_FILE || entry.committed.is_some() || filter_of(git, &entry.path)? == "lfs" {
        return Ok(None);
    }
    let id = git.with_path(&entry.path).run(&["hash-object", "--"])?;
    let renamed = all.iter().any(|other| other.committed.as_ref() == Some(&id));
    Ok((!renamed).then(|| too_large(size)))
}

fn filter_of(git: Git<'_>, path: &Path) -> Result<String, String> {
    let said = git.with_path(path).run(&["check-attr", "-z", "filter", "--"])?;
    Ok(said.split('\0').nth(2).unwrap_or_default().to_owned())
}
