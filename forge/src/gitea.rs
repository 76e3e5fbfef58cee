//! Gitea, and Forgejo, which has the same API.

use std::collections::BTreeMap;

use board::Time;
use profiles::MergeMethod;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use ureq::http::Method;

use crate::api::{Api, escaped};
use crate::interface::{permission_of, statuses};
use crate::model::Label;
use crate::{
    Access, Check, Comment, Error, Forge, Issue, Labelling, LineComment, Pull, Result, Review, User,
};

pub struct Gitea(pub Api);

#[derive(Clone, Deserialize)]
struct Team {
    id: u64,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

impl Team {
    fn may_write_to(&self, unit: &str) -> bool {
        let access = self.units_map.as_ref().and_then(|units| units.get(unit));
        ["admin", "owner"].contains(&self.permission.as_str())
            || access.is_some_and(|access| ["write", "admin", "owner"].contains(&access.as_str()))
    }

    fn may_push(&self) -> bool {
        self.may_write_to("repo.code")
    }
}

#[derive(Clone, Deserialize)]
struct Event {
    id: u64,
    r#type: String,
    user: Option<User>,
    label: Option<Label>,
    /// For a label: "1" if it was set, and nothing if it was removed.
    body: String,
    created_at: Time,
}

#[derive(Clone, Deserialize)]
struct ListedReview {
    id: u64,
    user: Option<User>,
    state: String,
    body: String,
    commit_id: String,
    dismissed: bool,
}

#[derive(Clone, Deserialize)]
struct ListedComment {
    path: String,
    /// Its line in the new file, or else in the old one. The other is zero.
    position: u64,
    original_position: u64,
    body: String,
    user: Option<User>,
}

impl Gitea {
    /// `None` if the token may not see them.
    fn teams(&self) -> Result<Option<Vec<Team>>> {
        match self.0.get::<Option<_>>("teams") {
            // A person owns the repository, so it has none.
            Err(Error::Refused { status: 405, .. }) => Ok(Some(Vec::new())),
            Err(error) if error.is_a_no() => Ok(None),
            teams => Ok(Some(teams?.unwrap_or_default())),
        }
    }

    /// `None` if `login` is in none of those whose members the token may see.
    fn as_a_member(&self, teams: &[Team], login: &str) -> Result<Option<Access>> {
        for team in teams.iter().filter(|team| team.may_push()) {
            match self.0.get::<User>(&format!("/teams/{}/members/{}", team.id, escaped(login))) {
                Err(error) if error.is_a_no() => {}
                member => return member.map(|_| Some(Access::Write)),
            }
        }
        Ok(None)
    }
}

impl Forge for Gitea {
    fn api(&self) -> &Api {
        &self.0
    }

    /// Gitea tells only a repository's administrators outright, and leaves out a team that may push but not write to all else.
    /// Whoever can push can be assigned. So can the members of a team with less access, and if the repository has such a
    /// team, only membership of one that may push is proof.
    fn access_of(&self, login: &str) -> Result<Access> {
        let said = permission_of(&self.0, login)?;
        if said == Access::Write {
            return Ok(said);
        }
        if !self.0.get::<Vec<User>>("assignees")?.iter().any(|user| user.login == login) {
            return Ok(Access::Less);
        }
        match self.teams()? {
            Some(teams) if teams.iter().all(Team::may_push) => Ok(Access::Write),
            Some(teams) => Ok(self.as_a_member(&teams, login)?.unwrap_or(said)),
            None => Ok(said),
        }
    }

    fn lets_others_edit(&self) -> Result<bool> {
        let only_edits = |team: &Team| team.may_write_to("repo.issues") && !team.may_push();
        Ok(self.teams()?.is_none_or(|teams| teams.iter().any(only_edits)))
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        // For a label that does not exist, Gitea lists every issue. One page shows that.
        let path = format!("issues?state=open&type=issues&labels={}", escaped(label));
        self.0.pages(&path, |page: Vec<Issue>| {
            page.into_iter().filter(|issue| issue.is_open_with(label)).collect()
        })
    }

    fn labelling(&self, issue: u64, label: &str) -> Result<Option<Labelling>> {
        let events: Vec<Event> = self.0.list(&format!("issues/{issue}/timeline"))?;
        let sets_it = |event: &Event| {
            event.r#type == "label"
                && event.body == "1"
                && event.label.as_ref().is_some_and(|set| set.is(label))
        };
        let last = events.into_iter().filter(sets_it).max_by_key(|event| event.id);
        Ok(last.map(|event| Labelling {
            id: event.id,
            by: event.user.unwrap_or_default(),
            at: event.created_at,
        }))
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.0.get(&format!("issues/{number}/comments"))
    }

    fn pulls_from(&self, branch: &str, since: Time) -> Result<Vec<Pull>> {
        let recent = |page: Vec<Pull>| page.into_iter().filter(|pull| pull.updated_at >= since).collect();
        let listed: Vec<Pull> = self.0.pages("pulls?state=all&sort=recentupdate", recent)?;
        Ok(listed.into_iter().filter(|pull| pull.is_from(branch)).collect())
    }

    fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        statuses(&self.0, commit)
    }

    fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        let listed: Vec<ListedReview> = self.0.list(&format!("pulls/{pull}/reviews"))?;
        let stands = |review: &ListedReview| {
            !review.dismissed && ["APPROVED", "REQUEST_CHANGES"].contains(&review.state.as_str())
        };
        let review = |review: ListedReview| Review {
            id: review.id,
            user: review.user.unwrap_or_default(),
            approves: review.state == "APPROVED",
            commit: review.commit_id,
            body: review.body,
        };
        Ok(listed.into_iter().filter(stands).map(review).collect())
    }

    /// Others' replies are filed under the review too, and are left out.
    fn line_comments(&self, pull: u64, review: &Review) -> Result<Vec<LineComment>> {
        let listed: Option<Vec<ListedComment>> =
            self.0.get(&format!("pulls/{pull}/reviews/{}/comments", review.id))?;
        let own = listed.into_iter().flatten().filter(|comment| comment.user.as_ref() == Some(&review.user));
        let line =
            |it: &ListedComment| [it.position, it.original_position].into_iter().find(|line| *line > 0);
        Ok(own.map(|it| LineComment { line: line(&it), path: it.path, body: it.body }).collect())
    }

    fn merge(&self, pull: &Pull, method: MergeMethod, title: &str, message: &str) -> Result<()> {
        let body = json!({ "Do": method, "head_commit_id": pull.head.sha, "MergeTitleField": title, "MergeMessageField": message });
        self.0.send::<IgnoredAny>(Method::POST, &format!("pulls/{}/merge", pull.number), &body).map(drop)
    }
}
