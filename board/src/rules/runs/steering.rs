//! Steering: a word to an agent in the middle of its turn.
//!
//! Its worker is stopped and its run parked, and the next launch resumes the conversation with the text. That works for
//! any agent that can be resumed, on any host, and whichever of drover's processes dies meanwhile.

use crate::rules::actors::Actor;
use crate::rules::input;
use crate::rules::tasks::{actions, comments};
use crate::{Action, Answer, Code, EventData, Exit, Result, Run, Seat, Status, TaskId, WriteTx, limits};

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
            run.teardown.stop_at = Some(tx.now);
        }
        tx.emit_run(&by, &run, EventData::Steered { comment })?;
        tx.store.put_run(&run)?;
    }
    Ok(Answer::Comment(comment))
}

/// Whether `exit` is only the pause in a run that was steered. A limit that it passed meanwhile still ends it.
pub(super) fn goes_on_after(run: &Run, exit: &Exit) -> bool {
    run.steering.interrupting
        && run.state.is_live()
        && !exit.timed_out
        && exit.over_memory.is_none()
        && !matches!(exit.status, Status::Unstartable { .. })
}

/// Notes that its model has replied in its latest launch.
pub(super) fn note_reply(run: &mut Run) {
    run.usage.replied = true;
    if !run.steering.interrupting {
        run.steering.steers.clear();
    }
}

/// An agent that is stopped before its first reply may not have saved its brief. Nothing is lost by beginning again.
pub(super) fn forget_an_empty_conversation(run: &mut Run) {
    if !run.usage.replied
        && run.question.is_none()
        && run.review.reworks.is_none()
        && run.usage.spent.is_nothing()
    {
        run.usage.conversation = None;
    }
}
