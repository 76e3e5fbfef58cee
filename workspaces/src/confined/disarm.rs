//! Finding the repositories in a workspace, and taking from those that a confined run made whatever git would execute.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use board::text;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::git::link::linked_git_folder;

/// What is added to the name of a file that is set aside.
const SET_ASIDE: &str = "confined";
/// With these, a git folder takes its settings or its objects from somewhere else.
const POINTING: [&str; 3] = ["commondir", "config.worktree", "objects/info/alternates"];
/// A worktree's `commondir`, byte for byte. With a space at its end, it would name a folder that a run can make.
const SHARED: &[u8] = b"../..\n";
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

/// A digest of all in a git folder that could have git run a program, or write somewhere else.
pub fn fingerprint(folder: &Path) -> String {
    let mut parts = BTreeSet::new();
    walk(folder, true, |within, entries| {
        for (path, kind) in entries.iter().filter(|(_, kind)| !kind.is_dir()) {
            let matters = within.starts_with(folder.join("hooks"))
                || POINTING.iter().chain(&["config"]).any(|name| *path == folder.join(name));
            if !kind.is_file() {
                parts.insert(format!("{path:?} {:?}", path.read_link().ok()));
            } else if matters {
                parts.insert(format!(
                    "{path:?} {:?}",
                    read_small(path).map(|text| text::digest(text.as_bytes()))
                ));
            }
        }
        true
    });
    text::digest(String::from_iter(parts).as_bytes())
}

/// Makes harmless each repository in `top` that is neither `trusted` nor `tracked` and unchanged. Returns those that had to be changed.
pub fn disarm(
    top: &Path,
    trusted: &BTreeSet<GitEntry>,
    tracked: &BTreeMap<PathBuf, String>,
) -> Result<Vec<PathBuf>, String> {
    // No run could write in a trusted folder, so a worktree that has been added there since is the user's.
    let is_in_a_trusted_one = |entry: &GitEntry| {
        trusted.iter().any(|it| it.is_a_folder && it.path != entry.path && entry.path.starts_with(&it.path))
    };
    let is_the_projects = |entry: &GitEntry| {
        entry.is_a_folder && tracked.get(&entry.path).is_some_and(|was| *was == fingerprint(&entry.path))
    };
    let mut made = entries_in(top, true);
    made.retain(|entry| !trusted.contains(entry) && !is_in_a_trusted_one(entry) && !is_the_projects(entry));
    let folders: BTreeSet<&Path> =
        made.iter().filter(|entry| entry.is_a_folder).map(|entry| entry.path.as_path()).collect();
    let mut changed = Vec::new();
    for GitEntry { path, is_a_folder, .. } in &made {
        let outcome =
            if *is_a_folder { disarm_folder(path, &folders) } else { disarm_pointer(top, path, &folders) };
        if outcome.map_err(|error| format!("cannot make {} harmless: {error}", path.display()))? {
            changed.push(path.clone());
        }
    }
    Ok(changed)
}

/// It may point only to one of the `disarmed` folders. What is outside `top` may be the run's too, and is never looked at.
fn disarm_pointer(top: &Path, pointer: &Path, disarmed: &BTreeSet<&Path>) -> std::io::Result<bool> {
    // A link in a git folder has gone already.
    let (folder, Ok(found)) = (pointer.parent().unwrap_or(top), pointer.symlink_metadata()) else {
        return Ok(false);
    };
    let stays_inside = || {
        let named = linked_git_folder(folder);
        // The end of a link could be changed once it has been looked at.
        named.is_some_and(|named| {
            named.canonicalize().is_ok_and(|real| disarmed.contains(real.as_path()))
                && named.ancestors().take_while(|step| *step != top).all(|step| !step.is_symlink())
        })
    };
    if found.is_file() && (found.len() == 0 || (found.len() < 8192 && stays_inside())) {
        return Ok(false);
    }
    unlock(folder).and_then(|()| fs::remove_file(pointer)).map(|()| true)
}

fn disarm_folder(folder: &Path, disarmed: &BTreeSet<&Path>) -> std::io::Result<bool> {
    // Through a link, a commit here would write to any file, or move a branch of any repository.
    let had_links = remove_links(folder).map_err(std::io::Error::other)?;
    let (hooks, config) = (folder.join("hooks"), folder.join("config"));
    let is_a_sample = |hook: PathBuf| hook.extension().is_some_and(|kind| kind == "sample");
    let has_hooks = !sys::paths_in(&hooks).all(is_a_sample);
    let is_readable =
        config.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_SETTINGS_BYTES);
    let settings = is_readable.then(|| Settings::in_file(&config).ok()).flatten();
    let is_inert = settings.as_ref().is_some_and(Settings::is_inert);
    let commondir = folder.join("commondir");
    let is_a_worktrees = commondir.metadata().is_ok_and(|found| found.len() == SHARED.len() as u64)
        && fs::read(&commondir).is_ok_and(|path| path == SHARED)
        && folder.ancestors().nth(2).is_some_and(|shared| disarmed.contains(shared));
    let mut armed = Vec::from_iter(
        POINTING.iter().filter(|name| !is_a_worktrees || **name != "commondir").map(|name| folder.join(name)),
    );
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
    Ok(had_links || !armed.is_empty())
}

/// Leaves in a git folder only plain files and folders, so that nothing outside is read or written through it.
/// Returns whether there was anything else.
pub fn remove_links(git_folder: &Path) -> Result<bool, String> {
    let (mut failure, mut had_any) = (None, false);
    walk(git_folder, true, |folder, entries| {
        let mut odd =
            entries.iter().filter(|(_, kind)| !kind.is_dir() && !kind.is_file()).inspect(|_| had_any = true);
        let removed = unlock(folder).and_then(|()| odd.try_for_each(|(path, _)| fs::remove_file(path)));
        failure = failure.take().or(removed.err());
        true
    });
    failure.map_or(Ok(had_any), |error| Err(format!("cannot tidy {}: {error}", git_folder.display())))
}

pub fn read_small(file: &Path) -> Option<String> {
    const MOST_BYTES: u64 = 256 << 20;
    file.metadata()
        .ok()
        .filter(|found| found.len() <= MOST_BYTES)
        .and_then(|_| fs::read_to_string(file).ok())
        .map(|text| text.trim_end().into())
}
