//! The runs and comments of a task of Hermes's, with their own times and authors.

use board::rules::input;
use board::store::Shelf;
use board::{
    Check, Comment, CommentId, Name, Result, Run, RunLimits, RunPlace, RunState, Task, Token, Tx, WriteTx,
    limits, text,
};

use super::card::{Card, masked_and_clipped};
use super::rows::name_like;
use super::runs::finish_like;

pub(super) fn import_runs(tx: &WriteTx, card: &Card<'_>, task: &mut Task) -> Result<()> {
    let mut runs = Vec::new();
    for &(id, row) in &card.runs {
        let actor = name_like(row.text("profile").or(card.row.text("assignee")));
        let started_at = row.time("started_at").unwrap_or(task.spec.created_at);
        let limits = RunLimits { timeout: row.span("max_runtime_seconds"), ..RunLimits::default() };
        let token = Token::new(id, tx.environment.random());
        let place = RunPlace { host: Name::hermes().to_string(), host_id: tx.here, ..RunPlace::default() };
        let mut run = Run::new(id, task, actor, token, limits, place, started_at);
        (run.imported, run.heartbeat_at) = (true, row.time("last_heartbeat_at"));
        let ended_at = row.time("ended_at").or(run.heartbeat_at).unwrap_or(started_at).max(started_at);
        run.stopwatch.stop(ended_at);
        (run.ended_at, run.lease_expires_at) = (Some(ended_at), ended_at);
        if let Some(outcome) = finish_like(&mut run, row) {
            card.unmapped(
                "task_runs",
                format!("run {id} ended as {}, and becomes `lost`", text::quote(outcome)),
            );
        }
        run.detail =
            run.detail.map(|detail| masked_and_clipped(tx, card, "task_runs", limits::NOTE, &detail));
        if run.state == RunState::Submitted {
            run.result.summary = row.text("summary").map(str::to_owned);
            run.result.data = row.text("metadata").and_then(|metadata| data_of(tx, card, metadata));
        }
        (task.tries, task.worker) = (task.tries + 1, Some(run.actor.clone()));
        runs.push(run);
    }
    let mut wanted = card.is_done() || card.status() == "review";
    for run in runs.iter_mut().rev().filter(|run| run.state == RunState::Submitted) {
        // A task that was opened again has results that no longer count.
        if std::mem::take(&mut wanted) {
            (task.results, task.claims) = (vec![run.id], vec![(run.id, run.actor.clone())]);
            task.claimant = Some(run.id);
            let result =
                card.row.text("result").filter(|&result| run.result.summary.as_deref() != Some(result));
            let parts: Vec<&str> = run.result.summary.as_deref().into_iter().chain(result).collect();
            run.result.summary = Some(parts.join("\n\n")).filter(|summary| !summary.is_empty());
        } else {
            run.checking.check = Some(Check::Dropped);
        }
        run.result.summary = run
            .result
            .summary
            .take()
            .map(|text| masked_and_clipped(tx, card, "task_runs", limits::SUMMARY, &text));
    }
    if card.row.text("result").is_some() && task.results.is_empty() && !card.is_done() {
        card.unmapped("result", "it is left out, since the task is not done");
    }
    card.report.borrow_mut().runs += runs.len() as u64;
    runs.iter().try_for_each(|run| tx.store.put_run(run))
}

fn data_of(tx: &Tx, card: &Card<'_>, metadata: &str) -> Option<serde_json::Value> {
    let given = serde_json::from_str(metadata).ok();
    let data = given.and_then(|data| input::storable_data(tx, &data).ok());
    if data.is_none() {
        card.unmapped("task_runs", "a result's metadata is left out: it is not JSON, or is past a limit");
    }
    data
}

pub(super) fn import_comments(tx: &WriteTx, card: &Card<'_>) -> Result<()> {
    for row in &card.comments {
        let text = row.text("body").unwrap_or_default();
        tx.put(&Comment {
            id: CommentId(tx.next_id(Shelf::Comment)?),
            task: card.id,
            author: name_like(row.text("author")),
            text: masked_and_clipped(tx, card, "task_comments", limits::COMMENT, text),
            run: None,
            at: row.time("created_at").unwrap_or(tx.now),
            review: false,
            sent_back: false,
            resolution: None,
        })?;
        card.report.borrow_mut().comments += 1;
    }
    Ok(())
}
