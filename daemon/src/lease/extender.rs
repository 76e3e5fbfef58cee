//! Renewing a host's lease while its daemon's tick cannot: that waits for the writers' lock, or is itself long.
//!
//! It is done only while the board answers the daemon's own connection. So a daemon that hangs still loses its lease.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use board::{Board, HostLease, Result};
use keeper::fence::FenceWriter;

/// What the daemon's loop and the thread share.
pub struct Renewals {
    pub writer: FenceWriter,
    pub lease: HostLease,
    /// The time since boot before which the last renewal had not begun.
    last: Option<Duration>,
}

impl Renewals {
    /// Tells the keepers of a renewal, unless they know of a later one. Returns whether the lease had lapsed.
    pub fn record(&mut self, began: Duration) -> bool {
        if self.last > Some(began) {
            return false;
        }
        self.last = Some(began);
        self.writer.renew(began, self.lease).unwrap_or_else(|error| {
            tracing::error!("cannot tell the keepers that this host's lease is renewed: {error}");
            false
        })
    }
}

#[derive(Clone)]
pub struct Extender(Arc<Mutex<Renewals>>);

impl Extender {
    /// `board` is a connection for this alone. It stays open, since the commands that queue behind a long write may
    /// use up all that the server allows. `answers` counts those to the daemon's loop.
    pub fn start(
        writer: FenceWriter,
        lease: HostLease,
        board: Board,
        place: String,
        answers: Arc<AtomicU64>,
    ) -> Result<Self> {
        let extender = Self(Arc::new(Mutex::new(Renewals { writer, lease, last: None })));
        let shared = extender.clone();
        crate::spawn_thread("extender", move || shared.run(board, &place, &answers))?;
        Ok(extender)
    }

    pub fn renewals(&self) -> MutexGuard<'_, Renewals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, mut board: Board, place: &str, answers: &AtomicU64) {
        let mut answered = 0;
        loop {
            let step = Duration::from(self.renewals().lease.renew_every());
            // Often enough to follow a lease that is shortened.
            std::thread::sleep((step / 4).min(Duration::from_secs(1)));
            let (began, so_far) = (sys::time_since_boot(), answers.load(Ordering::Relaxed));
            let renewals = self.renewals();
            let is_overdue = renewals.last.is_none_or(|last| began > last + step * 5 / 4);
            let (lease, has_lapsed) = (renewals.lease, renewals.writer.time_left().is_zero());
            drop(renewals);
            // A failure is the loop's to report, which has it too or will renew the lease itself.
            if is_overdue && !has_lapsed && so_far != answered && board.extend_lease(place, lease) == Ok(true)
            {
                answered = so_far;
                self.renewals().record(began);
            }
        }
    }
}
