//! The files that tasks edit: naming them, seeing which changed, and sharing them with other tools.

mod changes;
mod lock_folder;

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use board::{Code, Error, File, Result, text};

pub use changes::Baseline;
pub(crate) use changes::digest;
pub(crate) use lock_folder::AgentTasks;

/// As many as the kernel follows.
const MOST_LINKS: u32 = 40;

/// The file that `given` names, from this process's folder. It need not exist.
pub fn resolve(given: &str) -> Result<File> {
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
    if given.ends_with('/') || path.is_dir() {
        return refuse("is a directory, and locks are on files; name each file that will be edited");
    }
    if path.to_str().is_none() {
        return refuse("leads to a path that is not valid UTF-8");
    }
    Ok(match Checkout::around(&path) {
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
            Component::Prefix(_) | Component::RootDir | Component::Normal(_) => real.push(part),
        }
        if let Ok(target) = fs::read_link(&real) {
            *followed += 1;
            real = follow_links(
                &Some(real.with_file_name(target)).filter(|_| *followed <= MOST_LINKS)?,
                followed,
            )?;
        }
    }
    Some(real)
}

/// The files that are staged for the next commit, in the checkout that this process is in.
pub fn staged() -> Result<Vec<File>> {
    let here = std::env::current_dir().map_err(|error| Error::io("tell which folder this is", error))?;
    let checkout = Checkout::around(&here).ok_or_else(|| {
        Code::InvalidInput.error("--staged needs a git repository, and this folder is not in one")
    })?;
    // The environment is kept: in a hook, it names the index that is being committed.
    let mut git = Command::new("git");
    git.args([
        "diff",
        "--cached",
        "--name-only",
        "--no-renames",
        "--no-relative",
        "--ignore-submodules=none",
        "-z",
    ]);
    let listed = crate::os::capture(git.stdin(Stdio::null()), Some(crate::git::TIME_LIMIT))
        .map_err(|error| Error::io("run `git`", error))?;
    if !listed.status.success() {
        return Code::Io.fail(format!("what is staged is unknown: {}", crate::git::complaint(&listed)));
    }
    let names = names_in(&String::from_utf8_lossy(&listed.stdout));
    Ok(names.iter().map(|name| checkout.file(Path::new(name))).collect())
}

/// The words that git has printed with `-z`.
fn names_in(listed: &str) -> Vec<String> {
    listed.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// The git folder that the `.git` file in `top` names.
fn linked_git_folder(top: &Path) -> Option<PathBuf> {
    Some(top.join(fs::read_to_string(top.join(".git")).ok()?.strip_prefix("gitdir:")?.trim()))
}

/// If `top` is a linked worktree, the git folder that it shares with the others.
fn shared_git_folder(top: &Path) -> Option<PathBuf> {
    let own = linked_git_folder(top)?;
    own.join(fs::read_to_string(own.join("commondir")).ok()?.trim()).canonicalize().ok()
}

/// The git folder that all the worktrees of `repository` share, found without starting git.
pub(crate) fn git_folder_of(repository: &Path) -> PathBuf {
    let inside = Some(repository.join(".git")).filter(|folder| folder.is_dir());
    let linked = || shared_git_folder(repository).or_else(|| linked_git_folder(repository));
    inside.or_else(linked).unwrap_or_else(|| repository.to_owned())
}

/// One working tree of a git repository.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
struct Checkout {
    top: PathBuf,
    /// The top of the main checkout, which stands for the repository.
    root: PathBuf,
}

impl Checkout {
    /// Reads git's own files, since starting git for each of a thousand paths would be slow.
    fn around(path: &Path) -> Option<Self> {
        let top = path.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        // A submodule is a repository of its own.
        let main = shared_git_folder(&top).and_then(|shared| {
            if shared.ends_with(".git") { shared.parent().map(Path::to_owned) } else { Some(shared) }
        });
        Some(Self { root: main.unwrap_or_else(|| top.clone()), top })
    }

    fn file(&self, below_top: &Path) -> File {
        File::InRepository {
            root: self.root.to_string_lossy().into_owned(),
            path: below_top.to_string_lossy().into_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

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
            let named = || resolve(&path).map(|file| PathBuf::from(file.key())).map_err(|error| error.code);
            let before = named();
            match fs::write(&path, "") {
                Ok(()) => prop_assert_eq!(&before, &Ok(fs::canonicalize(&path).unwrap())),
                Err(error) if error.raw_os_error() == Some(libc::ELOOP) => prop_assert_eq!(&before, &Err(Code::InvalidInput)),
                Err(_) => {}
            }
            prop_assert_eq!(named(), before);
        }
    }
}
