//! A daemon's place on a shared board: who it says it is, the keepers' fence, and other hosts' wake-ups.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use board::{Board, Host, HostId, HostLease, HostSession, LeaseRenewal, Result, Span, Time};
use dispatcher::Disruption;
use home::{DaemonCommand, Home, home_identity};
use keeper::fence::Fence;
use profiles::Config;
use stores::postgres::{Address, Listener};

use crate::threads::{self, lock};

/// Other hosts wake this one no more often than this, since each tick takes a turn at the board's one lock.
const BETWEEN_WAKES: Duration = Duration::from_millis(10);

pub struct LeaseHolder {
    session: HostSession,
    renewals: Arc<Mutex<Renewals>>,
    /// The time since boot from which it has watched the board without a break.
    watching_since: Duration,
    /// The log has said when the workers will be stopped.
    warned: bool,
}

impl LeaseHolder {
    /// `board` is the connection of the daemon's loop.
    pub fn take(home: &Home, config: &Config, address: Address, here: HostId, board: &Board) -> Result<Self> {
        let lease = HostLease(config.settings.host_lease);
        let (mut listener, woken) = (Listener::new(address, here), home.clone());
        let listen = move || {
            loop {
                listener.wait();
                let _ = DaemonCommand::Poke.send(&woken);
                std::thread::sleep(BETWEEN_WAKES);
            }
        };
        threads::spawn("listener", listen)?;
        let born = home.host_id_file().metadata().and_then(|file| file.created()).ok();
        let born =
            born.and_then(|at| at.duration_since(UNIX_EPOCH).ok()).map(|since| Time(0) + Span::from(since));
        let (daemon, place) = (sys::random() as u64, home_identity(home));
        let session = HostSession { daemon, place, born, lease, watched: Span::ZERO };
        let renewals =
            Arc::new(Mutex::new(Renewals { fence: Fence::open(home.state("lease")), lease, last: None }));
        let (shared, place, answers) = (renewals.clone(), session.place.clone(), board.answers());
        let connection = home.board(config, Vec::new())?;
        threads::spawn("extender", move || extend(&shared, connection, &place, &answers))?;
        Ok(Self { session, renewals, watching_since: sys::time_since_boot(), warned: false })
    }

    pub fn reconfigure(&mut self, config: &Config) {
        self.session.lease = HostLease(config.settings.host_lease);
        lock(&self.renewals).lease = self.session.lease;
    }

    /// Brings `host` up to date for a tick that has just begun.
    pub fn update_host(&mut self, host: &mut Host, disruption: Option<Disruption>) {
        let now = sys::time_since_boot();
        let is_slight =
            |it| matches!(it, Disruption::Delay(late) if late <= self.session.lease.renew_every());
        if !disruption.is_none_or(is_slight) {
            self.watching_since = now;
        }
        host.session =
            Some(HostSession { watched: (now - self.watching_since).into(), ..self.session.clone() });
    }

    /// A tick that began no sooner than `began`, since boot, has been committed with `running` workers.
    pub fn ticked(&mut self, renewal: LeaseRenewal, began: Duration, running: bool) {
        self.warned = false;
        if renewal.renewed && lock(&self.renewals).record(began) && running {
            tracing::warn!(
                "this host's lease was not renewed in time, so its keepers have stopped their workers"
            );
        }
    }

    /// A tick has failed.
    pub fn tick_failed(&mut self) {
        let left = Span::from(lock(&self.renewals).fence.time_left());
        if left > Span::ZERO && !std::mem::replace(&mut self.warned, true) {
            let left = left.rounded();
            tracing::warn!("unless the board is back within {left}, this host's workers will be stopped");
        }
    }

    /// How long to wait for the lock of a board that has been found busy.
    pub fn lock_timeout(&self) -> Duration {
        self.session.lease.renew_every().min(Span::seconds(5)).into()
    }

    pub fn fence(&self) -> Fence {
        lock(&self.renewals).fence.clone()
    }
}

/// What the daemon's loop shares with the thread that extends its lease.
struct Renewals {
    fence: Fence,
    lease: HostLease,
    /// The time since boot before which the last renewal had not begun.
    last: Option<Duration>,
}

impl Renewals {
    /// Tells the keepers of a renewal, unless they know of a later one. Returns whether the lease had lapsed.
    fn record(&mut self, began: Duration) -> bool {
        if self.last > Some(began) {
            return false;
        }
        self.last = Some(began);
        self.fence.renew(began, self.lease).unwrap_or_else(|error| {
            tracing::error!("cannot tell the keepers that this host's lease is renewed: {error}");
            false
        })
    }
}

/// Renews the lease while the daemon's tick cannot: that waits for the writers' lock, or is itself long. It does so only
/// while the count of `answers` to the daemon's own connection grows. So a daemon that hangs still loses its lease.
///
/// `board` is a connection for this alone. It stays open, since the commands that queue behind a long write may
/// use up all that the server allows.
fn extend(shared: &Mutex<Renewals>, mut board: Board, place: &str, answers: &AtomicU64) {
    let mut answered = 0;
    loop {
        let step = Duration::from(lock(shared).lease.renew_every());
        // Often enough to follow a lease that is shortened.
        std::thread::sleep((step / 4).min(Duration::from_secs(1)));
        let (began, so_far) = (sys::time_since_boot(), answers.load(Ordering::Relaxed));
        let renewals = lock(shared);
        let is_overdue = renewals.last.is_none_or(|last| began > last + step * 5 / 4);
        let (lease, has_lapsed) = (renewals.lease, renewals.fence.time_left().is_zero());
        drop(renewals);
        // A failure is the loop's to report, which has it too or will renew the lease itself.
        if is_overdue && !has_lapsed && so_far != answered && board.extend_lease(place, lease) == Ok(true) {
            answered = so_far;
            lock(shared).record(began);
        }
    }
}
