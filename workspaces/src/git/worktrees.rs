//! Adding worktrees to a repository, and making it forget them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Git, guards};

/// Makes the worktree `dir`, of the branch or commit that `start` names. Filters can take long, so the repository's `lock` is given up before any file is written.
pub fn add(
    repository: &Path,
    dir: &Path,
    shared: &Path,
    lock: fs::File,
    start: &[&str],
    is_confined: bool,
) -> Result<(), String> {
    let (git, worktree) = (Git::at(repository), Git::at(dir));
    let add = ["worktree", "add", "--quiet", "--no-checkout"].map(OsStr::new);
    git.run(
        &add.into_iter().chain([dir.as_os_str()]).chain(start.iter().map(OsStr::new)).collect::<Vec<_>>(),
    )?;
    drop(lock);
    if is_confined {
        let own = worktree.own_folder()?;
        guards::mark(&own, repository)?;
        fs::write(own.join(guards::CHECKOUT_HOOK_OWED), "")
            .map_err(|error| format!("cannot write to {}: {error}", own.display()))?;
    }
    // Git-crypt looks for its keys in the checkout's own git folder.
    let keys = [git.own_folder()?.as_path(), shared].map(|folder| folder.join("git-crypt/keys"));
    if let Some(keys) = keys.iter().find(|keys| keys.is_dir()) {
        copy_keys(keys, &worktree.own_folder()?.join("git-crypt/keys"))
            .map_err(|error| format!("cannot copy git-crypt's keys: {error}"))?;
    }
    // The rest is what `git worktree add` would have done. It looks for the hook from the user's checkout.
    worktree.run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"])?;
    let hook = repository.join(git.run(&["rev-parse", "--git-path", "hooks/post-checkout"])?);
    if !is_confined && hook.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0) {
        let (head, _) = worktree.head()?;
        let run =
            ["-c", "alias.drover-hook=!unset GIT_DIR GIT_WORK_TREE; exec", "drover-hook"].map(OsStr::new);
        let before = "0".repeat(head.len());
        let arguments = [hook.as_os_str(), before.as_ref(), head.as_ref(), "1".as_ref()];
        worktree.run(&[&run[..], &arguments].concat())?;
    }
    Ok(())
}

/// The folders in which the repository, whose git folder is `shared`, keeps what it knows of a worktree at `dir`.
pub fn entries_for(shared: &Path, dir: &Path) -> Vec<PathBuf> {
    let link =
        dir.parent().and_then(|work| Some(work.canonicalize().ok()?.join(dir.file_name()?).join(".git")));
    let names_it = |own: &PathBuf| {
        fs::read_to_string(own.join("gitdir"))
            .is_ok_and(|named| link.as_deref() == Some(Path::new(named.trim_end_matches('\n'))))
    };
    sys::paths_in(&shared.join("worktrees")).filter(names_it).collect()
}

/// Git still lists a worktree whose folder has gone, and cannot itself remove one that it was killed in making.
pub fn forget(shared: &Path, dir: &Path) {
    entries_for(shared, dir).iter().for_each(|own| _ = fs::remove_dir_all(own));
}

/// A link would let `git-crypt lock` in a worktree delete the user's only key.
fn copy_keys(from: &Path, to: &Path) -> std::io::Result<()> {
    sys::create_private_dir(to)?;
    fs::read_dir(from)?
        .try_for_each(|key| key.and_then(|key| fs::copy(key.path(), to.join(key.file_name()))).map(drop))
}
