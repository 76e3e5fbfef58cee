//! A daemon's place on a shared board: who it says it is, the keepers' fence, and other hosts' wake-ups.

use std::time::{Duration, UNIX_EPOCH};

use board::{Board, Host, HostId, HostLease, HostSession, LeaseRenewal, Result, Span, Time};
use dispatcher::Disruption;
use home::{DaemonCommand, Home, home_identity};
use keeper::fence::{Fence, FenceWriter};
use profiles::Config;
use stores::postgres::{Address, Listener};

use super::extender::Extender;

/// Other hosts wake this one no more often than this, since each tick takes a turn at the board's one lock.
const BETWEEN_WAKES: Duration = Duration::from_millis(10);

pub struct LeaseHolder {
    session: HostSession,
    extender: Extender,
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
        crate::spawn_thread("listener", listen)?;
        let born = home.host_id_file().metadata().and_then(|file| file.created()).ok();
        let born =
            born.and_then(|at| at.duration_since(UNIX_EPOCH).ok()).map(|since| Time(0) + Span::from(since));
        let session = HostSession {
            daemon: sys::random() as u64,
            place: home_identity(home),
            born,
            lease,
            watched: Span::ZERO,
        };
        let writer = FenceWriter::open(home.state("lease"));
        let connection = home.board(config, Vec::new())?;
        let extender = Extender::start(writer, lease, connection, home_identity(home), board.answers())?;
        Ok(Self { session, extender, watching_since: sys::time_since_boot(), warned: false })
    }

    pub fn reconfigure(&mut self, config: &Config) {
        self.session.lease = HostLease(config.settings.host_lease);
        self.extender.renewals().lease = self.session.lease;
    }

    /// Brings `host` up to date for a tick that has just begun.
    pub fn update_host(&mut self, host: &mut Host, disruption: Option<Disruption>) {
        let now = sys::time_since_boot();
        match disruption {
            Some(Disruption::Delay(late)) if late <= self.session.lease.renew_every() => {}
            Some(
                Disruption::Restart | Disruption::Stall | Disruption::Delay(_) | Disruption::ClockStep(_),
            ) => {
                self.watching_since = now;
            }
            None => {}
        }
        host.session =
            Some(HostSession { watched: (now - self.watching_since).into(), ..self.session.clone() });
    }

    /// A tick that began no sooner than `began`, since boot, has been committed with `running` workers.
    pub fn ticked(&mut self, renewal: LeaseRenewal, began: Duration, running: bool) {
        self.warned = false;
        if renewal.renewed && self.extender.renewals().record(began) && running {
            tracing::warn!(
                "this host's lease was not renewed in time, so its keepers have stopped their workers"
            );
        }
    }

    /// A tick has failed.
    pub fn tick_failed(&mut self) {
        let left = Span::from(self.extender.renewals().writer.time_left());
        if left > Span::ZERO && !std::mem::replace(&mut self.warned, true) {
            tracing::warn!(
                "unless the board is back within {}, this host's workers will be stopped",
                left.rounded()
            );
        }
    }

    /// How long to wait for the lock of a board that has been found busy.
    pub fn lock_timeout(&self) -> Duration {
        self.session.lease.renew_every().min(Span::seconds(5)).into()
    }

    pub fn fence(&self) -> Fence {
        self.extender.renewals().writer.fence()
    }
}
