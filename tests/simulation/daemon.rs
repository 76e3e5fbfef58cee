//! A daemon and its keepers, reduced to what they tell the dispatcher and what they do on its orders.

use board::{Exit, Fault, Host, LaunchId, Run, Status, Time};
use dispatcher::{Disruption, Input, Mode, Report, Start, Watchlist};

use crate::workers::{Keeper, Worker};
use crate::world::World;

/// The longest that a daemon sleeps.
const BEAT: i64 = 1250;

pub struct Daemon {
    pub poked: bool,
    mode: Mode,
    disruption: Option<Disruption>,
    wake_at: Option<Time>,
    last_tick: i64,
    watchlist: Option<Watchlist>,
    /// Reports on launches that no keeper knows of.
    strays: Vec<(LaunchId, Report)>,
}

impl World {
    fn host(&self) -> Host {
        Host { name: "simulated".into(), boot: self.boots.to_string(), session: None }
    }

    /// Starts a daemon if there is none, and has it tick if anything would have woken it.
    pub fn daemon_acts(&mut self) {
        let Some(mut daemon) = self.daemon.take().or_else(|| self.adopt()) else { return };
        let news = self
            .workers
            .iter()
            .filter_map(|worker| worker.keeper.as_ref())
            .any(|keeper| !keeper.unheard.is_empty());
        let due = daemon.wake_at.is_some_and(|at| at <= self.now()) || self.awake - daemon.last_tick >= BEAT;
        if !(std::mem::take(&mut daemon.poked) || news || due || daemon.disruption.is_some()) {
            self.daemon = Some(daemon);
            return;
        }
        if !self.calm && self.rng.u32(..60) == 0 {
            daemon.mode = daemon.mode.max([Mode::Drain, Mode::Kill][self.rng.usize(..2)]);
        }
        let mut reports = daemon.strays.clone();
        for keeper in self.workers.iter().filter_map(|worker| worker.keeper.as_ref()) {
            reports.extend(keeper.reports(self.awake).map(|report| (keeper.launch, report)));
        }
        self.oracle.witness(&reports);
        let host = self.host();
        let (disruption, watchlist) = (daemon.disruption.take(), daemon.watchlist.take());
        let input = Input {
            host: &host,
            mode: daemon.mode,
            reports: &reports,
            disruption,
            watchlist: watchlist.as_ref(),
        };
        crate::postgres::expect_a_tick(&mut self.board, &reports);
        self.maybe_doom(25);
        let ticked = self.board.write(|tx| dispatcher::tick(tx, &input));
        self.machine.state().crash = None;
        let orders = match ticked {
            Ok(orders) => orders,
            Err(error) => {
                return assert_eq!(error.code, board::Code::BoardUnavailable, "a tick failed: {error}");
            }
        };
        self.observe();
        self.oracle.check_results(&reports);
        self.workers
            .iter_mut()
            .filter_map(|worker| worker.keeper.as_mut())
            .for_each(|keeper| keeper.unheard.clear());
        self.forget_finished_workers();

        // It may die with any number of its orders carried out.
        let mut orders_left =
            if !self.calm && self.rng.u32(..25) == 0 { self.rng.usize(..3) } else { usize::MAX };
        let dies = orders_left != usize::MAX;
        let mut alive = || orders_left.checked_sub(1).map(|left| orders_left = left).is_some();
        orders.stop.iter().filter(|_| alive()).for_each(|run| self.order_stop(run.launch()));
        orders.clocks.iter().filter(|_| alive()).for_each(|run| self.set_clock(run));
        orders.start.iter().filter(|_| alive()).for_each(|start| self.start(start));
        self.faults += usize::from(dies);
        if !dies && (daemon.mode == Mode::Dispatch || orders.seated > 0) {
            self.daemon = Some(Daemon {
                wake_at: orders.wake_at,
                last_tick: self.awake,
                strays: Vec::new(),
                watchlist: orders.watchlist,
                ..daemon
            });
        }
    }

    /// A new daemon hears everything again, and accounts for the runs that no keeper has.
    fn adopt(&mut self) -> Option<Daemon> {
        if !self.calm && self.rng.bool() {
            return None;
        }
        self.workers
            .iter_mut()
            .filter_map(|worker| worker.keeper.as_mut())
            .for_each(|keeper| keeper.unheard = keeper.told.clone());
        let kept = |run: &Run| {
            self.workers
                .iter()
                .filter_map(|worker| worker.keeper.as_ref())
                .any(|keeper| keeper.launch == run.launch())
        };
        let (boot, now) = (self.host().boot, self.now());
        let stray = |run: &Run| {
            let status = if run.place.boot.as_ref() == Some(&boot) {
                Status::NeverStarted
            } else {
                Status::Lost("the machine restarted".into())
            };
            (run.launch(), Report::Ended(Exit::bare(status, now)))
        };
        let strays = self
            .board
            .read(|tx| tx.seated_runs())
            .unwrap()
            .iter()
            .filter(|run| !kept(run))
            .map(stray)
            .collect();
        Some(Daemon {
            poked: true,
            mode: Mode::Dispatch,
            disruption: Some(Disruption::Restart),
            wake_at: None,
            watchlist: None,
            last_tick: self.awake,
            strays,
        })
    }

    fn start(&mut self, Start { run, task, .. }: &Start) {
        let mut worker = Worker::new(run, self.oracle.files_of(task.id), self.awake, &mut self.rng);
        let mut keeper = Keeper::new(run, self.awake);
        if self.broken && !worker.checks && run.actor.as_str() == "flaky" {
            keeper.end(
                Status::Unstartable { fault: Fault::Profile, error: "no such program".into() },
                self.now(),
            );
        } else {
            keeper.report(Report::Started { pid: run.id.0 as u32, workspace: "/work".into() });
        }
        self.oracle.launched(&worker, run.launch());
        worker.keeper = Some(keeper);
        self.workers.push(worker);
    }

    /// The clock moves by `millis` while no process runs.
    pub fn jump(&mut self, millis: i64, noticed_as: Disruption) {
        self.machine.state().clock.0 += millis;
        let Some(daemon) = &mut self.daemon else { return };
        daemon.disruption = match (daemon.disruption, noticed_as) {
            (Some(Disruption::ClockStep(earlier)), Disruption::ClockStep(later)) => {
                Some(Disruption::ClockStep(earlier + later))
            }
            (Some(step @ Disruption::ClockStep(_)), _) => Some(step),
            (_, noticed) => Some(noticed),
        };
    }

    /// Every process dies, and with them the keepers' records that were not yet synced.
    pub fn reboot(&mut self) {
        self.daemon = None;
        self.boots += 1;
        self.workers
            .retain(|worker| worker.keeper.as_ref().is_some_and(|keeper| keeper.gone) && self.rng.bool());
    }
}
