//! Counting what runs spend, and stopping them at their budgets.

use super::Actor;
use super::ending::End;
use crate::hold::DaySpend;
use crate::text::excerpt;
use crate::{
    AgentNews, Answer, BlockCause, Budget, Code, HoldCause, Name, ProfileState, Reason, Result, Run,
};
use crate::{Seat, Span, Spend, Task, Time, Tx, What};

const DAY: Span = Span::hours(24);

impl Tx<'_> {
    /// A worker's own word on what it has spent since it last said.
    pub(super) fn usage(&self, actor: &mut Actor, spent: Spend) -> Result<Answer> {
        let run = actor.run("usage")?;
        if spent.is_nothing() {
            return Code::InvalidInput.fail("say what was spent: some tokens, a cost, or both");
        }
        self.spend(run, spent)?;
        self.enforce_budget(run).map(|()| Answer::Run(run.id))
    }

    /// Takes in what an agent's own events have said so far in its latest launch.
    pub fn record_agent_news(&self, mut run: Run, news: &AgentNews) -> Result<()> {
        if self.note_agent_news(&mut run, news)? {
            self.enforce_budget(&mut run)
        } else {
            self.store.put_run(&run)
        }
    }

    /// Returns whether it had spent more. News is a total, so a repeat adds nothing.
    pub(super) fn note_agent_news(&self, run: &mut Run, news: &AgentNews) -> Result<bool> {
        if let Some(id) = news.conversation.as_ref().filter(|id| run.conversation.as_ref() != Some(id)) {
            run.conversation = Some(id.clone());
            self.tell_run(&Name::drover(), run, What::Conversation { id: excerpt(id) })?;
        }
        let more = news.spent.since(run.launch_spent);
        (run.launch_spent, run.agent_spent) = (run.launch_spent + more, run.agent_spent + more);
        if more.is_nothing() { Ok(false) } else { self.spend(run, more).map(|()| true) }
    }

    fn spend(&self, run: &mut Run, spent: Spend) -> Result<()> {
        let mut task = self.task(run.task)?;
        (run.spent, task.spent) = (run.spent + spent, task.spent + spent);
        self.store.put_task(&task)?;
        let state = self.profile_state(&run.actor)?;
        let today = self.day_spend(&state);
        self.put_state(&ProfileState {
            day: Some(DaySpend { spent: today.spent + spent, ..today }),
            ..state
        })?;
        self.tell_run(&run.actor, run, What::Usage(spent))
    }

    fn day_spend(&self, state: &ProfileState) -> DaySpend {
        let began = Time(self.now.0 - self.now.0.rem_euclid(DAY.millis()));
        state.day.filter(|day| day.began == began).unwrap_or(DaySpend { began, ..DaySpend::default() })
    }

    /// What a profile or an agent has spent since midnight, UTC.
    pub fn spent_today(&self, state: &ProfileState) -> Spend {
        self.day_spend(state).spent
    }

    /// The budget in force now, so that raising it helps a run that is under way.
    fn budget(&self, profile: &Name) -> Budget {
        self.fleet.policies.get(profile).map(|policy| policy.budget).unwrap_or_default()
    }

    /// How a profile has passed its budget for today, if it has.
    pub(super) fn past_daily_budget(&self, state: &ProfileState) -> Option<String> {
        let today = self.day_spend(state);
        let how = self.budget(&state.name).day.passed_by(today.spent.since(today.forgiven))?;
        Some(format!("`{}` has spent {how} for a day", state.name))
    }

    /// Gives a profile that the operator has resumed a fresh allowance for the rest of the day.
    pub(super) fn forgive_day(&self, state: &mut ProfileState) {
        let today = self.day_spend(state);
        state.day = Some(DaySpend { forgiven: today.spent, ..today });
    }

    pub(super) fn past_own_budget(&self, run: &Run, task: &Task) -> Option<String> {
        let budget = self.budget(&run.actor);
        let of_run =
            budget.run.passed_by(run.spent).map(|how| format!("run {} spent {how} for a run", run.id));
        of_run.or(budget
            .task
            .passed_by(task.spent.since(task.spend_forgiven))
            .map(|how| format!("the task has spent {how} for a task")))
    }

    /// Stores `run`, ending it if it has passed a budget. Some agents report only as they exit, so a
    /// run may be over already: a result then stands, and anything less is not tried again.
    pub(super) fn enforce_budget(&self, run: &mut Run) -> Result<()> {
        let (by, mut task, state) = (Name::drover(), self.task(run.task)?, self.profile_state(&run.actor)?);
        let daily = self.past_daily_budget(&state);
        if let Some(reason) = &daily {
            self.hold(run, HoldCause::Budget, reason, Some(self.day_spend(&state).began + DAY))?;
        }
        match (self.past_own_budget(run, &task), daily) {
            (Some(reason), _) if run.state.is_live() => {
                self.end_run(&by, run, End::Blocked(BlockCause::Budget, reason))
            }
            (Some(reason), _) if !run.has_result() && task.block.is_none() && task.verdict.is_none() => {
                self.set_block(&by, &mut task, BlockCause::Budget, reason)?;
                self.store.put_run(run)?;
                self.settle(&by, &mut task)
            }
            // A parked run spends nothing, and the hold keeps it parked.
            (None, Some(reason)) if run.state.is_live() && run.seat != Seat::Parked => {
                self.end_run(&by, run, End::Without(Reason::Budget, reason))
            }
            (Some(_) | None, _) => self.store.put_run(run),
        }
    }
}
