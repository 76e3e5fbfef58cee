//! All that drover asks of a forge. The methods with a body are those that the forges answer alike.

use board::Time;
use profiles::MergeMethod;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_with::{DefaultOnNull, serde_as};
use ureq::http::Method;

use crate::api::{Api, escaped};
use crate::{
    Access, Check, CheckState, Comment, Error, Issue, Labelling, LineComment, Pull, Repository, Result,
    Review, Subject,
};

pub trait Forge {
    #[doc(hidden)]
    fn api(&self) -> &Api;

    fn access_of(&self, login: &str) -> Result<Access>;
    /// Those that are open and have `label`.
    fn issues(&self, label: &str) -> Result<Vec<Issue>>;
    /// The last time that an issue was given `label`.
    fn labelling(&self, issue: u64, label: &str) -> Result<Option<Labelling>>;
    /// Those of an issue or a pull request, oldest first.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;
    /// Those from the repository's own `branch`, in any state. Any that has not changed `since` may be left out.
    fn pulls_from(&self, branch: &str, since: Time) -> Result<Vec<Pull>>;
    /// The latest attempt at each.
    fn checks(&self, commit: &str) -> Result<Vec<Check>>;
    /// Oldest first.
    fn reviews(&self, pull: u64) -> Result<Vec<Review>>;
    fn line_comments(&self, pull: u64, review: &Review) -> Result<Vec<LineComment>>;
    /// The forge refuses if the head is no longer that of `pull`.
    fn merge(&self, pull: &Pull, method: MergeMethod, title: &str, message: &str) -> Result<()>;

    /// Whether somebody without write access can edit a writer's issues and comments.
    fn lets_others_edit(&self) -> Result<bool> {
        Ok(false)
    }

    /// The time of its last answer, on its own clock.
    fn clock(&self) -> Time {
        self.api().clock.get()
    }

    /// The repository, if the token may write to it.
    fn repository(&self) -> Result<Repository> {
        let repository: Repository = self.api().get("").map_err(Error::for_the_repository)?;
        // For an app's token, GitHub denies even the reading that it has just allowed.
        if repository.permissions.as_ref().is_some_and(|may| may.pull && !may.push) {
            return Err(Error::Denied(format!("the token may not write to {}", self.api().repository)));
        }
        Ok(repository)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        self.api().get(&format!("issues/{number}"))
    }

    /// Returns the comment's id.
    fn comment(&self, number: u64, body: &str) -> Result<u64> {
        let posted: Comment =
            self.api().send(Method::POST, &format!("issues/{number}/comments"), &json!({ "body": body }))?;
        Ok(posted.id)
    }

    fn set_open(&self, subject: Subject, open: bool) -> Result<()> {
        let path = match subject {
            Subject::Issue(number) => format!("issues/{number}"),
            Subject::Pull(number) => format!("pulls/{number}"),
        };
        let state = json!({ "state": if open { "open" } else { "closed" } });
        self.api().send::<IgnoredAny>(Method::PATCH, &path, &state).map(drop)
    }

    fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.api().list("pulls?state=open")
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        self.api().get(&format!("pulls/{number}"))
    }

    fn open_pull(&self, branch: &str, target: &str, title: &str, body: &str) -> Result<Pull> {
        self.api().send(
            Method::POST,
            "pulls",
            &json!({ "head": branch, "base": target, "title": title, "body": body }),
        )
    }

    /// The end of a check's log, if the forge has one.
    fn check_log(&self, check: &Check) -> Result<Option<String>> {
        check.job.map(|job| self.api().end_of_log(&format!("actions/jobs/{job}/logs"))).transpose()
    }
}

/// What the forge says outright of the access that `login` has.
pub fn permission_of(api: &Api, login: &str) -> Result<Access> {
    #[derive(Clone, Deserialize)]
    struct Permission {
        permission: String,
    }
    if login.is_empty() {
        return Ok(Access::Less);
    }
    match api.get::<Permission>(&format!("collaborators/{}/permission", escaped(login))) {
        Ok(given) if ["write", "admin", "owner"].contains(&given.permission.as_str()) => Ok(Access::Write),
        Ok(_) | Err(Error::Refused { status: 404, .. }) => Ok(Access::Less),
        Err(Error::Refused { status: 403, .. }) => Ok(Access::Unknown),
        Err(error) => Err(error),
    }
}

/// The latest status of each context.
pub fn statuses(api: &Api, commit: &str) -> Result<Vec<Check>> {
    #[serde_as]
    #[derive(Clone, Deserialize)]
    struct Combined {
        #[serde_as(as = "DefaultOnNull")]
        statuses: Vec<Status>,
    }
    #[derive(Clone, Deserialize)]
    struct Status {
        id: u64,
        #[serde(alias = "status")]
        state: String,
        context: String,
        description: Option<String>,
        target_url: Option<String>,
    }
    let check = |status: Status| Check {
        id: format!("status-{}", status.id),
        name: status.context,
        state: match status.state.as_str() {
            "pending" => CheckState::Running,
            "success" | "skipped" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Undecided,
        },
        report: lines([status.description, status.target_url]),
        job: None,
    };
    let path = format!("commits/{}/status", escaped(commit));
    let listed =
        api.pages(&path, |page: Option<Combined>| page.map(|page| page.statuses).unwrap_or_default())?;
    Ok(listed.into_iter().map(check).collect())
}

/// Those of `parts` that say something, each on its own line.
pub fn lines(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n")
}
