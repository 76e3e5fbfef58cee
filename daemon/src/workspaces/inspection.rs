//! Whether a workspace holds anybody's work, and removing one that does not. Any doubt keeps it.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use board::text;

use super::deed::Cut;
use super::gc::{Keep, Why};
use crate::git::{Git, turnstile};

/// How long to wait for a repository in which worktrees are being made.
const PATIENCE: Duration = Duration::from_secs(10);

fn doubt(why: impl ToString) -> Keep {
    Why::Failed.because(why.to_string())
}

/// Passes a workspace that can be removed with nothing lost.
pub(super) fn inspect(dir: &Path, worktree: Option<&Cut>) -> Result<(), Keep> {
    if let Some(cut) = worktree {
        let git = Git::sealed(dir);
        if git.open().map_err(doubt)? != Git::sealed(&cut.repository).open().map_err(doubt)? {
            return Err(
                Why::NotOurs.because(format!("it is no longer a worktree of {}", cut.repository.display()))
            );
        }
        if git.has_own_file("locked").map_err(doubt)? {
            return Err(Why::Needed.because("it is locked; `git worktree unlock` lets it go"));
        }
        require_clean(git)?;
        require_merged(git, cut)?;
    }
    // A worker may have cloned or made repositories of its own, even where git is told not to look.
    for folder in folders(dir, false)? {
        let git = Git::sealed(&folder);
        let verdict = if is_a_checkout(&folder) && (worktree.is_none() || folder != dir) {
            require_clean(git).and_then(|()| require_pushed(git))
        } else if is_a_bare_repository(&folder) && !is_tracked(&folder.join("HEAD"), dir) {
            require_pushed(git)
        } else {
            Ok(())
        };
        verdict.map_err(|keep| {
            let place = Path::new(".").join(folder.strip_prefix(dir).unwrap_or(&folder));
            keep.code.because(format!("in the repository {}: {}", place.display(), keep.reason))
        })?;
    }
    Ok(())
}

fn is_a_checkout(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}

fn is_a_bare_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

/// Whether a checkout within `top` has `file` in git, as it would a test's fixture.
fn is_tracked(file: &Path, top: &Path) -> bool {
    let mut around = file.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    around.find(|folder| is_a_checkout(folder)).is_some_and(|checkout| {
        let ask = ["--literal-pathspecs", "ls-files", "--error-unmatch", "--"].map(OsStr::new);
        let name = file.strip_prefix(checkout).unwrap_or(file);
        Git::sealed(checkout).run(&[&ask[..], &[name.as_os_str()]].concat()).is_ok()
    })
}

fn require_clean(git: Git<'_>) -> Result<(), Keep> {
    let status = git.changes().map_err(doubt)?;
    let (untracked, changed): (Vec<&str>, Vec<&str>) =
        status.lines().partition(|line| line.starts_with("??"));
    let names =
        |lines: &[&str]| text::list(&lines.iter().filter_map(|line| line.get(3..)).collect::<Vec<_>>(), 3);
    if !changed.is_empty() {
        return Err(Why::Dirty.because(format!("changes are not committed: {}", names(&changed))));
    }
    if !untracked.is_empty() {
        return Err(Why::Untracked.because(format!("files are not in git: {}", names(&untracked))));
    }
    let files = git.run(&["ls-files", "-v", "-z"]).map_err(doubt)?;
    let unwatched = |(tag, name): &(&str, &str)| *tag != "H" && git.top().join(name).exists();
    match files.split('\0').filter_map(|entry| entry.split_once(' ')).find(unwatched) {
        Some((_, name)) => Err(Why::Dirty.because(format!("git is told to overlook changes to {name}"))),
        None => Ok(()),
    }
}

/// Looks at the commits made since the base. Its own branch and other tasks' are no proof of a merge, and
/// neither are their pushed copies.
fn require_merged(git: Git<'_>, cut: &Cut) -> Result<(), Keep> {
    let (head, on) = git.head().map_err(doubt)?;
    let mut arguments = vec!["rev-list".to_owned(), "--count".into(), head];
    arguments.extend(git.commit(&format!("refs/heads/{}", cut.branch)).map_err(doubt)?);
    // Commits that were made on no branch, and then left, are known only to this worktree's reflog.
    let moves = git
        .run(&["reflog", "--format=%gs", "--grep-reflog=^checkout: moving from [0-9a-f]\\{40,\\} ", "HEAD"])
        .map_err(doubt)?;
    let left: std::collections::BTreeSet<&str> =
        moves.lines().filter_map(|line| line.split(' ').nth(3)).collect();
    for commit in left {
        arguments.extend(git.commit(commit).map_err(doubt)?);
    }
    arguments.push("--not".into());
    arguments.extend(git.commit(&cut.base_commit).map_err(doubt)?);
    for (prefix, refs) in [("", "--branches"), ("*/", "--remotes")] {
        arguments.extend(
            on.iter().map(String::as_str).chain(["drover/*"]).map(|own| format!("--exclude={prefix}{own}")),
        );
        arguments.push(refs.into());
    }
    match git.run(&arguments).map_err(doubt)?.as_str() {
        "0" => Ok(()),
        count => Err(Why::Unmerged.because(format!(
            "{} has {} that no other branch has merged",
            on.as_ref().unwrap_or(&cut.branch),
            text::count(count, "commit")
        ))),
    }
}

fn require_pushed(git: Git<'_>) -> Result<(), Keep> {
    let tips =
        [git.commit("HEAD").map_err(doubt)?, git.commit("refs/stash").map_err(doubt)?].into_iter().flatten();
    let mut arguments = vec!["rev-list".to_owned(), "--count".into(), "--branches".into()];
    arguments.extend(tips.chain(["--not".into(), "--remotes".into()]));
    match git.run(&arguments).map_err(doubt)?.as_str() {
        "0" => Ok(()),
        count => {
            Err(Why::Unmerged.because(format!("no remote has its last {}", text::count(count, "commit"))))
        }
    }
}

/// `top` and every folder below it, following no link. With `unlock`, each is made writable on the way.
fn folders(top: &Path, unlock: bool) -> Result<Vec<PathBuf>, Keep> {
    let unreadable =
        |path: &Path, error: io::Error| doubt(format!("cannot read {}: {error}", path.display()));
    let look = |path: &Path| path.metadata().map_err(|error| unreadable(path, error));
    let own = look(top.parent().unwrap_or(top))?.dev();
    let (mut found, mut next) = (vec![top.to_owned()], 0);
    while let Some(folder) = found.get(next).cloned() {
        next += 1;
        let about = look(&folder)?;
        if about.dev() != own {
            return Err(
                Why::NotOurs.because(format!("another file system is mounted on {}", folder.display()))
            );
        }
        if unlock && about.mode() & 0o700 != 0o700 {
            let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(about.mode() | 0o700));
        }
        for entry in folder.read_dir().map_err(|error| unreadable(&folder, error))? {
            let entry = entry.map_err(|error| unreadable(&folder, error))?;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git" {
                found.push(entry.path());
            }
        }
    }
    Ok(found)
}

/// Removes a workspace that has passed `inspect`, and a worktree's branch with it.
pub(super) fn remove(dir: &Path, worktree: Option<&Cut>) -> Result<(), Keep> {
    // Some build tools leave their folders read-only.
    folders(dir, true)?;
    let Some(cut) = worktree else {
        return fs::remove_dir_all(dir).map_err(|error| doubt(format!("cannot remove it: {error}")));
    };
    let git = Git::sealed(&cut.repository);
    let (turn, began) = (git.open().and_then(|shared| turnstile(&shared)).map_err(doubt)?, Instant::now());
    while turn.try_lock().is_err() {
        if began.elapsed() > PATIENCE {
            return Err(doubt("its repository is busy"));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    // Unforced, git looks for changes once more. But then it refuses any worktree that has submodules.
    let mut arguments: Vec<&OsStr> = vec!["worktree".as_ref(), "remove".as_ref(), dir.as_ref()];
    arguments.extend(dir.join(".gitmodules").exists().then_some(OsStr::new("--force")));
    git.run(&arguments).map_err(doubt)?;
    // Git refuses if somebody has it checked out, and then it is theirs.
    let _ = git.run(&["branch", "-D", &cut.branch]);
    Ok(())
}
