//! Reading a board as the pieces of a copy.

use board::store::{ReadStore, RunQuery, Shelf};
use board::{Artifact, HostId, Result, RunId, Task, Upload};

use super::piece::{Contents, Files, Piece, distinct_artifacts};
use super::shelves;
use crate::stream;

/// A board that is being read. Its store is in a transaction.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub store: &'a dyn ReadStore,
    pub here: Option<HostId>,
    pub files: Option<&'a dyn Files>,
}

impl Source<'_> {
    /// Gives `take` each task followed by its runs, then the events, then the records.
    pub(super) fn each(self, take: &mut dyn FnMut(Piece) -> Result<()>) -> Result<Contents> {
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
        task.work_hosts().for_each(|host| _ = host.take_if(|host| Some(*host) == self.here));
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
