//! Whether a workspace holds anybody's work, and removing one that does not. Any doubt keeps it.

mod commits;
pub(super) mod contents;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use board::text;

use super::deed::Cut;
use super::gc::{Keep, Why};
use crate::git::{Git, turnstile};
use commits::GitFolder;

/// How long to wait for a repository in which worktrees are being made.
const PATIENCE: Duration = Duration::from_secs(10);

fn doubt(why: impl ToString) -> Keep {
    Why::Failed.because(why.to_string())
}

/// A task's worktree that has passed inspection.
pub(super) struct Worktree {
    /// The repository's git folder.
    shared: PathBuf,
    branch: String,
    /// Where the branch stood, unless it had been deleted.
    tip: Vec<String>,
    has_submodules: bool,
}

/// Passes a workspace that can be removed with nothing lost.
pub(super) fn inspect(dir: &Path, cut: Option<&Cut>) -> Result<Option<Worktree>, Keep> {
    let dir = &dir.canonicalize().map_err(doubt)?;
    let Some(cut) = cut else { return inspect_repositories_in(dir, None).map(|()| None) };
    let git = Git::sealed(dir);
    let (shared, own) = (git.open().map_err(doubt)?, git.own_folder().map_err(doubt)?);
    // A repository that was moved is known again once `git worktree repair` has been run.
    if shared == own
        || (cut.repository.exists() && shared != Git::sealed(&cut.repository).open().map_err(doubt)?)
    {
        return Err(
            Why::NotOurs.because(format!("it is no longer a worktree of {}", cut.repository.display()))
        );
    }
    if own.join("locked").try_exists().map_err(doubt)? {
        return Err(Why::Needed.because("it is locked; `git worktree unlock` lets it go"));
    }
    let tip = GitFolder(&shared).commits(&[format!("refs/heads/{}", cut.branch)])?;
    require_clean(git)?;
    GitFolder(&own).require_merged(cut)?;
    inspect_repositories_in(dir, Some(dir))?;
    // These are here whether or not the submodules are still checked out.
    let modules = own.join("modules");
    let has_submodules = modules.try_exists().map_err(doubt)?;
    for folder in if has_submodules { contents::folders(&modules)? } else { Vec::new() } {
        if is_a_git_folder(&folder) {
            let name = folder.strip_prefix(&modules).unwrap_or(&folder);
            let copy = Some(shared.join("modules").join(name)).filter(|copy| is_a_git_folder(copy));
            let verdict = GitFolder(&folder).require_pushed(dir, copy.as_deref().map(GitFolder));
            verdict.map_err(within("submodule", name))?;
        }
    }
    Ok(Some(Worktree { shared, branch: cut.branch.clone(), tip, has_submodules }))
}

/// A worker may have cloned or made repositories of its own, even where git is told not to look. The checkout
/// `known` has been inspected.
fn inspect_repositories_in(dir: &Path, known: Option<&Path>) -> Result<(), Keep> {
    for folder in contents::folders(dir)?.iter().filter(|folder| Some(folder.as_path()) != known) {
        let verdict = if is_a_checkout(folder) {
            inspect_checkout(Git::sealed(folder), dir)
        } else if is_a_git_folder(folder) && !is_tracked(&folder.join("HEAD"), dir) {
            GitFolder(folder).require_pushed(dir, None)
        } else {
            Ok(())
        };
        let place = folder.parent().filter(|_| folder.ends_with(".git")).unwrap_or(folder);
        verdict
            .map_err(within("repository", &Path::new(".").join(place.strip_prefix(dir).unwrap_or(place))))?;
    }
    Ok(())
}

/// A git folder that goes with the workspace is inspected where it lies, and any other stays. But git soon forgets
/// what it kept for a worktree that has gone.
fn inspect_checkout(git: Git<'_>, workspace: &Path) -> Result<(), Keep> {
    require_clean(git)?;
    let (shared, own) = (git.open().map_err(doubt)?, git.own_folder().map_err(doubt)?);
    if shared != own && !shared.starts_with(workspace) {
        GitFolder(&own).require_shared(None)
    } else {
        Ok(())
    }
}

fn within(kind: &str, place: &Path) -> impl Fn(Keep) -> Keep {
    move |keep| keep.code.because(format!("in the {kind} {}: {}", place.display(), keep.reason))
}

fn is_a_checkout(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}

/// One that is too damaged for git to open counts too, and so is kept.
fn is_a_git_folder(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    folder.join("objects").is_dir() && has("HEAD") && (has("refs") || has("packed-refs"))
}

/// Whether a checkout within `top` has `file` in git, as it would a test's fixture. If git fails, it has not.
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
    // Each entry is a tag, a mode, an object and a stage, and after a tab the path.
    for entry in git.bytes(&["ls-files", "-v", "--stage", "-z"], &[]).map_err(doubt)?.split(|&byte| byte == 0)
    {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
        let name = Path::new(OsStr::from_bytes(&entry[tab + 1..]));
        let path = git.top().join(name);
        if !entry.starts_with(b"H") && path.symlink_metadata().is_ok() {
            return Err(Why::Dirty.because(format!("git is told to overlook changes to {}", name.display())));
        }
        if entry.starts_with(b"H 160000")
            && path.is_dir()
            && !is_a_checkout(&path)
            && contents::has_files(&path)?
        {
            let reason = format!(
                "files are not in git: those in {}, a submodule that is not checked out",
                name.display()
            );
            return Err(Why::Untracked.because(reason));
        }
    }
    Ok(())
}

fn take_turn(shared: &Path) -> Result<File, Keep> {
    let (turn, began) = (turnstile(shared).map_err(doubt)?, Instant::now());
    while turn.try_lock().is_err() {
        if began.elapsed() > PATIENCE {
            return Err(doubt("its repository is busy"));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(turn)
}

/// Removes a workspace that has passed `inspect`, and a worktree's branch with it.
pub(super) fn remove(dir: &Path, worktree: Option<&Worktree>) -> Result<(), Keep> {
    contents::unlock(dir)?;
    let Some(Worktree { shared, branch, tip, has_submodules }) = worktree else {
        return fs::remove_dir_all(dir).map_err(|error| doubt(format!("cannot remove it: {error}")));
    };
    let _turn = take_turn(shared)?;
    if GitFolder(shared).commits(&[format!("refs/heads/{branch}")])? != *tip {
        return Err(Why::Recent.because(format!("{branch} has just changed")));
    }
    // Unforced, git looks for changes once more. But then it refuses any worktree that has submodules.
    let mut arguments = ["--git-dir=.", "worktree", "remove"].map(OsStr::new).to_vec();
    arguments.extend((*has_submodules || dir.join(".gitmodules").exists()).then_some(OsStr::new("--force")));
    let git = Git::sealed(shared);
    git.run(&[&arguments[..], &[dir.as_os_str()]].concat()).map_err(doubt)?;
    // Git refuses if somebody has it checked out, and then it is theirs.
    let _ = git.run(&["--git-dir=.", "branch", "-D", branch]);
    Ok(())
}
