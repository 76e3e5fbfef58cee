//! Committing what a worker left in its worktree, so that the result which is checked is the one that is kept.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use board::text;

use super::by_products::{ByProductRecord, ByProducts};
use super::conflicts;
use super::forbidden::{self, Search};
use crate::confined::{RunConfined, has_commit_hooks};
use crate::git::status::{self, Entry, Kind, Status};
use crate::git::{Git, command};
use crate::{CountSecrets, WorktreeInfo};

/// The files by which git knows that it has stopped part of the way through, and in what.
const UNFINISHED: [(&str, &str); 3] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("sequencer", "series of cherry-picks or reverts"),
];
const NAMED: usize = 10;

/// What there is to commit in one repository: the worktree's own, or a submodule.
struct RepositoryChanges {
    top: PathBuf,
    /// Its top, below that of the worktree.
    within: PathBuf,
    entries: Vec<Entry>,
    by_products: Vec<Entry>,
}

/// Commits the worktree at `top` to its task's branch. An error says why the result cannot stand, and what to do.
pub fn commit(
    top: &Path,
    info: &WorktreeInfo,
    by_products: &ByProducts,
    message: &str,
    secrets_in: Option<CountSecrets<'_>>,
    confined: Option<RunConfined<'_>>,
) -> Result<(), String> {
    by_products.end_recording(top)?;
    by_products.reveal_hidden_changes(top)?;
    conflicts::require_resolved(top, info)?;
    let record = by_products.read()?;
    let work = find_changes(top, &record)?;
    work.iter().try_for_each(RepositoryChanges::refuse_unfinished)?;
    refuse_forbidden(top, &work, info, secrets_in)?;
    let git = Git::at(top);
    let merging = git.has_own_file("MERGE_HEAD")?;
    let has_work = merging || work.iter().any(|work| !work.entries.is_empty());
    return_to_branch(git, info)?;
    if !has_work {
        return Ok(());
    }
    work.iter().try_for_each(|work| work.commit(message, confined))?;
    // A hook may have rewritten files without staging them, as formatters do. What is checked must be committed.
    let mut rewritten = find_changes(top, &record)?;
    rewritten.iter_mut().for_each(|work| work.entries.retain(|entry| entry.committed.is_some()));
    refuse_forbidden(top, &rewritten, info, secrets_in)?;
    rewritten
        .iter()
        .filter(|work| !work.entries.is_empty())
        .try_for_each(|work| work.commit(message, confined))
}

/// Innermost first, since a submodule's new commit is a change of the repository around it.
fn find_changes(top: &Path, record: &ByProductRecord) -> Result<Vec<RepositoryChanges>, String> {
    let mut found: Vec<RepositoryChanges> = Vec::new();
    for Status { within, entries } in status::statuses(top)? {
        let is_the_workers = |entry: &Entry| {
            let own = || !record.has(top, &within, entry);
            let Kind::Submodule { moved, .. } = entry.kind else { return own() };
            let inner = found.iter().find(|work| work.within == within.join(&entry.path));
            inner.is_some_and(|work| !work.entries.is_empty()) || ((moved || entry.is_staged()) && own())
        };
        let (entries, by_products) = entries.into_iter().partition(is_the_workers);
        found.push(RepositoryChanges { top: top.join(&within), within, entries, by_products });
    }
    Ok(found)
}

fn refuse_forbidden(
    top: &Path,
    work: &[RepositoryChanges],
    info: &WorktreeInfo,
    secrets_in: Option<CountSecrets<'_>>,
) -> Result<(), String> {
    let whole = Search { git: Git::at(top), within: Path::new(""), since: &info.base_commit, secrets_in };
    let mut faults = Vec::new();
    for work in work {
        let submodule = Search { git: Git::at(&work.top), within: &work.within, since: "HEAD", secrets_in };
        faults.extend(if work.top == top { whole } else { submodule }.in_files(&work.entries)?);
    }
    let base_now = whole.git.commit(&info.base).ok().flatten().filter(|_| !info.base.starts_with("HEAD"));
    let mut in_history = whole.in_history(base_now.as_deref())?;
    let rewrite = match in_history.is_empty() {
        true if faults.is_empty() => return Ok(()),
        true => String::new(),
        false => format!(", and rewrite the commits that have it, as with `git reset {}`", info.base_commit),
    };
    in_history.retain(|fault| !faults.contains(fault));
    faults.extend(in_history);
    Err(format!("{}; remove that or have git ignore the file{rewrite}", text::list(&faults, NAMED)))
}

/// Puts the task's branch where the worker went, if that loses none of its commits. Whichever other branch is
/// checked out may be the user's own, so nothing is ever committed to it.
fn return_to_branch(git: Git<'_>, info: &WorktreeInfo) -> Result<(), String> {
    let (head, on) = git.head()?;
    if on.as_ref() == Some(&info.branch) {
        return Ok(());
    }
    let branch = format!("refs/heads/{}", info.branch);
    let tip = git.commit(&branch)?;
    if let Some(tip) = tip.as_ref().filter(|&tip| *tip != info.base_commit)
        && !git.is_ancestor(tip, &head)?
    {
        let (place, own) = (on.map_or("no branch".into(), |on| format!("the branch {on}")), &info.branch);
        return Err(format!("the worktree is on {place}, without the commits of {own}; finish on {own}"));
    }
    git.run(&["update-ref", "-m", "drover: follow the worker", &branch, &head, &tip.unwrap_or_default()])?;
    git.run(&["symbolic-ref", "HEAD", &branch]).map(drop)
}

impl RepositoryChanges {
    /// Refuses what a commit would get wrong.
    fn refuse_unfinished(&self) -> Result<(), String> {
        let git = Git::at(&self.top);
        let own = git.own_folder()?;
        if let Some((_, what)) = UNFINISHED.iter().find(|(file, _)| own.join(file).exists()) {
            return Err(format!("a {what} is under way in {}; finish it or abort it", self.top.display()));
        }
        for entry in &self.entries {
            let why = match entry.kind {
                Kind::Conflicted => "has a conflict; resolve it, and `git add` the file",
                Kind::Repository => {
                    "is a git repository of its own, whose files would be left out; remove its .git, have git ignore it, or make it a submodule"
                }
                // After a merge a submodule stays where it was, and committing that would undo the merge's change.
                Kind::Submodule { moved: true, .. } if !self.has_moved_on(entry)? => {
                    "is a submodule that lacks the commit which is recorded for it; run `git submodule update`, or `git add` it if that is meant"
                }
                Kind::Tracked | Kind::Untracked | Kind::Submodule { .. } => continue,
            };
            return Err(format!("{} {why}", forbidden::name(&self.within.join(&entry.path))));
        }
        Ok(())
    }

    fn has_moved_on(&self, submodule: &Entry) -> Result<bool, String> {
        let in_index = [":0:".as_ref(), submodule.path.as_os_str()].join(OsStr::new(""));
        let recorded = Git::at(&self.top).with_path(&in_index).run(&["rev-parse"])?;
        let folder = self.top.join(&submodule.path);
        let git = Git::at(&folder);
        Ok(git.commit(&recorded)?.is_some() && git.is_ancestor(&recorded, "HEAD")?)
    }

    fn commit(&self, message: &str, confined: Option<RunConfined<'_>>) -> Result<(), String> {
        let git = Git::at(&self.top);
        let feed = |arguments: &[&str], entries: &[Entry], wanted: fn(&Entry) -> bool| {
            git.run_on(arguments, entries.iter().filter(|entry| wanted(entry)).map(|entry| &entry.path))
        };
        let unstage = ["--literal-pathspecs", "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul"];
        feed(&unstage, &self.by_products, Entry::is_staged)?;
        // `git add` would match each of many paths against all the others.
        feed(&["update-index", "--force-remove", "-z", "--stdin"], &self.entries, Entry::is_deleted)?;
        let add = ["update-index", "--add", "--replace", "-z", "--stdin"];
        feed(&add, &self.entries, |entry| !entry.is_deleted())?;
        let unchanged =
            git.ask(&["diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--"])?;
        if unchanged.is_some() && !git.has_own_file("MERGE_HEAD")? {
            return Ok(());
        }
        // Settings that hide a submodule's change would otherwise have git find nothing to commit.
        let commit =
            [git.identity(), &["commit", "--quiet", "--allow-empty", "--cleanup=whitespace"]].concat();
        if let Some(run) = confined
            && has_commit_hooks(&self.top)?
        {
            return self.commit_confined(&[&commit[..], &["--message", message]].concat(), run);
        }
        let output = git.output(&[&commit[..], &["--file=-"]].concat(), message.as_bytes())?;
        // Through the keeper, what the hooks said reaches the log and the next attempt's brief.
        let _ = io::stderr().write_all(&[&output.stdout[..], &output.stderr].concat());
        let failure = || format!("`git commit` failed: {}", command::error_text(&output));
        output.status.success().then_some(()).ok_or_else(failure)
    }

    /// The hooks run in the sandbox, which has no key to sign with.
    fn commit_confined(&self, commit: &[&str], run: RunConfined<'_>) -> Result<(), String> {
        let (git, top) = (Git::at(&self.top), self.top.to_string_lossy());
        let before = git.head()?.0;
        if run(&[&["git", "-C", &top], commit].concat()) != Ok(board::Status::Code(0))
            || git.head()?.0 == before
        {
            return Err(
                "`git commit` failed in the sandbox, where its hooks run; what they said is in the log"
                    .into(),
            );
        }
        if git.ask(&["config", "--type=bool", "commit.gpgSign"])?.as_deref() == Some("true") {
            git.run(
                &[git.identity(), &["commit", "--quiet", "--amend", "--only", "--allow-empty", "--no-edit"]]
                    .concat(),
            )?;
        }
        Ok(())
    }
}
