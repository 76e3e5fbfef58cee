//! Which bases a task may have, and the commit that `task:ID` stands for.

use crate::{After, Base, Code, Exit, Name, Queue, Result, Run, Status, Task, TaskId, Tx, text};

impl Tx<'_> {
    /// Refuses a base that nobody who might take the task would use.
    pub(super) fn check_base_is_used(&self, task: &Task) -> Result<()> {
        match task.spec.base.as_ref().and_then(|_| self.takers_without_worktrees(task)) {
            Some(takers) => Code::InvalidInput.fail(format!(
                "a task with a base needs a git worktree, and `{takers}` makes none; use a profile with workspace = \"worktree\""
            )),
            None => Ok(()),
        }
    }

    /// Refuses `task:ID` if that task has no commit and will never have one.
    pub(super) fn check_base_task(&self, id: TaskId) -> Result<()> {
        let author = self.task(id)?;
        if self.last_commit_of(&author)?.is_some() {
            return Ok(());
        }
        let why = match self.takers_without_worktrees(&author) {
            _ if author.state.is_final() => format!("it is {}, and never had a worktree", author.state),
            Some(takers) => format!("it runs on `{takers}`, which makes no worktree"),
            None => return Ok(()),
        };
        Code::InvalidInput.fail(format!(
            "task {id} has no commit to start from: {why}; give a branch as the base, and put task {id} in `after`"
        ))
    }

    /// Refuses an edit of a base that has been used, or that would need a new prerequisite.
    pub(super) fn check_new_base(&self, task: &Task, base: &Base) -> Result<()> {
        let id = task.id;
        let runs = self.runs_of(id)?;
        if let Some(branch) = runs.iter().find_map(|run| run.branch.as_ref()) {
            return Code::WrongState.fail(format!(
                "task {id} has its branch, {branch}, so its base stays; `drover add --like {id} --base {base}` starts afresh"
            ));
        }
        match base.after() {
            None => Ok(()),
            Some(After::Task(author)) if self.prerequisites(id)?.iter().any(|(id, _)| id == author) => {
                self.check_base_task(*author)
            }
            Some(After::Task(_) | After::Row(_)) => Code::InvalidInput.fail(format!(
                "{base} is not a prerequisite of task {id}, and those are fixed when a task is published; add a new task instead"
            )),
        }
    }

    fn takers_without_worktrees(&self, task: &Task) -> Option<String> {
        let takers = self.fleet.takers(&Queue { based: false, ..task.route() }).ok()?;
        (!takers.iter().any(|taker| self.makes_worktrees(taker))).then(|| text::list(&takers, 5))
    }

    fn makes_worktrees(&self, profile: &Name) -> bool {
        self.fleet.policies.get(profile).is_some_and(|policy| policy.worktree)
    }

    /// If the base of `task` is another task: git's name for that one's last commit, if it has one.
    pub fn base_revision(&self, task: &Task) -> Result<Option<String>> {
        match task.spec.base.as_ref().and_then(Base::after) {
            Some(After::Task(author)) => self.last_commit_of(&self.task(*author)?),
            Some(After::Row(_)) | None => Ok(None),
        }
    }

    /// A result stands for the commit that it was handed in with. Without one, as when a person has
    /// finished the work, only the branch knows.
    fn last_commit_of(&self, task: &Task) -> Result<Option<String>> {
        let Some(run) = self.last_run_on_a_branch(task)? else { return Ok(None) };
        let handed_in = run.checkout.filter(|_| task.results.contains(&run.id));
        Ok(handed_in
            .map(|checkout| checkout.commit)
            .or(run.branch.map(|branch| format!("refs/heads/{branch}"))))
    }

    /// The latest result that has a branch, or else the latest such run.
    pub(crate) fn last_run_on_a_branch(&self, task: &Task) -> Result<Option<Run>> {
        let runs = self.runs_of(task.id)?.into_iter();
        Ok(runs.filter(|run| run.branch.is_some()).max_by_key(|run| (task.results.contains(&run.id), run.id)))
    }
}

impl Run {
    /// Takes from `exit` where the worktree stands, or that it was never made.
    pub(super) fn note_checkout(&mut self, exit: &Exit) {
        if let Some(checkout) = &exit.checkout {
            self.branch = checkout.branch.clone().or(self.branch.take());
            self.checkout = Some(checkout.as_ref().clone());
        } else if self.checkout.is_none()
            && !self.is_checking()
            && matches!(exit.status, Status::NeverStarted | Status::Unstartable { .. })
        {
            self.branch = None;
        }
    }
}
