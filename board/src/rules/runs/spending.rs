//! Counting what runs spend, and stopping them at their budgets.

use super::ending::{self, End};
use crate::rules::actors::Actor;
use crate::rules::profiles::budgets::{self, DAY};
use crate::rules::profiles::holds;
use crate::rules::tasks::settle::{set_block, settle};
use crate::text::excerpt;
use crate::{
    AgentReport, Answer, BlockCause, Code, EventData, HoldCause, Name, Reason, Result, Run, Seat, Spend,
    WriteTx,
};

/// A worker's own word on what it has spent since it last said.
pub(crate) fn usage(tx: &WriteTx, actor: &mut Actor, spent: Spend) -> Result<Answer> {
    let run = actor.run("usage")?;
    if spent.is_nothing() {
        return Code::InvalidInput.fail("say what was spent: some tokens, a cost, or both");
    }
    spend(tx, run, spent)?;
    enforce_budget(tx, run).map(|()| Answer::Run(run.id))
}

/// Takes in what an agent's own events have said so far in its latest launch.
pub fn record_agent_report(tx: &WriteTx, mut run: Run, news: &AgentReport) -> Result<()> {
    if note_agent_report(tx, &mut run, news)? { enforce_budget(tx, &mut run) } else { tx.store.put_run(&run) }
}

/// Returns whether it had spent more. News is a total, so a repeat adds nothing.
pub(super) fn note_agent_report(tx: &WriteTx, run: &mut Run, news: &AgentReport) -> Result<bool> {
    if let Some(id) = news.conversation.as_ref().filter(|id| run.usage.conversation.as_ref() != Some(id)) {
        run.usage.conversation = Some(id.clone());
        tx.emit_run(&Name::drover(), run, EventData::Conversation { id: excerpt(id) })?;
    }
    if news.replied {
        super::steering::note_reply(run);
    }
    let more = news.spent.since(run.usage.launch_spent);
    (run.usage.launch_spent, run.usage.agent_spent) =
        (run.usage.launch_spent + more, run.usage.agent_spent + more);
    if more.is_nothing() { Ok(false) } else { spend(tx, run, more).map(|()| true) }
}

fn spend(tx: &WriteTx, run: &mut Run, spent: Spend) -> Result<()> {
    let mut task = tx.task(run.task)?;
    (run.usage.spent, task.spent) = (run.usage.spent + spent, task.spent + spent);
    tx.store.put_task(&task)?;
    let mut state = tx.profile_state(&run.actor)?;
    let today = budgets::today_mut(tx, &mut state);
    today.spent = today.spent + spent;
    tx.put_profile_state(&state)?;
    tx.emit_run(&run.actor, run, EventData::Usage(spent))
}

/// Stores `run`, ending it if it has passed a budget. Some agents report only as they exit, so a
/// run may be over already: a result then stands, and anything less is not tried again.
pub(super) fn enforce_budget(tx: &WriteTx, run: &mut Run) -> Result<()> {
    let (by, mut task, state) = (Name::drover(), tx.task(run.task)?, tx.profile_state(&run.actor)?);
    let daily = budgets::past_daily_budget(tx, &state);
    if let Some(reason) = &daily {
        holds::hold_profile(
            tx,
            run,
            HoldCause::Budget,
            reason,
            Some(budgets::day_spend(tx, &state).began + DAY),
        )?;
    }
    run.steering.interrupting &= daily.is_none() || run.seat != Seat::Parked;
    match (budgets::past_own_budget(tx, run, &task)?, daily) {
        (Some(reason), _) if run.state.is_live() => {
            ending::end_run(tx, &by, run, End::Blocked(BlockCause::Budget, reason))
        }
        (Some(reason), _)
            if !run.has_result()
                && run.review.approves != Some(true)
                && task.block.is_none()
                && task.verdict.is_none() =>
        {
            set_block(tx, &by, &mut task, BlockCause::Budget, reason)?;
            tx.store.put_run(run)?;
            settle(tx, &by, &mut task)
        }
        // A parked run spends nothing, and the hold keeps it parked.
        (None, Some(reason)) if run.state.is_live() && run.seat != Seat::Parked => {
            ending::end_run(tx, &by, run, End::Without(Reason::Budget, reason))
        }
        (Some(_) | None, _) => tx.store.put_run(run),
    }
}
