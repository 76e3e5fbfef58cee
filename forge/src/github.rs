//! GitHub and GitHub Enterprise.

use std::collections::BTreeMap;

use board::Time;
use profiles::MergeMethod;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use ureq::http::Method;

use crate::api::{Api, escaped};
use crate::interface::{lines, permission_of, statuses};
use crate::model::Label;
use crate::{
    Access, Check, CheckState, Comment, Forge, Issue, Labelling, LineComment, Pull, Result, Review, User,
};

pub struct GitHub(pub Api);

#[derive(Clone, Deserialize)]
struct Event {
    id: u64,
    event: String,
    actor: Option<User>,
    label: Option<Label>,
    created_at: Time,
}

#[derive(Clone, Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Clone, Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    app: Option<App>,
}

#[derive(Clone, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Clone, Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Clone, Deserialize)]
struct ListedReview {
    id: u64,
    user: Option<User>,
    state: String,
    body: String,
    commit_id: Option<String>,
}

#[derive(Clone, Deserialize)]
struct ListedComment {
    pull_request_review_id: Option<u64>,
    path: String,
    line: Option<u64>,
    original_line: Option<u64>,
    body: String,
}

impl Forge for GitHub {
    fn api(&self) -> &Api {
        &self.0
    }

    fn access_of(&self, login: &str) -> Result<Access> {
        permission_of(&self.0, login)
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        // Oldest first, so that a new issue changes only the last page.
        let listed: Vec<Issue> = self
            .0
            .list(&format!("issues?state=open&labels={}&sort=created&direction=asc", escaped(label)))?;
        Ok(listed.into_iter().filter(|issue| issue.is_open_with(label)).collect())
    }

    fn labelling(&self, issue: u64, label: &str) -> Result<Option<Labelling>> {
        let events: Vec<Event> = self.0.list(&format!("issues/{issue}/events"))?;
        let sets_it =
            |event: &Event| event.event == "labeled" && event.label.as_ref().is_some_and(|set| set.is(label));
        let last = events.into_iter().filter(sets_it).max_by_key(|event| event.id);
        Ok(last.map(|event| Labelling {
            id: event.id,
            by: event.actor.unwrap_or_default(),
            at: event.created_at,
        }))
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.0.list(&format!("issues/{number}/comments"))
    }

    fn pulls_from(&self, branch: &str, _since: Time) -> Result<Vec<Pull>> {
        let owner = self.0.repository.split('/').next().unwrap_or_default();
        let listed: Vec<Pull> =
            self.0.list(&format!("pulls?state=all&head={}", escaped(&format!("{owner}:{branch}"))))?;
        Ok(listed.into_iter().filter(|pull| pull.is_from(branch)).collect())
    }

    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let check = |run: CheckRun| Check {
            id: format!("run-{}", run.id),
            name: run.name,
            state: match run.conclusion.as_deref() {
                None => CheckState::Running,
                Some("success" | "neutral" | "skipped") => CheckState::Passed,
                Some("failure" | "timed_out") => CheckState::Failed,
                Some(_) => CheckState::Undecided,
            },
            report: lines([run.output.title, run.output.summary, run.output.text, run.html_url]),
            job: run.app.and_then(|app| app.slug).filter(|slug| slug == "github-actions").map(|_| run.id),
        };
        let path = format!("commits/{}/check-runs?filter=latest", escaped(commit));
        let mut runs = self.0.pages(&path, |page: CheckRuns| page.check_runs)?;
        // GitHub keeps a run that was cancelled in favour of a later one. A failure stays, since two workflows may share a name.
        runs.sort_by_key(|run| run.id);
        let latest: BTreeMap<String, u64> = runs.iter().map(|run| (run.name.clone(), run.id)).collect();
        runs.retain(|run| {
            latest[&run.name] == run.id || !matches!(run.conclusion.as_deref(), Some("cancelled" | "stale"))
        });
        Ok(statuses(&self.0, commit)?.into_iter().chain(runs.into_iter().map(check)).collect())
    }

    fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        let listed: Vec<ListedReview> = self.0.list(&format!("pulls/{pull}/reviews"))?;
        let mut reviews: Vec<Review> = Vec::new();
        for ListedReview { id, user, state, body, commit_id } in listed {
            let (user, commit) = (user.unwrap_or_default(), commit_id.unwrap_or_default());
            match state.as_str() {
                // A dismissal does not bring its author's earlier reviews back.
                "DISMISSED" => reviews.retain(|earlier| earlier.user != user),
                "APPROVED" | "CHANGES_REQUESTED" => {
                    reviews.push(Review { id, user, approves: state == "APPROVED", commit, body });
                }
                _ => {}
            }
        }
        Ok(reviews)
    }

    /// Only the list of all a pull request's comments has their lines.
    fn line_comments(&self, pull: u64, review: &Review) -> Result<Vec<LineComment>> {
        let listed: Vec<ListedComment> = self.0.list(&format!("pulls/{pull}/comments"))?;
        let own = listed.into_iter().filter(|comment| comment.pull_request_review_id == Some(review.id));
        Ok(own
            .map(|it| LineComment { path: it.path, line: it.line.or(it.original_line), body: it.body })
            .collect())
    }

    fn merge(&self, pull: &Pull, method: MergeMethod, title: &str, message: &str) -> Result<()> {
        let body = json!({ "merge_method": method, "sha": pull.head.sha, "commit_title": title, "commit_message": message });
        self.0.send::<IgnoredAny>(Method::PUT, &format!("pulls/{}/merge", pull.number), &body).map(drop)
    }
}
