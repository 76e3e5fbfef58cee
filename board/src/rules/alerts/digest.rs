//! Digests: all that a receiver is owed, in one alert.

use serde::Serialize;

use super::cursor::Cursor;
use super::wording::{alert_of, remedy};
use crate::command_line::for_many;
use crate::rules::tasks::failures;
use crate::rules::tasks::next_step::next_step;
use crate::store::EventQuery;
use crate::{Event, Name, Remedy, Result, RunId, TaskId, Time, Tx, id_ranges, text};

const BATCH: usize = 1000;
/// What comes after so many events is left to the next digest.
const MOST_EVENTS: usize = 200_000;
const GROUPS_TOLD: usize = 8;
const MOST_GROUPS: usize = 100;

/// It has the fields of any other alert.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Digest {
    pub seq: u64,
    at: Time,
    actor: Name,
    task: Option<TaskId>,
    run: Option<RunId>,
    worker: Option<Name>,
    kind: &'static str,
    data: Contents,
    title: Option<String>,
    schedule: Option<Name>,
    next: Option<String>,
    text: String,
    /// The last event that it tells of.
    #[serde(skip)]
    pub last: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct Contents {
    count: usize,
    first_seq: u64,
    groups: Vec<Group>,
}

/// Events of one kind and one cause.
#[derive(Debug, Clone, PartialEq, Serialize)]
struct Group {
    kind: &'static str,
    cause: Option<String>,
    count: usize,
    tasks: Vec<TaskId>,
    /// The first, in words.
    example: String,
}

impl Digest {
    pub fn first_seq(&self) -> u64 {
        self.data.first_seq
    }
}

/// What `cursor` is owed from the event `first` on, unless that event is all.
pub(super) fn gather(tx: &Tx, cursor: &Cursor, first: &Event) -> Result<Option<Digest>> {
    let (mut groups, mut steps) = (Vec::<Group>::new(), Steps::default());
    let (mut after, mut last) = (first.seq - 1, first.clone());
    for _ in 0..MOST_EVENTS / BATCH {
        let events = tx.events(&EventQuery { after, task: None, limit: BATCH })?;
        let Some(end) = events.last() else { break };
        after = end.seq;
        for event in events.into_iter().filter(|event| cursor.awaits(event)) {
            let cause = steps.note(tx, &event)?;
            let kind = event.data.kind();
            // However many causes there are, the later ones share a group.
            let cause = cause.filter(|cause| {
                groups.len() < MOST_GROUPS || groups.iter().any(|group| group.cause.as_ref() == Some(cause))
            });
            let known = groups.iter().position(|group| (group.kind, &group.cause) == (kind, &cause));
            if known.is_none() {
                let example =
                    alert_of(tx, event.clone())?.text.lines().next().map(|line| text::line(line, 300));
                groups.push(Group {
                    kind,
                    cause,
                    count: 0,
                    tasks: Vec::new(),
                    example: example.unwrap_or_default(),
                });
            }
            let nth = known.unwrap_or(groups.len() - 1);
            groups[nth].count += 1;
            groups[nth].tasks.extend(event.task);
            last = event;
        }
    }
    let count = groups.iter().map(|group| group.count).sum();
    if count < 2 {
        return Ok(None);
    }
    let next = steps.command(tx)?;
    let mut lines = vec![format!("{count} alerts since {}", first.at.local())];
    lines.extend(groups.iter().take(GROUPS_TOLD).map(Group::line));
    lines.extend(
        (groups.len() > GROUPS_TOLD)
            .then(|| format!("- and {}", text::count(groups.len() - GROUPS_TOLD, "more kind"))),
    );
    lines.extend(next.iter().map(|next| format!("next: {next}")));
    Ok(Some(Digest {
        seq: last.seq,
        at: last.at,
        actor: Name::drover(),
        task: None,
        run: None,
        worker: None,
        kind: "digest",
        data: Contents { count, first_seq: first.seq, groups },
        title: None,
        schedule: None,
        next,
        text: lines.join("\n"),
        last,
    }))
}

impl Group {
    fn line(&self) -> String {
        if self.count == 1 {
            return format!("- {}", self.example);
        }
        let cause = self.cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
        let tasks = Some(text::list(&id_ranges(&self.tasks), 20)).filter(|tasks| !tasks.is_empty());
        let tasks = tasks.map(|tasks| format!(": task {tasks}")).unwrap_or_default();
        format!("- {} × {}{cause}{tasks}\n  the first: {}", self.count, self.kind, self.example)
    }
}

/// What the events of a digest leave to be settled.
#[derive(Default)]
struct Steps {
    retries: Vec<TaskId>,
    others: Vec<Remedy>,
    /// Something is to be settled that no command for many tasks could.
    needs_the_inbox: bool,
}

impl Steps {
    /// Returns the cause of the failure that `event` tells of, while that stands.
    fn note(&mut self, tx: &Tx, event: &Event) -> Result<Option<String>> {
        let Some(task) = event.task.map(|id| tx.find_task(id)).transpose()?.flatten() else {
            return Ok(None);
        };
        if matches!(event.data, crate::EventData::CrashLoop { .. })
            || remedy(tx, &event.data, &task)?.is_none()
        {
            return Ok(None);
        }
        if !event.data.calls_for_a_person() || (task.block.is_none() && task.approver() != Name::operator()) {
            self.needs_the_inbox = true;
            return Ok(None);
        }
        let cause = failures::cause(tx, &task)?;
        match cause {
            Some(_) => self.retries.push(task.id),
            None => self.others.push(next_step(tx, &task)?),
        }
        Ok(cause)
    }

    /// A line that is pasted to retry failures must not also approve or cancel anything unseen.
    fn command(&self, tx: &Tx) -> Result<Option<String>> {
        let inbox = Remedy::ReadInbox.to_string();
        Ok(Some(match (self.retries.is_empty(), self.others.is_empty(), self.needs_the_inbox) {
            (true, true, false) => return Ok(None),
            (true, _, true) => inbox,
            (true, false, false) => for_many(&self.others).unwrap_or(inbox),
            (false, true, false) => failures::retry_command(tx, &self.retries)?,
            (false, ..) => format!("{} && {inbox}", failures::retry_command(tx, &self.retries)?),
        }))
    }
}
