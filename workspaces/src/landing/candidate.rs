//! Putting one task's commits on top of another commit, by the method that it asks for.

use std::collections::BTreeSet;
use std::path::Path;

use board::rules::landing::queues::Entry;
use board::rules::tasks::contributions;
use board::{Contribution, LandMethod, TaskId, text};

use crate::CountSecrets;
use crate::commit::forbidden::Search;
use crate::git::command::names;
use crate::git::merging::{self, Author, Committer};
use crate::git::{Git, remote};

const SUMMARY_BYTES: usize = 16 * 1024;

/// What a task asks to land.
pub struct Change<'a> {
    pub task: TaskId,
    pub title: &'a str,
    pub summary: Option<&'a str>,
    pub commit: &'a str,
    pub branch: &'a str,
    pub remote: Option<&'a str>,
    pub method: LandMethod,
    pub carried: &'a [Contribution],
    pub built_on: &'a [String],
}

impl<'a> From<&'a Entry> for Change<'a> {
    fn from(Entry { task, landing, summary, branch, carried, built_on, .. }: &'a Entry) -> Self {
        Self {
            task: task.id,
            title: &task.spec.title,
            summary: summary.as_deref(),
            commit: &landing.commit,
            branch,
            remote: landing.target.remote.as_deref(),
            method: landing.method,
            carried,
            built_on,
        }
    }
}

pub enum Applied {
    /// The last new commit, and the unlanded prerequisites that come with it.
    Commit(String, Vec<(TaskId, String)>),
    /// There is nothing to add, since this commit has it all.
    AlreadyIn(String, Vec<(TaskId, String)>),
    /// These files conflict.
    Conflict(String),
    /// These places have a secret's value.
    Secrets(String),
    /// It can never be applied here, for this reason.
    Impossible(String),
}

/// One commit of a task's own.
struct Authored {
    id: String,
    parents: Vec<String>,
    author: Author,
    message: String,
}

pub struct Builder<'a> {
    git: Git<'a>,
    committer: Committer,
    secrets_in: Option<CountSecrets<'a>>,
}

impl<'a> Builder<'a> {
    pub fn new(repository: &'a Path, secrets_in: Option<CountSecrets<'a>>) -> Result<Self, String> {
        let git = Git::at(repository);
        Ok(Self { git, committer: Committer::of(git)?, secrets_in })
    }

    pub fn apply(&self, onto: &str, change: &Change<'_>) -> Result<Applied, String> {
        let (git, commit) = (self.git, change.commit);
        if remote::find(git, change.remote, commit, change.branch)?.is_none() {
            return Ok(Applied::Impossible(format!("its commit, {commit}, is not in {}", git.top.display())));
        }
        let carried = self.unlanded_in(change)?;
        let beyond = merging::commits_beyond(git, onto, commit)?;
        if beyond.is_empty() {
            return Ok(Applied::AlreadyIn(commit.into(), carried));
        }
        let ours =
            merging::stand_in(git, onto, &beyond, &contributions::landed(change.carried), change.built_on)?;
        let merge = match merging::merge(git, &ours, commit) {
            Err(_) if git.ask(&["merge-base", onto, commit])?.is_none() => {
                return Ok(Applied::Impossible("it has no history in common with its target".into()));
            }
            merge => merge?,
        };
        if let Some(files) = &merge.conflicts {
            return Ok(Applied::Conflict(names(files)));
        }
        if merge.tree == merging::tree_of(git, onto)? {
            return Ok(Applied::AlreadyIn(onto.into(), carried));
        }
        // A merge would put back into the target's history what that has dropped.
        let can_merge = !change.built_on.iter().any(|base| beyond.contains(base));
        let tip = match change.method {
            LandMethod::Merge if can_merge => {
                let message = message(&format!("Merge task {}: {}", change.task, change.title), change, &[]);
                self.committer.commit(git, &merge.tree, &[onto, commit], None, &message)?
            }
            // A forge merges with no stand-in, so it gets the commits as they are only if none is needed.
            LandMethod::Pr if ours == onto => commit.into(),
            LandMethod::Squash => {
                self.squash(onto, &merge.tree, change, &self.commits_of(commit, &ours)?, &carried)?
            }
            LandMethod::Merge | LandMethod::Rebase | LandMethod::Pr => {
                self.rebase(onto, &merge.tree, change, &self.commits_of(commit, &ours)?)?
            }
        };
        let search = Search { git, within: Path::new(""), since: onto, secrets_in: self.secrets_in };
        let secrets = Vec::from_iter(search.secrets_in_commits(&[&tip, "--not", onto, "--"])?);
        Ok(if secrets.is_empty() {
            Applied::Commit(tip, carried)
        } else {
            Applied::Secrets(text::list(&secrets, 10))
        })
    }

    /// The prerequisites that have not landed, and whose commits really are in the change.
    fn unlanded_in(&self, change: &Change<'_>) -> Result<Vec<(TaskId, String)>, String> {
        let mut found = Vec::new();
        for prerequisite in change.carried.iter().filter(|prerequisite| prerequisite.landed.is_none()) {
            if let Some(commit) = self.git.commit(&prerequisite.revision)?
                && self.git.is_ancestor(&commit, change.commit)?
            {
                found.push((prerequisite.task, commit));
            }
        }
        Ok(found)
    }

    /// Those that `commit` has and `ours` lacks, oldest first.
    fn commits_of(&self, commit: &str, ours: &str) -> Result<Vec<Authored>, String> {
        let format = "--format=%H%x00%P%x00%an%x00%ae%x00%ad%x00%B";
        let listed = self.git.run(&[
            "log",
            "-z",
            "--topo-order",
            "--reverse",
            "--date=raw",
            "--encoding=UTF-8",
            "--no-notes",
            format,
            commit,
            "--not",
            ours,
            "--",
        ])?;
        let fields: Vec<&str> = listed.split('\0').collect();
        let read = |&[id, parents, name, email, date, message]: &[&str; 6]| Authored {
            id: id.into(),
            parents: parents.split_whitespace().map(str::to_owned).collect(),
            author: Author { name: name.into(), email: email.into(), date: format!("@{date}") },
            message: message.into(),
        };
        Ok(fields.as_chunks().0.iter().map(read).collect())
    }

    /// One commit for all of `commits`. Its author is that of the first which is not `carried`, and the others are named in it.
    fn squash(
        &self,
        onto: &str,
        tree: &str,
        change: &Change<'_>,
        commits: &[Authored],
        carried: &[(TaskId, String)],
    ) -> Result<String, String> {
        let written = || commits.iter().filter(|commit| commit.parents.len() < 2);
        let mut others = BTreeSet::new();
        for (_, commit) in carried {
            others.extend(merging::commits_beyond(self.git, onto, commit)?);
        }
        let author = written()
            .find(|commit| !others.contains(&commit.id))
            .or(commits.first())
            .map(|commit| &commit.author);
        let name = |author: &Author| format!("{} <{}>", author.name, author.email);
        let mut helpers: BTreeSet<String> = written().map(|commit| name(&commit.author)).collect();
        helpers.retain(|helper| Some(helper) != author.map(name).as_ref());
        self.committer.commit(
            self.git,
            tree,
            &[onto],
            author,
            &message(change.title, change, &Vec::from_iter(helpers)),
        )
    }

    /// Replays `commits`, to end with `tree`. A conflict that the task resolved in a merge would come up again, so from
    /// there on they are squashed.
    fn rebase(
        &self,
        onto: &str,
        tree: &str,
        change: &Change<'_>,
        commits: &[Authored],
    ) -> Result<String, String> {
        let (mut head, mut head_tree) = (onto.to_owned(), merging::tree_of(self.git, onto)?);
        let mut rest = commits;
        while let [commit, later @ ..] = rest {
            match &commit.parents[..] {
                [parent] if *parent == head => {
                    (head, head_tree) = (commit.id.clone(), merging::tree_of(self.git, &commit.id)?);
                }
                [parent] => {
                    let pick = merging::merge(
                        self.git,
                        &merging::throwaway(self.git, &head_tree, &[parent])?,
                        &commit.id,
                    )?;
                    if pick.conflicts.is_some() {
                        break;
                    }
                    if pick.tree != head_tree {
                        head = self.committer.commit(
                            self.git,
                            &pick.tree,
                            &[&head],
                            Some(&commit.author),
                            &commit.message,
                        )?;
                        head_tree = pick.tree;
                    }
                }
                _ => {}
            }
            rest = later;
        }
        if head_tree == tree {
            return Ok(head);
        }
        self.squash(&head, tree, change, if rest.is_empty() { commits } else { rest }, &[])
    }
}

fn message(subject: &str, change: &Change<'_>, helpers: &[String]) -> String {
    let summary =
        change.summary.map(str::trim).filter(|summary| !summary.is_empty() && *summary != change.title);
    let summary = summary
        .map(|summary| format!("{}\n\n", text::printable(&text::clip(summary, SUMMARY_BYTES))))
        .unwrap_or_default();
    let helpers: String = helpers.iter().map(|helper| format!("Co-authored-by: {helper}\n")).collect();
    format!("{}\n\n{summary}{helpers}Drover-Task: {}\n", text::line(subject, 200), change.task)
}
