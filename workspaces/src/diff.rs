//! What a task changes, as git shows it. Nothing is written to the repository for that.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use board::{Checkout, Landed, text};

use crate::commit::by_products::ByProducts;
use crate::git::status::{self, Kind};
use crate::git::{Git, bases, merging, remote};

const FILES_LISTED: usize = 200;

pub struct Diff {
    pub repository: PathBuf,
    pub subject: Subject,
    pub against: Against,
}

pub enum Subject {
    Commit(String),
    /// A worktree with all that would be committed from it now.
    Worktree {
        dir: PathBuf,
        manifest: PathBuf,
    },
}

pub enum Against {
    Commit(String),
    /// The first of these revisions that exists. Only what a merge would change in it is shown.
    Target {
        revisions: Vec<String>,
        landed: Vec<Landed>,
        built_on: Vec<String>,
    },
    /// The last round's commit, but for what came with the target that has been merged in since.
    Round {
        previous: String,
        base_commit: String,
        landed: Vec<Landed>,
    },
}

impl Against {
    pub fn target_of(checkout: &Checkout, landed: Vec<Landed>) -> Self {
        let target = checkout.target.as_ref().map(bases::revision_of);
        let base = Some(checkout.base.clone())
            .filter(|base| !base.starts_with("task:") && !base.starts_with("HEAD"));
        Self::Target {
            revisions: target.into_iter().chain(base).chain([checkout.base_commit.clone()]).collect(),
            landed,
            built_on: checkout.built_on.clone(),
        }
    }
}

/// The commit that `revision` names in `repository`, from the remote's copy of `branch` if need be.
pub fn find_commit(
    repository: &Path,
    remote: Option<&str>,
    revision: &str,
    branch: &str,
) -> Result<Option<String>, String> {
    remote::find(Git::isolated(repository), remote, revision, branch)
}

impl Diff {
    /// What `git diff` prints with each of these sets of options.
    pub fn print<const N: usize>(&self, options: [&[&str]; N]) -> Result<[Vec<u8>; N], String> {
        let failed = |error| format!("cannot make a temporary folder for git: {error}");
        let (scratch, objects) =
            (tempfile::tempdir().map_err(failed)?, Git::isolated(&self.repository).open()?.join("objects"));
        sys::write_private(&scratch.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes())
            .map_err(failed)?;
        let variables = [("GIT_OBJECT_DIRECTORY", scratch.path().as_os_str())];
        let git = Git::isolated(&self.repository).with_variables(&variables);
        let commit = match &self.subject {
            Subject::Commit(commit) => commit.clone(),
            Subject::Worktree { dir, manifest } => snapshot(dir, manifest, scratch.path())?,
        };
        let (from, to) = self.against.ends(git, commit)?;
        let mut printed = [const { Vec::new() }; N];
        for (options, printed) in options.iter().zip(&mut printed) {
            *printed = git.bytes(
                &[
                    &["diff", "--no-ext-diff", "--no-relative", "--ignore-submodules=none"],
                    *options,
                    &[&from, &to, "--"],
                ]
                .concat(),
                &[],
            )?;
        }
        Ok(printed)
    }

    /// A line for each file, within a limit.
    pub(crate) fn files(&self) -> Result<String, String> {
        let [listed] = self.print([&["--name-status"]])?;
        let listed = String::from_utf8_lossy(&listed);
        let mut lines: Vec<String> =
            listed.lines().take(FILES_LISTED).map(|line| text::line(&line.replace('\t', " "), 300)).collect();
        let more = listed.lines().count() - lines.len();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        Ok(lines.join("\n"))
    }
}

impl Against {
    /// The two trees to compare.
    fn ends(&self, git: Git<'_>, commit: String) -> Result<(String, String), String> {
        let stand_in = |tip: &str, commit: &str, landed, built_on| {
            merging::stand_in(git, tip, &merging::commits_beyond(git, tip, commit)?, landed, built_on)
        };
        match self {
            Self::Commit(from) => Ok((from.clone(), commit)),
            Self::Target { revisions, landed, built_on } => {
                let tip = revisions
                    .iter()
                    .find_map(|revision| git.commit(revision).transpose())
                    .ok_or("its base is not in the repository")??;
                let ours = stand_in(&tip, &commit, landed, built_on)?;
                let fork = git
                    .ask(&["merge-base", &ours, &commit])?
                    .ok_or("it has no history in common with its target")?;
                // A git that cannot merge here, or a conflict, leaves the change as its author sees it.
                let merge = (fork != tip).then(|| merging::merge(git, &ours, &commit).ok()).flatten();
                Ok(merge
                    .filter(|merge| merge.conflicts.is_none())
                    .map_or((fork, commit), |merge| (tip, merge.tree)))
            }
            Self::Round { previous, base_commit, landed } => {
                if git.is_ancestor(base_commit, previous)? || !git.is_ancestor(base_commit, &commit)? {
                    return Ok((previous.clone(), commit));
                }
                Ok((
                    merging::merge(git, previous, &stand_in(base_commit, previous, landed, &[])?)?.tree,
                    commit,
                ))
            }
        }
    }
}

/// A commit of the worktree at `dir`, made with the objects and an index in `scratch`, so that its worker notices nothing.
fn snapshot(dir: &Path, manifest: &Path, scratch: &Path) -> Result<String, String> {
    let (own, index) = (Git::isolated(dir), scratch.join("index"));
    let (head, by_products) = (own.head()?.0, ByProducts::beside(manifest).read()?);
    let mut entries = status::entries(own)?;
    entries.retain(|entry| entry.kind != Kind::Repository && !by_products.has(dir, Path::new(""), entry));
    let variables: [(&str, &OsStr); 2] =
        [("GIT_OBJECT_DIRECTORY", scratch.as_ref()), ("GIT_INDEX_FILE", index.as_ref())];
    let git = own.with_variables(&variables);
    git.run(&["-c", "core.splitIndex=false", "read-tree", &head])?;
    let add =
        ["-c", "core.splitIndex=false", "update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    git.run_on(&add, entries.iter().map(|entry| &entry.path))?;
    let merging = fs::read_to_string(own.own_folder()?.join("MERGE_HEAD")).unwrap_or_default();
    let parents: Vec<&str> = [head.as_str()]
        .into_iter()
        .chain(merging.lines().filter(|line| line.bytes().all(|byte| byte.is_ascii_hexdigit())))
        .collect();
    merging::throwaway(git, &git.run(&["write-tree"])?, &parents)
}

/// Refuses a worktree with changes to tracked files that are not committed, and that no `setup` or `verify` made.
pub fn require_committed(dir: &Path, manifest: &Path) -> Result<(), String> {
    let (git, by_products) = (Git::isolated(dir), ByProducts::beside(manifest).read()?);
    let mut entries = status::entries(git)?;
    entries.retain(|entry| {
        !matches!(entry.kind, Kind::Untracked | Kind::Repository)
            && !by_products.has(dir, Path::new(""), entry)
    });
    if entries.is_empty() && !git.has_own_file("MERGE_HEAD")? {
        return Ok(());
    }
    Err(format!(
        "{} has changes that are not committed, and only commits land; commit them first",
        dir.display()
    ))
}
