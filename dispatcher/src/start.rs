//! All that the board knows and a launch needs.

use board::rules::tasks::contributions;
use board::store::RunQuery;
use board::view::brief;
use board::{Contribution, Landed, PullRequest, Result, Run, RunId, Task, Tx};

/// Each is a mount. The rest are read with `drover artifact`.
const MOST_LENT: usize = 200;

/// A worker to start.
#[derive(Debug, Clone)]
pub struct Start {
    pub run: Run,
    pub task: Task,
    /// `None` for a check, or a task that is a command: neither reads a brief.
    pub brief: Option<String>,
    /// In place of the brief, for a run whose agent resumes its conversation.
    pub resumption: Option<String>,
    /// The texts that it is started again for.
    pub steers: Vec<String>,
    /// The result that it reviews or reworks.
    pub subject: Option<Run>,
    /// If it has a branch: the tasks whose commits that starts with, and where any that are in it have landed.
    pub prerequisites: Vec<Contribution>,
    pub landed: Vec<Landed>,
    /// If its branch is pushed: the commits that the task's earlier runs may have pushed there.
    pub pushed: Vec<String>,
    /// The pull request that the result which it reworks was for.
    pub pull_request: Option<PullRequest>,
    /// It is to land, and the result of the run before it failed its check.
    pub follows_a_failed_check: bool,
    /// If it is confined: the results whose artifacts it may read where they lie.
    pub artifacts: Vec<RunId>,
}

impl Start {
    pub(crate) fn of(tx: &Tx, run: Run, task: Task) -> Result<Self> {
        let reads_a_brief = !run.limits.shell && !run.is_checking();
        let brief = reads_a_brief.then(|| brief::brief(tx, &task, Some(&run.actor))).transpose()?;
        let resumption = (reads_a_brief && run.usage.conversation.is_some())
            .then(|| brief::resumption(tx, &run))
            .transpose()?;
        let subject = run.review.reviews.or(run.review.reworks).map(|result| tx.run(result)).transpose()?;
        let (mut prerequisites, mut landed) = (Vec::new(), Vec::new());
        if run.place.branch.is_some() {
            prerequisites = contributions::direct(tx, &task)?;
            let ids: Vec<_> = prerequisites.iter().map(|prerequisite| prerequisite.task).collect();
            landed = contributions::landed(&contributions::carried(tx, &task, &ids)?);
        }
        let earlier = if run.shares_its_branch() { tx.runs_of(task.id)? } else { Vec::new() };
        let pushed = earlier.iter().filter_map(Run::commit).map(str::to_owned).collect();
        let may_follow_one = run.review.delivery.land.is_some() && run.attempt > 1 && run.launches == 1;
        let latest =
            if may_follow_one { tx.runs(&RunQuery::Of { task: task.id, last: 2 })? } else { Vec::new() };
        let follows_a_failed_check = latest.iter().any(|before| before.verified() == Some(false));
        let mut artifacts = Vec::new();
        if run.limits.sandbox {
            let prerequisites =
                tx.prerequisites(task.id)?.into_iter().rev().take(MOST_LENT).map(|(id, _)| id);
            for id in prerequisites {
                artifacts.extend(tx.task(id)?.results);
            }
            artifacts.truncate(MOST_LENT);
            artifacts.extend(subject.as_ref().map(|result| result.id));
        }
        let steers =
            run.steering.steers.iter().map(|&id| Ok(tx.comment_by_id(id)?.text)).collect::<Result<_>>()?;
        let pull_request = run.review.reworks.map_or(Ok(None), |_| tx.pull_request(task.id))?;
        Ok(Self {
            pull_request,
            steers,
            artifacts,
            run,
            task,
            brief,
            resumption,
            subject,
            prerequisites,
            landed,
            pushed,
            follows_a_failed_check,
        })
    }
}
