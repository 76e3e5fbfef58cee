//! `drover show`

use std::fmt::Display;

use ops::board::view::{RunView, TaskDetail};
use ops::board::{Comment, Finding, Judgement, Name, Question, Result, Span, TaskId, Time, text};

use crate::print::output::{Output, indent};
use crate::session::Session;

const LABEL_WIDTH: usize = 13;

#[derive(clap::Args)]
pub struct Show {
    /// The task [default: this run's own]
    id: Option<TaskId>,
}

impl Show {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let id = session.task_or_own(self.id)?;
        let detail = session.perform(ops::operations::ShowTask { task: id })?;
        if session.out.json { session.out.value(&detail) } else { print(&mut session.out, &detail) }
    }
}

/// Its text, which is empty if there is none.
fn optional(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Prints those that are not empty, each after its label.
fn fields(out: &mut Output, fields: &[(&str, String)]) -> Result<()> {
    fields.iter().filter(|(_, value)| !value.is_empty()).try_for_each(|(label, value)| {
        out.line(format_args!("  {label:LABEL_WIDTH$}{}", indent(value, LABEL_WIDTH + 2)))
    })
}

/// A text, after the name of who said it.
fn signed(by: Option<&Name>, text: Option<&String>) -> String {
    optional(by.zip(text).map(|(by, text)| format!("{by}: {text}")))
}

fn print(out: &mut Output, detail: &TaskDetail) -> Result<()> {
    let task = &detail.task;
    out.line(format_args!("Task {}: {}", task.id, text::line(&task.title, usize::MAX)))?;
    let how_owned = if task.owner_declared { "" } else { ", by first claim" };
    let effects: Vec<_> = detail.effects.iter().map(|it| format!("{}: {}", it.name, it.state)).collect();
    let env: Vec<_> = task.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let plan: Vec<_> = detail
        .plan
        .iter()
        .map(|it| format!("task {} ({}): {}", it.id, it.state, text::line(&it.title, 200)))
        .collect();
    let slot = task.schedule.as_ref().zip(task.scheduled_at);
    let facts = [
        ("state", format!("{}{}", task.state, if task.archived { ", archived" } else { "" })),
        ("because", optional(task.blocked_reason.as_ref())),
        ("because", optional(task.cancelled_reason.as_ref())),
        ("owner", optional(task.owner.as_ref().map(|owner| format!("{owner}{how_owned}")))),
        ("reviewer", optional(task.reviewer.as_ref())),
        ("round", optional(Some(task.rejections + 1).filter(|&round| round > 1))),
        ("issue", optional(task.issue.as_ref().map(|link| &link.url))),
        ("target", optional(task.target.as_ref())),
        ("pull request", optional(task.pull_request.as_ref().map(|link| &link.url))),
        (
            "landed",
            optional(
                task.landed
                    .as_ref()
                    .map(|it| format!("on {} as {}, {}", it.target, it.commit, it.at.local())),
            ),
        ),
        (
            "waits for",
            optional(
                task.awaits_plan
                    .map(|planner| format!("the approval of task {planner}, whose plan it is in")),
            ),
        ),
        ("plan", plan.join("\n")),
        ("runs", optional(Some(task.runs_wanted).filter(|&wanted| wanted > 1))),
        ("files", task.files.join(", ")),
        ("effects", effects.join("\n")),
        ("profile", optional(task.profile.as_ref())),
        ("command", optional(task.command.as_deref().map(text::command_line))),
        ("dir", optional(task.dir.as_ref())),
        ("base", optional(task.base.as_ref())),
        ("env", env.join("\n")),
        ("schedule", optional(slot.map(|(schedule, at)| format!("{schedule}, for {}", at.local())))),
        ("needs", task.needs.join(", ")),
        ("labels", task.labels.join(", ")),
        ("after", text::list(&task.after, 50)),
        ("priority", optional(Some(task.priority).filter(|&priority| priority != 0))),
        ("timeout", optional(task.timeout)),
        ("verify", optional(task.verify.as_ref())),
        ("model", optional(task.model.as_ref())),
        ("attempts", optional(task.attempts)),
        ("failures", optional(Some(task.failures).filter(|&failures| failures > 0))),
        ("created", task.created_at.local()),
        ("not before", optional(task.not_before.map(Time::local))),
        ("retry at", optional(task.retry_at.map(Time::local))),
        ("finished", optional(task.finished_at.map(Time::local))),
        ("by hand", signed(detail.completed_by.as_ref(), detail.summary.as_ref())),
    ];
    fields(out, &facts)?;
    if let Some(body) = task.body.as_deref().filter(|body| !body.trim().is_empty()) {
        out.line(format_args!("\n  {}", indent(body, 2)))?;
    }
    detail.runs.iter().try_for_each(|run| print_run(out, run))?;
    for Question { id, run, asked_at, state, text, proposal, answer, answered_by, .. } in &detail.questions {
        let (at, text) = (asked_at.local(), indent(text, 2));
        out.line(format_args!("\nQuestion {id} from run {run}, {at}: {state}\n  {text}"))?;
        let proposed = optional(proposal.as_ref().filter(|_| answer.is_none()));
        fields(out, &[("proposed", proposed), ("answer", signed(answered_by.as_ref(), answer.as_ref()))])?;
    }
    for comment @ Comment { id, author, at, text, resolution, .. } in &detail.comments {
        let kind = if comment.is_open() { ", a review note to settle" } else { "" };
        out.line(format_args!("\nComment {id} by {author}, {}{kind}\n  {}", at.local(), indent(text, 2)))?;
        let settled = resolution.as_ref().map(|it| format!("{}: {}", it.by, it.text));
        fields(out, &[("settled", optional(settled))])?;
    }
    Ok(())
}

fn print_run(out: &mut Output, run: &RunView) -> Result<()> {
    let reason = match (run.reason, run.verified) {
        (Some(reason), _) => format!(" ({reason})"),
        _ if run.approved.is_some() => {
            if run.approved == Some(true) { " (approves)" } else { " (rejects)" }.into()
        }
        _ if run.judgements.last().is_some_and(|it| it.finding != Finding::Approved) => " (sent back)".into(),
        (None, Some(true)) => " (verified)".into(),
        (None, Some(false)) => " (rejected)".into(),
        (None, None) => optional(run.verifying.then_some(" (being verified)")),
    };
    let RunView { id, attempt, actor, state, host, .. } = run;
    let what = run.reviews.map_or(format!("attempt {attempt}"), |result| format!("review of run {result}"));
    out.line(format_args!("\nRun {id}, {what} by {actor}: {state}{reason}"))?;
    let took = run.ended_at.unwrap_or_else(Time::now).since(run.started_at).rounded();
    let so_far = if run.ended_at.is_some() { "took" } else { "so far" };
    let exit = run.exit_code.map(|code| format!(", exit code {code}"));
    let exit = optional(exit.or(run.signal.map(|signal| format!(", signal {signal}"))));
    let used = run.cpu_ms.zip(run.peak_memory).map(|(cpu, memory)| {
        format!("{} of CPU, {} at its peak", Span::from_millis(cpu).rounded(), text::rough_size(memory))
    });
    let base = run.base_commit.as_ref().zip(run.base.as_ref());
    let note = run.note.as_deref().unwrap_or_default();
    let changed = run.changed.as_ref().map(|files| text::partial_list(files, 100, run.changed_left_out));
    let stopped = text::partial_list(&run.stopped, 20, run.stopped_left_out);
    let mut facts = vec![
        ("started", format!("{}, {so_far} {took}", run.started_at.local())),
        ("process", optional(run.pid.map(|pid| format!("pid {pid} on {host}{exit}")))),
        ("used", optional(used)),
        ("spent", optional(Some(run.spent).filter(|spent| !spent.is_nothing()))),
        ("model", optional(run.model.as_ref())),
        ("conversation", optional(run.conversation.as_ref())),
        ("workspace", optional(run.workspace.as_ref())),
        ("branch", optional(run.branch.as_ref())),
        ("commit", optional(run.commit.as_ref())),
        ("cut from", optional(base.map(|(commit, base)| format!("{commit} ({base})")))),
        ("lease ends", optional(run.lease_expires_at.map(Time::local))),
        ("heartbeat", optional(run.heartbeat_at.map(|at| format!("{} {note}", at.local())))),
        ("because", optional(run.detail.as_ref())),
        ("changed", optional(changed)),
        ("stopped", optional((!run.stopped.is_empty()).then_some(stopped))),
        ("data", optional(run.data.as_ref())),
    ];
    facts.extend(run.artifacts.iter().map(|artifact| ("artifact", artifact.path.clone())));
    facts.extend(
        run.network_denied
            .iter()
            .map(|denial| ("refused", format!("a connection to {}; {}", denial.host, denial.fix()))),
    );
    facts.push(("summary", optional(run.summary.as_ref())));
    for Judgement { finding, by, reason, output, .. } in &run.judgements {
        let label = if *finding == Finding::Approved { "approved" } else { "sent back" };
        facts.push((
            label,
            format!("by {by}{}", optional(reason.as_ref().map(|reason| format!(": {reason}")))),
        ));
        facts.push(("its output", optional(output.as_ref())));
    }
    fields(out, &facts)
}
