//! The last step of a launch: once the worker's tree is gone, the inspector asks git what became of the workspace.
//!
//! Git runs the repository's filters, which may hang. So it is never run in the keeper's own loop, and whatever
//! happens to it, the worker's exit stands.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use board::{Exit, LaunchId, Span};
use sys::ProcessTree;

use super::stopping::Stopping;
use crate::jobs::channel::Channel;
use crate::jobs::inspector::{self, Findings};
use crate::protocol::Launch;

/// What git gets when the run has been stopped or has no time left, and when the run has no timeout.
const LEAST_TIME: Duration = Duration::from_secs(2);
const MOST_TIME: Duration = Duration::from_secs(10 * 60);
/// What it gets in any case if git is done and only the sync of the files is left. A result may depend on that.
const SYNC_TIME: Duration = Duration::from_secs(60);
const KILL_GRACE: Duration = Duration::from_millis(500);

pub struct Inspection {
    pub id: LaunchId,
    exit: Exit,
    channel: Channel,
    pub tree: ProcessTree,
    began: Instant,
    stop_at: Instant,
    stopping: Option<Stopping>,
}

impl Inspection {
    /// Starts the inspector, which is to add to `exit`. `time_left` is that of the run's timeout.
    pub fn start(launch: &Launch, exit: Exit, time_left: Option<Duration>) -> io::Result<Self> {
        let (began, channel, null) = (Instant::now(), Channel::with_job(launch)?, sys::null_device()?);
        let tree = channel.spawn(inspector::ARGUMENT, launch, [null.as_fd(); 2], None)?;
        let stop_at = began + time_left.unwrap_or(MOST_TIME).clamp(LEAST_TIME, MOST_TIME);
        Ok(Self { id: launch.id, exit, channel, tree, began, stop_at, stopping: None })
    }

    /// The run is to be stopped.
    pub fn shorten(&mut self) {
        self.stop_at = self.stop_at.min(self.began + LEAST_TIME);
    }

    /// Reaps what has exited, and returns whether all of it is gone.
    pub fn reap(&mut self) -> bool {
        if self.tree.is_empty() {
            return true;
        }
        match &mut self.stopping {
            Some(stopping) => stopping.terminate_orphans(&self.tree),
            None if self.tree.status().is_some() => self.stop_at = Instant::now(),
            None => {}
        }
        false
    }

    pub fn deadline(&self) -> Instant {
        self.stopping.as_ref().map_or(self.stop_at, Stopping::deadline)
    }

    fn is_syncing(&self) -> bool {
        self.tree.status().is_none()
            && self.channel.answers::<Findings>().pop().is_some_and(|findings| findings.complete)
    }

    /// Does what is due. Returns the processes that have outlived SIGKILL, when that is news.
    pub fn advance(&mut self, now: Instant) -> Option<Vec<u32>> {
        if self.stopping.is_none() && self.stop_at <= now && now < self.began + SYNC_TIME && self.is_syncing()
        {
            self.stop_at = self.began + SYNC_TIME;
        }
        if self.stopping.is_none() && self.stop_at <= now {
            self.stopping = Some(Stopping::begin(&self.tree, KILL_GRACE, BTreeSet::new()));
        }
        self.stopping.as_mut()?.advance(&self.tree, now)
    }

    /// The worker's exit, with what was found.
    pub fn finish(self) -> Exit {
        let Findings { checkout, changed, error, complete } =
            self.channel.answers().pop().unwrap_or_default();
        let cut_short =
            || format!("git had not finished after {}", Span::from(self.began.elapsed()).rounded());
        let git_error = error.or((!complete).then(cut_short));
        Exit { checkout: checkout.map(Box::new), changed, git_error, ..self.exit }
    }
}
