//! The version of what a board stores, and when a board of an older one may be migrated.
//!
//! An older daemon would drop the fields that it does not know, and read a new kind of event as damage. So a
//! migration shuts it out, and therefore has to wait until it has gone.

use crate::{Code, Departure, Error, Event, HostId, HostState, Remedy, Result, Time, advice, text};

/// Of a board in either database, and so of a backup.
pub const CURRENT: usize = 2;

/// This release of drover.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The oldest format that has today's tables, and can therefore be used before it is migrated.
pub const OLDEST_USABLE: usize = 1;

const EVENTS_OF_FORMAT_1: &str = "\
    created imported edited waiting ready blocked done review cancelled archived \
    workspace_removed forgotten unblocked retried reassigned commented note_resolved \
    owner_changed claimed started heartbeat submitted released expired failed run_cancelled \
    run_blocked conversation usage verifying verified rejected verify_interrupted result_dropped \
    stopping survivors exited lease_refreshed question proposed answered question_withdrawn \
    parked unparked locked scope_changed unlocked stale_lock_removed effect message_sent \
    message_acknowledged message_expired agent_enrolled agent_retired schedule_added \
    schedule_paused schedule_resumed schedule_removed slot_fired slot_queued slot_skipped paused \
    resumed profile_held hold_lifted idle daemon_started daemon_stopped restored host_joined \
    host_left host_lost host_draining host_resumed host_forgotten";

/// Who opens a shared board, in case it has an older format.
#[derive(Debug, Clone, Default)]
pub struct Opener {
    /// Its home's id and place, unless an older daemon runs there. That host's next daemon is of this release.
    pub upgraded: Option<(HostId, String)>,
    /// Work under way depends on it, so it uses a board that cannot be migrated yet as it is.
    pub cannot_wait: bool,
}

impl Opener {
    /// Whether `host` is this one's home, and not a copy of it whose daemon may be at work.
    pub fn is_own_host(&self, host: &HostState) -> bool {
        let is_here =
            |(id, place): &(HostId, String)| *id == host.id && (*place == host.place || host.gone.is_some());
        self.upgraded.as_ref().is_some_and(is_here)
    }
}

/// Whether a board of this format needs no migration. A newer one is refused.
pub fn is_current(format: usize) -> Result<bool> {
    if format > CURRENT {
        return Code::BoardTooNew.fail(format!(
            "the board has format {format}, and this drover knows up to {CURRENT}; upgrade drover"
        ));
    }
    Ok(format == CURRENT)
}

/// Whether a migration would stop the daemon of `host`, or keep it from coming back for its workers.
pub fn delays_migration(host: &HostState, has_workers: bool, now: Time) -> bool {
    let is_at_work = match host.gone {
        None => true,
        Some(Departure::Stopped) => has_workers,
        Some(Departure::Lost) => false,
    };
    host.format < CURRENT && is_at_work && now < host.lease_expires_at
}

const STOP: Remedy = Remedy::StopDaemon { host: None };
const START: Remedy = Remedy::StartDaemon { host: None };

pub fn older_hosts_refusal(hosts: &[HostState]) -> Error {
    let names: Vec<_> =
        hosts.iter().map(|host| format!("`{}` (drover {})", host.name, host.release())).collect();
    Code::BoardUnavailable.error(advice!(
        "drover {RELEASE} must migrate the board, which would stop the workers of an older host, and the \
         lease of host {} has not run out; install this release there and run `{}` with it, and then `{}` \
         on every host",
        text::list(&names, 10),
        STOP,
        START
    ))
}

/// For a SQLite board, whose daemon is in the same home.
pub fn older_daemon_refusal(pid: u32) -> Error {
    Code::BoardUnavailable.error(advice!(
        "drover {RELEASE} must migrate the board, and the daemon of an older release (pid {pid}) still \
         uses it; run `{}` and `{}`, which leave its workers running",
        STOP,
        START
    ))
}

/// Refuses an event that the daemons of a board that is yet to be migrated would read as damage.
pub fn admit(event: &Event, format: impl FnOnce() -> Result<usize>) -> Result<()> {
    let kind = event.data.kind();
    let is_known = EVENTS_OF_FORMAT_1.split(' ').any(|known| known == kind)
        && !matches!(&event.data, crate::EventData::Failed(ending) if ending.reason == crate::Reason::GaveUp);
    if is_known || is_current(format()?)? {
        return Ok(());
    }
    Code::BoardUnavailable.fail(advice!(
        "this would record `{kind}`, which the older daemon that still uses the board cannot read; finish \
         the upgrade with `{}` and `{}`",
        STOP,
        START
    ))
}
