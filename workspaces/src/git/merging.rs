//! Merging commits and making new ones, without touching any checkout.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use board::Landed;

use super::Git;
use super::command::{error_text, paths_in};

/// A stand-in is never published, so it needs neither the user's identity nor a signature.
const NOBODY: [&str; 4] = ["-c", "user.name=drover", "-c", "user.email=drover@localhost"];

pub struct Merge {
    /// With conflict markers, if there are conflicts.
    pub tree: String,
    pub conflicts: Option<Vec<PathBuf>>,
}

/// Refuses a git that cannot merge outside a checkout.
pub fn require_merge_tree(repository: &Path) -> Result<(), String> {
    let usage = Git::at(repository).output(&["merge-tree", "-h"], &[])?;
    if String::from_utf8_lossy(&[usage.stdout, usage.stderr].concat()).contains("write-tree") {
        return Ok(());
    }
    Err("this git cannot merge outside a checkout; install git 2.38 or later".into())
}

pub fn merge(git: Git<'_>, ours: &str, theirs: &str) -> Result<Merge, String> {
    let output =
        git.output(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs], &[])?;
    let mut printed = paths_in(&output.stdout);
    match (output.status.code(), printed.next()) {
        (Some(code @ (0 | 1)), Some(tree)) => Ok(Merge {
            tree: tree.to_string_lossy().into_owned(),
            conflicts: (code == 1).then(|| printed.map(Path::to_owned).collect()),
        }),
        _ => require_merge_tree(git.top).and(Err(error_text(&output))),
    }
}

/// The commits that `commit` has and `tip` lacks.
pub fn commits_beyond(git: Git<'_>, tip: &str, commit: &str) -> Result<BTreeSet<String>, String> {
    Ok(git.run(&["rev-list", commit, "--not", tip, "--"])?.lines().map(str::to_owned).collect())
}

/// What to merge with in the place of `tip`, for a commit that has the commits `beyond` it.
///
/// Git does not know that a squashed or rebased commit is in `tip`, so it would merge that one's changes again, and find
/// them in conflict with whatever was built on them. The stand-in has the files of `tip`, and those commits as parents.
///
/// The same goes for what the commit was `built_on`, if `tip` has dropped that since. Git would bring it back.
pub fn stand_in(
    git: Git<'_>,
    tip: &str,
    beyond: &BTreeSet<String>,
    landed: &[Landed],
    built_on: &[String],
) -> Result<String, String> {
    let mut parents = vec![tip];
    parents.extend(
        BTreeSet::from_iter(built_on).into_iter().filter(|base| beyond.contains(*base)).map(String::as_str),
    );
    for Landed { source, commit, .. } in landed.iter().filter(|landed| beyond.contains(&landed.source)) {
        if git.commit(commit)?.is_some()
            && git.is_ancestor(commit, tip)?
            && !parents.contains(&source.as_str())
        {
            parents.push(source);
        }
    }
    if parents.len() == 1 { Ok(tip.into()) } else { throwaway(git, &format!("{tip}^{{tree}}"), &parents) }
}

/// A commit that only steers a merge.
pub fn throwaway(git: Git<'_>, tree: &str, parents: &[&str]) -> Result<String, String> {
    let mut arguments =
        [&NOBODY[..], &["commit-tree", "--no-gpg-sign", "-m", "drover: stand-in", tree]].concat();
    arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
    git.run(&arguments)
}

pub fn tree_of(git: Git<'_>, commit: &str) -> Result<String, String> {
    git.run(&["rev-parse", &format!("{commit}^{{tree}}")])
}

/// Who wrote a commit, and when.
#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
    pub date: String,
}

/// Makes commits as the user's `git commit` would: with their identity, and signed if they sign.
pub struct Committer {
    arguments: Vec<&'static str>,
}

impl Committer {
    pub fn of(git: Git<'_>) -> Result<Self, String> {
        // `commit-tree` does not look at this setting itself.
        let signs = git.ask(&["config", "--type=bool", "commit.gpgSign"])?.as_deref() == Some("true");
        let sign = if signs { "--gpg-sign" } else { "--no-gpg-sign" };
        Ok(Self {
            arguments: [git.identity(), &["-c", "i18n.commitEncoding=UTF-8", "commit-tree", sign]].concat(),
        })
    }

    pub fn commit(
        &self,
        git: Git<'_>,
        tree: &str,
        parents: &[&str],
        author: Option<&Author>,
        message: &str,
    ) -> Result<String, String> {
        let variables: Vec<(&str, &OsStr)> = (author.into_iter())
            .flat_map(|author| {
                [
                    ("GIT_AUTHOR_NAME", &author.name),
                    ("GIT_AUTHOR_EMAIL", &author.email),
                    ("GIT_AUTHOR_DATE", &author.date),
                ]
            })
            .map(|(name, value)| (name, value.as_ref()))
            .collect();
        let mut arguments: Vec<&str> = self.arguments.clone();
        arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]).chain([tree]));
        let printed =
            git.with_variables(&variables).bytes(&arguments, message.replace('\0', "").as_bytes())?;
        Ok(String::from_utf8_lossy(&printed).trim().to_owned())
    }
}
