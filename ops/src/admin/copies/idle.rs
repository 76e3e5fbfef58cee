//! Making sure that nothing is at work in a home.

use std::fs::File;
use std::path::Path;

use board::{Code, Result, text};
use home::{DaemonLock, Home};
use keeper::record::Record;

/// While this lasts, no daemon runs in the home and no worker does.
pub struct IdleHome(DaemonLock);

impl IdleHome {
    pub fn take(home: &Home) -> Result<Self> {
        let rest = Self(DaemonLock::take(home)?);
        let mut runs: Vec<_> = home.keepers().records().filter_map(|record| run_at_work(&record)).collect();
        runs.sort();
        if runs.is_empty() {
            return Ok(rest);
        }
        Code::RunLive.fail(format!(
            "run {} still has a worker in this home; `drover stop --drain` waits for the workers, and `drover stop \
             --kill` stops them",
            text::list(&runs, 10)
        ))
    }
}

impl Drop for IdleHome {
    fn drop(&mut self) {
        self.0.stopped();
    }
}

/// The run whose processes a keeper's record names, while any of them lives. The board is not asked, since it may be damaged.
fn run_at_work(record: &Path) -> Option<board::RunId> {
    let Record { current, launch, worker, exit, .. } = Record::read(record);
    let marker = launch.filter(|_| exit.is_none())?;
    let orphans =
        || !sys::marked_processes(&marker.mark, worker.map(|(worker, _)| worker), &[].into()).is_empty();
    (is_held(record) || (current && orphans())).then_some(marker.id.run)
}

fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| sys::is_held(&file).unwrap_or(true))
}
