//! Holding the profiles whose secrets a daemon lacks.

use std::collections::BTreeMap;

use crate::text::excerpt;
use crate::{EventData, HoldCause, Host, MissingSecret, Name, ProfileState, Result, WriteTx};

/// Holds exactly these profiles on this host, each for its reason. Only the daemon knows its own
/// environment, so it says this before it claims anything.
pub fn hold_for_secrets(tx: &WriteTx, host: &Host, missing: &BTreeMap<Name, String>) -> Result<()> {
    let mut states = tx.profile_states()?;
    for name in missing.keys() {
        states.entry(name.clone()).or_insert_with(|| ProfileState::new(name.clone()));
    }
    let place = tx.here.map(|_| format!("on host `{}`, ", host.name)).unwrap_or_default();
    for mut state in states.into_values() {
        let reason = missing.get(&state.name).map(|reason| excerpt(&format!("{place}{reason}")));
        let before = state.missing_secret_on(tx.here);
        if before == reason.as_deref() {
            continue;
        }
        let what = match reason.clone() {
            Some(reason) => EventData::ProfileHeld {
                cause: HoldCause::MissingSecret,
                reason,
                until: tx.now,
                renewed: before.is_some(),
            },
            None => EventData::HoldLifted { reason: format!("{place}no secret is missing any more") },
        };
        state.missing_secrets.retain(|missing| missing.host != tx.here);
        state.missing_secrets.extend(reason.map(|reason| MissingSecret { host: tx.here, reason }));
        tx.put_profile_state(&state)?;
        tx.emit_fleet(&Name::drover(), Some(&state.name), what)?;
    }
    Ok(())
}
