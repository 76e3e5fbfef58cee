//! Which records a copy holds, and what each needs on its way out of one home and into another.

use board::records::{Cursor, Downtime, IdempotencyKey, SchedulePrerequisite, ScheduledTask};
use board::schedule::{Plan, Schedule, UnreadableSchedule};
use board::store::{Record, Shelf, Stored, damaged, decode};
use board::{
    Agent, Code, Comment, Effect, FleetPause, FreedLock, HostId, Lock, MergeQueue, Message, ProfileState,
    PullRequest, Question, QueuedTask, Result, TrackedIssue, Unread,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::references::Id;
use crate::hermes::Receipt;
use crate::stream::Shelved;

/// The `type` of a shelf's lines in an export, unless it is left out of copies. Daemons announce their hosts
/// again, artifacts are pieces of their own, tallies are made again, and logs stay behind.
pub(super) fn line_type(shelf: Shelf) -> Option<&'static str> {
    match shelf {
        Shelf::Agent
        | Shelf::Comment
        | Shelf::Effect
        | Shelf::Lock
        | Shelf::Freed
        | Shelf::Message
        | Shelf::Question
        | Shelf::Receiver
        | Shelf::Unread
        | Shelf::Schedule
        | Shelf::Plan
        | Shelf::ScheduledTask
        | Shelf::SchedulePrerequisite
        | Shelf::Downtime
        | Shelf::Counter
        | Shelf::Key
        | Shelf::Profile
        | Shelf::MergeQueue
        | Shelf::QueuedTask
        | Shelf::Service
        | Shelf::PullRequest
        | Shelf::Issue
        | Shelf::Imported => Some(shelf.into()),
        Shelf::Fleet => Some("pause"),
        Shelf::LogEnd
        | Shelf::Upload
        | Shelf::UploadChunk
        | Shelf::Receipt
        | Shelf::Host
        | Shelf::HostFleet
        | Shelf::Forge
        | Shelf::Tally
        | Shelf::Extension => None,
    }
}

/// The fleet's other records are the hosts' notes to each other.
pub(super) fn is_copied(record: &Shelved) -> bool {
    record.shelf != Shelf::Fleet || record.key == FleetPause::KEY
}

/// Refuses a record that would be found damaged once its copy was in use. A schedule that cannot be read
/// harms only itself, and is reported there as it was here.
pub(super) fn check(record: &Shelved) -> Result<()> {
    if [Shelf::Schedule, Shelf::Plan].contains(&record.shelf) {
        return Ok(());
    }
    let kind: &str = record.shelf.into();
    let read = parse(record.shelf, &fields(record)?);
    read.map(drop).map_err(|error| damaged(format_args!("{kind} {}: {error}", record.key)))
}

/// `record` with no mention of the host `here`.
pub(super) fn unbound(record: Shelved, here: Option<HostId>) -> Result<Shelved> {
    if here.is_none() {
        return Ok(record);
    }
    rehost(record, |host| host.filter(|&host| Some(host) != here), |state| state.seen_from(here))
}

/// What the host `here` makes of a host in a copy. On a board that is not shared, there is no other.
pub(super) fn bound_host(host: Option<HostId>, here: Option<HostId>) -> Option<HostId> {
    here.and(host.or(here))
}

/// `record` as the host `here` stores it.
pub(super) fn bound(record: Shelved, here: Option<HostId>) -> Result<Shelved> {
    let standing = |mut state: ProfileState| {
        state.local.retain(|_, _| here.is_some());
        state.to_stored(here)
    };
    rehost(record, |host| bound_host(host, here), standing)
}

fn rehost(
    record: Shelved,
    host: impl Fn(Option<HostId>) -> Option<HostId>,
    standing: impl Fn(ProfileState) -> ProfileState,
) -> Result<Shelved> {
    let doc = &record.stored.doc;
    if record.shelf == Shelf::Lock {
        decode(doc).and_then(|lock: Lock| Shelved::of(&Lock { host: host(lock.host), ..lock }))
    } else if record.shelf == Shelf::Effect {
        decode(doc)
            .and_then(|effect: Effect| Shelved::of(&Effect { host_id: host(effect.host_id), ..effect }))
    } else if record.shelf == Shelf::MergeQueue {
        decode(doc).and_then(|queue: MergeQueue| Shelved::of(&MergeQueue { host: host(queue.host), ..queue }))
    } else if record.shelf == Shelf::Profile {
        Shelved::of(&standing(decode(doc)?))
    } else if record.shelf == Shelf::Plan
        && let Ok(plan) = decode::<Plan>(doc)
    {
        Shelved::of(&Plan { host: host(plan.host), ..plan })
    } else {
        Ok(record)
    }
}

/// The highest id that has been given to a kind of row. It is stored as a bare number.
#[derive(Serialize, Deserialize)]
pub(super) struct Counter {
    pub name: String,
    pub last: u64,
}

impl Counter {
    pub const NAMES: [&str; 5] = ["comment", "message", "question", "run", "task"];

    pub fn shelved(self) -> Shelved {
        let stored = Stored { group: None, due_at: None, doc: self.last.to_string() };
        Shelved { shelf: Shelf::Counter, key: self.name, stored }
    }
}

/// A record as the fields of a line.
pub(super) fn fields(record: &Shelved) -> Result<Value> {
    let doc = decode(&record.stored.doc)?;
    Ok(if record.shelf == Shelf::Counter {
        serde_json::json!({ "name": record.key, "last": doc })
    } else {
        doc
    })
}

/// Reads the fields of a line as `T`, naming the field that is wrong.
pub(super) fn typed<T: DeserializeOwned>(fields: &Value) -> Result<T> {
    serde_path_to_error::deserialize(fields).map_err(|error| Code::InvalidInput.error(error.to_string()))
}

/// The record in a line's `fields`, with the rows that it cannot do without.
pub(crate) fn parse(shelf: Shelf, fields: &Value) -> Result<(Shelved, Vec<Id>)> {
    fn of<R: Record>(fields: &Value, needs: fn(&R) -> Vec<Id>) -> Result<(Shelved, Vec<Id>)> {
        typed(fields).and_then(|record: R| Ok((Shelved::of(&record)?, needs(&record))))
    }
    fn alone<R>(_: &R) -> Vec<Id> {
        Vec::new()
    }
    match shelf {
        Shelf::Agent => of(fields, |agent: &Agent| agent.last_run.map(Id::run).into_iter().collect()),
        // Its run may have been of a later task, which has been forgotten.
        Shelf::Comment => of(fields, |comment: &Comment| vec![Id::task(comment.task)]),
        Shelf::Effect => of(fields, |effect: &Effect| vec![Id::task(effect.task), Id::run(effect.run)]),
        Shelf::Lock => of(fields, |lock: &Lock| vec![Id::task(lock.task), Id::run(lock.run)]),
        Shelf::Question => of(fields, |asked: &Question| vec![Id::task(asked.task), Id::run(asked.run)]),
        Shelf::Unread => of(fields, |unread: &Unread| vec![Id::message(unread.message)]),
        Shelf::ScheduledTask => of(fields, |scheduled: &ScheduledTask| vec![Id::task(scheduled.task)]),
        Shelf::SchedulePrerequisite => {
            of(fields, |needed: &SchedulePrerequisite| vec![Id::task(needed.task)])
        }
        Shelf::Schedule if fields.get("found").is_some() => of(fields, alone::<UnreadableSchedule>),
        Shelf::Schedule => of(fields, alone::<Schedule>),
        Shelf::Plan => of(fields, alone::<Plan>),
        Shelf::Service => {
            of(fields, |service: &board::rules::services::Service| vec![Id::task(service.task)])
        }
        Shelf::PullRequest => of(fields, |pull: &PullRequest| vec![Id::task(pull.task)]),
        // Its task may have been forgotten.
        Shelf::Issue => of(fields, alone::<TrackedIssue>),
        Shelf::Freed => of(fields, alone::<FreedLock>),
        Shelf::QueuedTask => of(fields, |queued: &QueuedTask| vec![Id::task(queued.task)]),
        Shelf::MergeQueue => of(fields, |queue: &MergeQueue| {
            queue
                .intent
                .iter()
                .flat_map(|intent| &intent.arrivals)
                .map(|arrival| Id::task(arrival.task))
                .collect()
        }),
        Shelf::Message => of(fields, alone::<Message>),
        Shelf::Receiver => of(fields, alone::<Cursor>),
        Shelf::Downtime => of(fields, alone::<Downtime>),
        Shelf::Fleet => of(fields, alone::<FleetPause>),
        Shelf::Key => of(fields, alone::<IdempotencyKey>),
        Shelf::Profile => of(fields, alone::<ProfileState>),
        Shelf::Imported => of(fields, alone::<Receipt>),
        Shelf::Counter => {
            let counter: Counter = typed(fields)?;
            if !Counter::NAMES.contains(&counter.name.as_str()) {
                return Code::InvalidInput
                    .fail(format!("a counter's name is one of {}", Counter::NAMES.join(", ")));
            }
            super::references::check_range(counter.last).map(|()| (counter.shelved(), Vec::new()))
        }
        Shelf::LogEnd
        | Shelf::Upload
        | Shelf::UploadChunk
        | Shelf::Receipt
        | Shelf::Host
        | Shelf::HostFleet
        | Shelf::Forge
        | Shelf::Tally
        | Shelf::Extension => Code::InvalidInput.fail("an export holds no such line"),
    }
}
