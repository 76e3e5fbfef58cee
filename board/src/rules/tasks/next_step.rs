//! What a person must do about a task that is blocked or in review.

use crate::{BlockCause, Question, QuestionState, Remedy, Result, Task, Tx};

/// What moves on a task which is blocked or in review.
pub fn next_step(tx: &Tx, task: &Task) -> Result<Remedy> {
    let id = task.id.0;
    let Some(block) = &task.block else {
        let note = tx.comments(task.id)?.into_iter().find(crate::Comment::needs_a_disposition);
        let approve = if task.next_review().is_some() {
            Remedy::Approve { task: Some(id) }
        } else {
            Remedy::Close { task: id }
        };
        return Ok(note.map_or(approve, |note| Remedy::Resolve { comment: Some(note.id.0) }));
    };
    Ok(match block.cause {
        BlockCause::PrerequisiteCancelled => Remedy::Cancel { task: id, cascade: true },
        BlockCause::Operator | BlockCause::PullRequestClosed => {
            Remedy::Unblock { task: id, with_note: false }
        }
        BlockCause::Landing => Remedy::Land { task: id },
        BlockCause::PrerequisitesConflict => Remedy::SetBase { task: id },
        BlockCause::Worker | BlockCause::Rounds => Remedy::Unblock { task: id, with_note: true },
        BlockCause::Attempts | BlockCause::Releases | BlockCause::RateLimited | BlockCause::Budget => {
            Remedy::Retry { task: id }
        }
        BlockCause::Question => match expired_question(tx, task)? {
            Some(question) => Remedy::Answer { question: question.id.0 },
            None => Remedy::Unblock { task: id, with_note: false },
        },
        BlockCause::Effect => {
            let name = tx.effects_in_doubt(task.id)?.into_iter().next().map(|effect| effect.name);
            Remedy::SettleEffect { task: id, name: name.unwrap_or_default() }
        }
    })
}

pub(crate) fn expired_question(tx: &Tx, task: &Task) -> Result<Option<Question>> {
    if task.block.as_ref().is_none_or(|block| block.cause != BlockCause::Question) {
        return Ok(None);
    }
    Ok(tx.questions(task.id)?.into_iter().rfind(|question| question.state == QuestionState::Expired))
}
