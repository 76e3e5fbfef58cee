//! Taking back the runs of a host whose lease has run out. Its keepers have stopped their workers by then.

use super::ending::End;
use crate::host::Departure;
use crate::store::RunQuery;
use crate::{
    Exit, HostId, HostState, LaunchId, Name, Reason, Result, Run, RunId, Status, Tenure, Time, Tx, What,
};

impl Tx<'_> {
    /// Reclaims the runs of lost hosts, and returns when the next host would be lost.
    ///
    /// The board's clock may step, and an outage of the board keeps every host from renewing. So the
    /// lease must also have gone unrenewed for its whole length while this daemon was watching.
    pub fn reclaim_lost_hosts(&self, tenure: &Tenure) -> Result<Option<Time>> {
        let (mut next, mut lost) = (None, Vec::new());
        for mut host in self.hosts()?.into_values().filter(|host| Some(host.id) != self.here) {
            let length = host.lease_expires_at.since(host.seen_at);
            // The clock has stepped back, and the lease would otherwise last that much longer.
            if host.seen_at > self.now {
                (host.seen_at, host.lease_expires_at) = (self.now, self.now + length);
                self.put(&host)?;
            }
            let watched_enough_at = self.now - tenure.watched + length;
            let due = host.lease_expires_at.max(watched_enough_at);
            match host.gone {
                Some(Departure::Lost) => lost.push(host),
                Some(Departure::Stopped) if self.seats()?.on(Some(host.id)) == 0 => {}
                Some(Departure::Stopped) | None if due <= self.now => lost.push(self.give_up_on(host)?),
                Some(Departure::Stopped) | None => next = next.into_iter().chain([due]).min(),
            }
        }
        if !lost.is_empty() {
            for run in self.runs(&RunQuery::Resumable)? {
                if let Some(host) = lost.iter().find(|host| Some(host.id) == run.host_id) {
                    self.give_up_parked(run.id, host, &lost)?;
                }
            }
        }
        Ok(next)
    }

    fn give_up_on(&self, host: HostState) -> Result<HostState> {
        let seated = self.runs(&RunQuery::Seated(Some(host.id)))?;
        let what = What::HostLost { host: host.name.clone(), seen_at: host.seen_at, runs: seated.len() };
        self.tell_fleet(&Name::drover(), None, what)?;
        let why = format!("host `{}` was lost while it ran, so how it ended is unknown", host.name);
        let exit = Exit::bare(Status::Lost(why), self.now);
        for run in seated {
            // One run's end may have changed another of the same task.
            let run = self.run(run.id)?;
            self.record_exit(Run { unwitnessed: !run.is_checking(), ..run }, &exit)?;
        }
        let host = HostState { gone: Some(Departure::Lost), stopping: false, ..host };
        self.put(&host).map(|()| host)
    }

    /// A parked run needs its workspace, so it can go on only where it began. If no other host could
    /// take its task, there is nothing to gain by ending it.
    fn give_up_parked(&self, run: RunId, host: &HostState, lost: &[HostState]) -> Result<()> {
        // Read afresh, since the end of another run of the task may have changed it.
        let mut run = self.run(run)?;
        let (by, mut task) = (Name::drover(), self.task(run.task)?);
        let route = task.route();
        let could_take =
            |&other: &HostId| lost.iter().all(|host| host.id != other) && self.serves(Some(other), &route);
        if !run.is_resumable() || !self.fleets.offers.keys().chain(&self.here).any(could_take) {
            return Ok(());
        }
        let detail = format!("host `{}`, which has its workspace, is lost", host.name);
        if !run.awaits_check() {
            return self.end_run(&by, &mut run, End::Without(Reason::Lost, detail));
        }
        let detail = format!("its result cannot be checked: {detail}");
        self.drop_result(&by, &mut run, &mut task, &detail)?;
        self.charge_task(&by, &run, &mut task, Reason::Lost, &detail)?;
        self.settle(&by, &mut task)
    }

    /// A lost host has come back, and knows how a run ended. The run stays lost, but whoever decides
    /// whether to repeat its work can now see that it may have been done.
    pub fn record_late_exit(&self, launch: LaunchId, exit: &Exit) -> Result<()> {
        let (exit_code, signal) = match exit.status {
            Status::Code(code) => (Some(code), None),
            Status::Signal(signal) => (None, Some(signal)),
            Status::Lost(_) | Status::NeverStarted | Status::Unstartable { .. } => return Ok(()),
        };
        let found = self.find_run(launch.run)?;
        let Some(run) = found.filter(|run| run.unwitnessed && run.launch() == launch) else { return Ok(()) };
        self.tell_run(&Name::drover(), &run, What::Exited { exit_code, signal })?;
        self.store.put_run(&Run { unwitnessed: false, exit_code, signal, ..run })
    }
}
