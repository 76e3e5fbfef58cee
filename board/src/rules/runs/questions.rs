//! Asking, answering, and waiting in between with the clocks stopped.

use super::Actor;
use super::ending::End;
use crate::store::{RecordQuery, Shelf, id_key};
use crate::text::excerpt;
use crate::{
    Answer, BlockCause, Code, Name, Question, QuestionId, QuestionState, Reason, Result, Run, RunState, Seat,
    TaskId, Tx, What, limits, text,
};

impl Tx<'_> {
    pub fn question(&self, id: QuestionId) -> Result<Question> {
        self.record(&id_key(id.0))?.ok_or_else(|| {
            Code::NoSuchQuestion
                .error(format!("there is no question {id}; `drover inbox` lists those that wait for you"))
        })
    }

    pub fn question_with_run(&self, id: QuestionId) -> Result<(Run, Question)> {
        let question = self.question(id)?;
        Ok((self.run(question.run)?, question))
    }

    /// A task's questions, oldest first.
    pub fn questions(&self, task: TaskId) -> Result<Vec<Question>> {
        self.records(RecordQuery::Group(&task.to_string()))
    }

    /// Asking the same again, before the answer has been collected, is the same question.
    pub(super) fn ask(&self, actor: &mut Actor, text: &str) -> Result<Answer> {
        let run = actor.run("ask")?;
        let text = self.required(limits::NOTE, "question", text)?;
        match run.question.or(run.resumed_for).map(|id| self.question(id)).transpose()? {
            Some(earlier) if earlier.text == text => return Ok(Answer::Question(earlier.id)),
            Some(earlier) if earlier.state == QuestionState::Open => {
                return Code::QuestionOpen.fail(format!(
                    "a run asks one question at a time, and question {} ({}) still waits for `{}`; ask that again to wait for its answer",
                    earlier.id,
                    text::quote(&earlier.text),
                    self.task(run.task)?.answerer()
                ));
            }
            Some(_) | None => {}
        }
        let id = QuestionId(self.next_id(Shelf::Question)?);
        self.tell_run(
            &run.actor,
            run,
            What::Question { question: id, text: excerpt(&text), to: self.task(run.task)?.answerer() },
        )?;
        self.put(&Question {
            id,
            task: run.task,
            run: run.id,
            asker: run.actor.clone(),
            text,
            state: QuestionState::Open,
            proposal: None,
            answer: None,
            answered_by: None,
            asked_at: self.now,
            expires_at: self.now + self.fleet.question_timeout,
        })?;
        run.state = RunState::WaitingOnOwner;
        (run.question, run.resumed_for) = (Some(id), None);
        run.stopwatch.stop(self.now);
        self.store.put_run(run)?;
        self.nudge_schedule(&self.task(run.task)?)?;
        Ok(Answer::Question(id))
    }

    pub(super) fn answer(&self, actor: &Actor, id: QuestionId, text: Option<&str>) -> Result<Answer> {
        let mut question = self.question(id)?;
        let mut task = self.task(question.task)?;
        let (by, answerer) = (actor.name(), task.answerer());
        let proposes = matches!(actor, Actor::Operator) && by != answerer && text.is_some();
        self.refuse_retired(actor)?;
        if matches!(actor, Actor::Run(_)) || (by != answerer && !proposes) {
            let who = if answerer == Name::operator() {
                "the operator".into()
            } else {
                format!("the task's owner, `{answerer}`,")
            };
            return actor.refuse(&who, &format!("answer question {id}"));
        }
        let text = match (text, &question.proposal) {
            (Some(text), _) => self.required(limits::COMMENT, "answer", text)?,
            (None, Some(proposal)) => proposal.clone(),
            (None, None) => {
                return Code::WrongState
                    .fail(format!("nothing is proposed for question {id}; give your own answer"));
            }
        };
        let expired = match question.state {
            QuestionState::Answered if question.answer.as_ref() == Some(&text) => {
                return Ok(Answer::Question(id));
            }
            QuestionState::Open => false,
            QuestionState::Expired if !task.state.is_final() => true,
            QuestionState::Expired | QuestionState::Answered | QuestionState::Withdrawn => {
                return Code::WrongState.fail(format!(
                    "question {id} is {}, and its task {}; `drover comment {} TEXT` reaches later runs",
                    question.state, task.state, task.id
                ));
            }
        };
        let mut run = self.run(question.run)?;
        if proposes {
            self.tell_run(&by, &run, What::Proposed { question: id, text: excerpt(&text) })?;
            return self.put(&Question { proposal: Some(text), ..question }).map(|()| Answer::Question(id));
        }
        self.tell_run(&by, &run, What::Answered { question: id, text: excerpt(&text) })?;
        (question.state, question.answer, question.answered_by) =
            (QuestionState::Answered, Some(text), Some(by.clone()));
        self.put(&question)?;
        if expired {
            // The block is that of the last question to expire.
            let later = self
                .questions(task.id)?
                .iter()
                .any(|other| other.id > id && other.state == QuestionState::Expired);
            if !later {
                self.lift_block(&by, &mut task, BlockCause::Question)?;
            }
            self.settle(&by, &mut task)?;
        } else {
            run.state = RunState::Working;
            run.lease_expires_at = self.now + run.limits.lease;
            if run.seat != Seat::Parked {
                run.stopwatch.start(self.now);
            }
            self.store.put_run(&run)?;
        }
        Ok(Answer::Question(id))
    }

    pub(super) fn collect(&self, actor: &mut Actor, id: QuestionId) -> Result<Answer> {
        let run = actor.run("ask")?;
        let question = self.question(id)?;
        if question.run != run.id || question.state != QuestionState::Answered {
            return Code::WrongState.fail(format!("question {id} has no answer for run {}", run.id));
        }
        run.question.take_if(|asked| *asked == id);
        run.resumed_for = None;
        self.store.put_run(run)?;
        Ok(Answer::Question(id))
    }

    /// Withdraws the open question of a run that is ending.
    pub(super) fn withdraw_question(&self, run: &mut Run) -> Result<()> {
        let Some(question) = run.question.take().map(|id| self.question(id)).transpose()? else {
            return Ok(());
        };
        if question.state != QuestionState::Open {
            return Ok(());
        }
        self.tell_run(&Name::drover(), run, What::QuestionWithdrawn { question: question.id })?;
        self.put(&Question { state: QuestionState::Withdrawn, ..question })
    }

    pub(super) fn expire_questions(&self) -> Result<()> {
        for question in self.records::<Question>(RecordQuery::Due(self.now))? {
            let waited = question.expires_at.since(question.asked_at);
            let detail =
                format!("question {} had no answer in {waited}: {}", question.id, excerpt(&question.text));
            let mut run = self.run(question.run)?;
            self.put(&Question { state: QuestionState::Expired, ..question })?;
            self.end_run(&Name::drover(), &mut run, End::Without(Reason::Question, detail))?;
        }
        Ok(())
    }
}
