//! Publishing the tasks of a Hermes board, each once, with their history.
//!
//! Every run comes as one that has ended, with no seat and no pid, so nothing here can lead to a signal.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use board::rules::agents;
use board::{Code, Name, Result, RunId, TaskId, Tx, WriteTx, text};

use super::card::Card;
use super::links::parents;
use super::rows::{Row, by_task};
use super::task::publish_card;
use super::{Kanban, Options, Receipt, Report, Unmapped};

/// Publishes those of `kanban`'s tasks that no earlier import has.
pub fn import(tx: &WriteTx, kanban: &Kanban, options: Options) -> Result<Report> {
    let report = RefCell::new(Report { dry_run: options.dry_run, ..Report::default() });
    tx.store.begin_savepoint()?;
    let mut cards = cards(kanban, &report)?;
    let new = number_cards(tx, &mut cards)?;
    let by_id = cards.iter().map(|card| (card.row.id(), card)).collect();
    let mut absent: BTreeMap<Name, Vec<TaskId>> = BTreeMap::new();
    for card in cards.iter().filter(|card| new.contains(&card.id)) {
        let task = publish_card(tx, card, &by_id, &new, options)
            .map_err(|error| error.within(format_args!("task {}", text::quote(card.row.id()))))?;
        if let Some(profile) = task.spec.profile.filter(|_| !task.state.is_final())
            && agents::require_worker(tx, &profile).is_err()
        {
            absent.entry(profile).or_default().push(task.id);
        }
    }
    let mut report = report.take();
    let mut of_the_board = |field: &str, message| {
        report.unmapped.push(Unmapped { hermes_id: None, task: None, field: field.into(), message });
    };
    if kanban.events > 0 && !new.is_empty() {
        let events = text::count(kanban.events, "event");
        of_the_board(
            "task_events",
            format!("Hermes's own trail, {events}, is not copied; the runs and comments are"),
        );
    }
    for (profile, tasks) in absent {
        let message = format!(
            "there is no profile `{profile}` (for task {}): write profiles/{profile}.toml, or `drover reassign`",
            text::list(&tasks, 10)
        );
        of_the_board("assignee", message);
    }
    report.unmapped.iter_mut().for_each(|item| item.message = tx.environment.mask(&item.message));
    tx.store.end_savepoint(!options.dry_run).map(|()| report)
}

/// Gives each card the id that it got before, or the next. Returns the ids that are new.
fn number_cards(tx: &Tx, cards: &mut [Card<'_>]) -> Result<std::ops::Range<TaskId>> {
    let first = tx.next_task_id()?;
    let (mut next, mut runs) = (first, Vec::new());
    for card in cards {
        let key = Receipt::key_of(card.row.id(), card.row.time("created_at").unwrap_or_default());
        let Some(receipt) = tx.record::<Receipt>(&key)? else {
            (card.id, next) = (next, TaskId(next.0 + 1));
            runs.extend(&mut card.runs);
            continue;
        };
        card.id = receipt.task;
        card.report.borrow_mut().skipped += 1;
        if receipt.digest != card.digest()? {
            let message = format!(
                "it has changed in Hermes since it was imported, and is `{}` there; it is left as it is here",
                card.status()
            );
            card.unmapped("tasks", message);
        }
    }
    runs.sort_by_key(|(_, row)| row.number("id"));
    runs.into_iter().zip(tx.next_run_id()?.0..).for_each(|(run, id)| run.0 = RunId(id));
    Ok(first..next)
}

/// Oldest first, and not yet numbered.
fn cards<'k>(kanban: &'k Kanban, report: &'k RefCell<Report>) -> Result<Vec<Card<'k>>> {
    let mut seen = BTreeSet::new();
    if let Some(row) = kanban.tasks.iter().find(|row| row.id().is_empty() || !seen.insert(row.id())) {
        return Code::InvalidInput
            .fail(format!("the task id {} is blank or repeated", text::quote(row.id())));
    }
    let mut parents = parents(kanban, &mut report.borrow_mut().unmapped);
    let [mut runs, mut comments, mut reasons, mut attachments, mut subscriptions] =
        [&kanban.runs, &kanban.comments, &kanban.reasons, &kanban.attachments, &kanban.subscriptions]
            .map(|rows| by_task(rows));
    let mut cards = Vec::new();
    for row in &kanban.tasks {
        let take = |groups: &mut BTreeMap<&str, Vec<&'k Row>>| groups.remove(row.id()).unwrap_or_default();
        cards.push(Card {
            row,
            report,
            id: TaskId(0),
            runs: take(&mut runs).into_iter().map(|run| (RunId(0), run)).collect(),
            comments: take(&mut comments),
            reason: take(&mut reasons).pop(),
            attachments: take(&mut attachments),
            subscriptions: take(&mut subscriptions),
            parents: parents.remove(row.id()).unwrap_or_default(),
        });
    }
    for (table, orphans) in [("task_runs", runs), ("task_comments", comments)] {
        report.borrow_mut().unmapped.extend(orphans.into_iter().map(|(id, rows)| Unmapped {
            hermes_id: Some(id.into()),
            task: None,
            field: table.into(),
            message: format!(
                "left out: {}, of a task that is not on the board",
                text::count(rows.len(), "row")
            ),
        }));
    }
    cards.sort_by_key(|card| card.row.time("created_at"));
    Ok(cards)
}
