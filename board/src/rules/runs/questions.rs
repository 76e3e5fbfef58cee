//! Asking, answering, and waiting in between with the clocks stopped.

use super::ending::{self, End};
use crate::rules::actors::Actor;
use crate::rules::input;
use crate::rules::tasks::settle::{lift_block, settle};
use crate::rules::tasks::{actions, owners, turns};
use crate::store::{RecordQuery, Shelf};
use crate::text::{self, excerpt};
use crate::{
    Answer, BlockCause, Code, EventData, Name, Question, QuestionId, QuestionState, Reason, Remedy, Result,
    Run, RunState, Seat, WriteTx, advice, limits,
};

/// Asking the same again, before the answer has been collected, is the same question.
pub fn ask(tx: &WriteTx, actor: &mut Actor, text: &str) -> Result<Answer> {
    let run = actor.run("ask")?;
    let text = input::required(tx, limits::NOTE, "question", text)?;
    match run.question.or(run.resumed_for).map(|id| tx.question(id)).transpose()? {
        Some(earlier) if earlier.text == text => return Ok(Answer::Question(earlier.id)),
        Some(earlier) if earlier.state == QuestionState::Open => {
            return Code::QuestionOpen.fail(format!(
                "a run asks one question at a time, and question {} ({}) still waits for `{}`; ask that again to wait for its answer",
                earlier.id,
                text::quote(&earlier.text),
                tx.task(run.task)?.answerer()
            ));
        }
        Some(_) | None => {}
    }
    let id = QuestionId(tx.next_id(Shelf::Question)?);
    if let Some(late) = answered_too_late(tx, run, &text)? {
        let (asker, expires_at) = (run.actor.clone(), tx.now);
        let told =
            EventData::Answered { question: id, text: excerpt(late.answer.as_deref().unwrap_or_default()) };
        tx.emit_run(late.answered_by.as_ref().unwrap_or(&asker), run, told)?;
        tx.put(&Question { id, run: run.id, asker, asked_at: tx.now, expires_at, ..late })?;
        (run.question, run.resumed_for) = (Some(id), None);
        return tx.store.put_run(run).map(|()| Answer::Question(id));
    }
    tx.emit_run(
        &run.actor,
        run,
        EventData::Question { question: id, text: excerpt(&text), to: tx.task(run.task)?.answerer() },
    )?;
    tx.put(&Question {
        id,
        task: run.task,
        run: run.id,
        asker: run.actor.clone(),
        text,
        state: QuestionState::Open,
        proposal: None,
        answer: None,
        answered_by: None,
        asked_at: tx.now,
        expires_at: tx.now + tx.fleet.question_timeout,
    })?;
    run.state = RunState::WaitingOnOwner;
    (run.question, run.resumed_for) = (Some(id), None);
    run.stopwatch.stop(tx.now);
    tx.store.put_run(run)?;
    turns::wake_schedule(tx, &tx.task(run.task)?)?;
    Ok(Answer::Question(id))
}

/// The same question from an earlier run, if that gave up waiting and no run has had the answer. An agent reads it in
/// its brief, but a task's own command has no brief, and can only ask again.
fn answered_too_late(tx: &WriteTx, run: &Run, text: &str) -> Result<Option<Question>> {
    let same = tx
        .questions(run.task)?
        .into_iter()
        .rfind(|question| question.text == text && question.asker == run.actor);
    let Some(same) = same.filter(|same| same.state == QuestionState::Answered) else { return Ok(None) };
    let gave_up = tx.find_run(same.run)?.is_some_and(|asker| asker.reason == Some(Reason::Question));
    let was_its_last =
        !tx.questions(run.task)?.iter().any(|other| other.run == same.run && other.id > same.id);
    // A later round is another occasion, though the words are the same.
    let is_past =
        tx.runs_of(run.task)?.iter().any(|later| later.id > same.run && later.state == RunState::Submitted);
    Ok((gave_up && was_its_last && !is_past).then_some(same))
}

pub fn answer(
    tx: &WriteTx,
    actor: &Actor,
    id: QuestionId,
    text: Option<&str>,
    adopt: bool,
) -> Result<Answer> {
    let mut question = tx.question(id)?;
    let mut task = tx.task(question.task)?;
    let by = actor.name();
    if adopt {
        owners::adopt_to_answer(tx, actor, &mut task)?;
    }
    let proposes =
        actions::check_answerer(tx, actor, &task, text.is_some(), &format!("answer question {id}"))?;
    let text = match (text, &question.proposal) {
        (Some(text), _) => input::required(tx, limits::COMMENT, "answer", text)?,
        (None, Some(proposal)) => proposal.clone(),
        (None, None) => {
            return Code::WrongState
                .fail(format!("nothing is proposed for question {id}; give your own answer"));
        }
    };
    if question.state == QuestionState::Answered && question.answer.as_ref() == Some(&text) {
        return Ok(Answer::Question(id));
    }
    if !actions::takes_an_answer(question.state, &task) {
        return Code::WrongState.fail(advice!(
            "question {id} is {}, and its task {}; `{}` reaches later runs",
            question.state,
            task.state,
            Remedy::Comment { task: task.id.0 }
        ));
    }
    let expired = question.state == QuestionState::Expired;
    let mut run = tx.run(question.run)?;
    if proposes {
        tx.emit_run(&by, &run, EventData::Proposed { question: id, text: excerpt(&text) })?;
        return tx.put(&Question { proposal: Some(text), ..question }).map(|()| Answer::Question(id));
    }
    tx.emit_run(&by, &run, EventData::Answered { question: id, text: excerpt(&text) })?;
    (question.state, question.answer, question.answered_by) =
        (QuestionState::Answered, Some(text), Some(by.clone()));
    tx.put(&question)?;
    if expired {
        // The block is that of the last question to expire.
        let later =
            tx.questions(task.id)?.iter().any(|other| other.id > id && other.state == QuestionState::Expired);
        if !later {
            lift_block(tx, &by, &mut task, BlockCause::Question)?;
        }
        settle(tx, &by, &mut task)?;
    } else {
        run.state = RunState::Working;
        run.lease_expires_at = tx.now + run.limits.lease;
        if run.seat != Seat::Parked {
            run.stopwatch.start(tx.now);
        }
        tx.store.put_run(&run)?;
    }
    Ok(Answer::Question(id))
}

pub fn collect(tx: &WriteTx, actor: &mut Actor, id: QuestionId) -> Result<Answer> {
    let run = actor.run("ask")?;
    let question = tx.question(id)?;
    if question.run != run.id || question.state != QuestionState::Answered {
        return Code::WrongState.fail(format!("question {id} has no answer for run {}", run.id));
    }
    run.question.take_if(|asked| *asked == id);
    run.resumed_for = None;
    tx.store.put_run(run)?;
    Ok(Answer::Question(id))
}

pub fn expire_questions(tx: &WriteTx) -> Result<()> {
    for question in tx.records::<Question>(RecordQuery::Due(tx.now))? {
        let waited = question.expires_at.since(question.asked_at);
        let detail =
            format!("question {} had no answer in {waited}: {}", question.id, excerpt(&question.text));
        let mut run = tx.run(question.run)?;
        tx.put(&Question { state: QuestionState::Expired, ..question })?;
        ending::end_run(tx, &Name::drover(), &mut run, End::Without(Reason::Question, detail))?;
    }
    Ok(())
}
