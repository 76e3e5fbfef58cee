//! What a profile may spend, and what it has spent today.

use crate::{Budget, DaySpend, Name, ProfileState, Result, Run, Span, Spend, Task, Time, Tx};

pub(crate) const DAY: Span = Span::hours(24);

/// For how many days, with today, spending is kept.
pub const DAYS_KEPT: usize = 7;

/// The last midnight, UTC.
pub fn day_began(tx: &Tx) -> Time {
    Time(tx.now.0 - tx.now.0.rem_euclid(DAY.millis()))
}

pub(crate) fn day_spend(tx: &Tx, state: &ProfileState) -> DaySpend {
    let began = day_began(tx);
    state.day.filter(|day| day.began == began).unwrap_or(DaySpend { began, ..DaySpend::default() })
}

/// Today's spending, to be changed. That of an earlier day is put by.
pub(crate) fn today_mut<'s>(tx: &Tx, state: &'s mut ProfileState) -> &'s mut DaySpend {
    let today = day_spend(tx, state);
    state.earlier_days.splice(..0, state.day.filter(|day| day.began != today.began));
    state.earlier_days.truncate(DAYS_KEPT - 1);
    state.day.insert(today)
}

/// What a profile or an agent has spent since midnight, UTC.
pub fn spent_today(tx: &Tx, state: &ProfileState) -> Spend {
    day_spend(tx, state).spent
}

/// The budget in force now, so that raising it helps a run that is under way.
pub(crate) fn budget_of(tx: &Tx, profile: &Name) -> Budget {
    tx.fleet.policies.get(profile).map(|policy| policy.budget).unwrap_or_default()
}

/// How a profile has passed its budget for today, if it has.
pub(crate) fn past_daily_budget(tx: &Tx, state: &ProfileState) -> Option<String> {
    let today = day_spend(tx, state);
    let how = budget_of(tx, &state.name).day.passed_by(today.spent.since(today.forgiven))?;
    Some(match today.forgiven.is_nothing() {
        true => format!("`{}` has spent {how} for a day", state.name),
        false => {
            format!("`{}` has spent {} today; since it was resumed, {how} for a day", state.name, today.spent)
        }
    })
}

/// Gives a profile that the operator has resumed a fresh allowance for the rest of the day.
pub(super) fn reset_daily_allowance(tx: &Tx, state: &mut ProfileState) {
    let today = today_mut(tx, state);
    today.forgiven = today.spent;
}

/// A review is bound by the budget that the author's profile has for the task, too.
pub(crate) fn past_own_budget(tx: &Tx, run: &Run, task: &Task) -> Result<Option<String>> {
    let author = run.review.reviews.map(|result| tx.run(result)).transpose()?;
    let of_run = budget_of(tx, &run.actor).run.passed_by(run.usage.spent);
    let of_run = of_run.map(|how| format!("run {} spent {how} for a run", run.id));
    Ok(of_run
        .or_else(|| past_task_budget(tx, &run.actor, task))
        .or_else(|| past_task_budget(tx, &author?.actor, task)))
}

pub(crate) fn past_task_budget(tx: &Tx, profile: &Name, task: &Task) -> Option<String> {
    let how = budget_of(tx, profile).task.passed_by(task.spent.since(task.spend_forgiven))?;
    Some(format!("the task has spent {how} for a task"))
}
