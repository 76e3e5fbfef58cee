//! `drover profiles`

use board::{Code, Result, RunLimits};
use serde::Serialize;

use super::status::ProfileStatus;
use crate::output::{cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Profiles {
    /// Exit with 2 if drover.toml or any profile has an error
    #[arg(long)]
    check: bool,
}

/// Of the environment only names are shown, since a value may be private.
#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    status: ProfileStatus,
    #[serde(flatten)]
    limits: Option<&'a RunLimits>,
    description: Option<&'a str>,
    command: Option<Vec<String>>,
    capabilities: &'a [String],
    dir: Option<&'a std::path::Path>,
    env: Vec<&'a String>,
}

impl Profiles {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let statuses = session.read(ProfileStatus::all)?;
        let config = session.open()?.config.clone();
        let entry = |status: ProfileStatus| {
            let profile = config.profiles.get(&status.name);
            Entry {
                status,
                limits: profile.map(|profile| &profile.policy.limits),
                description: profile.and_then(|profile| profile.description.as_deref()),
                command: profile.and_then(|profile| profile.command.as_ref()).map(board::Command::argv),
                capabilities: profile.map_or(&[], |profile| &profile.policy.capabilities),
                dir: profile.and_then(|profile| profile.dir.as_deref()),
                env: profile
                    .iter()
                    .flat_map(|profile| profile.env.keys().chain(&profile.pass_env).chain(&profile.secrets))
                    .collect(),
            }
        };
        let entries: Vec<Entry<'_>> = statuses.into_iter().map(entry).collect();
        let unusable = crate::repositories::problems(&config);
        let problems = [config.problems(), unusable.clone()].concat();
        if session.out.json {
            session.out.value(&entries)?;
            config
                .settings_error
                .iter()
                .chain(&config.misnamed)
                .chain(&unusable)
                .for_each(|problem| session.out.note(problem));
        } else {
            let row = |entry: &Entry<'_>| {
                let runs = config.profiles.get(&entry.status.name).map(|profile| {
                    profile.command.as_ref().map_or("each task's command".into(), ToString::to_string)
                });
                let capabilities = Some(entry.capabilities.join(",")).filter(|all| !all.is_empty());
                let (lease, attempts) = entry.limits.map(|limits| (limits.lease, limits.attempts)).unzip();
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
