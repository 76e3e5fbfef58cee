//! The last step of a launch: once the worker's tree is gone, the inspector asks git what became of the workspace.
//!
//! Git runs the repository's filters, which may hang. So it is never run in the keeper's own loop, and whatever
//! happens to it, the worker's exit stands.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use board::{Exit, LaunchId, Span};
use sys::Reaped;

use super::stopping::Stopping;
use crate::jobs::channel::Channel;
use crate::jobs::inspector::{self, Findings, Job};
use crate::protocol::Launch;

/// What git gets when the run has been stopped or has no time left, and when the run has no timeout.
const LEAST_TIME: Duration = Duration::from_secs(2);
const MOST_TIME: Duration = Duration::from_secs(10 * 60);
const KILL_GRACE: Duration = Duration::from_millis(500);

pub struct Inspection {
    pub id: LaunchId,
    pub exit: Exit,
    channel: Channel,
    /// The inspector's, until it has exited.
    pid: Option<u32>,
    began: Instant,
    stop_at: Instant,
    stopping: Option<Stopping>,
}

/// What follows a worker's exit.
pub enum Next {
    End(Box<Exit>),
    Inspect(Box<Inspection>),
}

impl Inspection {
    /// Starts the inspector, if `launch` needs one. `time_left` is that of the run's timeout.
    pub fn after(launch: &Launch, exit: Exit, time_left: Option<Duration>) -> Next {
        let Some(job) = Job::after(launch) else { return Next::End(Box::new(exit)) };
        let start = || -> io::Result<_> {
            let (channel, null) = (Channel::with_job(&job)?, File::options().write(true).open("/dev/null")?);
            let env: Vec<&str> = launch.env.iter().chain([&launch.mark]).map(String::as_str).collect();
            let process = sys::spawn_from_keeper(&sys::Spawn {
                program: sys::THIS_PROGRAM.as_ref(),
                argv: &["drover", inspector::ARGUMENT],
                env: &env,
                stdio: [channel.as_fd(), null.as_fd(), null.as_fd()],
            })?;
            Ok((channel, process.pid))
        };
        let began = Instant::now();
        match start() {
            Ok((channel, pid)) => Next::Inspect(Box::new(Self {
                id: launch.id,
                exit,
                channel,
                pid: Some(pid),
                began,
                stop_at: began + time_left.unwrap_or(MOST_TIME).clamp(LEAST_TIME, MOST_TIME),
                stopping: None,
            })),
            Err(error) => {
                Next::End(Box::new(Exit { git_error: Some(format!("cannot start git: {error}")), ..exit }))
            }
        }
    }

    /// The run is to be stopped.
    pub fn hurry(&mut self) {
        self.stop_at = self.stop_at.min(self.began + LEAST_TIME);
    }

    /// Reaps what has exited, and returns whether all of it is gone.
    pub fn reap(&mut self) -> bool {
        loop {
            match sys::reap_any() {
                Reaped::Child(pid, ..) => drop(self.pid.take_if(|own| *own == pid)),
                Reaped::NoChildren => return true,
                Reaped::NoneYet => break,
            }
        }
        match &mut self.stopping {
            Some(stopping) => stopping.tell_orphans(),
            None if self.pid.is_none() => self.stop_at = Instant::now(),
            None => {}
        }
        false
    }

    pub fn deadline(&self) -> Instant {
        self.stopping.as_ref().map_or(self.stop_at, Stopping::deadline)
    }

    /// Does what is due. Returns the processes that have outlived SIGKILL, when that is news.
    pub fn attend(&mut self, now: Instant) -> Option<Vec<u32>> {
        if self.stopping.is_none() && self.stop_at <= now {
            self.stopping = Some(Stopping::begin(KILL_GRACE, BTreeSet::new()));
        }
        self.stopping.as_mut()?.attend(now)
    }

    /// The worker's exit, with what was found.
    pub fn finish(self) -> Exit {
        let Findings { checkout, changed, error, complete } = self.channel.answer().unwrap_or_default();
        let cut_short =
            || format!("git had not finished after {}", Span::from(self.began.elapsed()).rounded());
        let git_error = error.or((!complete).then(cut_short));
        Exit { checkout: checkout.map(Box::new), changed, git_error, ..self.exit }
    }
}
