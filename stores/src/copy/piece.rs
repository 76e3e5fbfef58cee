//! The parts that a copy is made of.

use std::collections::BTreeSet;

use board::store::Store;
use board::{Artifact, Event, Result, Run, RunId, Task, TaskId, Upload, text};
use serde::Serialize;

use crate::stream::{self, Row};

/// A home's copies of artifacts.
pub trait Files {
    /// Where it has, or would have, this one.
    fn path(&self, run: RunId, artifact: &Artifact) -> String;
    /// `None` if it is not there.
    fn read(&self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>>;
    fn write(&self, run: RunId, artifact: &Artifact, content: &[u8]) -> Result<()>;
}

/// One part of a copy. In it, what was the copying host's names no host, and an artifact's path starts at the home.
pub(super) enum Piece {
    Task { task: Box<Task>, body: String, after: Vec<TaskId> },
    Run(Box<Run>),
    Artifact { run: RunId, artifact: Artifact, content: Vec<u8> },
    Event(Box<Event>),
    Record(stream::Shelved),
}

/// What a copy holds.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Contents {
    pub tasks: u64,
    pub runs: u64,
    pub events: u64,
    pub records: u64,
    pub artifacts: u64,
    /// Those that a result names, and whose copies had been removed or changed.
    pub artifacts_missing: u64,
}

impl Contents {
    pub(super) fn add(&mut self, piece: &Piece) {
        match piece {
            Piece::Task { .. } => self.tasks += 1,
            Piece::Run(run) => {
                self.runs += 1;
                self.artifacts_missing += distinct_artifacts(run).count() as u64;
            }
            Piece::Artifact { .. } => {
                self.artifacts += 1;
                self.artifacts_missing = self.artifacts_missing.saturating_sub(1);
            }
            Piece::Event(_) => self.events += 1,
            Piece::Record(_) => self.records += 1,
        }
    }
}

impl std::fmt::Display for Contents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tasks, runs, events, artifacts, .. } = *self;
        let [tasks, runs, events, artifacts] =
            [(tasks, "task"), (runs, "run"), (events, "event"), (artifacts, "artifact")]
                .map(|(n, noun)| text::count(n, noun));
        write!(f, "{tasks}, {runs}, {events} and {artifacts}")
    }
}

pub(super) fn distinct_artifacts(run: &Run) -> impl Iterator<Item = &Artifact> {
    let mut seen = BTreeSet::new();
    run.result.artifacts.iter().filter(move |artifact| seen.insert(&artifact.path))
}

impl Piece {
    /// Adds it to a store as it is, an artifact as an upload.
    pub(super) fn put(self, store: &dyn Store) -> Result<()> {
        match self {
            Self::Task { task, body, after } => {
                store.put_task(&task).and_then(|()| store.put_spec(&task, &body))?;
                after.into_iter().try_for_each(|prerequisite| store.link(task.id, prerequisite))
            }
            Self::Run(run) => store.put_run(&run),
            Self::Artifact { run, content, .. } => {
                let upload = Upload::of(run, &content);
                upload.cut(&content).try_for_each(|chunk| stream::put(store, Row::of(&chunk)?))?;
                stream::put(store, Row::of(&upload)?)
            }
            Self::Event(event) => store.append(&event),
            Self::Record(record) => store.put_record(record.shelf, &record.key, Some(&record.stored)),
        }
    }
}
