//! Pausing the fleet, and its profiles and presets.

use ops::board::{Code, Name, Result, text};
use ops::operations;
use ops::views::roster::ProfileEntry;

use super::one_operation::one_operation;
use crate::print::output::{cell, maybe};
use crate::session::Session;

one_operation! {
    Pause {
        /// The profile to pause [default: the whole fleet]
        profile: Option<Name>,
    }

    Resume {
        /// The profile to resume [default: only end the fleet's pause]
        profile: Option<Name>,
    }
}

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
        let row = |ProfileEntry { status, limits, capabilities, .. }: &ProfileEntry| {
            let runs = match config.profiles.get(&status.name).map(|profile| &profile.command) {
                Some(Some(command)) => cell(command),
                Some(None) => cell("each task's command"),
                None => maybe(limits.as_ref().map(|_| "(on another host)")),
            };
            let capabilities = maybe(Some(capabilities.join(",")).filter(|all| !all.is_empty()));
            let (lease, attempts) = limits.as_ref().map(|limits| (limits.lease, limits.attempts)).unzip();
            let (state, seats) = (cell(status.standing()), maybe(status.concurrency));
            vec![cell(&status.name), state, seats, maybe(lease), maybe(attempts), capabilities, runs]
        };
        let out = &mut session.out;
        if out.json {
            out.value(&entries)?;
            let of_files = config.settings_error.iter().chain(&config.secrets_file.error);
            of_files.chain(&config.misnamed).chain(&unusable).for_each(|problem| out.note(problem));
        } else {
            let headings = ["PROFILE", "STATE", "SEATS", "LEASE", "ATTEMPTS", "CAPABILITIES", "RUNS"];
            out.table(&headings, entries.iter().map(row))?;
            let mut shown = problems.iter().filter(|_| !self.check);
            shown.try_for_each(|problem| out.line(format_args!("\n! {problem}")))?;
        }
        if self.check && !problems.is_empty() {
            return Code::InvalidSettings.fail(problems.join("\n"));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Preset {
    /// The preset to print, as a profile that you can save and change [default: list them]
    name: Option<String>,
}

impl Preset {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let entry = |(name, toml): (ops::profiles::Preset, &'static str)| {
            let agent = toml.lines().next().unwrap_or_default().trim_start_matches("# ");
            PresetEntry { name: name.to_string(), agent, toml }
        };
        let all: Vec<_> = ops::profiles::Preset::agents().map(entry).collect();
        let Some(wanted) = self.name else {
            return session
                .out
                .list(&all, "", &["PRESET", "AGENT"], |it| vec![cell(&it.name), cell(it.agent)]);
        };
        let found = all.iter().find(|preset| preset.name == wanted).ok_or_else(|| {
            let hint = text::suggest(&wanted, all.iter().map(|preset| preset.name.as_str()));
            Code::InvalidInput.error(format!("there is no agent's preset {}; {hint}", text::quote(&wanted)))
        })?;
        session.out.either(found, found.toml.trim_end())
    }
}

#[derive(serde::Serialize)]
struct PresetEntry {
    name: String,
    agent: &'static str,
    toml: &'static str,
}
