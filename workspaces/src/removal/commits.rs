//! Whether a commit would be lost with a workspace, wherever git keeps it.

use std::collections::BTreeSet;
use std::path::Path;

use board::text;

use super::{KeepCode, KeepReason};
use crate::WorktreeInfo;
use crate::git::Git;

/// The references that each worktree has for itself.
const OWN_REFS: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];
/// What else may name a commit of one worktree.
const OWN_NAMES: [&str; 4] = ["HEAD", "ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
/// The files that show an operation to be under way. Its state, and any changes that it stashed, are in no reference.
const OPERATIONS: [(&str, &str); 9] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase or `git am`"),
    ("MERGE_HEAD", "a merge"),
    ("MERGE_AUTOSTASH", "a merge"),
    ("NOTES_MERGE_PARTIAL", "a merge of notes"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or a revert"),
    ("BISECT_LOG", "a bisect"),
];

/// A folder in which git keeps a repository or a worktree. It need not have a checkout any more.
#[derive(Clone, Copy)]
pub struct GitFolder<'a>(pub &'a Path);

impl GitFolder<'_> {
    /// Passes the git folder of a task's worktree, whose branch goes with it. The rounds of a task that has `landed`
    /// count as merged, though they may have been squashed, or rewritten on another host.
    pub fn require_merged(self, info: &WorktreeInfo, landed: &[String]) -> Result<(), KeepReason> {
        let branch = format!("refs/heads/{}", info.branch);
        let on = self.lines(&["branch", "--show-current"], &[])?.pop();
        // Its own branch and other tasks' are no proof of a merge, and neither are their pushed copies.
        let mut arguments = vec!["--not".to_owned()];
        for (prefix, refs) in [("", "--branches"), ("*/", "--remotes")] {
            let own = on.iter().map(String::as_str).chain(["drover/*"]);
            arguments.extend(own.map(|own| format!("--exclude={prefix}{own}")).chain([refs.into()]));
        }
        let (tips, base) = (
            self.commits(&["HEAD", &branch])?,
            self.commits(&[landed, std::slice::from_ref(&info.base_commit)].concat())?,
        );
        let unmerged = self.reachable(&tips, &base, &arguments)?.len();
        if unmerged == 0 {
            return self.require_shared(Some(&branch), landed, &base);
        }
        let (on, commits) = (on.as_ref().unwrap_or(&info.branch), text::count(unmerged, "commit"));
        KeepCode::Unmerged.keep(format!("{on} has {commits} that no other branch has merged"))
    }

    /// Passes the git folder of a worktree, if the repository's lasting references lead to all that this one's own
    /// references and reflogs do. `branch` does not last, and `known` commits are not its own. What came before a
    /// round of a task that has `landed` was given up for that round.
    pub fn require_shared(
        self,
        branch: Option<&str>,
        landed: &[String],
        known: &[String],
    ) -> Result<(), KeepReason> {
        self.require_no_operation()?;
        let mut names =
            self.lines(&[&["for-each-ref", "--format=%(refname)"], &OWN_REFS[..]].concat(), &[])?;
        let own_names = OWN_NAMES.into_iter().filter(|name| landed.is_empty() || *name != "ORIG_HEAD");
        names.extend(own_names.chain(branch).map(String::from));
        let mut tips = Vec::new();
        for name in &names {
            let Some(tip) = self.commits(&[name])?.pop() else { continue };
            let mut newest_first = self.lines(&["rev-list", "--walk-reflogs", name, "--"], &[])?;
            newest_first.truncate(
                landed
                    .iter()
                    .rev()
                    .find_map(|round| newest_first.iter().rposition(|commit| commit == round))
                    .unwrap_or(usize::MAX),
            );
            tips.extend(newest_first);
            tips.push(tip);
        }
        let removed = OWN_REFS
            .iter()
            .map(|folder| format!("{folder}*"))
            .chain(branch.into_iter().chain(["refs/drover/*"]).map(String::from));
        let mut lasting = vec!["--not".to_owned()];
        lasting.extend(removed.map(|name| format!("--exclude={name}")).chain(["--glob=refs/*".into()]));
        require_none(
            &self.reachable(&tips, if landed.is_empty() { &[] } else { known }, &lasting)?,
            "no lasting branch or tag",
        )
    }

    /// Passes a repository that would go whole with `workspace`. `copy` is another of it, which stays.
    pub fn require_pushed(self, workspace: &Path, copy: Option<GitFolder<'_>>) -> Result<(), KeepReason> {
        self.require_no_operation()?;
        let (lasting, doubtful): (Vec<_>, Vec<_>) =
            self.remotes()?.into_iter().partition(|(_, url)| self.is_lasting(url, workspace));
        let mut arguments = ["--all", "--reflog", "--not"].map(String::from).to_vec();
        arguments.extend(lasting.iter().map(|(name, _)| format!("--remotes={name}/*")));
        let fetched =
            if doubtful.is_empty() && !lasting.is_empty() { self.fetched(workspace)? } else { Vec::new() };
        let mut alone = self.reachable(&self.commits(&OWN_NAMES)?, &fetched, &arguments)?;
        if let Some(copy) = copy.filter(|_| !alone.is_empty()) {
            let there = copy.commits(&alone)?;
            let loose = copy.reachable(&there, &[], &["--not", "--all", "--reflog"].map(String::from))?;
            let safe = &BTreeSet::from_iter(there) - &BTreeSet::from_iter(loose);
            alone.retain(|commit| !safe.contains(commit));
        }
        require_none(&alone, "no remote")
    }

    fn require_no_operation(self) -> Result<(), KeepReason> {
        for (file, operation) in OPERATIONS {
            if self.0.join(file).try_exists().map_err(|error| error.to_string())? {
                return KeepCode::Dirty.keep(format!("{operation} is under way"));
            }
        }
        Ok(())
    }

    /// Each remote's name and URL.
    fn remotes(self) -> Result<Vec<(String, String)>, String> {
        let settings = self.print(&["config", "--local", "--includes", "--null", "--list"], &[])?;
        let remote = |setting: &str| {
            let (key, url) = setting.split_once('\n')?;
            Some((key.strip_prefix("remote.")?.strip_suffix(".url")?.to_owned(), url.to_owned()))
        };
        Ok(settings.split('\0').filter_map(remote).collect())
    }

    /// A remote on this machine is no copy once it has gone, or if it would go too.
    fn is_lasting(self, url: &str, workspace: &Path) -> bool {
        let is_remote = |url: &str| url.split('/').next().is_some_and(|start| start.contains(':'));
        let Some(path) = url.strip_prefix("file://").or((!is_remote(url)).then_some(url)) else {
            return true;
        };
        let checkout = self.0.parent().filter(|_| self.0.ends_with(".git")).unwrap_or(self.0);
        // Git tries both, and leaves the ending out of FETCH_HEAD.
        let found = [path.into(), format!("{path}.git")].map(|path| checkout.join(path).canonicalize());
        found.into_iter().flatten().next().is_some_and(|remote| !remote.starts_with(workspace))
    }

    /// Commits that came from a remote, though none of its branches leads to them: what was last fetched, as a
    /// submodule's commit may be, what was cloned, and the tags that are older than the clone.
    fn fetched(self, workspace: &Path) -> Result<Vec<String>, String> {
        let last_fetch = sys::read_if_there(&self.0.join("FETCH_HEAD")).map_err(|error| error.to_string())?;
        let from_outside = |line: &str| {
            let (commit, what) = line.split_once('\t')?;
            let url = what.rsplit_once(" of ").or_else(|| what.split_once('\t'))?.1;
            self.is_lasting(url, workspace).then(|| commit.to_owned())
        };
        let mut fetched: Vec<String> = String::from_utf8_lossy(&last_fetch.unwrap_or_default())
            .lines()
            .filter_map(from_outside)
            .collect();
        if self.commits(&["HEAD"])?.is_empty() {
            return self.commits(&fetched);
        }
        let reflog =
            ["log", "--walk-reflogs", "--encoding=UTF-8", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"];
        let first = self.lines(&reflog, &[])?.pop().unwrap_or_default();
        let clone = first
            .split_once(" HEAD@{")
            .and_then(|(commit, rest)| Some((commit, rest.split_once("} clone: ")?.0.parse::<u64>().ok()?)));
        if let Some((commit, cloned_at)) = clone {
            let tags = self
                .lines(&["for-each-ref", "--format=%(objectname) %(creatordate:unix)", "refs/tags/"], &[])?;
            let tags = tags.iter().filter_map(|tag| tag.split_once(' '));
            let older = tags.filter(|(_, made)| made.parse::<u64>().is_ok_and(|made| made < cloned_at));
            fetched.extend(older.map(|(tag, _)| tag).chain([commit]).map(String::from));
        }
        self.commits(&fetched)
    }

    /// The commits that `names` stand for, without those that stand for none.
    pub fn commits(self, names: &[impl AsRef<str>]) -> Result<Vec<String>, String> {
        let asked: Vec<String> = names.iter().map(|name| format!("{}^{{commit}}", name.as_ref())).collect();
        let mut found = self.lines(&["cat-file", "--batch-check=%(objectname)"], &asked)?;
        found.retain(|line| !line.ends_with(" missing"));
        Ok(found)
    }

    /// The commits that `tips` lead to and `except` do not, with more of either kind in `more`.
    fn reachable(self, tips: &[String], except: &[String], more: &[String]) -> Result<Vec<String>, String> {
        let input: Vec<String> =
            tips.iter().cloned().chain(except.iter().map(|commit| format!("^{commit}"))).collect();
        let arguments = ["rev-list", "--stdin"].into_iter().chain(more.iter().map(String::as_str));
        self.lines(&arguments.collect::<Vec<_>>(), &input)
    }

    fn lines(self, arguments: &[&str], input: &[String]) -> Result<Vec<String>, String> {
        Ok(self.print(arguments, input)?.lines().map(String::from).collect())
    }

    fn print(self, arguments: &[&str], input: &[String]) -> Result<String, String> {
        // Naming a work tree overrides the repository's own, which may have gone. Replacements would hide real parents.
        let arguments = [&["--git-dir=.", "--work-tree=.", "--no-replace-objects"], arguments].concat();
        let input: String = input.iter().flat_map(|line| [line, "\n"]).collect();
        let printed = Git::isolated(self.0).bytes(&arguments, input.as_bytes())?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}

fn require_none(commits: &[String], nobody: &str) -> Result<(), KeepReason> {
    let short: Vec<&str> = commits.iter().map(|commit| text::short_commit(commit)).collect();
    let (count, some) = (text::count(short.len(), "commit"), text::list(&short, 3));
    let reason = format!("it has {count} that {nobody} has: {some}");
    if short.is_empty() { Ok(()) } else { KeepCode::Unmerged.keep(reason) }
}
