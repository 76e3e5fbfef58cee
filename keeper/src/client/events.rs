//! Receiving from the keepers, and recovering the run of one that has gone.

use std::time::{Duration, Instant};

use board::{Fault, Run, Status};
use dispatcher::Report;

use super::connection::{Event, KeeperId};
use super::pool::Stage;
use super::recovery::{Reporter, recover_from_record, recover_without_record};
use crate::Keepers;
use crate::protocol::Message;
use crate::record::{Marker, Record};

/// How long adoption waits for keepers to answer. One that is later than this delays only its own run.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

impl Keepers {
    /// Waits for news and takes in all that there is. Returns whether any of it is urgent. Safe to cancel.
    pub async fn receive(&mut self) -> bool {
        let mut next = self.events.recv().await;
        let mut urgent = false;
        while let Some(event) = next {
            urgent |= self.handle(event);
            next = self.events.try_recv().ok();
        }
        urgent
    }

    /// As `receive`, for no longer than `timeout`.
    pub async fn receive_within(&mut self, timeout: Duration) {
        let _ = tokio::time::timeout(timeout, self.receive()).await;
    }

    /// Takes in events until it is `settled`, or the keepers have had long enough to answer.
    pub(super) async fn receive_until(&mut self, settled: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + ANSWER_WITHIN;
        while !settled(self) && Instant::now() < deadline {
            self.receive_within(deadline - Instant::now()).await;
        }
    }

    /// Returns whether it is urgent.
    fn handle(&mut self, event: Event) -> bool {
        if let Event::Message(id, Message::Report(_, report)) = &event
            && matches!(&**report, Report::Ended(exit) if exit.shut_down)
        {
            self.all.entry(*id).and_modify(|keeper| keeper.is_leaving = true);
        }
        match event {
            Event::Message(_, Message::Report(launch, report)) | Event::Recovered(launch, report) => {
                let urgent = !matches!(*report, Report::Started { .. } | Report::Output { .. });
                self.reports.push((launch, *report));
                return urgent;
            }
            Event::Message(id, Message::Hello { holding }) => {
                let Some(keeper) = self.all.get_mut(&id) else { return false };
                if keeper.stage != Stage::AwaitingHello {
                    keeper.greeted = true;
                    return false;
                }
                keeper.launch = holding;
                keeper.stage = if holding.is_some() { Stage::Busy } else { Stage::Idle(Instant::now()) };
            }
            Event::Disconnected(id) => {
                self.start_recovery(id);
                return false;
            }
            Event::RecoveryDone(id) => _ = self.all.entry(id).and_modify(|keeper| keeper.stage = Stage::Gone),
        }
        true
    }

    pub fn start_recovery(&mut self, id: KeeperId) {
        let Some(keeper) = self.all.get_mut(&id) else { return };
        let was = std::mem::replace(&mut keeper.stage, Stage::Recovering);
        let (record, child, sent) =
            (keeper.record.clone(), keeper.child, keeper.launch.filter(|_| was == Stage::Busy));
        keeper.connection = None;
        if was == Stage::AwaitingHello {
            keeper.launch = Record::read(&record).launch.map(|marker| marker.id);
        }
        if let Some(launch) = sent {
            tracing::warn!("the keeper of run {} has gone; reading its record", launch.run);
        }
        // Keepers that cannot start would otherwise be tried again without a pause.
        let never_greeted = sent.is_some() && !keeper.greeted;
        let blame =
            || workspaces::or_blame(Fault::Machine, &[&record], "its keeper exited as it started".into());
        let unstarted = if never_greeted { blame() } else { Status::NeverStarted };
        self.spawn_recovery(Some(id), move |report| {
            child.into_iter().for_each(sys::reap);
            if was != Stage::Dismissed {
                recover_from_record(&record, sent, unstarted, report);
            }
        });
    }

    fn spawn_recovery(&self, keeper: Option<KeeperId>, recover: impl FnOnce(Reporter) + Send + 'static) {
        let (sender, sandboxes) = (self.sender.clone(), self.folder.sandboxes());
        // The runtime's pool queues the work if no thread can be had now.
        tokio::task::spawn_blocking(move || {
            recover(&|launch, report| {
                // Somebody may use git in its workspace as soon as the run is seen to be over.
                if matches!(report, Report::Ended(_)) {
                    sandboxes.settle_all();
                }
                drop(sender.blocking_send(Event::Recovered(launch, Box::new(report))));
            });
            keeper.into_iter().for_each(|id| drop(sender.blocking_send(Event::RecoveryDone(id))));
        });
    }

    /// Gives the recoveries of `seated` a moment to end. A new daemon's first tick then knows which runs are over,
    /// and takes none of them for a slot that is still at work.
    pub async fn await_recoveries(&mut self, seated: &[Run], boot: &str) {
        self.recover_unclaimed(seated, boot);
        let is_over = |keepers: &Self| keepers.all.values().all(|keeper| keeper.stage != Stage::Recovering);
        self.receive_until(|keepers| is_over(keepers) && keepers.unclaimed.is_subset(&keepers.ended())).await;
    }

    /// Starts the recovery of each of `seated` that no keeper answers for. Returns false if that must
    /// wait, because a keeper that has not answered might hold any of them.
    pub fn recover_unclaimed(&mut self, seated: &[Run], boot: &str) -> bool {
        if !self.all_answered() {
            return false;
        }
        let mut known = self.ended();
        known.extend(self.all.values().filter_map(|keeper| keeper.launch));
        for run in seated.iter().filter(|run| !known.contains(&run.launch())) {
            let marker =
                Marker { id: run.launch(), mark: self.folder.mark(run), kill_grace: run.limits.kill_grace };
            let (same_boot, damaged) = (run.place.boot.as_deref() == Some(boot), self.damaged);
            if self.unclaimed.insert(marker.id) {
                self.spawn_recovery(None, move |report| {
                    recover_without_record(&marker, same_boot, damaged, report)
                });
            }
        }
        true
    }
}
