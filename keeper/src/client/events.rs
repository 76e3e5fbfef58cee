//! Hearing from the keepers, and holding an inquest on one that has gone.

use std::collections::BTreeSet;
use std::time::Instant;

use board::{Fault, LaunchId, Run, Status};
use dispatcher::Report;

use super::connection::{Event, KeeperId};
use super::handle::Stage;
use super::pool::{ANSWER_WITHIN, Keepers};
use super::recovery;
use crate::protocol::Message;
use crate::record::{Marker, Record};

impl Keepers {
    /// Waits for news and takes in all that there is. Returns whether any of it is urgent. Safe to cancel.
    pub async fn hear(&mut self) -> bool {
        let mut next = self.news.recv().await;
        let mut urgent = false;
        while let Some(news) = next {
            urgent |= self.take_in(news);
            next = self.news.try_recv().ok();
        }
        urgent
    }

    fn take_in(&mut self, news: Event) -> bool {
        match news {
            Event::Said(_, Message::Report(launch, report)) | Event::Found(launch, report) => {
                let urgent = !matches!(*report, Report::Started { .. } | Report::Output { .. });
                self.reports.push((launch, *report));
                return urgent;
            }
            Event::Said(id, Message::Hello { holding }) => match self.all.get_mut(&id) {
                Some(keeper) if keeper.stage == Stage::Unheard => {
                    keeper.launch = holding;
                    keeper.stage = if holding.is_some() { Stage::Busy } else { Stage::Idle(Instant::now()) };
                }
                Some(keeper) => {
                    keeper.greeted = true;
                    return false;
                }
                None => return false,
            },
            Event::HungUp(id) => {
                self.hold_inquest(id);
                return false;
            }
            Event::Buried(id) => {
                self.all.get_mut(&id).into_iter().for_each(|keeper| keeper.stage = Stage::Buried)
            }
        }
        true
    }

    pub fn hold_inquest(&mut self, id: KeeperId) {
        let Some(keeper) = self.all.get_mut(&id) else { return };
        let was = std::mem::replace(&mut keeper.stage, Stage::Dead);
        let (record, child, sent) =
            (keeper.record.clone(), keeper.child, keeper.launch.filter(|_| was == Stage::Busy));
        keeper.line = None;
        if was == Stage::Unheard {
            keeper.launch = Record::read(&record).launch.map(|marker| marker.id);
        }
        if let Some(launch) = sent {
            tracing::warn!("the keeper of run {} has gone; reading its record", launch.run);
        }
        // Keepers that cannot start would otherwise be tried again without a pause.
        let unstarted = match keeper.greeted || sent.is_none() {
            true => Status::NeverStarted,
            false => {
                workspaces::or_blame(Fault::Machine, &[&record], "its keeper exited as it started".into())
            }
        };
        self.investigate(Some(id), move |report| {
            child.into_iter().for_each(sys::reap);
            if was != Stage::Dismissed {
                recovery::recover_from_record(&record, sent, unstarted, report);
            }
        });
    }

    fn investigate(
        &self,
        keeper: Option<KeeperId>,
        inquest: impl FnOnce(&dyn Fn(LaunchId, Report)) + Send + 'static,
    ) {
        let sender = self.sender.clone();
        // The runtime's pool queues the work if no thread can be had now.
        tokio::task::spawn_blocking(move || {
            inquest(&|launch, report| drop(sender.blocking_send(Event::Found(launch, Box::new(report)))));
            keeper.into_iter().for_each(|id| drop(sender.blocking_send(Event::Buried(id))));
        });
    }

    /// Gives the inquests on `seated` a moment to end. A new daemon's first tick then knows which runs are over,
    /// and takes none of them for a slot that is still at work.
    pub async fn await_inquests(&mut self, seated: &[Run], boot: &str) {
        let is_open = |keepers: &Self| {
            let ended = |launch: &LaunchId| {
                keepers.reports.iter().any(|(of, report)| of == launch && matches!(report, Report::Ended(_)))
            };
            keepers.all.values().any(|keeper| keeper.stage == Stage::Dead)
                || !keepers.strays.iter().all(ended)
        };
        self.account_for(seated, boot);
        let _ = tokio::time::timeout(ANSWER_WITHIN, async {
            while is_open(self) {
                self.hear().await;
            }
        })
        .await;
    }

    /// Opens an inquest on each of `seated` that no keeper answers for. Returns false if that must
    /// wait, because a keeper that has not answered might hold any of them.
    pub fn account_for(&mut self, seated: &[Run], boot: &str) -> bool {
        if !self.all_heard() {
            return false;
        }
        let ended = self
            .reports
            .iter()
            .filter(|(_, report)| matches!(report, Report::Ended(_)))
            .map(|(launch, _)| *launch);
        let known: BTreeSet<LaunchId> =
            self.all.values().filter_map(|keeper| keeper.launch).chain(ended).collect();
        for run in seated.iter().filter(|run| !known.contains(&run.launch())) {
            if self.strays.insert(run.launch()) {
                let marker = Marker {
                    id: run.launch(),
                    mark: self.folder.mark(run),
                    kill_grace: run.limits.kill_grace,
                };
                let (same_boot, doubtful) = (run.boot.as_deref() == Some(boot), self.doubtful);
                self.investigate(None, move |report| {
                    recovery::recover_without_record(&marker, same_boot, doubtful, report)
                });
            }
        }
        true
    }
}
