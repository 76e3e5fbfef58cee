//! `drover show`

use std::fmt::Display;

use ops::board::view::{RunView, TaskDetail};
use ops::board::{Result, Span, TaskId, Time, text};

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

fn field(out: &mut Output, label: &str, value: Option<impl Display>) -> Result<()> {
    let value = value.map(|value| value.to_string()).filter(|value| !value.is_empty());
    value.map_or(Ok(()), |value| {
        out.line(format_args!("  {label:LABEL_WIDTH$}{}", indent(&value, LABEL_WIDTH + 2)))
    })
}

fn print(out: &mut Output, detail: &TaskDetail) -> Result<()> {
    let task = &detail.task;
    out.line(format_args!("Task {}: {}", task.id, text::line(&task.title, usize::MAX)))?;
    field(
        out,
        "state",
        Some(format_args!("{}{}", task.state, if task.archived { ", archived" } else { "" })),
    )?;
    field(out, "because", task.blocked_reason.as_ref())?;
    field(out, "because", task.cancelled_reason.as_ref())?;
    field(
        out,
        "owner",
        task.owner
            .as_ref()
            .map(|owner| format!("{owner}{}", if task.owner_declared { "" } else { ", by first claim" })),
    )?;
    field(out, "runs", Some(task.runs_wanted).filter(|&wanted| wanted > 1))?;
    field(out, "files", Some(task.files.join(", ")))?;
    field(
        out,
        "effects",
        Some(
            detail
                .effects
                .iter()
                .map(|effect| format!("{}: {}", effect.name, effect.state))
                .collect::<Vec<_>>()
                .join("\n"),
        ),
    )?;
    field(out, "profile", task.profile.as_ref())?;
    field(out, "command", task.command.as_deref().map(text::command_line))?;
    field(out, "dir", task.dir.as_ref())?;
    field(out, "base", task.base.as_ref())?;
    field(
        out,
        "env",
        Some(task.env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("\n")),
    )?;
    let slot = task.schedule.as_ref().zip(task.scheduled_at);
    field(out, "schedule", slot.map(|(schedule, at)| format!("{schedule}, for {}", at.local())))?;
    field(out, "needs", Some(task.needs.join(", ")))?;
    field(out, "labels", Some(task.labels.join(", ")))?;
    field(out, "after", Some(text::list(&task.after, 50)))?;
    field(out, "priority", Some(task.priority).filter(|&priority| priority != 0))?;
    field(out, "timeout", task.timeout)?;
    field(out, "verify", task.verify.as_ref())?;
    field(out, "attempts", task.attempts)?;
    field(out, "failures", Some(task.failures).filter(|&failures| failures > 0))?;
    field(out, "created", Some(task.created_at.local()))?;
    field(out, "not before", task.not_before.map(Time::local))?;
    field(out, "retry at", task.retry_at.map(Time::local))?;
    field(out, "finished", task.finished_at.map(Time::local))?;
    field(
        out,
        "by hand",
        detail
            .completed_by
            .as_ref()
            .zip(detail.summary.as_ref())
            .map(|(by, summary)| format!("{by}: {summary}")),
    )?;
    if let Some(body) = task.body.as_deref().filter(|body| !body.trim().is_empty()) {
        out.line(format_args!("\n  {}", indent(body, 2)))?;
    }
    detail.runs.iter().try_for_each(|run| print_run(out, run))?;
    for question in &detail.questions {
        out.line(format_args!(
            "\nQuestion {} from run {}, {}: {}",
            question.id,
            question.run,
            question.asked_at.local(),
            question.state
        ))?;
        out.line(format_args!("  {}", indent(&question.text, 2)))?;
        field(out, "proposed", question.proposal.as_ref().filter(|_| question.answer.is_none()))?;
        field(
            out,
            "answer",
            question
                .answered_by
                .as_ref()
                .zip(question.answer.as_ref())
                .map(|(by, answer)| format!("{by}: {answer}")),
        )?;
    }
    for comment in &detail.comments {
        let kind = if comment.is_open() { ", a review note to settle" } else { "" };
        out.line(format_args!(
            "\nComment {} by {}, {}{kind}\n  {}",
            comment.id,
            comment.author,
            comment.at.local(),
            indent(&comment.text, 2)
        ))?;
        field(
            out,
            "settled",
            comment.resolution.as_ref().map(|resolution| format!("{}: {}", resolution.by, resolution.text)),
        )?;
    }
    Ok(())
}

fn print_run(out: &mut Output, run: &RunView) -> Result<()> {
    let check = run
        .verified
        .map(|passed| if passed { "verified" } else { "rejected" })
        .or(run.verifying.then_some("being verified"));
    let reason = run
        .reason
        .map(|reason| reason.to_string())
        .or(check.map(str::to_owned))
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    out.line(format_args!(
        "\nRun {}, attempt {} by {}: {}{reason}",
        run.id, run.attempt, run.actor, run.state
    ))?;
    let took = run.ended_at.unwrap_or_else(Time::now).since(run.started_at).rounded();
    field(
        out,
        "started",
        Some(format_args!(
            "{}, {} {took}",
            run.started_at.local(),
            if run.ended_at.is_some() { "took" } else { "so far" }
        )),
    )?;
    let ended = run
        .exit_code
        .map(|code| format!(", exit code {code}"))
        .or(run.signal.map(|signal| format!(", signal {signal}")));
    field(
        out,
        "process",
        run.pid.map(|pid| format!("pid {pid} on {}{}", run.host, ended.unwrap_or_default())),
    )?;
    let used = run.cpu_ms.zip(run.peak_memory);
    field(
        out,
        "used",
        used.map(|(cpu, memory)| {
            format!("{} of CPU, {} at its peak", Span::from_millis(cpu).rounded(), text::rough_size(memory))
        }),
    )?;
    field(out, "spent", Some(run.spent).filter(|spent| !spent.is_nothing()))?;
    field(out, "conversation", run.conversation.as_ref())?;
    field(out, "workspace", run.workspace.as_ref())?;
    field(out, "branch", run.branch.as_ref())?;
    field(out, "commit", run.commit.as_ref())?;
    let base = run.base_commit.as_ref().zip(run.base.as_ref());
    field(out, "cut from", base.map(|(commit, base)| format!("{commit} ({base})")))?;
    field(out, "lease ends", run.lease_expires_at.map(Time::local))?;
    field(
        out,
        "heartbeat",
        run.heartbeat_at.map(|at| format!("{} {}", at.local(), run.note.as_deref().unwrap_or_default())),
    )?;
    field(out, "because", run.detail.as_ref())?;
    field(
        out,
        "changed",
        run.changed.as_ref().map(|changed| text::partial_list(changed, 100, run.changed_left_out)),
    )?;
    field(
        out,
        "stopped",
        Some(text::partial_list(&run.stopped, 20, run.stopped_left_out)).filter(|_| !run.stopped.is_empty()),
    )?;
    field(out, "data", run.data.as_ref())?;
    run.artifacts.iter().try_for_each(|artifact| field(out, "artifact", Some(&artifact.path)))?;
    field(out, "summary", run.summary.as_ref())
}
