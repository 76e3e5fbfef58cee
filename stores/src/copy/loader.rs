//! Putting the pieces of a copy on an empty board, as this home's.

use board::rules::runs::restored;
use board::{Result, TaskId, WriteTx};
use serde::Serialize;

use super::piece::Piece;
use super::shelves::{self, bound_host};
use super::{Contents, Files};
use crate::stream;

/// What a board was filled with.
#[derive(Debug, Clone, Serialize)]
pub struct Loaded {
    #[serde(flatten)]
    pub contents: Contents,
    /// The tasks that had a worker when the copy was made, and are now blocked.
    pub interrupted: Vec<TaskId>,
    /// Unfinished commands that were bound to another host, and that a board of one host runs here.
    pub rehomed: u64,
}

pub(super) struct Loader<'a> {
    tx: &'a WriteTx<'a>,
    files: &'a dyn Files,
    contents: Contents,
    rehomed: u64,
}

impl<'a> Loader<'a> {
    pub fn new(tx: &'a WriteTx<'a>, files: &'a dyn Files) -> Result<Self> {
        stream::require_empty(tx.store).map_err(|error| match error.code {
            board::Code::WrongState => error.code.error(format!(
                "this needs a board that has never been used, and {error}; choose a new {}",
                if tx.here.is_some() { "database" } else { "--home" }
            )),
            _ => error,
        })?;
        Ok(Self { tx, files, contents: Contents::default(), rehomed: 0 })
    }

    pub fn add(&mut self, mut piece: Piece) -> Result<()> {
        let here = self.tx.here;
        self.contents.add(&piece);
        match &mut piece {
            Piece::Task { task, .. } => {
                self.rehomed +=
                    u64::from(here.is_none() && task.spec.host.is_some() && !task.state.is_final());
                task.spec.host = bound_host(task.spec.host, here).filter(|_| task.spec.command.is_some());
                task.work_hosts().for_each(|host| *host = bound_host(*host, here));
            }
            Piece::Run(run) => {
                run.place.host_id = bound_host(run.place.host_id, here);
                for artifact in &mut run.result.artifacts {
                    artifact.path = self.files.path(run.id, artifact);
                }
            }
            Piece::Artifact { run, artifact, content } => {
                self.files.write(*run, artifact, content)?;
                // Only a shared board holds the content as well.
                if here.is_none() {
                    return Ok(());
                }
            }
            Piece::Event(_) => {}
            Piece::Record(record) => *record = shelves::bound(record.clone(), here)?,
        }
        piece.put(self.tx.store)
    }

    /// `copy` is what the pieces came from, in a word.
    pub fn finish(self, copy: &str) -> Result<Loaded> {
        let interrupted = restored::free_all_seats(self.tx, copy)?;
        Ok(Loaded { contents: self.contents, interrupted, rehomed: self.rehomed })
    }
}
