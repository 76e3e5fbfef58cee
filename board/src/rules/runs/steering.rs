//! Steering: a word to an agent in the middle of its turn.
//!
//! Its worker is stopped and its run parked, and the next launch resumes the conversation with the text. That works for
//! any agent that can be resumed, on any host, and whichever of drover's processes dies meanwhile.

use crate::rules::actors::Actor;
use crate::rules::input;
use crate::rules::tasks::{actions, comments};
use crate::{
    Action, AgentError, Answer, Code, EventData, Exit, Request, Result, Run, Seat, Status, TaskId, WriteTx,
    limits,
};

const MOST_UNHEARD: usize = 20;

pub fn steer(tx: &WriteTx, actor: &Actor, id: TaskId, text: &str) -> Result<Answer> {
    let (by, task) = actions::authorize(tx, actor, Action::Steer, id)?;
    let text = input::required(tx, limits::NOTE, "text", text)?;
    let comment = comments::add_comment(tx, actor, &task, text, false)?;
    for mut run in actions::steerable_runs(tx, &task)? {
        if run.steering.steers.len() >= MOST_UNHEARD {
            return Code::WrongState.fail(format!(
                "run {} has been steered {MOST_UNHEARD} times since its model last replied; let it reply first",
                run.id
            ));
        }
        run.steering.steers.push(comment);
        if run.seat == Seat::Taken && !std::mem::replace(&mut run.steering.interrupting, true) {
            // It sends no heartbeat while it is being stopped.
            run.renew(tx.now);
            run.teardown.stop_at = Some(tx.now);
        }
        tx.emit_run(&by, &run, EventData::Steered { comment })?;
        tx.store.put_run(&run)?;
    }
    Ok(Answer::Comment(comment))
}

/// Refuses a result or a verdict that was reached without the words that are on their way.
pub(crate) fn refuse_an_early_end(run: &Run, request: &Request) -> Result<()> {
    if run.steering.interrupting
        && matches!(request, Request::Submit { .. } | Request::Close { .. } | Request::Reject { .. })
    {
        return Code::WrongState.fail(format!(
            "run {} has just been steered; end your turn, and you will be resumed with the message",
            run.id
        ));
    }
    Ok(())
}

/// Readies `run` to be started again, if `exit` is only a pause that steering has caused. A limit that it passed still ends it.
pub(super) fn prepare_to_go_on(run: &mut Run, exit: &Exit) -> bool {
    if !run.state.is_live()
        || exit.timed_out
        || exit.over_memory.is_some()
        || matches!(exit.status, Status::Unstartable { .. })
    {
        return false;
    }
    let failed_at_once = exit
        .agent
        .as_ref()
        .is_some_and(|agent| !agent.replied && matches!(agent.trouble, Some(AgentError::Failed { .. })));
    let could_not_resume = failed_at_once
        && run.steering.resumes
        && !run.steering.steers.is_empty()
        && !run.steering.interrupting;
    // An agent that is stopped before its first reply may not have saved its brief. Nothing is lost by beginning again.
    let is_empty = run.steering.interrupting
        && !run.usage.replied
        && run.question.is_none()
        && run.review.reworks.is_none()
        && run.usage.spent.is_nothing();
    if could_not_resume || is_empty {
        (run.usage.conversation, run.steering.interrupting) = (None, true);
        (run.usage.spent_before, run.usage.agent_spent) = Default::default();
    }
    run.steering.interrupting
}

/// Notes that its model has replied in its latest launch.
pub(super) fn note_reply(run: &mut Run) {
    run.usage.replied = true;
    (run.steering.heard_at, run.steering.unheard_answer) = (run.steering.told_at, None);
    if !run.steering.interrupting {
        run.steering.steers.clear();
    }
}
