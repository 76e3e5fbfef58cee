//! The files of a checkout that stand in the way of moving it to another commit.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Git;

const BLOCK: usize = 512;

/// The paths that `git diff` lists with these arguments.
pub fn changed(git: Git<'_>, between: &[&str]) -> Result<Vec<PathBuf>, String> {
    let diff = ["diff", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=all", "-z"];
    git.paths(&[&diff, between, &["--"]].concat())
}

/// The paths that differ between the checkout's `HEAD` and `to`, and that it has changed, or has without tracking them.
pub fn in_the_way(git: Git<'_>, to: &str) -> Result<Vec<PathBuf>, String> {
    let changed = |between: &[&str]| changed(git, between);
    let mut local: BTreeSet<PathBuf> = changed(&[])?.into_iter().chain(changed(&["--cached"])?).collect();
    let is_a_file = |path: &PathBuf| {
        !is_behind_a_link(git, path)
            && git.top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
    };
    local.extend(changed(&["--diff-filter=A", "HEAD", to])?.into_iter().filter(is_a_file));
    if local.is_empty() {
        return Ok(Vec::new());
    }
    Ok(changed(&["HEAD", to])?.into_iter().filter(|path| local.contains(path)).collect())
}

/// Makes `paths` as `HEAD` has them. It is only for files that hold nobody's work.
pub fn put_back(git: Git<'_>, paths: &[PathBuf]) -> Result<(), String> {
    let from_stdin = ["--pathspec-from-file=-", "--pathspec-file-nul"];
    git.run_on(
        &[&["--literal-pathspecs", "reset", "--quiet", "HEAD"][..], &from_stdin].concat(),
        paths.iter(),
    )?;
    for path in paths.iter().filter(|path| !is_behind_a_link(git, path)) {
        let _ = fs::remove_file(git.top.join(path));
        // An emptied folder may stand where `HEAD` has a file.
        let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        let _ = folders.try_for_each(|folder| fs::remove_dir(git.top.join(folder)));
    }
    let missing: BTreeSet<PathBuf> = git.paths(&["ls-files", "--deleted", "-z"])?.into_iter().collect();
    git.run_on(
        &["checkout-index", "--index", "-z", "--stdin"],
        paths.iter().filter(|path| missing.contains(*path)),
    )
}

/// Whether the file at `path` is a start of the one that `revision` has, which ends with a block. A kill, a full disk or a loss of
/// power leaves such a file. `or_whole` says whether all of it counts too. The index is the revision `:0`.
pub fn is_cut_short(git: Git<'_>, revision: &str, path: &Path, or_whole: bool) -> bool {
    let file = git.top.join(path);
    let written =
        file.read_link().map(|link| link.into_os_string().into_encoded_bytes()).or_else(|_| fs::read(&file));
    let name = [revision.as_ref(), path.as_os_str()].join(":".as_ref());
    written.is_ok_and(|written| {
        let is_at_a_block = written.len().is_multiple_of(BLOCK);
        (or_whole || is_at_a_block)
            && git.with_path(&name).bytes(&["cat-file", "--filters"], &[]).is_ok_and(|whole| {
                if whole == written { or_whole } else { is_at_a_block && whole.starts_with(&written) }
            })
    })
}

/// After a loss of power: writes again, from the index, the files that are cut short. They hold nothing that it lacks.
pub fn mend(git: Git<'_>) -> Result<(), String> {
    let mut damaged = changed(git, &[])?;
    damaged.retain(|path| !is_behind_a_link(git, path) && is_cut_short(git, ":0", path, false));
    git.run_on(&["checkout-index", "--force", "--index", "-z", "--stdin"], damaged.iter())
}

/// Such a path is not in the checkout, whatever the link leads to.
fn is_behind_a_link(git: Git<'_>, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| !folder.as_os_str().is_empty() && git.top.join(folder).is_symlink())
}
