//! `drover brief`

use board::{Name, Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Brief {
    /// The task [default: this run's own]
    id: Option<TaskId>,
}

impl Brief {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let id = session.task_or_own(self.id)?;
        let (brief, profile) = session.read(|tx| {
            let task = tx.task(id)?;
            let routed = || tx.fleet.takers(&task.route()).ok()?.first().map(|&name| name.clone());
            let profile: Option<Name> = if task.open.is_empty() { routed() } else { task.worker.clone() };
            Ok((tx.brief(&task, profile.as_ref())?, profile))
        })?;
        let config = &session.open()?.config;
        let preamble = profile
            .and_then(|name| config.profiles.get(&name))
            .map(|profile| profile.preamble())
            .transpose()?;
        let brief = preamble.unwrap_or_default() + &brief;
        session.out.either(&serde_json::json!({ "task": id, "brief": brief }), brief.trim_end())
    }
}
