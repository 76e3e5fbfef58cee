//! One tick with its orders, and what follows when it fails.

use std::time::Duration;

use board::rules::profiles::secrets;
use board::rules::runs::supervision;
use board::store::Prefetch;
use board::{Code, Error, EventData, Name, Result, RunId};
use dispatcher::{Disruption, Input, Mode, Orders, Report};
use home::{log_ends, offline};
use keeper::protocol::Launch;
use sys::Signal;

use super::event_loop::{BATCH_DELAY, LONGEST_SLEEP, Supervisor, TRY_AGAIN};
use crate::clock::ClockReading;
use crate::handovers;
use crate::housekeeping::Notice;
use crate::lease::LeaseHolder;

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

impl Supervisor<'_> {
    /// One tick and its orders. Returns how long to sleep at most, and how many runs have processes.
    pub fn tick(&mut self) -> Result<(Duration, u32)> {
        // Before the files are looked at, so that none of these can have been added after an edit that is missed.
        let offers = self.handovers.take();
        self.reload();
        // Giving up means going to the back of the queue, which must not go on until the host's lease has run out.
        let was_busy = self.trouble.as_ref().is_some_and(|error| error.code == Code::BoardBusy);
        let timeout = self.lease.as_ref().filter(|_| was_busy).map(LeaseHolder::lock_timeout);
        if self.unaccounted {
            // With the lock, which is had only once a commit that is still on its way has landed or failed.
            let seated = self.board.write_within(timeout, |tx| tx.seated_runs())?;
            // A board that was restored, or that gave this host up for lost, no longer knows all its workers.
            self.keepers.stop_all_but(&seated);
            // The orders of a commit that seemed to fail were never sent.
            let timed = seated.iter().filter(|run| run.limits.timeout.is_some());
            timed.for_each(|run| self.keepers.set_clock(run));
            self.unaccounted = !self.keepers.recover_unclaimed(&seated, &self.host.boot);
        }
        let runs: Vec<RunId> = self.keepers.reports.iter().map(|(launch, _)| launch.run).collect();
        let tick = self.board.here();
        self.board.prefetch(Prefetch { runs: &runs, their_tasks: true, records: &[], tick })?;
        let began = sys::time_since_boot();
        let watchlist = self.watchlist.take();
        let (mut orders, reading, seq, stored) = self.board.write_within(timeout, |tx| {
            self.alerts.add_cursors(tx)?;
            // After the time was read: a stop that came before it is then surely seen.
            self.clock.interrupted |= self.signals.take(Signal::SIGCONT);
            let reading = ClockReading::at(tx.now, tx.here.map(|_| began));
            let disruption = self.clock.disruption(reading);
            self.lease.iter_mut().for_each(|lease| lease.update_host(&mut self.host, disruption));
            match disruption {
                Some(Disruption::Restart) => {
                    let (pid, died_after) = (std::process::id(), self.lock.died_after);
                    let host = tx.here.map(|_| self.host.name.clone());
                    tx.emit_fleet(&Name::drover(), None, EventData::DaemonStarted { pid, died_after, host })?;
                }
                Some(Disruption::ClockStep(millis)) => tracing::warn!("the clock stepped by {millis} ms"),
                Some(Disruption::Stall | Disruption::Delay(_)) | None => {}
            }
            // What ended while the daemon was not listening must be known before a slot is judged to overlap it.
            let stored = disruption.map(|_| offline::stored_exits(self.home));
            let all = stored.map(|stored| [self.keepers.reports.clone(), stored].concat());
            let reports = all.as_deref().unwrap_or(&self.keepers.reports);
            log_ends::keep(self.home, tx, reports)?;
            // What came before the stop stands; what the stop caused must cost no task a failure.
            if let Some(earlier) = self.abandoned_after {
                dispatcher::record(tx, &reports[..earlier])?;
                supervision::shut_down(tx)?;
            }
            // A watchlist is dropped whenever the settings change.
            if watchlist.is_none() {
                secrets::hold_for_secrets(tx, &self.host, &self.missing_secrets)?;
            }
            // A write records what has fallen due, which must wait until the tick has dealt with the time that it missed.
            let published = if disruption.is_none() { handovers::publish(tx, offers)? } else { Vec::new() };
            let input = Input {
                host: &self.host,
                mode: self.mode,
                reports,
                disruption,
                watchlist: watchlist.as_ref(),
            };
            Ok((dispatcher::tick(tx, &input)?, reading, tx.last_seq()?, published))
        })?;
        (self.abandoned_after, self.pause, self.watchlist) = (None, TRY_AGAIN, orders.watchlist.take());
        if let Some((lease, renewal)) = self.lease.as_mut().zip(orders.renewal) {
            lease.ticked(renewal, began, self.keepers.any_launched());
            self.unaccounted |= renewal.joined;
        }
        let flushed = self.carry_out(&orders);
        stored.into_iter().for_each(home::handover::confirm);
        self.landers.serve(&orders.merge_queues, &orders.forges);
        self.alerts.ticked(&self.config, self.seq != seq);
        if std::mem::replace(&mut self.seq, seq) != seq {
            self.housekeeper.notify(Notice::Events);
        }
        if self.trouble.take().is_some() {
            tracing::info!("the board is working again");
        }
        self.lock.ticked(self.mode != Mode::Dispatch);
        let sleep = match orders.wake_at {
            _ if !self.keepers.reports.is_empty() => Duration::ZERO,
            _ if !flushed => BATCH_DELAY,
            Some(at) => LONGEST_SLEEP.min(reading.until(at)),
            None => LONGEST_SLEEP,
        };
        self.clock.committed(reading, sleep);
        self.services = orders.services;
        self.wakefulness.keep_awake(orders.seated > orders.services || !orders.merge_queues.is_empty());
        orders.forgotten.iter().for_each(|run| self.housekeeper.notify(Notice::Forgotten(*run)));
        Ok((sleep, orders.seated))
    }

    /// Returns whether the keepers have been sent all of it.
    fn carry_out(&mut self, orders: &Orders) -> bool {
        let (ended, unaccounted) = self.keepers.recorded();
        self.unaccounted |= unaccounted;
        for run in &orders.stop {
            self.unaccounted |= !self.keepers.stop(run.launch());
        }
        orders.clocks.iter().for_each(|run| self.keepers.set_clock(run));
        for start in &orders.start {
            let fence = || self.lease.as_ref().map(LeaseHolder::fence);
            match self.launcher.prepare(&self.config, start) {
                Ok(launch) => self.keepers.start(Launch { fence: fence(), ..launch }, self.open_files),
                Err(status) => self.keepers.fail(start.run.launch(), status),
            }
        }
        ended.iter().for_each(|launch| self.housekeeper.notify(Notice::Finished(launch.run)));
        orders.start.iter().for_each(|start| self.housekeeper.notify(Notice::Began(start.run.id)));
        self.keepers.maintain(false)
    }

    /// A tick failed for a reason that may pass. The keepers' reports are kept for the next.
    pub fn handle_tick_error(&mut self, error: Error) -> Duration {
        if self.trouble.as_ref() != Some(&error) {
            tracing::error!("{error}; the workers carry on, and the daemon keeps trying");
        }
        // A busy board is ordinary. If it lasts, the missing ticks say so.
        if error.code != Code::BoardBusy {
            self.lock.tick_failed(&error);
            self.lease.iter_mut().for_each(LeaseHolder::tick_failed);
            // A commit that reports failure may have happened all the same.
            self.unaccounted = true;
        }
        // Each tells of its worker's latest output, so only the last of each is needed.
        let mut heard = std::collections::BTreeSet::new();
        let later = self.keepers.reports.split_off(self.abandoned_after.unwrap_or(0)).into_iter().rev();
        let kept: Vec<_> = later
            .filter(|(launch, report)| !matches!(report, Report::Output { .. }) || heard.insert(*launch))
            .collect();
        self.keepers.reports.extend(kept.into_iter().rev());
        // It may be a worker that is filling the disk.
        if self.mode == Mode::Kill && self.abandoned_after.is_none() {
            tracing::warn!("stopping the workers now; the daemon exits once it has recorded that");
            self.abandoned_after = Some(self.keepers.reports.len());
            self.keepers.abandon();
        }
        self.trouble = Some(error);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        self.pause
    }
}
