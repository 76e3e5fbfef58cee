//! Bringing a checkout's private git folder up to date, before a confined process starts.
//!
//! The folder lasts as long as the task, so a stash or a side branch is still there at the next launch. It borrows the repository's
//! objects, and has its own copy of everything else.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disarm::{read_small, remove_links};
use super::hooks;
use super::settings::Settings;
use crate::git::Git;

/// What is copied from the checkout's own git folder, and from the one that it shares.
const OWN_FILES: [&str; 5] = ["index", "gitdir", "MERGE_HEAD", "MERGE_MSG", "info/sparse-checkout"];
const SHARED_FILES: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];

/// A worktree or one of its submodules, as it stood when it was last copied.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PrivateGit {
    pub top: PathBuf,
    /// The private folder, and the repository's, in whose place it is mounted.
    pub folder: PathBuf,
    pub shared: PathBuf,
    /// The checkout's own git folder, below either of those.
    pub own: PathBuf,
    pub head: String,
    /// The one branch that the run may move, with its tip.
    pub branch: Option<(String, Option<String>)>,
}

impl PrivateGit {
    /// `borrowed` is where the sandbox has the repository's `objects` and `lfs`.
    pub fn import(
        top: &Path,
        folder: PathBuf,
        borrowed: &Path,
        branch: Option<&str>,
    ) -> Result<Self, String> {
        let git = Git::at(top).unguarded();
        let (shared, own, (head, on)) = (git.open()?, git.own_folder()?, git.head()?);
        let own = own
            .strip_prefix(&shared)
            .map_err(|_| format!("{} is not in {}", own.display(), shared.display()))?
            .to_owned();
        let listed = git.run(&[
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ])?;
        let branch = branch.map(|name| format!("refs/heads/{name}")).map(|name| {
            let tip = references(&listed).remove(&name);
            (name, tip)
        });
        let private = Self { top: top.into(), folder, shared, own, head, branch };
        remove_links(&private.folder)?;
        let settings = Settings::of(git)?;
        let (hooks, ignored) = (hooks::folder(git, &settings)?, global_ignore_file(git, &settings));
        let copy = || {
            private.copy_files(borrowed, ignored)?;
            private.copy_settings(&settings, &hooks)?;
            private.copy_references(&listed, on)
        };
        copy().map_err(|error| format!("cannot write to {}: {error}", private.folder.display()))?;
        Ok(private)
    }

    pub fn own_file(&self, name: &str) -> PathBuf {
        self.folder.join(&self.own).join(name)
    }

    /// The commit that the private reference `name` leads to. The run wrote these files, so they are read here and not by git.
    pub fn read_reference(&self, name: &str) -> Option<String> {
        let mut name = name.to_owned();
        for _ in 0..2 {
            let file = if name == "HEAD" { self.own_file("HEAD") } else { self.folder.join(&name) };
            let value = read_small(&file)
                .or_else(|| references(&read_small(&self.folder.join("packed-refs"))?).remove(&name))?;
            match value.strip_prefix("ref: ") {
                Some(next) if next.starts_with("refs/") && !next.contains("..") => name = next.into(),
                Some(_) | None => return Some(value).filter(|id| is_an_id(id)),
            }
        }
        None
    }

    fn copy_files(&self, borrowed: &Path, ignored: Vec<u8>) -> io::Result<()> {
        let real_own = self.shared.join(&self.own);
        let split_indexes = sys::paths_in(&real_own)
            .filter(|path| path.file_stem().is_some_and(|stem| stem == "sharedindex"));
        let keys = sys::paths_in(&real_own.join("git-crypt/keys"));
        let own_files = OWN_FILES.iter().map(|name| real_own.join(name)).chain(split_indexes).chain(keys);
        for real in own_files.chain(SHARED_FILES.iter().map(|name| self.shared.join(name))) {
            copy(&real, &self.folder.join(real.strip_prefix(&self.shared).unwrap_or(&real)))?;
        }
        let exclude = self.folder.join("info/exclude");
        replace(&exclude, &[ignored, b"\n".into(), fs::read(&exclude).unwrap_or_default()].concat())?;
        replace(
            &self.folder.join("objects/info/alternates"),
            borrowed.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        if self.own != Path::new("") {
            replace(&self.own_file("commondir"), b"../..\n")?;
            replace(&self.folder.join("HEAD"), format!("{}\n", self.head).as_bytes())?;
        }
        Ok(())
    }

    /// Hooks that are not in the worktree are copied, since they or the ends of their links may be hidden.
    fn copy_settings(&self, settings: &Settings, hooks: &Path) -> io::Result<()> {
        let (is_in_the_worktree, copies) = (hooks.starts_with(&self.top), self.folder.join("hooks"));
        remove(&copies)?;
        for hook in sys::paths_in(hooks)
            .filter(|hook| !is_in_the_worktree && hook.extension().is_none_or(|kind| kind != "sample"))
        {
            copy(&hook, &copies.join(hook.file_name().unwrap_or_default()))?;
        }
        let private = (settings.for_a_sandbox())
            .with("core.hookspath", settings.get("core.hookspath").filter(|_| is_in_the_worktree))
            .with("core.bare", Some("false"))
            .with("core.worktree", None)
            .with("core.splitindex", Some("false"))
            .with("extensions.refstorage", None)
            .with("gc.auto", Some("0"))
            .with("maintenance.auto", Some("false"));
        replace(&self.folder.join("config"), private.to_file().as_bytes())
    }

    fn copy_references(&self, listed: &str, on: Option<String>) -> io::Result<()> {
        // A run that went on to a side branch finds itself there again, unless the checkout has moved since.
        let stays = on.is_none() && self.read_reference("HEAD").as_ref() == Some(&self.head);
        let packed = self.folder.join("packed-refs");
        let mut all = references(&read_small(&packed).unwrap_or_default());
        for (name, id) in references(listed) {
            if self.branch.as_ref().is_some_and(|(own, _)| *own == name)
                || on.as_ref().is_some_and(|on| name == format!("refs/heads/{on}"))
            {
                remove(&self.folder.join(&name))?;
            }
            all.insert(name, id);
        }
        replace(
            &packed,
            all.iter().map(|(name, id)| format!("{id} {name}\n")).collect::<String>().as_bytes(),
        )?;
        sys::create_private_dir(&self.folder.join("refs"))?;
        let head = on.map_or(format!("{}\n", self.head), |on| format!("ref: refs/heads/{on}\n"));
        if stays { Ok(()) } else { replace(&self.own_file("HEAD"), head.as_bytes()) }
    }
}

/// Without it, what the user ignores everywhere would be committed.
fn global_ignore_file(git: Git<'_>, settings: &Settings) -> Vec<u8> {
    let named = settings
        .get("core.excludesfile")
        .and_then(|_| git.run(&["config", "--type=path", "core.excludesFile"]).ok());
    let usual = || Some(std::env::home_dir()?.join(".config/git/ignore"));
    named
        .map(PathBuf::from)
        .or_else(usual)
        .filter(|file| file.is_absolute())
        .and_then(|file| fs::read(file).ok())
        .unwrap_or_default()
}

pub fn is_an_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Each name with its id, from lines as `packed-refs` has them.
pub fn references(listed: &str) -> BTreeMap<String, String> {
    let pairs = listed.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| is_an_id(id));
    pairs.map(|(id, name)| (name.into(), id.into())).collect()
}

/// Whatever the run has made of `path`.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => path.ancestors().skip(1).find(|above| above.is_file()).map_or(Ok(()), fs::remove_file),
    }
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    remove(path).and_then(|()| sys::write_private(path, content))
}

/// Makes `to` as `from` is, even if that is absent. Git judges by an index's time which files it must read again.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    remove(to)?;
    let Some(found) = from.metadata().ok().filter(fs::Metadata::is_file) else { return Ok(()) };
    sys::create_parent(to)?;
    fs::copy(from, to)?;
    fs::File::open(to)?.set_modified(found.modified()?)
}
