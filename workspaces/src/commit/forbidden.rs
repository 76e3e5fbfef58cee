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

pub const A_SECRET: &str = "the value of a secret in it";

const LARGEST_NEW_FILE: u64 = 50 << 20;
/// Files are searched a piece at a time. The overlap is more than any variable can hold.
const PIECE: u64 = 16 << 20;
const OVERLAP: usize = 512 << 10;

/// Says how many secrets' values a text has.
pub type CountSecrets<'a> = &'a dyn Fn(&[u8]) -> usize;

/// Whether the file at `path` has a secret's value more often than it had in the commit `since`.
pub fn gains_a_secret(
    git: Git<'_>,
    path: &Path,
    since: &str,
    secrets_in: CountSecrets<'_>,
) -> Result<bool, String> {
    let whole = git.top().join(path);
    let Ok(found) = whole.symlink_metadata() else { return Ok(false) };
    let now = match found.is_file() {
        true => File::open(&whole).and_then(|file| count(file, secrets_in)),
        false => Ok(secrets_in(whole.read_link().unwrap_or_default().as_os_str().as_bytes())),
    };
    let now = now.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    is_a_gain(git, path, now, since, secrets_in)
}

/// Git's name for the file at `path` in `commit`.
fn in_commit(commit: &str, path: &Path) -> OsString {
    [commit.as_ref(), path.as_os_str()].join(":".as_ref())
}

fn is_a_gain(
    git: Git<'_>,
    path: &Path,
    now: usize,
    since: &str,
    secrets_in: CountSecrets<'_>,
) -> Result<bool, String> {
    // Git-crypt is there to keep secrets in a repository.
    if now == 0 || filter_of(git, path)?.starts_with("git-crypt") {
        return Ok(false);
    }
    let had = git.output(&["cat-file".into(), "--filters".into(), in_commit(since, path)], &[])?;
    Ok(now > count(&had.stdout[..], secrets_in).map_err(|error| error.to_string())?)
}

/// One version of a file in git's store.
struct Blob {
    id: String,
    size: u64,
    path: PathBuf,
}

/// What is forbidden in any commit of the worker's own, even if a later one removes it: a push would send them all.
/// The repository is `within` the worktree at `top`. It began at the commit `since`, and may have merged `base_now`.
pub fn in_history(
    top: &Path,
    within: &Path,
    since: &str,
    base_now: Option<&str>,
    secrets_in: Option<CountSecrets<'_>>,
) -> Result<BTreeSet<String>, String> {
    let folder = top.join(within);
    let git = Git::at(&folder);
    let own_commits = ["HEAD", "--not", since, base_now.unwrap_or(since), "--remotes", "--"];
    let name = |path: &Path| text::line(&within.join(path).to_string_lossy(), 200);
    let mut faults = forbidden_blobs(git, &own_commits, since, secrets_in, name)?;
    if let Some(secrets_in) = secrets_in {
        let told = git.bytes(
            &[&["log", "--format=%B", "--name-only", "--no-renames"][..], &own_commits].concat(),
            &[],
        )?;
        faults.extend(
            (secrets_in(&told) > 0).then(|| format!("a commit's message or a file's name has {A_SECRET}")),
        );
    }
    // Each change is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", and then its path.
    let changes = git.bytes(&["diff-index", "-z", "--ignore-submodules=dirty", since, "--"], &[])?;
    for [change, path] in changes.split(|&byte| byte == 0).collect::<Vec<_>>().as_chunks().0 {
        let (change, path) = (String::from_utf8_lossy(change), Path::new(OsStr::from_bytes(path)));
        let [was, "160000", old, ..] = change.split(' ').collect::<Vec<_>>()[..] else { continue };
        if was == ":160000" && Git::at(&folder.join(path)).commit(old).is_ok_and(|found| found.is_some()) {
            faults.extend(in_history(top, &within.join(path), old, None, secrets_in)?);
        } else if was != ":160000" && !submodules::is_listed(git, path)? {
            faults.insert(format!(
                "{} is a git repository of its own, whose files would be left out",
                name(path)
            ));
        }
    }
    Ok(faults)
}

fn forbidden_blobs(
    git: Git<'_>,
    commits: &[&str],
    since: &str,
    secrets_in: Option<CountSecrets<'_>>,
    name: impl Fn(&Path) -> String,
) -> Result<BTreeSet<String>, String> {
    let (large, mut small): (Vec<_>, Vec<_>) =
        blobs_of(git, commits)?.into_iter().partition(|blob| blob.size > LARGEST_NEW_FILE);
    let fault = |blob: &Blob, what: &str| format!("{} has {what}", name(&blob.path));
    let mut faults = BTreeSet::new();
    for blob in large {
        let known = git.ask(&[
            "rev-parse".into(),
            "--verify".into(),
            "--quiet".into(),
            in_commit(since, &blob.path),
        ])?;
        faults.extend(known.is_none().then(|| fault(&blob, &too_large(blob.size))));
    }
    let Some(secrets_in) = secrets_in else { return Ok(faults) };
    while !small.is_empty() {
        let (mut batch, mut size) = (Vec::new(), 0);
        while let Some(blob) = small.pop_if(|_| size < PIECE) {
            size += blob.size + 1;
            batch.push(blob);
        }
        let ids: String = batch.iter().map(|blob| format!("{}\n", blob.id)).collect();
        // Each blob comes after a line with its id, and before a newline.
        let printed = git.bytes(&["cat-file", "--batch=%(objectname)"], ids.as_bytes())?;
        let mut start = 0;
        for blob in &batch {
            let content = start + blob.id.len() + 1..start + blob.id.len() + 1 + blob.size as usize;
            start = content.end + 1;
            let now = secrets_in(printed.get(content).ok_or("git printed less of a file than it has")?);
            faults.extend(is_a_gain(git, &blob.path, now, since, secrets_in)?.then(|| fault(blob, A_SECRET)));
        }
    }
    Ok(faults)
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
pub fn excess_size(git: Git<'_>, entry: &Entry, all: &[Entry]) -> Result<Option<String>, String> {
    let size = git.top().join(&entry.path).symlink_metadata().map_or(0, |found| found.len());
    // Git LFS keeps only a pointer in the repository.
    if size <= LARGEST_NEW_FILE || entry.committed.is_some() || filter_of(git, &entry.path)? == "lfs" {
        return Ok(None);
    }
    let id = git.run(&["hash-object".as_ref(), "--".as_ref(), entry.path.as_os_str()])?;
    let renamed = all.iter().any(|other| other.committed.as_ref() == Some(&id));
    Ok((!renamed).then(|| too_large(size)))
}

fn filter_of(git: Git<'_>, path: &Path) -> Result<String, String> {
    let said =
        git.run(&[&["check-attr", "-z", "filter", "--"].map(OsStr::new)[..], &[path.as_os_str()]].concat())?;
    Ok(said.split('\0').nth(2).unwrap_or_default().to_owned())
}
