//! The one name by which a file is locked, however a task spells its path.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use board::{Code, Error, File, Result, text};
use workspaces::git::WorkingTree;

/// As many as the kernel follows.
const MOST_LINKS: u32 = 40;

/// The file that `given` names, from this process's folder. It need not exist.
pub fn resolve_file(given: &str) -> Result<File> {
    resolve_file_within(given, None)
}

/// As `resolve_file`, for a caller that may learn nothing of what is outside `workspace`.
pub fn resolve_file_within(given: &str, workspace: Option<&Path>) -> Result<File> {
    let refuse = |why: &str| Code::InvalidInput.fail(format!("{} {why}", text::quote(given)));
    if given.is_empty() || given.contains('\0') {
        return refuse("is not a path");
    }
    board::limits::PATH.check(given.len())?;
    let whole = std::path::absolute(profiles::file::expand_home(given))
        .map_err(|error| Error::io("tell which folder this is", error))?;
    let Some(path) = follow_links(&whole, &mut 0) else {
        return refuse("goes through a loop of symbolic links");
    };
    if let Some(workspace) = workspace.filter(|workspace| !path.starts_with(workspace)) {
        return Code::NotAllowed.fail(format!(
            "{} is outside the workspace, {}, which is all that a confined run can lock",
            text::quote(given),
            workspace.display()
        ));
    }
    if given.ends_with('/') || path.is_dir() {
        return refuse("is a directory, and locks are on files; name each file that will be edited");
    }
    if path.to_str().is_none() {
        return refuse("leads to a path that is not valid UTF-8");
    }
    // A `.git` further in may be the caller's own, and name any repository.
    Ok(match WorkingTree::around(workspace.unwrap_or(&path)) {
        Some(checkout) => checkout.file(path.strip_prefix(&checkout.top).unwrap_or(&path)),
        None => File::Path(path.to_string_lossy().into_owned()),
    })
}

/// As `canonicalize`, for a path whose end, or whose link's target, does not exist yet.
fn follow_links(path: &Path, followed: &mut u32) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(part),
            Component::Normal(name) => real.push(as_spelled(&real, name)),
        }
        if let Ok(target) = fs::read_link(&real) {
            *followed += 1;
            let next = (*followed <= MOST_LINKS).then(|| real.with_file_name(target))?;
            real = follow_links(&next, followed)?;
        }
    }
    Some(real)
}

/// `name` as `folder` has it, on a file system that ignores case or how accents are composed.
fn as_spelled(folder: &Path, name: &OsStr) -> OsString {
    let id = |name: &OsStr| folder.join(name).symlink_metadata().ok().map(|found| (found.dev(), found.ino()));
    let (own, cases) = (id(name), [name.to_ascii_lowercase(), name.to_ascii_uppercase()]);
    // Listing a folder is slow, so it is done only where another spelling can lead to the same file.
    if own.is_none() || (name.is_ascii() && cases.iter().all(|other| other == name || id(other) != own)) {
        return name.into();
    }
    let names: Vec<OsString> =
        sys::paths_in(folder).filter_map(|path| Some(path.file_name()?.into())).collect();
    let is_as_given = names.iter().any(|listed| listed == name);
    names.into_iter().find(|listed| !is_as_given && id(listed) == own).unwrap_or_else(|| name.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(300))]

        #[test]
        fn path_names_the_file_that_the_kernel_would_create(given in r"((a|b|\.|\.\.|up|down|far|loop)//?){0,4}(new|dangling)") {
            let folder = tempfile::tempdir().unwrap();
            // Deep enough that no path climbs out of the temporary folder.
            let root = folder.path().join("1/2/3/4/5/6");
            fs::create_dir_all(root.join("a/b")).unwrap();
            for place in ["", "a", "a/b"].map(|place| root.join(place)) {
                let links = [("up", "..".into()), ("down", "a/b".into()), ("far", root.join("a"))];
                for (name, target) in links.into_iter().chain([("loop", "loop".into()), ("dangling", "../absent".into())]) {
                    std::os::unix::fs::symlink(target, place.join(name)).unwrap();
                }
            }
            let path = format!("{}/{given}", root.display());
            let named = || resolve_file(&path).map(|file| PathBuf::from(file.key())).map_err(|error| error.code);
            let before = named();
            match fs::write(&path, "") {
                Ok(()) => prop_assert_eq!(&before, &Ok(fs::canonicalize(&path).unwrap())),
                Err(error) if error.raw_os_error() == Some(sys::Errno::ELOOP as i32) => prop_assert_eq!(&before, &Err(Code::InvalidInput)),
                Err(_) => {}
            }
            prop_assert_eq!(named(), before);
        }
    }
}
