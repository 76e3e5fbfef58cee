//! Issues as tasks. An issue gives a task its title and its body, and nothing else.

use crate::rules::actors::Actor;
use crate::rules::decisions;
use crate::rules::runs::questions;
use crate::rules::tasks::settle::settle;
use crate::rules::tasks::{actions, edits, publish};
use crate::store::RecordQuery;
use crate::{
    Draft, EventData, ForgeLink, Name, Question, QuestionId, Result, Task, TaskId, Time, TrackedIssue, Tx,
    WriteTx, limits, text,
};

/// An issue, as it was found after a writer had labelled it.
#[derive(Debug, Clone)]
pub struct Labelled {
    pub repository: String,
    pub link: ForgeLink,
    pub title: String,
    pub body: String,
    pub label: String,
    pub labelling: u64,
    pub labelled_by: String,
    /// Nobody without write access can have written or changed its text.
    pub is_a_writers: bool,
    /// It has not changed in any way since it was labelled.
    pub is_as_labelled: bool,
    pub seen: Option<Time>,
}

/// What came of looking at an issue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    Taken(TaskId),
    Known,
    /// It has two labels, and the other one's task is not finished.
    AnotherProfiles,
    /// Somebody without write access may have changed its text since it was labelled.
    NeedsItsLabelAgain,
    /// The same, but it has a task, which goes on with the text that it was given.
    KeepsItsText(TaskId),
    /// Its task has ended, and it has not been labelled since.
    Ended(TaskId),
}

pub fn find(tx: &Tx, repository: &str, number: u64) -> Result<Option<TrackedIssue>> {
    tx.record(&TrackedIssue::key_of(repository, number))
}

/// Those that are not over.
pub fn of_profile(tx: &Tx, profile: &Name) -> Result<Vec<TrackedIssue>> {
    tx.records(RecordQuery::Group(profile.as_str()))
}

/// Applies `change` to the record of `issue`, unless that is another task's by now.
pub fn update(tx: &WriteTx, issue: &TrackedIssue, change: impl FnOnce(&mut TrackedIssue)) -> Result<()> {
    let Some(mut now) = find(tx, &issue.repository, issue.number)?.filter(|now| now.task == issue.task)
    else {
        return Ok(());
    };
    change(&mut now);
    tx.put(&now)
}

impl Labelled {
    fn digest(&self) -> String {
        text::digest(format!("{}\n{}", self.title, self.body).as_bytes())
    }

    fn draft(&self, tx: &Tx) -> Draft {
        // Masked first, since a secret that is cut in two would not be found.
        let within = |given: &str, most| text::clip(&tx.environment.mask(given), most).into_owned();
        let title = Some(within(self.title.trim(), limits::TITLE.most)).filter(|title| !title.is_empty());
        Draft {
            title: title.or_else(|| Some(format!("Issue {}", self.link.number))),
            body: Some(within(&self.body.replace("\r\n", "\n"), limits::BODY.most)),
            ..Draft::default()
        }
    }
}

/// Gives `issue` a task, or brings its task up to date. Once that is finished, only a new labelling starts another.
pub fn take(tx: &WriteTx, profile: &Name, issue: &Labelled) -> Result<Intake> {
    let is_trusted = issue.is_a_writers || issue.is_as_labelled;
    let Some(mut known) = find(tx, &issue.repository, issue.link.number)? else {
        return if is_trusted { publish(tx, profile, issue) } else { Ok(Intake::NeedsItsLabelAgain) };
    };
    let (is_labelled_anew, is_edited) = (issue.labelling > known.labelling, issue.digest() != known.text);
    match tx.find_task(known.task)?.filter(|task| !task.is_decided()) {
        Some(_) if known.profile != *profile => return Ok(Intake::AnotherProfiles),
        Some(task) if is_edited && (is_labelled_anew || task.worker.is_none()) => {
            if !(issue.is_a_writers || (is_labelled_anew && issue.is_as_labelled)) {
                return Ok(Intake::KeepsItsText(task.id));
            }
            edits::edit(tx, &Actor::Operator, task.id, &issue.draft(tx), &[], None)?;
            known.text = issue.digest();
        }
        None if is_labelled_anew && is_trusted => return publish(tx, profile, issue),
        None if is_labelled_anew => return Ok(Intake::NeedsItsLabelAgain),
        None if known.is_over => return Ok(Intake::Ended(known.task)),
        Some(_) | None => {}
    }
    tx.put(&TrackedIssue { labelling: known.labelling.max(issue.labelling), seen: issue.seen, ..known })?;
    Ok(Intake::Known)
}

fn publish(tx: &WriteTx, profile: &Name, issue: &Labelled) -> Result<Intake> {
    let draft = Draft { profile: Some(profile.clone()), ..issue.draft(tx) };
    let id = publish::publish(tx, &mut Actor::Operator, &[draft], None)?.tasks()[0];
    let task = Task { issue: Some(issue.link.clone()), ..tx.task(id)? };
    let (ForgeLink { number, url }, labelled_by) = (issue.link.clone(), issue.labelled_by.clone());
    tx.emit_task(&Name::drover(), &task, EventData::IssueTaken { number, url, labelled_by })?;
    tx.store.put_task(&task)?;
    tx.put(&TrackedIssue {
        repository: issue.repository.clone(),
        number,
        task: id,
        profile: profile.clone(),
        label: issue.label.clone(),
        labelling: issue.labelling,
        text: issue.digest(),
        seen: issue.seen,
        question: None,
        block_posted: None,
        is_over: false,
    })?;
    Ok(Intake::Taken(id))
}

/// Cancels the task of an issue that no longer asks for it.
pub fn withdraw(tx: &WriteTx, issue: &TrackedIssue, reason: &str) -> Result<()> {
    let Some(mut task) = tx.find_task(issue.task)?.filter(|task| !task.is_decided()) else {
        return Ok(());
    };
    if task.is_moving_its_target() {
        return Ok(());
    }
    decisions::mark_cancelled(tx, &mut task, &Name::drover(), Some(reason.into()))?;
    settle(tx, &Name::drover(), &mut task)
}

/// The last question of `task`, if it can still be answered.
pub fn unanswered(tx: &Tx, task: &Task) -> Result<Option<Question>> {
    Ok(tx.questions(task.id)?.pop().filter(|question| actions::takes_an_answer(question.state, task)))
}

/// Answers with a writer's reply, unless somebody has answered meanwhile.
pub fn answer(tx: &WriteTx, task: TaskId, question: QuestionId, reply: &str) -> Result<()> {
    if unanswered(tx, &tx.task(task)?)?.is_none_or(|open| open.id != question) {
        return Ok(());
    }
    let reply = tx.environment.mask(&reply.trim().replace("\r\n", "\n"));
    questions::answer(tx, &Actor::Operator, question, Some(&text::clip(&reply, limits::COMMENT.most)), false)
        .map(drop)
}
