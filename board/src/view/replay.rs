//! A stretch of the board's history, step by step: what each event made of its task, and who held that task then.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::Serialize;

use super::recent;
use crate::store::{EventSearch, RunQuery};
use crate::{Event, EventData, Name, Result, RunId, TaskId, TaskState, Time, Tx, text};

const MOST_STEPS: usize = 2000;
const MOST_TASKS: usize = 200;
/// How many of a task's earlier events say where it stood.
const LOOKED_BACK: usize = 300;
/// These come often, and change nothing that a replay shows.
const PASSED_OVER: [&str; 6] = ["heartbeat", "usage", "lease_refreshed", "started", "exited", "idle"];

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Replay {
    /// Those that a step is about, or that a run held throughout, as they stood before the first step.
    pub tasks: Vec<ReplayedTask>,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// The stretch had more steps or more tasks than a replay holds, so it starts later.
    pub truncated: bool,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct ReplayedTask {
    pub id: TaskId,
    pub title: String,
    #[serde(flatten)]
    pub position: Position,
}

#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
pub struct Position {
    /// It is null before the task is published.
    pub state: Option<TaskState>,
    pub holders: Vec<Holder>,
    /// The runs that have submitted a result which still stands.
    pub results: Vec<Holder>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Holder {
    pub run: RunId,
    pub actor: Name,
}

/// An event, and how it left its task.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Step {
    pub seq: u64,
    pub at: Time,
    pub task: TaskId,
    pub run: Option<RunId>,
    pub actor: Name,
    pub kind: &'static str,
    pub sentence: String,
    #[serde(flatten)]
    pub position: Position,
}

impl Position {
    fn take_in(&mut self, event: &Event) {
        self.state = event.data.task_state().or(self.state);
        if !matches!(self.state, Some(TaskState::Running | TaskState::Review)) {
            self.holders.clear();
        }
        if let EventData::SentBack { result, .. } = event.data {
            self.results.retain(|other| other.run != result);
        }
        let Some((run, actor)) = event.run.zip(event.worker.clone()) else { return };
        if matches!(event.data, EventData::Claimed { .. }) {
            self.holders.push(Holder { run, actor });
        } else if recent::ends_a_run(event) {
            self.holders.retain(|holder| holder.run != run);
            self.results.retain(|result| result.run != run);
            self.results
                .extend(matches!(event.data, EventData::Submitted { .. }).then_some(Holder { run, actor }));
        }
    }
}

pub fn replay(tx: &Tx, since: Time) -> Result<Replay> {
    let kinds: Vec<&str> =
        EventData::KINDS.iter().copied().filter(|kind| !PASSED_OVER.contains(kind)).collect();
    let found = recent::events(tx, &kinds, since, None, MOST_STEPS)?;
    let (mut positions, mut events) = (BTreeMap::new(), Vec::new());
    let mut truncated = found.complete_since.is_some();
    for event in found.events {
        let Some(task) = event.task else { continue };
        if positions.len() == MOST_TASKS && !positions.contains_key(&task) {
            truncated = true;
            break;
        }
        positions.insert(task, Position::default());
        events.push((task, event));
    }
    for run in tx.runs(&RunQuery::Open)? {
        let has_room = positions.len() < 2 * MOST_TASKS;
        match positions.entry(run.task) {
            Entry::Vacant(place) if has_room => _ = place.insert(Position::default()),
            Entry::Vacant(_) => truncated = true,
            Entry::Occupied(_) => {}
        }
    }
    let before = events.last().map_or(u64::MAX, |(_, first)| first.seq);
    let mut tasks = Vec::new();
    for (&id, position) in &mut positions {
        let search =
            EventSearch { kinds: &kinds, after: 0, before, task: Some(id), worker: None, limit: LOOKED_BACK };
        tx.find_events(&search)?.iter().rev().for_each(|event| position.take_in(event));
        let title = text::clip(&tx.task(id)?.spec.title, 200).into_owned();
        tasks.push(ReplayedTask { id, title, position: position.clone() });
    }
    let step = |(task, event): (TaskId, Event)| {
        let position = positions.entry(task).or_default();
        position.take_in(&event);
        let (kind, sentence) = (event.data.kind(), text::clip(&event.sentence(), 300).into_owned());
        let Event { seq, at, run, actor, .. } = event;
        Step { seq, at, task, run, actor, kind, sentence, position: position.clone() }
    };
    Ok(Replay { tasks, steps: events.into_iter().rev().map(step).collect(), truncated })
}
