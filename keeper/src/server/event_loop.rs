//! The keeper's loop. It takes orders, watches one worker at a time, and records each exit before it reports it.
//!
//! It leaves when it is dismissed, or when its outcome is stored and nobody is connected.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use board::{Exit, LaunchId, Time};
use dispatcher::Report;
use sys::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use sys::SignalQueue;
use workspaces::machine_fault;

use super::inspection::Inspection;
use super::token_file::TokenFile;
use super::worker::Worker;
use crate::inspector;
use crate::protocol::{Inbox, Launch, Message, Order, Outbox};
use crate::record::{Entry, Marker, RecordWriter};

const STORE_AGAIN: Duration = Duration::from_secs(1);
/// How long a shutdown may take to signal the keeper, once it has signalled the worker.
const SHUTDOWN_SPREAD: Duration = Duration::from_millis(500);
const HOLD_BACK: Duration = Duration::from_millis(10);
const MOST_CONNECTIONS: usize = 64;

/// Runs as a keeper, with its listening socket as stdin and its locked record as stdout. Workers
/// get `open_files` as their limit, which is what the daemon had before it raised its own.
pub fn run(open_files: Option<u64>) -> io::Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.local_addr()?;
    listener.set_nonblocking(true)?;
    let signals = SignalQueue::new(&[SIGCHLD, SIGTERM, SIGINT])?;
    sys::block_signals(&[SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGXFSZ, SIGUSR1, SIGUSR2])?;
    sys::answer_for_orphans(c"drover-keeper");
    sys::limit_open_files(open_files);
    let record = RecordWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned()?))?;
    Keeper {
        listener,
        signals,
        record,
        token_file: None,
        quiet_until: None,
        connections: Vec::new(),
        worker: None,
        inspection: None,
        stored_status: false,
        latest: None,
        unstored: None,
        leaving: false,
    }
    .serve()
}

struct Connection {
    socket: UnixStream,
    inbox: Inbox,
    outbox: Outbox,
}

struct Keeper {
    listener: UnixListener,
    signals: SignalQueue,
    record: RecordWriter,
    token_file: Option<TokenFile>,
    /// Until when the news of a start is held back, in case that of the exit can go with it.
    quiet_until: Option<Instant>,
    connections: Vec<Connection>,
    worker: Option<Worker>,
    /// It follows the worker, so there is never both.
    inspection: Option<Inspection>,
    /// The record has the status of the worker's own process.
    stored_status: bool,
    /// The latest launch, with the reports that a new connection must hear.
    latest: Option<(LaunchId, Vec<Report>)>,
    /// An exit for which the disk had no room.
    unstored: Option<Entry>,
    /// It was told to terminate, and takes no more work.
    leaving: bool,
}

impl Keeper {
    fn serve(mut self) -> io::Result<()> {
        self.accept();
        loop {
            let wanted =
                (!self.connections.is_empty() && !self.leaving) || self.is_busy() || self.unstored.is_some();
            if !wanted && (self.leaving || !self.accept()) {
                return if self.latest.is_some() { self.record.sync() } else { Ok(()) };
            }
            let ready = self.wait();
            let (signal, caller, (connections, output)) =
                (ready[0], ready[1], ready[2..].split_at(self.connections.len()));
            if let Some(worker) = &mut self.worker {
                worker.read(output);
            }
            if signal || self.ask_again_in().is_some() {
                self.handle_signals();
            }
            // Earlier connections are read first, so that `Hello` covers whatever a dead daemon had sent.
            if connections.contains(&true) || caller {
                self.read_orders();
            }
            if caller {
                self.accept();
            }
            let now = Instant::now();
            let survivors = self.inspection.as_mut().and_then(|its| its.advance(now)).map(Report::Survivors);
            if let Some(report) = survivors.or_else(|| self.worker.as_mut()?.advance(now)) {
                self.report(report);
            }
            if let Some(status) =
                self.worker.as_ref().and_then(Worker::settled_status).filter(|_| !self.stored_status)
            {
                let _ = self.record.append(&Entry::Exited(status.clone()));
                self.stored_status = true;
            }
            self.unstored = self.unstored.take().filter(|entry| self.record.append(entry).is_err());
            self.quiet_until.take_if(|until| caller || *until <= Instant::now());
            for connection in self.connections.iter_mut().filter(|_| self.quiet_until.is_none()) {
                connection.outbox.flush(&connection.socket);
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.worker.is_some() || self.inspection.is_some()
    }

    fn ask_again_in(&self) -> Option<Duration> {
        let trees =
            self.worker.iter().map(|worker| &worker.tree).chain(self.inspection.iter().map(|its| &its.tree));
        trees.filter_map(sys::ProcessTree::ask_again_in).min()
    }

    /// Says whether there is a signal, whether there is a caller, and then which connections and outputs are ready.
    fn wait(&self) -> Vec<bool> {
        let may_write = self.quiet_until.is_none();
        let sockets =
            self.connections.iter().map(|it| (it.socket.as_fd(), may_write && !it.outbox.is_empty()));
        let outputs = self.worker.iter().flat_map(|worker| worker.output.readers()).map(|fd| (fd, false));
        let own = [(self.signals.as_fd(), false), (self.listener.as_fd(), false)];
        let fds = own.into_iter().chain(sockets).chain(outputs);
        let inspection = self.inspection.as_ref().map(Inspection::deadline);
        let search = self.ask_again_in().map(|pause| Instant::now() + pause);
        let deadlines =
            [self.worker.as_ref().and_then(Worker::deadline), inspection, self.quiet_until, search];
        let timeout =
            deadlines.into_iter().flatten().min().map(|at| at.saturating_duration_since(Instant::now()));
        sys::wait_ready(fds, timeout.or(self.unstored.as_ref().map(|_| STORE_AGAIN)))
    }

    /// Takes the signals that have come.
    fn is_told_to_leave(&mut self) -> bool {
        let is_told = self.signals.drain().filter(|&signal| signal != SIGCHLD).count() > 0;
        self.leaving |= is_told;
        is_told
    }

    fn handle_signals(&mut self) {
        // This comes first: at a shutdown the worker gets the same signal, and its death is not its own doing.
        if self.is_told_to_leave() {
            self.worker.iter_mut().for_each(Worker::abandon);
        }
        if let Some(done) = self.inspection.take_if(|inspection| inspection.reap()) {
            self.end(done.finish());
        } else if let Some(worker) = self.worker.take() {
            self.reap(worker);
        }
        self.inspection.iter_mut().filter(|_| self.leaving).for_each(|inspection| inspection.shorten());
    }

    fn reap(&mut self, mut worker: Worker) {
        let had_exited = worker.has_exited_by_itself();
        let is_gone = worker.reap();
        // At a shutdown, the keeper's own signal may still be on its way.
        if !had_exited
            && worker.was_terminated_by_another()
            && sys::wait_until(SHUTDOWN_SPREAD, SHUTDOWN_SPREAD / 20, || self.is_told_to_leave())
        {
            worker.abandon();
        }
        // That wait takes the signals of children too.
        if is_gone || worker.reap() {
            self.inspect(worker);
        } else if self.worker.insert(worker).has_exited_by_itself() {
            self.report_exit();
        }
    }

    /// Has git asked about the workspace of a worker that is `gone`, if there is anything to ask.
    fn inspect(&mut self, gone: Worker) {
        let (launch, exit, time_left) = gone.finish();
        if !inspector::is_needed(&launch) {
            return self.end(exit);
        }
        match Inspection::start(&launch, exit.clone(), time_left) {
            Ok(inspection) => {
                let _ = self.record.append(&Entry::Inspecting(Box::new(exit)));
                self.inspection = Some(inspection);
                self.report_exit();
            }
            Err(error) => self.end(Exit { git_error: Some(format!("cannot start git: {error}")), ..exit }),
        }
    }

    /// From here on, the run's silence means nothing.
    fn report_exit(&mut self) {
        if !self.latest.iter().flat_map(|(_, told)| told).any(|report| matches!(report, Report::Exited)) {
            self.report(Report::Exited);
        }
    }

    /// Returns whether anyone was calling.
    fn accept(&mut self) -> bool {
        let Ok((socket, _)) = self.listener.accept() else { return false };
        if self.connections.len() < MOST_CONNECTIONS && socket.set_nonblocking(true).is_ok() {
            let mut outbox = Outbox::default();
            outbox.push(&Message::Hello { holding: self.latest.as_ref().map(|(id, _)| *id) });
            if let Some((id, told)) = &self.latest {
                told.iter().for_each(|report| outbox.push(&Message::Report(*id, report.clone().into())));
            }
            self.connections.push(Connection { socket, inbox: Inbox::default(), outbox });
        }
        true
    }

    fn read_orders(&mut self) {
        let mut orders = Vec::new();
        self.connections.retain_mut(|connection| {
            let (received, open) = connection.inbox.receive(&connection.socket);
            orders.extend(received);
            open
        });
        for order in orders {
            let idle = !self.is_busy();
            match (order, &mut self.worker) {
                (Order::Start(launch), _) if idle && !self.leaving => self.start(*launch),
                (Order::Stop(id), Some(worker)) if worker.launch.id == id => worker.stop(),
                (Order::Stop(id), None) => {
                    self.inspection.iter_mut().filter(|its| its.id == id).for_each(|its| its.shorten())
                }
                (Order::Clock { launch, turn, counting }, Some(worker)) if worker.launch.id == launch => {
                    worker.set_clock(turn, counting)
                }
                (Order::Dismiss, _) if idle => {
                    (self.latest, self.unstored, self.leaving) = (None, None, true)
                }
                (Order::Start(_) | Order::Stop(_) | Order::Dismiss | Order::Clock { .. }, _) => {}
            }
        }
    }

    fn start(&mut self, launch: Launch) {
        // A keeper that has not been heard from is taken to be unable to start.
        let greeted = self.connections.iter().all(|connection| connection.outbox.is_empty());
        self.latest = Some((launch.id, Vec::new()));
        (self.unstored, self.stored_status) = (None, false);
        let workspace = launch.dir.to_string_lossy().into_owned();
        let marker = Marker { id: launch.id, mark: launch.mark.clone(), kill_grace: launch.kill_grace };
        if let Err(error) = self.record.begin(marker) {
            // With no marker, an exit in the record would be taken for that of the launch before.
            let status = machine_fault("write the keeper's record", error);
            return self.report(Report::Ended(Exit::bare(status, Time::now())));
        }
        let worker = match Worker::start(launch, &mut self.token_file) {
            Ok(started) => self.worker.insert(started).tree.leader,
            Err(status) => return self.end(Exit::bare(status, Time::now())),
        };
        // Without this entry the worker is still found by its mark.
        let _ = self.record.append(&Entry::Spawned { worker, workspace: workspace.clone() });
        self.report(Report::Started { pid: worker.pid, workspace });
        self.quiet_until = Some(Instant::now() + HOLD_BACK).filter(|_| greeted);
    }

    fn end(&mut self, exit: Exit) {
        self.unstored =
            Some(Entry::Ended(Box::new(exit.clone()))).filter(|entry| self.record.append(entry).is_err());
        self.report(Report::Ended(exit));
    }

    fn report(&mut self, report: Report) {
        self.quiet_until = None;
        let Some((id, told)) = &mut self.latest else { return };
        let passing = matches!(report, Report::Output { .. });
        for connection in self.connections.iter_mut().filter(|it| !passing || it.outbox.is_empty()) {
            connection.outbox.push(&Message::Report(*id, Box::new(report.clone())));
        }
        if !passing {
            told.retain(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(&report));
            told.push(report);
        }
    }
}
