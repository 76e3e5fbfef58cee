//! `drover start`

use ops::board::{Code, Error, Result};
use ops::dispatcher::why::DaemonHealth;
use serde::Deserialize;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Start {}

#[derive(Deserialize)]
struct Refusal {
    error: Error,
}

impl Start {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("start the daemon")?;
        // Only the daemon opens the board, since the last one may have used another.
        let home = session.home()?;
        home.file_system_warning()?.into_iter().for_each(|warning| session.out.note(warning));
        let (pid, said) = ops::admin::start_detached(&[
            "daemon",
            "--detached",
            "--json",
            "--home",
            &home.path().to_string_lossy(),
        ])?;
        if let Ok(Refusal { error }) = serde_json::from_str(&said) {
            return Err(error);
        }
        let sighting = ops::home::find_daemon(&home)?;
        if sighting.pid != Some(pid) {
            return Code::DaemonFailed.fail(format!(
                "the daemon exited as it started; see `drover logs --daemon`. {}",
                said.trim()
            ));
        }
        if let DaemonHealth::Stalled { trouble: Some(trouble), .. } = sighting.health {
            session.out.note(format_args!("it cannot work yet, and keeps trying: {trouble}"));
        }
        home.problems(&home.config()).iter().for_each(|problem| session.out.note(problem));
        session.out.either(
            &serde_json::json!({ "running": true, "pid": pid }),
            format_args!("the daemon is running, as pid {pid}"),
        )
    }
}
