//! What is posted on a forge, and how its checks and reviews are put to a worker. Whatever came from a task, a worker or
//! an issue is masked and made inert here.

use std::fmt::Write;

use board::rules::landing::queues::Entry;
use board::{BlockCause, Question, Run, Target, Task, TaskId, TaskState, Verdict, text};
use forge::{Check, LineComment, Review, posts};

use super::context::Context;

const REPORT_BYTES: usize = 4000;
const LOG_LINES: usize = 80;

fn quoted(context: &Context<'_>, given: &str) -> String {
    posts::quoted(&context.mask(given))
}

pub fn title(context: &Context<'_>, task: &Task) -> String {
    posts::inert(&text::line(&context.mask(&task.spec.title), 200))
}

/// The account of `result`: its summary, and how it was checked and reviewed.
pub fn result(context: &Context<'_>, entry: &Entry, result: &Run) -> String {
    let mut parts = Vec::from_iter(entry.summary.as_ref().map(|summary| quoted(context, summary)));
    parts.push(match &result.limits.verify {
        _ if result.commit() != Some(&entry.landing.commit) || !result.has_result() => {
            "It was sent here by hand, and drover has not checked it.".into()
        }
        Some(verify) => format!("It passed this check:\n\n{}", quoted(context, verify.command.trim())),
        None => "It had no check to pass.".into(),
    });
    let approvals =
        result.review.judgements.iter().filter(|judgement| judgement.finding == board::Finding::Approved);
    parts.extend(approvals.map(|approval| format!("In drover, `{}` approved it.", approval.by)));
    parts.push(format!("Drover-Task: {}", entry.task.id));
    parts.join("\n\n")
}

/// The one reference that drover ever makes, and the marker by which the pull requests for one issue are known.
pub fn closing(context: &Context<'_>, task: &Task) -> Option<(String, String)> {
    let closes = format!("Closes #{}", task.issue.as_ref()?.number);
    Some((posts::marker(context.repository, &closes), closes))
}

pub fn commit_message(context: &Context<'_>, entry: &Entry) -> String {
    let summary = entry.summary.as_deref().map(str::trim).filter(|summary| !summary.is_empty());
    let summary = summary.map(|summary| {
        format!("{}\n\n", posts::inert(&text::printable(&text::clip(&context.mask(summary), 16 << 10))))
    });
    format!("{}Drover-Task: {}\n", summary.unwrap_or_default(), entry.task.id)
}

pub fn withdrawn(task: &Task) -> String {
    let is_cancelled = matches!(task.verdict, Some(Verdict::Cancelled { .. }));
    format!(
        "Task {} was {}, so this is closed.",
        task.id,
        if is_cancelled { "cancelled" } else { "finished in another way" }
    )
}

pub fn question(context: &Context<'_>, question: &Question) -> String {
    format!(
        "Task {} has a question:\n\n{}\n\nThe next comment by somebody with write access is taken as the answer.",
        question.task,
        quoted(context, &question.text)
    )
}

/// `None` unless `task` is blocked, and for more than a question.
pub fn block(context: &Context<'_>, task: &Task) -> Option<String> {
    let block = task
        .block
        .as_ref()
        .filter(|block| task.state == TaskState::Blocked && block.cause != BlockCause::Question)?;
    // The end of the worker's output follows a failure's first line, and an issue may be public.
    let reason =
        if block.cause == BlockCause::Attempts { block.reason.lines().next()? } else { &block.reason };
    Some(format!(
        "Task {0} is blocked:\n\n{1}\n\n`drover why {0}` tells its operator what to do. Replies here are not read.",
        task.id,
        quoted(context, reason)
    ))
}

pub fn edit_not_taken(task: TaskId) -> String {
    format!(
        "Task {task} goes on with the text as it was labelled, since somebody without write access can edit this issue. To start \
         over with the new text, remove the label and set it again."
    )
}

/// For an issue that is open and labelled, though its task has ended.
pub fn ended(context: &Context<'_>, task: &Task) -> String {
    let end = match (&task.verdict, task.state) {
        _ if task.landed.is_some() => "has landed.".into(),
        (_, TaskState::Cancelled) => "was cancelled.".into(),
        (Some(Verdict::Completed { summary, .. }), _) => {
            format!("was completed by hand:\n\n{}", quoted(context, summary))
        }
        _ => "is done, and changed nothing.".into(),
    };
    format!("Task {} {end}\n\nTo start another, remove the label and set it again.", task.id)
}

pub const LABEL_AGAIN: &str = "This issue has changed since it was labelled, and somebody without write access can edit it. So that \
    no unread text reaches a worker, somebody with write access has to remove the label and set it again.";

pub fn conflict(target: &Target, files: &str) -> String {
    format!("it conflicts with {target} in: {files}")
}

pub fn review(review: &Review, comments: &[LineComment]) -> String {
    let mut said = format!("{} requested changes on its pull request", review.user.login);
    if !review.body.trim().is_empty() {
        let _ = write!(said, ": {}", review.body.trim());
    }
    for LineComment { path, line, body } in comments {
        let _ = write!(
            said,
            "\n\n{path}{}: {}",
            line.map(|line| format!(":{line}")).unwrap_or_default(),
            body.trim()
        );
    }
    said.replace("\r\n", "\n")
}

/// What a failed check said, and the end of its `log`.
pub fn output(context: &Context<'_>, check: &Check, log: Option<String>) -> String {
    let plain = |given: &str| context.mask(&text::shown(&context.mask(given)));
    let (report, log) = (plain(&check.report), plain(&log.unwrap_or_default()));
    let lines: Vec<_> = log.lines().map(|line| text::clip(line, 400)).collect();
    let end = lines[lines.len().saturating_sub(LOG_LINES)..].join("\n");
    format!("{}:\n{}\n{end}", check.name, text::clip(&report, REPORT_BYTES)).trim_end().into()
}

pub fn unknown_access(login: &str) -> String {
    format!(
        "the forge does not tell this token whether {login} has write access; if so, add the name to `writers` under [forge]"
    )
}
