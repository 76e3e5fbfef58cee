//! Connections that a run's sandbox refused.

use crate::rules::messages;
use crate::{Denial, EventData, Name, Result, Run, WriteTx, limits, text};

/// Notes those of `hosts` that are new for `run`, which the caller stores. The operator hears of each once for a profile.
pub fn note_denials(tx: &WriteTx, run: &mut Run, hosts: &[String]) -> Result<()> {
    for host in hosts.iter().map(|host| text::line(&tx.environment.mask(host), 300)) {
        if run.usage.denied.len() >= limits::DENIALS.most
            || run.usage.denied.iter().any(|known| known.host == host)
        {
            continue;
        }
        let denial = Denial { host: host.clone(), profile: tx.fleet.confining_profile(run).clone() };
        tx.emit_run(
            &Name::drover(),
            run,
            EventData::NetworkDenied { host: host.clone(), profile: denial.profile.clone() },
        )?;
        let mut state = tx.profile_state(&denial.profile)?;
        if !state.denied.contains(&host) {
            messages::tell_the_operator(
                tx,
                &format!("the sandbox of task {} refused a connection to {host}; {}", run.task, denial.fix()),
            )?;
            state.denied.push(host);
            state.denied.drain(..state.denied.len().saturating_sub(limits::DENIALS.most));
            tx.put_profile_state(&state)?;
        }
        run.usage.denied.push(denial);
    }
    Ok(())
}
