//! One event as an alert.

use serde::Serialize;

use crate::rules::tasks::next_step::next_step;
use crate::{Event, EventData, Name, Remedy, Result, Task, Tx, text};

/// An event, with what a person needs to act on it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Alert {
    #[serde(flatten)]
    pub event: Event,
    pub title: Option<String>,
    /// The schedule that published its task.
    pub schedule: Option<Name>,
    /// The command that settles it, if it is still to be settled.
    pub next: Option<String>,
    pub text: String,
}

pub(super) fn alert_of(tx: &Tx, event: Event) -> Result<Alert> {
    // An old task may have been removed since.
    let task = event.task.map(|id| tx.find_task(id)).transpose()?.flatten();
    let next = task.as_ref().map(|task| remedy(tx, &event.data, task)).transpose()?.flatten();
    let schedule = task.as_ref().and_then(|task| Some(task.spec.slot.as_ref()?.schedule.clone()));
    let of = schedule.as_ref().map(|name| format!(" of schedule `{name}`")).unwrap_or_default();
    let title = task.map(|task| task.spec.title);
    let subject = match (event.task, &title, &event.worker) {
        (Some(id), Some(title), _) => format!("task {id} ({}){of}: ", text::line(title, 200)),
        (Some(id), None, _) => format!("task {id}: "),
        (None, _, Some(profile)) if matches!(event.data, EventData::ProfileHeld { .. }) => {
            format!("profile `{profile}` is held: ")
        }
        (None, _, Some(worker)) => format!("{worker}: "),
        (None, _, None) => String::new(),
    };
    let advice = next.as_ref().map(|next| format!("\nnext: {}", text::line(next, 400))).unwrap_or_default();
    // The end of the worker's output, which follows a failure's first line, is left to `data`.
    let mut brief = event.clone();
    if let EventData::Blocked { cause: crate::BlockCause::Attempts, reason } = &mut brief.data {
        reason.truncate(reason.find('\n').unwrap_or(reason.len()));
    }
    Ok(Alert { text: format!("{subject}{}{advice}", brief.sentence()), event, title, schedule, next })
}

pub(super) fn remedy(tx: &Tx, what: &EventData, task: &Task) -> Result<Option<String>> {
    if let EventData::Question { question, to, .. } = what {
        let open = tx.question(*question)?.state == crate::QuestionState::Open;
        return Ok(open.then(|| Remedy::Answer { question: question.0 }.by(to).text));
    }
    if let EventData::CrashLoop { .. } = what {
        return Ok(Some(Remedy::ReadLog { task: task.id.0, follow: false }.to_string()));
    }
    if let EventData::LandingStalled { .. } | EventData::PullRequestStalled { .. } = what {
        return Ok(Some(Remedy::Why { task: Some(task.id.0) }.to_string()));
    }
    if !what.calls_for_a_person() || !task.needs_a_person() || what.task_state() != Some(task.state) {
        return Ok(None);
    }
    let who = if task.block.is_some() { Name::operator() } else { task.approver() };
    Ok(Some(next_step(tx, task)?.by(&who).text))
}
