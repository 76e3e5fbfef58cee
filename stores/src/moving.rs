//! Moving a SQLite board into a shared one, so that at no instant can both be written.
//!
//! The copy is made and compared in one transaction of the target. Then the source is marked, the target
//! commits, and the mark is made final. The target keeps a receipt, by which a repeat knows its own work.

use board::records::StoredLogEnd;
use board::schedule::Plan;
use board::store::{ReadStore, RunQuery, Shelf, Store, decode};
use board::{
    Artifact, Code, Departure, Fleet, HostFleet, HostFleetsVersion, HostId, HostLease, HostState, Lock,
    LogEnd, MergeQueue, ProfileState, Result, Run, Seat, Time, Upload, record, text,
};
use serde::{Deserialize, Serialize};

use crate::sqlite::{MoveMarker, Sqlite};
use crate::stream::{self, Row, RowCounts};

/// What a move needs from the home that it leaves.
pub trait Origin {
    /// Refuses if the board is in use. Nobody can write to it while this is asked.
    fn require_unused(&self) -> Result<()>;
    fn log_end(&self, run: &Run) -> Option<LogEnd>;
    /// `None` if its copy has been removed.
    fn artifact(&self, run: &Run, artifact: &Artifact) -> Result<Option<Vec<u8>>>;
    /// Told of every row.
    fn progress(&self, stage: Stage, rows: u64);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Copying,
    Comparing,
}

/// What was moved.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Moved {
    #[serde(flatten)]
    pub tally: RowCounts,
    pub digest: String,
    #[serde(flatten)]
    pub files: Files,
    /// An earlier try had got it there.
    pub resumed: bool,
}

/// What came along from the home's folders.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Files {
    pub logs: u64,
    pub artifacts: u64,
    /// Those whose copies were gone, or had been changed.
    pub artifacts_missing: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Receipt {
    digest: String,
    files: Files,
}

record!(Receipt, Shelf::Receipt, key: |it| it.digest.clone());

/// One move.
pub struct Move<'a> {
    /// Opened with [`Sqlite::open_even_if_moved`].
    pub source: &'a Sqlite,
    pub target: &'a dyn Store,
    /// The target's URL, without the password.
    pub to: &'a str,
    /// What the source's home is known by on the target.
    pub host: HostId,
    pub name: String,
    pub lease: HostLease,
    pub fleet: Fleet,
    pub origin: &'a dyn Origin,
    pub now: Time,
}

impl Move<'_> {
    pub fn run(&self) -> Result<Moved> {
        self.source.begin_write(None)?;
        let moved = self.with_the_source_locked();
        self.target.rollback();
        self.source.rollback();
        moved
    }

    fn with_the_source_locked(&self) -> Result<Moved> {
        let mark = self.source.move_marker()?;
        if mark.is_none() {
            self.origin.require_unused()?;
            self.require_no_seats()?;
        }
        self.target.begin_write(None)?;
        if let Err(full) = stream::require_empty(self.target) {
            let moved = if full.code == Code::WrongState { self.earlier_work()? } else { return Err(full) };
            let Some(moved) = moved else {
                let next = "give it a database of its own";
                let refusal =
                    full.code.error(format!("cannot move the board to {}: {full}; {next}", self.to));
                return Err(mark.map_or(refusal, |mark| mark.refusal()));
            };
            let at = mark.map_or(self.now, |mark| mark.at);
            return self.mark(Some(&MoveMarker { at, ..self.move_marker(true) })).map(|()| moved);
        }
        // It may be in use where it went.
        if let Some(mark) = mark.filter(|mark| mark.arrived || mark.to != self.to) {
            return Err(mark.refusal());
        }
        let moved = self.copy()?;
        self.mark(Some(&self.move_marker(false)))?;
        if let Err(error) = self.target.commit() {
            self.target.rollback();
            let receipt = self.target.begin_write(None).and_then(|()| self.receipt(&moved.digest));
            self.target.rollback();
            match receipt {
                Ok(Some(_)) => {}
                Ok(None) => {
                    return self.source.begin_write(None).and_then(|()| self.mark(None)).and(Err(error));
                }
                Err(_) => {
                    return Err(error
                        .code
                        .error(format!("{error}. So {}", self.move_marker(false).refusal())));
                }
            }
        }
        self.source.begin_write(None)?;
        self.mark(Some(&self.move_marker(true))).map(|()| moved)
    }

    fn require_no_seats(&self) -> Result<()> {
        let open = self.source.runs(&RunQuery::Open)?;
        let tasks: Vec<_> = open.iter().filter(|run| run.seat == Seat::Taken).map(|run| run.task).collect();
        if tasks.is_empty() {
            return Ok(());
        }
        Code::RunLive.fail(format!(
            "task {} still has a worker; while drover.toml names no `board`, `drover stop --drain` waits for the \
             workers, and `drover stop --kill` stops them",
            text::list(&tasks, 10)
        ))
    }

    fn move_marker(&self, arrived: bool) -> MoveMarker {
        MoveMarker { to: self.to.to_owned(), at: self.now, arrived }
    }

    /// Ends the source's transaction.
    fn mark(&self, mark: Option<&MoveMarker>) -> Result<()> {
        self.source.set_move_marker(mark).and_then(|()| self.source.commit())
    }

    fn receipt(&self, digest: &str) -> Result<Option<Receipt>> {
        (self.target as &dyn ReadStore).record(digest)
    }

    /// The move that brought this very board to the target, if one did.
    fn earlier_work(&self) -> Result<Option<Moved>> {
        if self.target.stored(Shelf::Receipt, None, 1)?.is_empty() {
            return Ok(None);
        }
        let mut tally = RowCounts::default();
        stream::each(self.source, &mut |row| {
            self.origin.progress(Stage::Comparing, tally.rows());
            tally.add(&self.stamped(row)?)
        })?;
        let receipt = self.receipt(&tally.digest())?;
        Ok(receipt.map(|Receipt { digest, files }| Moved { tally, digest, files, resumed: true }))
    }

    fn copy(&self) -> Result<Moved> {
        let (mut tally, mut sent, mut files) = (RowCounts::default(), RowCounts::default(), Files::default());
        let mut send = |row: Row| sent.add(&row).and_then(|()| stream::put(self.target, row));
        stream::each(self.source, &mut |row| {
            let row = self.stamped(row)?;
            tally.add(&row)?;
            self.origin.progress(Stage::Copying, tally.rows());
            if let Row::Run(run) = &row {
                self.send_files(run, &mut files, &mut send)?;
            }
            send(row)
        })?;
        self.host_rows()?.into_iter().try_for_each(&mut send)?;
        send(Row::of(&Receipt { digest: tally.digest(), files })?)?;
        // An undone part makes a store drop what it has cached, so that it is the database that answers.
        self.target.begin_savepoint().and_then(|()| self.target.end_savepoint(false))?;
        let mut found = RowCounts::default();
        stream::each(self.target, &mut |row| {
            self.origin.progress(Stage::Comparing, found.rows());
            found.add(&row)
        })?;
        if found != sent {
            return Code::BoardDamaged.fail(format!(
                "{} was sent {sent} (digest {}), but gives back {found} (digest {}); nothing has been moved",
                self.to,
                sent.digest(),
                found.digest()
            ));
        }
        Ok(Moved { tally, digest: tally.digest(), files, resumed: false })
    }

    /// The home as a host whose daemon is stopped. Otherwise a host that came up before it would know
    /// nothing of its profiles, and would drop its receivers with the alerts that they are owed.
    fn host_rows(&self) -> Result<[Row; 3]> {
        let state = HostState {
            id: self.host,
            name: self.name.clone(),
            release: Some(board::store::format::RELEASE.into()),
            format: board::store::format::CURRENT,
            daemon: 0,
            place: String::new(),
            born: None,
            lease: self.lease,
            joined_at: self.now,
            seen_at: self.now,
            lease_expires_at: self.now,
            extended_at: None,
            drained: false,
            stopping: false,
            gone: Some(Departure::Stopped),
        };
        let offer = HostFleet { host: self.host, fleet: self.fleet.clone() };
        Ok([Row::of(&state)?, Row::of(&offer)?, Row::of(&HostFleetsVersion(1))?])
    }

    fn send_files(
        &self,
        run: &Run,
        files: &mut Files,
        send: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        if let Some(end) = self.origin.log_end(run) {
            files.logs += 1;
            send(Row::of(&StoredLogEnd::new(run, end, run.ended_at.unwrap_or(self.now)))?)?;
        }
        // Artifacts with the same content share an upload.
        let mut marks = std::collections::BTreeSet::new();
        for artifact in &run.result.artifacts {
            let intact = |content: &Vec<u8>| artifact.holds(content);
            let Some(content) = self.origin.artifact(run, artifact)?.filter(intact) else {
                files.artifacts_missing += 1;
                continue;
            };
            files.artifacts += 1;
            if marks.insert(artifact.mark()) {
                let upload = Upload::of(run.id, &content);
                upload.cut(&content).try_for_each(|chunk| send(Row::of(&chunk)?))?;
                send(Row::of(&upload)?)?;
            }
        }
        Ok(())
    }

    /// `row` as it would be, had the board been shared all along.
    fn stamped(&self, mut row: Row) -> Result<Row> {
        let host = Some(self.host);
        match &mut row {
            Row::Task { task, spec, .. } => {
                spec.note_host(host);
                task.work_hosts().for_each(|own| *own = host);
            }
            Row::Record { shelf: Shelf::MergeQueue, doc, .. } => {
                return Row::of(&MergeQueue { host, ..decode(doc)? });
            }
            Row::Run(run) => run.place.host_id = host,
            Row::Record { shelf: Shelf::Lock, doc, .. } => return Row::of(&Lock { host, ..decode(doc)? }),
            Row::Record { shelf: Shelf::Profile, doc, .. } => {
                return Row::of(&decode::<ProfileState>(doc)?.to_stored(host));
            }
            Row::Record { shelf: Shelf::Plan, doc, .. } => {
                // A plan that cannot be read goes as it is, and is reported there as it was here.
                if let Ok(plan) = decode::<Plan>(doc) {
                    return Row::of(&Plan { host, ..plan });
                }
            }
            Row::Link { .. } | Row::Event(_) | Row::Record { .. } | Row::Next { .. } => {}
        }
        Ok(row)
    }
}
