//! A copy of a whole board that belongs to no home and to neither database: a backup, or an export.
//!
//! Both are made of the same [`Piece`]s, and come back through the same [`Loader`], which checks them
//! and ends the runs whose processes stayed behind.

mod backup;
mod export;
mod lines;
mod loader;
mod references;
pub(crate) mod shelves;

use std::collections::BTreeSet;

use board::store::{RunQuery, Shelf, Store};
use board::{Artifact, Event, HostId, Result, Run, RunId, Task, TaskId, Upload, text};
use serde::Serialize;

use crate::stream::{self, Row};
use board::store::ReadStore;
use loader::Loader;

pub use backup::{Backup, Used, back_up, finished_since, restore};
pub use export::{export, import};
pub use loader::Loaded;

/// A home's copies of artifacts.
pub trait Files {
    /// Where it has, or would have, this one.
    fn path(&self, run: RunId, artifact: &Artifact) -> String;
    /// `None` if it is not there.
    fn read(&self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>>;
    fn write(&self, run: RunId, artifact: &Artifact, content: &[u8]) -> Result<()>;
}

/// One part of a copy. In it, what was the copying host's names no host, and an artifact's path starts at the home.
enum Piece {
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
    fn add(&mut self, piece: &Piece) {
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

/// A board that is being read. Its store is in a transaction.
#[derive(Clone, Copy)]
struct Source<'a> {
    store: &'a dyn ReadStore,
    here: Option<HostId>,
    files: Option<&'a dyn Files>,
}

impl Source<'_> {
    /// Gives `take` each task followed by its runs, then the events, then the records.
    fn each(self, take: &mut dyn FnMut(Piece) -> Result<()>) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut take = |piece| {
            contents.add(&piece);
            take(piece)
        };
        stream::each_task(self.store, &mut |task| self.task(task, &mut take))?;
        stream::each_event(self.store, &mut |event| take(Piece::Event(Box::new(event))))?;
        for &shelf in Shelf::ALL.iter().filter(|&&shelf| shelves::line_type(shelf).is_some()) {
            stream::each_record(self.store, shelf, &mut |record| match shelves::is_copied(&record) {
                true => shelves::check(&record)
                    .and_then(|()| take(Piece::Record(shelves::unbound(record, self.here)?))),
                false => Ok(()),
            })?;
        }
        Ok(contents)
    }

    fn task(self, mut task: Task, take: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        let id = task.id;
        task.spec.host.take_if(|host| Some(*host) == self.here);
        let after = self.store.prerequisites(id)?.into_iter().map(|(id, _)| id).collect();
        take(Piece::Task { task: Box::new(task), body: self.store.body(id)?, after })?;
        for mut run in self.store.runs(&RunQuery::Of { task: id, last: usize::MAX })? {
            run.place.host_id.take_if(|host| Some(*host) == self.here);
            for artifact in &mut run.result.artifacts {
                let file = artifact.path.rsplit('/').next().unwrap_or_default();
                artifact.path = format!("artifacts/{}/{}/{file}", run.id, artifact.mark());
            }
            let (id, artifacts) = (run.id, distinct_artifacts(&run).cloned().collect::<Vec<_>>());
            take(Piece::Run(Box::new(run)))?;
            for artifact in artifacts {
                if let Some(content) = self.content(id, &artifact)? {
                    take(Piece::Artifact { run: id, artifact, content })?;
                }
            }
        }
        Ok(())
    }

    fn content(self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        let intact = |content: &Vec<u8>| artifact.holds(content);
        match self.files.map(|files| files.read(run, artifact)).transpose()?.flatten().filter(intact) {
            Some(content) => Ok(Some(content)),
            None => Ok(Upload::content(self.store, run, artifact)?.filter(intact)),
        }
    }
}

fn distinct_artifacts(run: &Run) -> impl Iterator<Item = &Artifact> {
    let mut seen = BTreeSet::new();
    run.result.artifacts.iter().filter(move |artifact| seen.insert(&artifact.path))
}

impl Piece {
    /// Adds it to a store as it is, an artifact as a parcel.
    fn put(self, store: &dyn Store) -> Result<()> {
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
