//! The daemon's side: keeping one lander going for each merge queue that has work, and for each forge.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use board::Name;
use home::{DaemonCommand, Home, names_in};

use super::queue_files::{ARGUMENT, FORGE, QueueFiles};
use crate::threads;

/// Any more queues than this wait until one of the others is empty.
const MOST_AT_ONCE: usize = 32;
const PAUSE_AFTER_A_CRASH: Duration = Duration::from_secs(1);
/// How long a daemon that is leaving waits for them.
const EXIT_TIMEOUT: Duration = Duration::from_secs(8);

struct Lander {
    /// The lander stops when this is closed, however the daemon ends.
    socket: UnixStream,
    is_gone: Arc<AtomicBool>,
}

pub struct Landers {
    home: Home,
    running: BTreeMap<String, Lander>,
    /// The queues whose last landers were killed. Each gets one that clears up, even if it has no work.
    abandoned: Vec<String>,
}

impl Landers {
    pub fn new(home: &Home) -> Self {
        let mut abandoned = names_in(&home.merge_queues());
        abandoned.retain(|key| QueueFiles::of(home, key).folder.is_dir());
        Self { home: home.clone(), running: BTreeMap::new(), abandoned }
    }

    /// Starts those that are missing. This never waits.
    pub fn serve(&mut self, keys: &[String], forges: &[Name]) {
        let forges: Vec<String> = forges.iter().map(|profile| format!("{FORGE}{profile}")).collect();
        let ended = self
            .running
            .extract_if(.., |_, lander| lander.is_gone.load(Ordering::SeqCst))
            .map(|(key, _)| key);
        self.abandoned.extend(ended.filter(|key| QueueFiles::of(&self.home, key).folder.is_dir()));
        for key in std::mem::take(&mut self.abandoned).iter().chain(keys).chain(&forges) {
            // A forge's never ends, so those must not keep a queue waiting.
            let has_room = || {
                key.starts_with(FORGE)
                    || self.running.keys().filter(|key| !key.starts_with(FORGE)).count() < MOST_AT_ONCE
            };
            if !self.running.contains_key(key) && has_room() {
                match start(&self.home, key) {
                    Ok(lander) => drop(self.running.insert(key.clone(), lander)),
                    Err(error) => tracing::error!("cannot start a process for a merge queue: {error}"),
                }
            }
        }
    }

    /// Tells them to stop. A check is given up, and is run again by the next daemon. A move of the target is finished.
    pub fn finish(&mut self) {
        self.running.values().for_each(|lander| _ = lander.socket.shutdown(std::net::Shutdown::Write));
        sys::wait_until(EXIT_TIMEOUT, Duration::from_millis(5), || {
            self.running.values().all(|lander| lander.is_gone.load(Ordering::SeqCst))
        });
    }
}

fn start(home: &Home, key: &str) -> io::Result<Lander> {
    let ((socket, far_end), null) = (UnixStream::pair()?, sys::null_device()?);
    let (own_end, is_gone) = (socket.try_clone()?, Arc::new(AtomicBool::new(false)));
    let (home, key, gone) = (home.clone(), key.to_owned(), is_gone.clone());
    let watch = move || {
        let argv = ["drover".into(), ARGUMENT.into(), OsString::from(home.path()), (&key).into()];
        let (env, stdio) =
            (sys::own_environment().collect::<Vec<_>>(), [far_end.as_fd(), null.as_fd(), null.as_fd()]);
        let started = sys::spawn(&sys::Spawn { program: sys::this_program(), argv: &argv, env: &env, stdio });
        drop(far_end);
        let mut said = Vec::new();
        let _ = own_end.take(4096).read_to_end(&mut said);
        started.iter().for_each(|&pid| sys::reap(pid));
        if said != super::queue_files::FINISHED {
            let why = started
                .map_or_else(|error| error.to_string(), |_| String::from_utf8_lossy(&said).into_owned());
            tracing::warn!(
                "the process of a merge queue ended early: {}",
                if why.is_empty() { "it was killed" } else { &why }
            );
            std::thread::sleep(PAUSE_AFTER_A_CRASH);
        }
        gone.store(true, Ordering::SeqCst);
        let _ = DaemonCommand::Poke.send(&home);
    };
    threads::spawn("merge queue", watch).map_err(io::Error::other)?;
    Ok(Lander { socket, is_gone })
}
