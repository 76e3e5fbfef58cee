//! One task of Hermes's: what it asks for, and where it stands.

use std::collections::BTreeMap;
use std::ops::Range;

use board::rules::input;
use board::rules::tasks::spec;
use board::text::{self, excerpt};
use board::{
    Block, BlockCause, Draft, EventData, Name, Result, Spec, Task, TaskId, TaskState, Tx, Verdict, WriteTx,
    limits,
};

use super::card::{Card, masked_and_clipped};
use super::history::{import_comments, import_runs};
use super::rows::{left_out, name_like};
use super::{Imported, Options, Receipt};

pub(super) fn publish_card(
    tx: &WriteTx,
    card: &Card<'_>,
    cards: &BTreeMap<&str, &Card<'_>>,
    new: &Range<TaskId>,
    options: Options,
) -> Result<Task> {
    let (row, by) = (card.row, Name::operator());
    let (mut task, mut body) = (Task::new(card.id, Spec::default()), String::new());
    // The profile is set apart from the draft, since it may be written only after the import.
    spec::apply_draft(tx, &mut task, &mut body, &draft_of(tx, card), None)?;
    task.spec.profile = row.text("assignee").map(|name| name_like(Some(name)));
    task.spec.idempotency_key = format!("{:032x}", tx.environment.random());
    task.spec.publisher = Some(name_like(row.text("created_by")));
    task.spec.created_at = row.time("created_at").unwrap_or(tx.now);
    task.failures =
        row.number("consecutive_failures").and_then(|n| u16::try_from(n).ok()).unwrap_or(0).into();
    import_runs(tx, card, &mut task)?;
    import_status(tx, card, &mut task);
    import_links(tx, card, cards, new, &mut task)?;
    if options.hold && matches!(task.due_state(), TaskState::Ready | TaskState::Waiting) {
        task.block = Some(Block::new(BlockCause::Operator, "imported on hold".into()));
    }
    task.state = task.due_state();
    task.finished_at = task.state.is_final().then(|| row.time("completed_at").unwrap_or(tx.now));
    task.update_wait_start(tx.now);
    tx.store.put_spec(&task, &body)?;
    tx.store.put_task(&task)?;
    let (id, status) = (row.id().to_owned(), card.status().to_owned());
    tx.emit_task(&by, &task, EventData::Created { title: excerpt(&task.spec.title), state: task.state })?;
    tx.emit_task(
        &by,
        &task,
        EventData::Imported { from: Name::hermes(), id: excerpt(&id), status: excerpt(&status) },
    )?;
    import_comments(tx, card)?;
    let created_at = row.time("created_at").unwrap_or_default();
    tx.put(&Receipt {
        from: Name::hermes(),
        id: id.clone(),
        created_at,
        task: task.id,
        digest: card.digest()?,
    })?;
    report_the_rest(card);
    card.report.borrow_mut().tasks += 1;
    let title = task.spec.title.clone();
    card.report.borrow_mut().imported.push(Imported {
        hermes_id: id,
        status,
        task: task.id,
        state: task.state,
        title,
    });
    Ok(task)
}

fn draft_of(tx: &Tx, card: &Card<'_>) -> Draft {
    let row = card.row;
    let label =
        |kind: &str, value: &str| text::clip(&format!("{kind}:{value}"), limits::TAG.most).into_owned();
    let labels = [Some(label("hermes", row.id())), row.text("tenant").map(|tenant| label("tenant", tenant))];
    let usable = |dir: &&str| {
        dir.starts_with('/') && dir.len() <= limits::PATH.most && input::check_word(tx, "", dir).is_ok()
    };
    let (kind, path) = (row.text("workspace_kind").unwrap_or("scratch"), row.text("workspace_path"));
    let dir = path.filter(|_| kind == "dir").filter(usable);
    if kind != "scratch" && dir.is_none() {
        let message = format!(
            "its `{kind}` workspace{} is left out; a profile's `dir` and `workspace` say where a task works",
            path.map(|path| format!(" at {path}")).unwrap_or_default()
        );
        card.unmapped("workspace_kind", message);
    }
    Draft {
        title: Some(masked_and_clipped(
            tx,
            card,
            "title",
            limits::TITLE,
            row.text("title").unwrap_or(row.id()),
        )),
        body: row.text("body").map(|body| masked_and_clipped(tx, card, "body", limits::BODY, body)),
        labels: Some(labels.into_iter().flatten().collect()),
        priority: row
            .number("priority")
            .map(|priority| priority.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        attempts: row.number("max_retries").and_then(|attempts| attempts.max(1).try_into().ok()),
        timeout: row.span("max_runtime_seconds"),
        dir: dir.map(str::to_owned),
        ..Draft::default()
    }
}

/// Sets the facts from which the task's state follows.
fn import_status(tx: &Tx, card: &Card<'_>, task: &mut Task) {
    let (id, by) = (task.id, Name::hermes());
    task.archived = card.status() == "archived";
    let (cause, said) = last_reason(card);
    let with_reason = |what: &str| said.as_ref().map_or(what.to_owned(), |said| format!("{what}: {said}"));
    let (cause, reason, advice) = match card.status() {
        "todo" | "ready" => return,
        "done" | "archived" | "review" if task.has_all_results() => {
            task.for_review = card.status() == "review";
            return;
        }
        "archived" if card.is_dropped() => {
            task.verdict =
                Some(Verdict::Cancelled { by, reason: Some("archived unfinished in Hermes".into()) });
            return;
        }
        "done" | "archived" => {
            let result = card.row.text("result").unwrap_or("done in Hermes, with no result");
            let summary = masked_and_clipped(tx, card, "result", limits::SUMMARY, result);
            task.verdict = Some(Verdict::Completed { by, summary });
            return;
        }
        "blocked" => (cause, said.clone().unwrap_or_else(|| "blocked in Hermes".into()), None),
        "running" => (
            BlockCause::Operator,
            "it was running under Hermes when it was imported, and may be still".into(),
            Some(format!(
                "once that worker has gone, `drover unblock {id}` or `drover complete {id} SUMMARY`"
            )),
        ),
        "scheduled" => (
            BlockCause::Operator,
            with_reason("scheduled in Hermes"),
            Some(format!(
                "Hermes keeps no time for it: `drover edit {id} --at TIME`, then `drover unblock {id}`"
            )),
        ),
        "review" => (
            BlockCause::Operator,
            "in review in Hermes, with no result".into(),
            Some(format!("`drover complete {id} SUMMARY` accepts it")),
        ),
        other => {
            let what = format!("`{}` in Hermes", text::line(other, 60));
            (BlockCause::Operator, with_reason(&what), Some(format!("`drover unblock {id}` lets it start")))
        }
    };
    let reason = advice.as_ref().map_or(reason.clone(), |advice| format!("{reason}; {advice}"));
    if let Some(advice) = advice {
        card.unmapped("status", format!("`{}` becomes `blocked`; {advice}", text::line(card.status(), 60)));
    }
    task.block = Some(Block::new(cause, masked_and_clipped(tx, card, "status", limits::NOTE, &reason)));
}

fn import_links(
    tx: &WriteTx,
    card: &Card<'_>,
    cards: &BTreeMap<&str, &Card<'_>>,
    new: &Range<TaskId>,
    task: &mut Task,
) -> Result<()> {
    limits::PREREQUISITES.check(card.parents.len())?;
    let finished = task.due_state().is_final();
    for parent in card.parents.iter().filter_map(|parent| cards.get(parent)) {
        // One that came earlier stands as it does here, and may have been forgotten.
        let here = tx.find_task(parent.id)?.map(|parent| parent.state);
        let state = match here {
            Some(state) => state,
            None if parent.is_done() => TaskState::Done,
            None if parent.is_dropped() || !new.contains(&parent.id) => TaskState::Cancelled,
            None => TaskState::Waiting,
        };
        let dead_end = state == TaskState::Cancelled && !finished;
        if dead_end || (here.is_none() && !new.contains(&parent.id)) {
            let why =
                format!("its parent {} (task {}) is cancelled or forgotten", parent.row.id(), parent.id);
            card.unmapped("task_links", format!("{why}, so the link is left out"));
            // With the link it could only be cancelled. Whether it is still wanted is for a person to say.
            if dead_end && task.block.is_none() && !task.has_all_results() {
                task.block = Some(Block::new(BlockCause::Operator, why));
            }
            continue;
        }
        task.unmet += u32::from(state != TaskState::Done);
        tx.store.link(task.id, parent.id)?;
        card.report.borrow_mut().links += 1;
    }
    Ok(())
}

/// Who last set the task aside, and why.
fn last_reason(card: &Card<'_>) -> (BlockCause, Option<String>) {
    let payload = card.reason.and_then(|event| event.json("payload")).unwrap_or_default();
    let error = card.row.text("last_failure_error");
    if card.reason.is_some_and(|event| event.text("kind") == Some("gave_up")) {
        let error = error.or(payload["error"].as_str());
        return (BlockCause::Attempts, error.map(|error| format!("Hermes gave up: {error}")));
    }
    let run = card.runs.last().map(|(_, run)| run).filter(|run| run.text("outcome") != Some("completed"));
    let said = payload["reason"].as_str().filter(|reason| !reason.trim().is_empty());
    let cause = if run.is_some() { BlockCause::Worker } else { BlockCause::Operator };
    (cause, said.or(run.and_then(|run| run.text("summary"))).or(error).map(str::to_owned))
}

fn report_the_rest(card: &Card<'_>) {
    left_out(card.row).for_each(|(column, message)| card.unmapped(column, message));
    if let Some(given) = card.row.text("assignee").filter(|&given| name_like(Some(given)).as_str() != given) {
        card.unmapped("assignee", format!("{} becomes `{}`", text::quote(given), name_like(Some(given))));
    }
    for file in &card.attachments {
        let [name, path] = ["filename", "stored_path"].map(|column| file.text(column).unwrap_or("?"));
        card.unmapped("task_attachments", format!("{name} is not copied, and stays at {path}"));
    }
    for subscription in &card.subscriptions {
        let platform = subscription.text("platform").unwrap_or("a chat");
        let message =
            format!("its notices to {platform} are left out; `[[notify]]` in drover.toml sends alerts");
        card.unmapped("kanban_notify_subs", message);
    }
}
