//! Whether a workspace holds anybody's work, and removing one that does not. Any doubt keeps it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use board::text;

use super::commits::GitFolder;
use super::{KeepCode, KeepReason, contents};
use crate::WorktreeInfo;
use crate::commit::by_products::ByProducts;
use crate::git::remote::Remote;
use crate::git::{Git, status, worktree_lock};

/// How long to wait for a repository in which worktrees are being made.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// A task's worktree that has passed inspection.
pub struct Worktree {
    /// The repository's git folder.
    shared: PathBuf,
    branch: String,
    /// Where the branch stood, unless it had been deleted.
    tip: Vec<String>,
    /// Git would refuse to remove it, for its submodules or for files that are nobody's work.
    needs_force: bool,
    pushed_to: Option<String>,
}

/// A workspace whose task has landed.
#[derive(Clone, Copy)]
pub struct LandedWork<'a> {
    /// The commit of each round, oldest first. The last is the one that landed.
    pub rounds: &'a [String],
    pub manifest: &'a Path,
}

/// Passes a workspace that can be removed with nothing lost.
pub fn check(
    dir: &Path,
    info: Option<&WorktreeInfo>,
    landed: Option<LandedWork<'_>>,
) -> Result<Option<Worktree>, KeepReason> {
    let dir = &dir.canonicalize().map_err(|error| error.to_string())?;
    let Some(info) = info else { return check_repositories_in(dir, None).map(|()| None) };
    let git = Git::isolated(dir);
    let (shared, own) = (git.open()?, git.own_folder()?);
    // A repository that was moved is known again once `git worktree repair` has been run.
    if shared == own || (info.repository.exists() && shared != Git::isolated(&info.repository).open()?) {
        return KeepCode::NotOurs
            .keep(format!("it is no longer a worktree of {}", info.repository.display()));
    }
    if own.join("locked").try_exists().map_err(|error| error.to_string())? {
        return KeepCode::Needed.keep("it is locked; `git worktree unlock` lets it go");
    }
    let tip = GitFolder(&shared).commits(&[format!("refs/heads/{}", info.branch)])?;
    let has_by_products =
        landed.map(|landed| has_only_by_products(git, landed.manifest)).transpose()? == Some(true);
    if has_by_products { require_nothing_hidden(git) } else { require_clean(git) }?;
    GitFolder(&own).require_merged(info, landed.map_or(&[], |landed| landed.rounds))?;
    check_repositories_in(dir, Some(dir))?;
    // These are here whether or not the submodules are still checked out.
    let modules = own.join("modules");
    let has_submodules = modules.try_exists().map_err(|error| error.to_string())?;
    for folder in if has_submodules { contents::folders(&modules)? } else { Vec::new() } {
        if is_a_git_folder(&folder) {
            let name = folder.strip_prefix(&modules).unwrap_or(&folder);
            let copy = Some(shared.join("modules").join(name)).filter(|copy| is_a_git_folder(copy));
            let verdict = GitFolder(&folder).require_pushed(dir, copy.as_deref().map(GitFolder));
            verdict.map_err(within("submodule", name))?;
        }
    }
    Ok(Some(Worktree {
        shared,
        branch: info.branch.clone(),
        tip,
        needs_force: has_submodules || has_by_products,
        pushed_to: info.pushed_to.clone(),
    }))
}

/// Whether it has changes, and all are as `setup` or `verify` left them.
fn has_only_by_products(git: Git<'_>, manifest: &Path) -> Result<bool, String> {
    let (entries, record) = (status::entries(git)?, ByProducts::beside(manifest).read()?);
    let is_a_file =
        |entry: &status::Entry| matches!(entry.kind, status::Kind::Tracked | status::Kind::Untracked);
    Ok(!entries.is_empty()
        && entries.iter().all(|entry| is_a_file(entry) && record.has(git.top, Path::new(""), entry)))
}

/// A worker may have cloned or made repositories of its own, even where git is told not to look. The checkout
/// `known` has been inspected.
fn check_repositories_in(dir: &Path, known: Option<&Path>) -> Result<(), KeepReason> {
    for folder in contents::folders(dir)?.iter().filter(|folder| Some(folder.as_path()) != known) {
        let verdict = if is_a_checkout(folder) {
            check_checkout(Git::isolated(folder), dir)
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
fn check_checkout(git: Git<'_>, workspace: &Path) -> Result<(), KeepReason> {
    require_clean(git)?;
    let (shared, own) = (git.open()?, git.own_folder()?);
    let outlasts = shared != own && !shared.starts_with(workspace);
    if outlasts { GitFolder(&own).require_shared(None, &[], &[]) } else { Ok(()) }
}

fn within(kind: &str, place: &Path) -> impl Fn(KeepReason) -> KeepReason {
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
        let git = Git::isolated(checkout).with_path(file.strip_prefix(checkout).unwrap_or(file));
        git.run(&["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]).is_ok()
    })
}

fn require_clean(git: Git<'_>) -> Result<(), KeepReason> {
    // Whatever the settings would hide.
    let status =
        git.run(&["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"])?;
    let (untracked, changed): (Vec<&str>, Vec<&str>) =
        status.lines().partition(|line| line.starts_with("??"));
    let names =
        |lines: &[&str]| text::list(&lines.iter().filter_map(|line| line.get(3..)).collect::<Vec<_>>(), 3);
    if !changed.is_empty() {
        return KeepCode::Dirty.keep(format!("changes are not committed: {}", names(&changed)));
    }
    if !untracked.is_empty() {
        return KeepCode::Untracked.keep(format!("files are not in git: {}", names(&untracked)));
    }
    require_nothing_hidden(git)
}

/// Refuses files that git's status does not tell of.
fn require_nothing_hidden(git: Git<'_>) -> Result<(), KeepReason> {
    // Each entry is a tag, a mode, an object and a stage, and after a tab the path.
    for entry in git.bytes(&["ls-files", "-v", "--stage", "-z"], &[])?.split(|&byte| byte == 0) {
        let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
        let name = OsStr::from_bytes(&entry[tab + 1..]);
        let (path, name) = (git.top.join(name), name.display());
        if !entry.starts_with(b"H") && path.symlink_metadata().is_ok() {
            return KeepCode::Dirty.keep(format!("git is told to overlook changes to {name}"));
        }
        let is_absent_submodule = entry.starts_with(b"H 160000") && path.is_dir() && !is_a_checkout(&path);
        if is_absent_submodule && contents::has_files(&path)? {
            let reason =
                format!("files are not in git: those in {name}, a submodule that is not checked out");
            return KeepCode::Untracked.keep(reason);
        }
    }
    Ok(())
}

/// Removes a workspace that has passed `check`, and a worktree's branch with it.
pub fn remove(dir: &Path, worktree: Option<&Worktree>) -> Result<(), KeepReason> {
    contents::unlock(dir)?;
    let Some(Worktree { shared, branch, tip, needs_force, pushed_to }) = worktree else {
        return fs::remove_dir_all(dir).map_err(|error| format!("cannot remove it: {error}").into());
    };
    let lock = worktree_lock(shared)?;
    if !sys::lock_within(&lock, LOCK_TIMEOUT, Duration::from_millis(50)).unwrap_or(false) {
        return KeepCode::Failed.keep("its repository is busy");
    }
    if GitFolder(shared).commits(&[format!("refs/heads/{branch}")])? != *tip {
        return KeepCode::Recent.keep(format!("{branch} has just changed"));
    }
    // Unforced, git looks for changes once more. But then it refuses any worktree that has submodules.
    let mut arguments = vec!["--git-dir=.", "worktree", "remove"];
    arguments.extend((*needs_force || dir.join(".gitmodules").exists()).then_some("--force"));
    let git = Git::isolated(shared);
    git.with_path(dir).run(&arguments)?;
    // Git refuses if somebody has it checked out, and then it is theirs.
    let _ = git.run(&["--git-dir=.", "branch", "-D", branch]);
    drop(lock);
    // The remote's copy goes too, unless somebody has added to it. One that stays harms nobody.
    if let (Some(name), [tip]) = (pushed_to, &tip[..]) {
        let _ = Remote { git, name }.push("", branch, Some(tip));
    }
    Ok(())
}
