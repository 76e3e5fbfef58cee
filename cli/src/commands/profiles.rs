//! `drover profiles`

use ops::board::{Code, Result};
use ops::operations;
use ops::views::roster::ProfileEntry;

use crate::print::output::{cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Profiles {
    /// Exit with 2 if drover.toml or any profile has an error
    #[arg(long)]
    check: bool,
}

impl Profiles {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let entries = session.perform(operations::ListProfiles {})?;
        let config = session.open()?.config.clone();
        let unusable = ops::client::drafts::problems(&config);
        let problems = [config.problems(), unusable.clone()].concat();
        if session.out.json {
            session.out.value(&entries)?;
            config
                .settings_error
                .iter()
                .chain(&config.secrets_file.error)
                .chain(&config.misnamed)
                .chain(&unusable)
                .for_each(|problem| session.out.note(problem));
        } else {
            let row = |entry: &ProfileEntry| {
                let runs = config.profiles.get(&entry.status.name).map(|profile| {
                    profile.command.as_ref().map_or("each task's command".into(), ToString::to_string)
                });
                let runs = runs.or_else(|| entry.limits.as_ref().map(|_| "(on another host)".into()));
                let capabilities = Some(entry.capabilities.join(",")).filter(|all| !all.is_empty());
                let (lease, attempts) =
                    entry.limits.as_ref().map(|limits| (limits.lease, limits.attempts)).unzip();
                let status = &entry.status;
                vec![
                    cell(&status.name),
                    cell(status.standing()),
                    maybe(status.concurrency),
                    maybe(lease),
                    maybe(attempts),
                    maybe(capabilities),
                    maybe(runs),
                ]
            };
            session.out.table(
                &["PROFILE", "STATE", "SEATS", "LEASE", "ATTEMPTS", "CAPABILITIES", "RUNS"],
                entries.iter().map(row),
            )?;
            problems
                .iter()
                .filter(|_| !self.check)
                .try_for_each(|problem| session.out.line(format_args!("\n! {problem}")))?;
        }
        if self.check && !problems.is_empty() {
            Code::InvalidSettings.fail(problems.join("\n"))
        } else {
            Ok(())
        }
    }
}
