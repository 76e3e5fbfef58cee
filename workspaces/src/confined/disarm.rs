//! Finding the repositories in a workspace, and taking from those that a confined run made whatever git would execute.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::git::working_tree::linked_git_folder;

/// What is added to the name of a file that is set aside.
const SET_ASIDE: &str = "confined";
const MOST_SETTINGS_BYTES: u64 = 1 << 20;

/// A git folder, or a `.git` that points to one. A run can put another in its place, but not give that its number.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GitEntry {
    pub path: PathBuf,
    pub is_a_folder: bool,
    inode: u64,
}

impl GitEntry {
    pub fn at(path: PathBuf) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        Some(Self { path, is_a_folder: found.is_dir(), inode: found.ino() })
    }
}

/// Shows `visit` each folder at or below `top` with its entries, and follows no link. It goes into those for which that returns true.
/// Git can use a folder that cannot be listed, so with `unlocks` such a folder is made readable.
pub fn walk(top: &Path, unlocks: bool, mut visit: impl FnMut(&Path, &[(PathBuf, fs::FileType)]) -> bool) {
    let list = |folder: &Path| {
        let typed = |entry: std::io::Result<fs::DirEntry>| {
            entry.and_then(|entry| Ok((entry.path(), entry.file_type()?))).ok()
        };
        folder.read_dir().map(|entries| entries.filter_map(typed).collect::<Vec<_>>())
    };
    let mut due = vec![top.to_owned()];
    while let Some(folder) = due.pop() {
        let entries = list(&folder)
            .or_else(|error| if unlocks { unlock(&folder).and_then(|()| list(&folder)) } else { Err(error) });
        if let Some(entries) = entries.ok().filter(|entries| visit(&folder, entries)) {
            due.extend(entries.into_iter().filter(|(_, kind)| kind.is_dir()).map(|(path, _)| path));
        }
    }
}

pub fn unlock(folder: &Path) -> std::io::Result<()> {
    let mode = folder.symlink_metadata()?.mode();
    if mode & 0o700 == 0o700 {
        Ok(())
    } else {
        fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700))
    }
}

/// All that git could take for a repository at or below `top`.
pub fn entries_in(top: &Path, unlocks: bool) -> BTreeSet<GitEntry> {
    let mut found = BTreeSet::new();
    walk(top, unlocks, |folder, entries| {
        let has = |name: &str| entries.iter().any(|(path, _)| path.ends_with(name));
        let is_a_git_folder = has("HEAD") && (has("objects") || has("commondir"));
        let pointer = entries
            .iter()
            .find(|(path, kind)| path.ends_with(".git") && !kind.is_dir())
            .map(|(path, _)| path.clone());
        found.extend(
            is_a_git_folder.then(|| folder.to_owned()).into_iter().chain(pointer).filter_map(GitEntry::at),
        );
        true
    });
    found
}

/// Makes harmless each repository in `top` that is not `trusted`, and returns those that had to be changed.
pub fn disarm(top: &Path, trusted: &BTreeSet<GitEntry>) -> Result<Vec<PathBuf>, String> {
    let mut changed = Vec::new();
    // No run could write in a trusted folder, so a worktree that has been added there since is the user's.
    let is_in_a_trusted_one = |entry: &&GitEntry| {
        trusted.iter().any(|it| it.is_a_folder && it.path != entry.path && entry.path.starts_with(&it.path))
    };
    for GitEntry { path, is_a_folder, .. } in
        entries_in(top, true).difference(trusted).filter(|entry| !is_in_a_trusted_one(entry))
    {
        let outcome = if *is_a_folder { disarm_folder(path) } else { disarm_pointer(top, path) };
        if outcome.map_err(|error| format!("cannot make {} harmless: {error}", path.display()))? {
            changed.push(path.clone());
        }
    }
    Ok(changed)
}

/// What it points to outside `top` may be the run's too, and is never looked at.
fn disarm_pointer(top: &Path, pointer: &Path) -> std::io::Result<bool> {
    let (folder, found) = (pointer.parent().unwrap_or(top), pointer.symlink_metadata()?);
    let stays_inside = || {
        let named = linked_git_folder(folder);
        // The end of a link could be changed once it has been looked at.
        named.is_some_and(|named| {
            named.canonicalize().is_ok_and(|real| real.starts_with(top))
                && named.ancestors().take_while(|step| *step != top).all(|step| !step.is_symlink())
        })
    };
    if found.is_file() && (found.len() == 0 || (found.len() < 8192 && stays_inside())) {
        return Ok(false);
    }
    unlock(folder).and_then(|()| fs::remove_file(pointer)).map(|()| true)
}

fn disarm_folder(folder: &Path) -> std::io::Result<bool> {
    let (hooks, config) = (folder.join("hooks"), folder.join("config"));
    let is_a_sample = |hook: PathBuf| hook.extension().is_some_and(|kind| kind == "sample");
    let has_hooks = hooks.is_symlink() || !sys::paths_in(&hooks).all(is_a_sample);
    let is_readable =
        config.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_SETTINGS_BYTES);
    let settings = is_readable.then(|| Settings::in_file(&config).ok()).flatten();
    let is_inert = settings.as_ref().is_some_and(Settings::is_inert);
    let mut armed = vec![folder.join("commondir"), folder.join("config.worktree")];
    armed.extend(has_hooks.then_some(hooks).into_iter().chain((!is_inert).then(|| config.clone())));
    armed.retain(|path| path.symlink_metadata().is_ok());
    for path in &armed {
        unlock(folder)?;
        let free = (1..)
            .map(|nth| path.with_added_extension(format!("{SET_ASIDE}-{nth}")))
            .find(|aside| aside.symlink_metadata().is_err());
        fs::rename(path, free.unwrap_or_default())?;
    }
    if armed.contains(&config) {
        sys::write_private(&config, settings.unwrap_or_default().inert().to_file().as_bytes())?;
    }
    Ok(!armed.is_empty())
}

/// Leaves in a private git folder only plain files and folders, so that nothing outside is read or written through it.
pub fn remove_links(private: &Path) -> Result<(), String> {
    let mut failure = None;
    walk(private, true, |folder, entries| {
        let mut odd = entries.iter().filter(|(_, kind)| !kind.is_dir() && !kind.is_file());
        let removed = unlock(folder).and_then(|()| odd.try_for_each(|(path, _)| fs::remove_file(path)));
        failure = failure.take().or(removed.err());
        true
    });
    failure.map_or(Ok(()), |error| Err(format!("cannot tidy {}: {error}", private.display())))
}
