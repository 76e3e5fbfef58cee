//! Adopting keepers, giving them work, and dismissing them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use board::{Exit, LaunchId, Run, Status, Time};
use dispatcher::Report;
use sys::Process;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::connection::{Connection, Event, KeeperId};
use crate::KeepersFolder;
use crate::folder::remove_files;
use crate::protocol::{Launch, Order};
use crate::record::{Record, keeper_is_alive};

/// An idle keeper is kept this long, since starting one costs more than starting a worker.
const KEEP_IDLE: Duration = Duration::from_secs(5);
/// How often busy keepers are checked for having been stopped.
const CHECK_STOPPED_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Adopted, and has not yet said what it holds.
    AwaitingHello,
    Busy,
    Idle(Instant),
    Dismissed,
    /// Out of reach; a recovery is under way.
    Recovering,
    /// Its files can go, once the board has what the recovery found.
    Gone,
}

/// What the daemon knows of one keeper.
pub struct KeeperHandle {
    pub record: PathBuf,
    pub connection: Option<Connection>,
    pub stage: Stage,
    /// The launch that it answers for, until the board has its exit.
    pub launch: Option<LaunchId>,
    /// Its pid, if this daemon started it. Only those get new work: an adopted one may be of another release.
    pub child: Option<u32>,
    pub greeted: bool,
    /// It has been told to terminate, and takes no more work.
    pub is_leaving: bool,
}

impl KeeperHandle {
    fn process(&self) -> Option<Process> {
        match self.child {
            Some(pid) if self.connection.is_some() => Process::with_pid(pid),
            Some(_) | None => Record::read(&self.record).keeper,
        }
    }

    /// A keeper that somebody stopped would hold its seat for ever.
    fn resume_if_stopped(&self) {
        self.process().filter(|process| process.is_stopped()).into_iter().for_each(Process::resume);
    }

    fn send(&mut self, order: &Order) {
        self.connection.iter_mut().for_each(|connection| connection.send(order));
    }
}

/// All the keepers of a home.
pub struct Keepers {
    pub(super) folder: KeepersFolder,
    pub(super) all: BTreeMap<KeeperId, KeeperHandle>,
    next_id: u64,
    /// Launches that no keeper knows of, while they are being recovered.
    pub(super) unclaimed: BTreeSet<LaunchId>,
    /// Some record could not be read.
    pub(super) damaged: bool,
    /// When they were last checked for having been stopped.
    checked_at: Instant,
    pub(super) sender: Sender<Event>,
    pub(super) events: Receiver<Event>,
    /// What the board has yet to be told.
    pub reports: Vec<(LaunchId, Report)>,
}

impl Keepers {
    /// Connects to the living keepers, and reads the records of the dead.
    pub async fn adopt(folder: KeepersFolder) -> Self {
        let (sender, events) = channel(1024);
        let (all, next_id, unclaimed, damaged, reports) = Default::default();
        let checked_at = Instant::now();
        let mut keepers =
            Self { folder, all, next_id, unclaimed, damaged, checked_at, sender, events, reports };
        for path in keepers.folder.records() {
            let id = keepers.new_id();
            let record = Record::read(&path);
            keepers.damaged |= record.damaged;
            let connect = || Connection::connect(&path, id, keepers.sender.clone()).ok();
            let connection = keeper_is_alive(&path).then(connect).flatten();
            let (launch, stage) = (record.launch.map(|marker| marker.id), Stage::AwaitingHello);
            let keeper = KeeperHandle {
                record: path,
                connection,
                stage,
                launch,
                child: None,
                greeted: false,
                is_leaving: false,
            };
            keeper.resume_if_stopped();
            let unreachable = keeper.connection.is_none();
            keepers.all.insert(id, keeper);
            if unreachable {
                keepers.start_recovery(id);
            }
        }
        keepers.receive_until(Self::all_answered).await;
        keepers
    }

    fn new_id(&mut self) -> KeeperId {
        self.next_id += 1;
        KeeperId(self.next_id)
    }

    pub(super) fn all_answered(&self) -> bool {
        self.all.values().all(|keeper| keeper.stage != Stage::AwaitingHello)
    }

    /// The launches whose exits are among the reports.
    pub(super) fn ended(&self) -> BTreeSet<LaunchId> {
        let exits = self.reports.iter().filter(|(_, report)| matches!(report, Report::Ended(_)));
        exits.map(|(id, _)| *id).collect()
    }

    /// Gives `launch` to the keeper that was idle last, or to a new one.
    pub fn start(&mut self, launch: Launch, open_files: u64) {
        let idle = self.all.iter().filter_map(|(&id, keeper)| match keeper.stage {
            Stage::Idle(since) if keeper.child.is_some() && !keeper.is_leaving => Some((since, id)),
            _ => None,
        });
        let found = idle.max().map(|(_, id)| id).map_or_else(|| self.spawn(open_files), Ok);
        match found.map(|id| self.all.get_mut(&id)) {
            Ok(Some(keeper)) => {
                (keeper.stage, keeper.launch) = (Stage::Busy, Some(launch.id));
                keeper.send(&Order::Start(Box::new(launch)));
            }
            Ok(None) => self.fail(launch.id, Status::NeverStarted),
            Err(error) => self.fail(launch.id, workspaces::machine_fault("start a keeper", error)),
        }
    }

    /// Reports a launch that never reached a keeper.
    pub fn fail(&mut self, launch: LaunchId, status: Status) {
        self.unclaimed.insert(launch);
        self.reports.push((launch, Report::Ended(Exit::bare(status, Time::now()))));
    }

    fn spawn(&mut self, open_files: u64) -> std::io::Result<KeeperId> {
        let id = self.new_id();
        let record = self.folder.path().join(format!("{:x}-{}.record", Time::now().0, id.0));
        let spawned = Connection::spawn(&record, id, self.sender.clone(), open_files);
        let (connection, pid) = spawned.inspect_err(|_| remove_files(&record))?;
        let (connection, stage, child) = (Some(connection), Stage::Busy, Some(pid));
        self.all.insert(
            id,
            KeeperHandle {
                record,
                connection,
                stage,
                launch: None,
                child,
                greeted: false,
                is_leaving: false,
            },
        );
        Ok(id)
    }

    fn holding(&mut self, launch: LaunchId) -> Option<&mut KeeperHandle> {
        self.all.values_mut().find(|keeper| keeper.launch == Some(launch))
    }

    /// Orders the processes of `launch` stopped. Returns false if no keeper answers for it.
    pub fn stop(&mut self, launch: LaunchId) -> bool {
        let Some(keeper) = self.holding(launch) else { return false };
        if keeper.connection.is_some() {
            keeper.send(&Order::Stop(launch));
            keeper.resume_if_stopped();
        } else {
            // It may be alive with its socket deleted, and it stops its worker when it is terminated.
            keeper.process().into_iter().for_each(Process::terminate);
        }
        true
    }

    /// Orders stopped every worker whose run is not among `seated`. Returns how many have yet to end.
    pub fn stop_all_but(&mut self, seated: &[Run]) -> usize {
        let is_over = |report: &Report| matches!(report, Report::Ended(_) | Report::Survivors(_));
        let over = self.reports.iter().filter(|(_, report)| is_over(report)).map(|(launch, _)| *launch);
        let spared: BTreeSet<LaunchId> = seated.iter().map(Run::launch).chain(over).collect();
        let held =
            self.all.values().filter(|keeper| keeper.stage != Stage::Gone).filter_map(|keeper| keeper.launch);
        let unwanted: Vec<LaunchId> = held.filter(|launch| !spared.contains(launch)).collect();
        unwanted.iter().filter(|&&launch| self.stop(launch)).count()
    }

    /// Tells the keeper of `run` whether its timeout is counting.
    pub fn set_clock(&mut self, run: &Run) {
        self.holding(run.launch()).into_iter().for_each(|keeper| keeper.send(&Order::clock(run)));
    }

    /// Has every keeper stop its worker and leave. Unlike `stop`, this needs no word from the board:
    /// however a worker then exits, its keeper records that as no result.
    pub fn abandon(&self) {
        let busy = self.all.values().filter(|keeper| keeper.launch.is_some());
        busy.filter_map(KeeperHandle::process).for_each(Process::terminate);
    }

    /// The board has all of `reports`: frees their keepers, and deletes the records that are no longer
    /// needed. Returns the launches that ended, and whether some launch may have been left unaccounted for.
    pub fn recorded(&mut self) -> (BTreeSet<LaunchId>, bool) {
        let ended = self.ended();
        self.reports.clear();
        let mut unaccounted = false;
        let files = |launch| [self.folder.token_file(launch), self.folder.brief_file(launch)];
        let forget = |launch| drop(files(launch).map(fs::remove_file));
        self.unclaimed.extract_if(.., |launch| ended.contains(launch)).for_each(forget);
        self.all.retain(|_, keeper| {
            if let Some(launch) = keeper.launch.take_if(|launch| ended.contains(launch)) {
                match keeper.stage {
                    Stage::Busy => keeper.stage = Stage::Idle(Instant::now()),
                    _ => forget(launch),
                }
            }
            if keeper.stage == Stage::Gone {
                unaccounted |= keeper.launch.is_some();
                remove_files(&keeper.record);
            }
            keeper.stage != Stage::Gone
        });
        self.damaged |= unaccounted;
        (ended, unaccounted)
    }

    /// Dismisses keepers that are not needed, or if `leaving` all idle ones, and writes what is waiting.
    /// Returns whether everything was written.
    pub fn maintain(&mut self, leaving: bool) -> bool {
        let is_due = self.checked_at.elapsed() >= CHECK_STOPPED_EVERY;
        if is_due {
            self.checked_at = Instant::now();
        }
        let mut flushed = true;
        for keeper in self.all.values_mut() {
            match keeper.stage {
                Stage::Idle(since) if leaving || keeper.child.is_none() || since.elapsed() >= KEEP_IDLE => {
                    keeper.send(&Order::Dismiss);
                    keeper.stage = Stage::Dismissed;
                }
                Stage::AwaitingHello | Stage::Busy | Stage::Dismissed if is_due => keeper.resume_if_stopped(),
                _ => {}
            }
            flushed &= keeper.connection.as_mut().is_none_or(Connection::flush);
        }
        flushed
    }

    /// Whether some keeper answers for a launch.
    pub fn any_launched(&self) -> bool {
        self.all.values().any(|keeper| keeper.launch.is_some())
    }

    /// Whether some keeper has nothing more to do, and has not been seen to go.
    pub fn any_leaving(&self) -> bool {
        self.all.values().any(|keeper| keeper.launch.is_none() && keeper.stage != Stage::AwaitingHello)
    }
}
