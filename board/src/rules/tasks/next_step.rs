//! What a person must do about a task that is blocked or in review.

use crate::{BlockCause, Name, Question, QuestionState, Result, Task, Tx, text};

/// The arguments of the command that moves on a task which is blocked or in review.
pub fn next_step(tx: &Tx, task: &Task) -> Result<String> {
    let id = task.id;
    let Some(block) = &task.block else {
        let note = tx.comments(id)?.into_iter().find(crate::Comment::is_open);
        return Ok(note
            .map_or(format!("close {id}"), |note| format!("resolve {} 'what was done about it'", note.id)));
    };
    Ok(match block.cause {
        BlockCause::PrerequisiteCancelled => format!("cancel {id} --cascade"),
        BlockCause::Operator => format!("unblock {id}"),
        BlockCause::Worker => format!("unblock {id} --note 'your decision'"),
        BlockCause::Attempts | BlockCause::Releases | BlockCause::RateLimited | BlockCause::Budget => {
            format!("retry {id}")
        }
        BlockCause::Question => match expired_question(tx, task)? {
            Some(question) => format!("answer {} 'your answer'", question.id),
            None => format!("unblock {id}"),
        },
        BlockCause::Effect => {
            let names: Vec<String> =
                tx.effects_in_doubt(id)?.into_iter().take(1).map(|effect| effect.name).collect();
            format!("effect {id} {} --happened   # or --did-not-happen", text::command_line(&names))
        }
    })
}

pub(crate) fn expired_question(tx: &Tx, task: &Task) -> Result<Option<Question>> {
    if task.block.as_ref().is_none_or(|block| block.cause != BlockCause::Question) {
        return Ok(None);
    }
    Ok(tx.questions(task.id)?.into_iter().rfind(|question| question.state == QuestionState::Expired))
}

/// A command line for `actor` to type.
pub fn command(actor: &Name, arguments: &str) -> String {
    if *actor == Name::operator() {
        format!("drover {arguments}")
    } else {
        format!("drover --as {actor} {arguments}")
    }
}
