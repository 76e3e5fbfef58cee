//! Moving each receiver through the events.
//!
//! The events are the queue, so an alert costs the change that causes it nothing, and cannot be lost
//! apart from it. A receiver's place in them is bookkeeping, and moving it is not itself an event.

use serde::Serialize;

use super::cursor::{Cursor, Failure, Undelivered};
use super::digest::{self, Digest};
use super::wording::{Alert, alert_of};
use crate::store::{EventQuery, RecordQuery};
use crate::{Event, EventData, Name, Result, Span, Subscription, Time, Tx, WriteTx};

/// An alert that has waited this long is late.
pub const LATE: Span = Span::seconds(30);
/// The longest that a receiver may ask to be left alone.
pub const LONGEST_RETRY_AFTER: Span = Span::hours(1);
/// Events are searched this many at a time.
const BATCH: usize = 100;
/// How far the count of a backlog looks.
const COUNTED_BATCHES: usize = 100;

/// What a receiver is owed next.
#[derive(Debug, Clone, PartialEq)]
pub enum NextAlert {
    Alert(Box<Alert>),
    Digest(Box<Digest>),
    /// Another host has the same receiver, and sends its alerts.
    Elsewhere,
    /// It asked to be left alone for this much longer, or its digest is not due.
    Later(Span),
    /// Nothing up to the event `seq`. With `more`, there are later events to search.
    Nothing {
        seq: u64,
        more: bool,
        stored: u64,
        failing: bool,
    },
}

/// How a receiver is doing.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Receiver")]
pub struct Backlog {
    pub name: Name,
    pub on: Vec<String>,
    pub digest: Option<Span>,
    pub pending: u64,
    /// There are later events, which were not counted.
    pub more: bool,
    pub oldest_at: Option<Time>,
    pub failure: Option<Failure>,
    pub undelivered: Option<Undelivered>,
}

/// Whether the board's cursors are those of the fleet's receivers.
pub(crate) fn receivers_are_registered(tx: &Tx) -> Result<bool> {
    let cursors: Vec<Cursor> = tx.records(RecordQuery::All)?;
    let wanted = &tx.fleet.receivers;
    Ok(cursors.len() == wanted.len()
        && wanted.iter().all(|wanted| cursors.iter().any(|cursor| cursor.is_for(wanted))))
}

/// Gives each of the fleet's receivers a cursor, and drops the others. A new receiver, or a new
/// kind, starts from now. But one that appears as another goes is that one with its address
/// mended, and is owed what it was.
pub fn register_receivers(tx: &WriteTx) -> Result<()> {
    let (wanted, now) = (&tx.fleet.receivers, tx.last_seq()?);
    let (kept, mut gone): (Vec<Cursor>, Vec<Cursor>) = tx
        .records(RecordQuery::All)?
        .into_iter()
        .partition(|cursor: &Cursor| wanted.iter().any(|wanted| wanted.key == cursor.key));
    gone.iter().try_for_each(|cursor| tx.remove(cursor))?;
    gone.sort_by_key(|cursor| cursor.seq);
    for wanted in wanted {
        let own = kept.iter().find(|cursor| cursor.key == wanted.key);
        if own.is_some_and(|own| own.is_for(wanted)) {
            continue;
        }
        let earlier = own.or(gone.iter().find(|cursor| cursor.name == wanted.name)).or(gone.first());
        let from = |kind| earlier.and_then(|earlier| earlier.kinds.get(kind).copied()).unwrap_or(now);
        tx.put(&Cursor {
            key: wanted.key.clone(),
            name: wanted.name.clone(),
            seq: earlier.map_or(now, |earlier| earlier.seq),
            kinds: wanted.on.iter().map(|kind| (kind.clone(), from(kind))).collect(),
            failure: own.and_then(|own| own.failure.clone()),
            undelivered: own.and_then(|own| own.undelivered.clone()),
            not_before: own.and_then(|own| own.not_before),
        })?;
    }
    Ok(())
}

/// What the receiver `key` is owed after the event `after`, or `None` if it has no cursor. With a `digest`, an alert
/// waits that long for others.
pub fn next_alert(tx: &Tx, key: &str, after: u64, digest: Option<Span>) -> Result<Option<NextAlert>> {
    let Some(cursor) = tx.record::<Cursor>(key)? else { return Ok(None) };
    let after = after.max(cursor.seq);
    if !tx.is_longest_up(&tx.hosts()?, |fleet| fleet.receivers.iter().any(|receiver| receiver.key == key)) {
        return Ok(Some(NextAlert::Elsewhere));
    }
    // More than it can have asked for is left only if the clock was set back.
    let left = cursor.not_before.filter(|&at| at > tx.now).map(|at| at.since(tx.now));
    if let Some(left) = left.filter(|&left| left <= LONGEST_RETRY_AFTER) {
        return Ok(Some(NextAlert::Later(left)));
    }
    let events = tx.events(&EventQuery { after, task: None, limit: BATCH })?;
    let (seq, more) = (events.last().map_or(after, |event| event.seq), events.len() == BATCH);
    Ok(Some(match events.into_iter().find(|event| cursor.wants(event)) {
        // An event from the future is one from before the clock was set back.
        Some(event) if digest.is_some_and(|wait| (event.at..event.at + wait).contains(&tx.now)) => {
            NextAlert::Later((event.at + digest.unwrap_or_default()).since(tx.now))
        }
        Some(event) => match digest.map(|_| digest::gather(tx, &cursor, &event)).transpose()?.flatten() {
            Some(digest) => NextAlert::Digest(Box::new(digest)),
            None => NextAlert::Alert(Box::new(alert_of(tx, event)?)),
        },
        None => NextAlert::Nothing { seq, more, stored: cursor.seq, failing: cursor.failure.is_some() },
    }))
}

/// Records that the receiver `key` is owed nothing up to the event `seq`.
pub fn record_delivery(tx: &WriteTx, key: &str, seq: u64) -> Result<()> {
    let Some(cursor) = tx.record::<Cursor>(key)? else { return Ok(()) };
    tx.put(&Cursor { seq: cursor.seq.max(seq), failure: None, not_before: None, ..cursor })
}

/// Records that the receiver `key` refused `event` for good, and moves it on to the next.
pub fn record_refusal(tx: &WriteTx, key: &str, event: &Event, error: &str) -> Result<()> {
    let Some(cursor) = tx.record::<Cursor>(key)?.filter(|cursor| cursor.seq < event.seq) else {
        return Ok(());
    };
    let (seq, error, receiver) = (event.seq, error.to_owned(), cursor.name.clone());
    let count = cursor.undelivered.as_ref().map_or(0, |earlier| earlier.count) + 1;
    let undelivered = Some(Undelivered { count, seq, at: tx.now, error: error.clone() });
    tx.put(&Cursor { seq, failure: None, not_before: None, undelivered, ..cursor })?;
    let about = event.data.kind().into();
    tx.emit_fleet(&Name::drover(), None, EventData::AlertUndelivered { receiver, seq, about, error })
}

/// Records that the receiver `key` did not take the event `seq`, and will be tried again after `pause`.
/// It `asked` for so much of that itself, which no restart or edit cuts short.
pub fn record_failure(
    tx: &WriteTx,
    key: &str,
    seq: u64,
    error: &str,
    pause: Span,
    asked: Option<Span>,
) -> Result<()> {
    let Some(cursor) = tx.record::<Cursor>(key)? else { return Ok(()) };
    let (since, before) =
        cursor.failure.as_ref().map_or((tx.now, 0), |failure| (failure.since, failure.attempts));
    let failure = Failure { error: error.into(), since, attempts: before + 1, retry_at: tx.now + pause };
    let (seq, not_before) = (cursor.seq.max(seq.saturating_sub(1)), asked.map(|asked| tx.now + asked));
    tx.put(&Cursor { seq, failure: Some(failure), not_before, ..cursor })
}

/// How each of the fleet's receivers is doing.
pub fn backlogs(tx: &Tx) -> Result<Vec<Backlog>> {
    tx.fleet.receivers.iter().map(|receiver| backlog_of(tx, receiver)).collect()
}

fn backlog_of(tx: &Tx, Subscription { key, name, on, digest }: &Subscription) -> Result<Backlog> {
    let mut backlog = Backlog {
        name: name.clone(),
        on: on.clone(),
        digest: *digest,
        pending: 0,
        more: false,
        oldest_at: None,
        failure: None,
        undelivered: None,
    };
    let Some(cursor) = tx.record::<Cursor>(key)? else { return Ok(backlog) };
    let mut after = cursor.seq;
    for _ in 0..COUNTED_BATCHES {
        let events = tx.events(&EventQuery { after, task: None, limit: BATCH })?;
        let Some(last) = events.last() else { break };
        after = last.seq;
        for event in events.iter().filter(|event| cursor.wants(event)) {
            backlog.pending += 1;
            backlog.oldest_at.get_or_insert(event.at);
        }
    }
    let failure = cursor.failure.filter(|_| backlog.pending > 0);
    Ok(Backlog { more: after < tx.last_seq()?, failure, undelivered: cursor.undelivered, ..backlog })
}
