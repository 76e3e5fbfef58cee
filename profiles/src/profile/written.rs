//! A profile as its file has it, and the defaults for what the file leaves unsaid.

use std::collections::BTreeMap;
use std::path::Path;

use board::{Base, Command, Delivery, LandMethod, Name, Policy, RenewOn, Result, RunLimits, Span, text};
use serde::Deserialize;

use crate::agent::{Agent, Prices};
use crate::file::{self, resolve};
use crate::sandbox::SandboxKey;
use crate::size::Bytes;
use crate::{ForgeSettings, Preset, SandboxRules};

const TRIP_AFTER: u32 = 5;

/// A profile as it is written.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProfileFile {
    pub command: Option<Command>,
    pub preset: Option<Preset>,
    pub agent: Option<Agent>,
    #[serde(deserialize_with = "board::one_or_many")]
    pub model: Option<Vec<String>>,
    pub prices: Prices,
    pub args: Vec<String>,
    pub description: Option<String>,
    pub instructions: Option<String>,
    pub skills: Vec<String>,
    pub capabilities: Vec<String>,
    pub concurrency: Option<u32>,
    pub lease: Option<Span>,
    pub renew_on: Option<RenewOn>,
    pub timeout: Option<Span>,
    pub attempts: Option<u32>,
    pub backoff: Option<Span>,
    pub cooldown: Option<Span>,
    pub exit_grace: Option<Span>,
    pub kill_grace: Option<Span>,
    pub require_submit: Option<bool>,
    pub dir: Option<String>,
    pub workspace: Option<Workspace>,
    pub base: Option<Base>,
    pub setup: Option<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub secrets: Vec<String>,
    pub may_publish_to: Option<Vec<Name>>,
    pub verify: Option<String>,
    pub verify_timeout: Option<Span>,
    #[serde(deserialize_with = "board::one_or_many")]
    pub review: Option<Vec<Name>>,
    pub review_rounds: Option<u32>,
    pub review_limit: Option<u32>,
    pub land: Option<LandMethod>,
    pub land_batch: Option<u32>,
    pub remote: Option<String>,
    pub forge: Option<ForgeSettings>,
    pub pools: Vec<Name>,
    pub fallback: Option<Name>,
    pub trip_after: Option<u32>,
    pub memory_limit: Option<Bytes>,
    pub cpu_limit: Option<f64>,
    pub process_limit: Option<u32>,
    pub sandbox: Option<SandboxKey>,
    pub budget: board::Budget,
}

impl ProfileFile {
    /// The secrets that it lists itself. A preset's keys are alternatives, to each other and to a login, and
    /// they stay so in a profile that is a copy of a preset.
    pub(super) fn required_secrets(&self) -> Result<Vec<String>> {
        let mut required = self.secrets.clone();
        if self.preset.is_none() && self.agent.is_some() {
            for (_, text) in Preset::agents() {
                let keys = file::toml::<Self>(text)?.secrets;
                required.retain(|name| !keys.contains(name));
            }
        }
        Ok(required)
    }

    /// The keys that its agent's preset lists, or that it has as a copy of one.
    pub(super) fn agent_keys(&self) -> Result<Vec<String>> {
        if let Some(text) = self.preset.and_then(Preset::text) {
            return Ok(file::toml::<Self>(text)?.secrets);
        }
        let required = self.required_secrets()?;
        Ok(self.secrets.iter().filter(|name| !required.contains(name)).cloned().collect())
    }

    /// An agent is confined unless its profile says otherwise.
    pub(super) fn sandbox(&self) -> Option<SandboxRules> {
        let is_a_presets = self
            .agent
            .as_ref()
            .is_some_and(|agent| agent.sandbox != Default::default() || agent.speaks_acp());
        self.sandbox
            .as_ref()
            .map_or(is_a_presets.then(SandboxRules::default), |SandboxKey(rules)| rules.clone())
    }

    /// This, with an agent's preset for what it leaves unsaid. These are the keys that a preset may set.
    pub(super) fn with_preset(self) -> Result<Self> {
        let Some(text) = self.preset.and_then(Preset::text) else { return Ok(self) };
        let mut preset: Self = file::toml(text)?;
        if let Some((Preset::Acp, agent)) = self.preset.zip(preset.agent.as_mut()) {
            let known = self.own_preset()?.unwrap_or_default();
            agent.adopt(known.agent.unwrap_or_default(), &self.env);
            preset.pass_env = known.pass_env;
        }
        Ok(Self {
            command: self.command.or(preset.command),
            require_submit: self.require_submit.or(preset.require_submit),
            renew_on: self.renew_on.or(preset.renew_on),
            lease: self.lease.or(preset.lease),
            secrets: [preset.secrets, self.secrets].concat(),
            pass_env: [preset.pass_env, self.pass_env].concat(),
            agent: preset.agent.map(|agent| self.agent.unwrap_or_default().over(agent)),
            ..self
        })
    }

    /// The preset that runs the same program as its `command`.
    fn own_preset(&self) -> Result<Option<Self>> {
        let program = |profile: &Self| {
            Some(Path::new(profile.command.as_ref()?.argv().first()?).file_name()?.to_owned())
        };
        let presets =
            Preset::agents().map(|(_, text)| file::toml::<Self>(text)).collect::<Result<Vec<_>>>()?;
        Ok(presets.into_iter().find(|preset| program(preset).is_some_and(|name| Some(name) == program(self))))
    }

    pub(super) fn policy(&self, name: &Name, shell: bool, text: &str) -> Policy {
        let (usual, sandbox) = (RunLimits::default(), self.sandbox().is_some());
        let cpus = || std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32);
        Policy {
            capabilities: self.capabilities.clone(),
            worktree: self.workspace == Some(Workspace::Worktree),
            concurrency: self.concurrency.unwrap_or_else(|| if shell { cpus() } else { 1 }),
            per_host: shell && self.concurrency.is_none(),
            may_publish_to: self
                .may_publish_to
                .clone()
                .or_else(|| (!shell || sandbox).then(|| vec![name.clone()])),
            limits: RunLimits {
                shell,
                lease: self.lease.unwrap_or(usual.lease),
                renew_on: self.renew_on.unwrap_or(if shell { RenewOn::Alive } else { usual.renew_on }),
                timeout: self.timeout,
                attempts: self.attempts.unwrap_or(if shell { 1 } else { usual.attempts }),
                backoff: self.backoff.unwrap_or(usual.backoff),
                cooldown: self.cooldown.unwrap_or(usual.cooldown),
                exit_grace: self.exit_grace.unwrap_or(usual.exit_grace),
                kill_grace: self.kill_grace.unwrap_or(usual.kill_grace),
                require_submit: self.require_submit.unwrap_or(usual.require_submit),
                memory_limit: self.memory_limit.map(|Bytes(limit)| limit),
                cpu_limit: self.cpu_limit,
                process_limit: self.process_limit,
                sandbox,
                verify: None,
                service: false,
            },
            service_backoff: self.backoff,
            sets_up: self.setup.is_some(),
            takes_a_model: self.agent.as_ref().is_some_and(|agent| agent.takes("model")),
            models: self.model.clone().unwrap_or_default(),
            pools: self.pools.clone(),
            budget: self.budget,
            fallback: self.fallback.clone(),
            trip_after: self.trip_after.or((!shell).then_some(TRIP_AFTER)).filter(|&tasks| tasks > 0),
            verify: self.verify.clone(),
            verify_timeout: self.verify_timeout,
            delivery: Delivery {
                review: self.review.clone().unwrap_or_default(),
                review_rounds: self.review_rounds.unwrap_or(Delivery::default().review_rounds),
                land: self.land,
                remote: self.remote.clone(),
            },
            review_limit: self.review_limit,
            revision: text::digest(text.as_bytes()),
        }
    }

    /// A scratch folder starts empty, so a program's relative path starts at `base` instead.
    pub(super) fn command(&self, base: &Path) -> Option<Command> {
        let Some(Command::Argv(argv)) = &self.command else { return self.command.clone() };
        let mut argv = [argv.as_slice(), if self.agent.is_some() { &[] } else { &self.args }].concat();
        if argv[0].contains('/') {
            argv[0] = resolve(base, &argv[0]).to_string_lossy().into_owned();
        }
        Some(Command::Argv(argv))
    }
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Workspace {
    Dir,
    Scratch,
    Worktree,
}
