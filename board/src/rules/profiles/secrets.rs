//! Holding the profiles whose secrets a daemon lacks.

use std::collections::BTreeMap;

use crate::hold::MissingSecret;
use crate::text::excerpt;
use crate::{HoldCause, Host, Name, ProfileState, Result, Tx, What};

impl Tx<'_> {
    /// Holds exactly these profiles on this host, each for its reason. Only the daemon knows its own
    /// environment, so it says this before every tick's claims.
    pub fn hold_for_secrets(&self, host: &Host, missing: &BTreeMap<Name, String>) -> Result<()> {
        let mut states = self.profile_states()?;
        for name in missing.keys() {
            states.entry(name.clone()).or_insert_with(|| ProfileState::new(name.clone()));
        }
        let place = self.here.map(|_| format!("on host `{}`, ", host.name)).unwrap_or_default();
        for mut state in states.into_values() {
            let reason = missing.get(&state.name).map(|reason| excerpt(&format!("{place}{reason}")));
            let before = state.missing_secret_on(self.here);
            if before == reason.as_deref() {
                continue;
            }
            let what = match reason.clone() {
                Some(reason) => What::ProfileHeld {
                    cause: HoldCause::MissingSecret,
                    reason,
                    until: self.now,
                    renewed: before.is_some(),
                },
                None => What::HoldLifted { reason: format!("{place}no secret is missing any more") },
            };
            state.missing_secrets.retain(|missing| missing.host != self.here);
            state.missing_secrets.extend(reason.map(|reason| MissingSecret { host: self.here, reason }));
            self.put_state(&state)?;
            self.tell_fleet(&Name::drover(), Some(&state.name), what)?;
        }
        Ok(())
    }
}
