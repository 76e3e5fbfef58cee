//! What a profile may not say. Each refusal names the key at fault.

use board::{Base, Command, LandMethod, Name, Result, Span, limits, text};

use super::written::{ProfileFile, Workspace};
use crate::agent::Agent;
use crate::size::Bytes;

/// Each of the tasks is remembered.
const LONGEST_STREAK: u32 = 1000;
const LARGEST_BATCH: u32 = 256;
const FEWEST_PROCESSES: u32 = 16;
const MOST_REVIEWERS: usize = 10;

impl ProfileFile {
    pub(super) fn check_agent(&self, shell: bool) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        if let Some(models) = &self.model {
            if !self.agent.as_ref().is_some_and(|agent| agent.takes("model")) {
                return refuse("model", "`model` needs an agent's `preset`, or {{model}} under [agent]");
            }
            if models.is_empty() {
                return refuse("model", "`model` is a name, or a list of them to try in turn");
            }
            models
                .iter()
                .try_for_each(|name| text::check_model(name))
                .map_err(|error| ("model", error.message))?;
        }
        if !self.prices.is_empty() && !self.agent.as_ref().is_some_and(Agent::can_be_priced) {
            return refuse(
                "prices",
                "`prices` are for an agent that counts tokens and gives no cost, such as Codex or Gemini CLI",
            );
        }
        let Some(agent) = &self.agent else { return Ok(()) };
        if shell {
            return refuse(
                "preset",
                "a shell profile runs each task's own command, so it cannot be an agent",
            );
        }
        if let Some(Command::Script(_)) = self.command {
            return refuse("command", "an agent's `command` is an array, such as [\"/opt/bin/codex\"]");
        }
        self.check_budget(agent).map_err(|problem| ("budget", problem.to_owned()))?;
        match self.env.keys().find(|name| agent.env.contains_key(*name)) {
            Some(name) => {
                refuse("env", &format!("the agent's set-up uses {name}; change it under [agent.env]"))
            }
            None => agent.check(),
        }
    }

    /// Refuses a budget that would stop nothing.
    fn check_budget(&self, agent: &Agent) -> Result<(), &'static str> {
        let board::Budget { run, task, day } = self.budget;
        let caps = || [run, task, day].into_iter().filter(|cap| cap.usd.is_some() || cap.tokens.is_some());
        let in_dollars = |cap: &board::Cap| cap.tokens.is_none() && self.prices.is_empty();
        if agent.hides_cost() && caps().any(|cap| in_dollars(&cap)) {
            return Err(match agent.can_be_priced() {
                true => {
                    "this agent reports no cost, so a budget in `usd` alone would never stop it; give `tokens`, or its `prices`"
                }
                false => {
                    "this agent reports no cost, so a budget in `usd` alone would never stop it; give `tokens`"
                }
            });
        }
        if self.timeout.is_none() && caps().any(|cap| agent.reports_late(in_dollars(&cap))) {
            return Err(
                "this agent may report what it spends only at its end, when no budget can stop it; give the profile a `timeout` too",
            );
        }
        Ok(())
    }

    pub(super) fn check_delivery(&self) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        let reviewers = self.review.as_deref().unwrap_or_default();
        if reviewers.len() > MOST_REVIEWERS {
            return refuse("review", &format!("a result can have at most {MOST_REVIEWERS} reviewers"));
        }
        if let Some(name) = reviewers.iter().find(|name| [Name::drover(), Name::shell()].contains(name)) {
            return refuse(
                "review",
                &format!("`{name}` cannot review; name a profile that has a command, or \"operator\""),
            );
        }
        if self.review_limit == Some(0) {
            return refuse("review_limit", "`review_limit` must be at least 1");
        }
        if self.land_batch.is_some_and(|tasks| !(1..=LARGEST_BATCH).contains(&tasks)) {
            return refuse("land_batch", &format!("`land_batch` must be from 1 to {LARGEST_BATCH}"));
        }
        for (key, is_set) in [("land", self.land.is_some()), ("remote", self.remote.is_some())] {
            if is_set && self.workspace != Some(Workspace::Worktree) {
                return refuse(key, &format!("`{key}` is for workspace = \"worktree\""));
            }
            if is_set && self.base.is_none() {
                return refuse(
                    key,
                    &format!(
                        "`{key}` needs a `base`: the branch that the work is for, such as base = \"main\""
                    ),
                );
            }
        }
        let is_a_name = |remote: &str| {
            remote.starts_with(char::is_alphanumeric)
                && remote.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
        };
        if self.remote.as_deref().is_some_and(|remote| !is_a_name(remote)) {
            return refuse(
                "remote",
                "`remote` is the name of one of the repository's remotes, such as \"origin\", and not a URL",
            );
        }
        Ok(())
    }

    pub(super) fn check_forge(&self, shell: bool) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        let forge = match (&self.forge, self.land == Some(LandMethod::Pr)) {
            (None, false) => return Ok(()),
            (None, true) => {
                return refuse(
                    "land",
                    "land = \"pr\" needs a [forge] with a `token`, such as token = \"FORGE_TOKEN\"",
                );
            }
            (Some(_), false) => return refuse("forge", "[forge] is for land = \"pr\""),
            (Some(forge), true) => forge,
        };
        if self.remote.is_none() {
            return refuse(
                "land",
                "land = \"pr\" needs the `remote` to push to, such as remote = \"origin\"",
            );
        }
        if shell && forge.issues.is_some() {
            return refuse(
                "forge",
                "an issue's text is never run as a command, so a shell profile cannot take `issues`",
            );
        }
        let token = &forge.token;
        let given = [
            ("secrets", self.secrets.contains(token)),
            ("pass_env", self.pass_env.contains(token)),
            ("env", self.env.contains_key(token)),
        ];
        match given.into_iter().find(|(_, has_it)| *has_it) {
            Some((key, _)) => refuse(
                key,
                &format!("{token} is the forge's token, which no worker gets; give it only in secrets.env"),
            ),
            None => Ok(()),
        }
    }

    /// The key at fault, and what is wrong with it.
    pub(super) fn check(&self, shell: bool) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        match &self.command {
            Some(_) if shell => {
                return refuse(
                    "command",
                    "a shell profile runs each task's own command, so it takes no `command`",
                );
            }
            None if self.preset == Some(crate::Preset::Acp) => {
                return refuse(
                    "preset",
                    "the preset `acp` needs the agent's `command`, such as [\"gemini\", \"--acp\"]",
                );
            }
            None if !shell => {
                return refuse(
                    "command",
                    "a profile needs a `command` or a `preset`, such as command = [\"./worker.sh\"]",
                );
            }
            Some(command) if command.is_blank() => return refuse("command", "the command is empty"),
            Some(Command::Script(_)) | None if !self.args.is_empty() => {
                return refuse("args", "`args` are added to a `command` that is an array");
            }
            Some(_) | None => {}
        }
        let argv = self.command.as_ref().map(Command::argv).unwrap_or_default();
        for (key, words) in
            [("command", &argv), ("args", &self.args), ("env", &self.env.values().cloned().collect())]
        {
            if words.iter().any(|word| word.contains('\0')) {
                return refuse(key, "no program can be given a NUL character");
            }
        }
        if self.verify.as_ref().is_some_and(|verify| verify.trim().is_empty() || verify.contains('\0')) {
            return refuse("verify", "`verify` must be a shell command");
        }
        if self.memory_limit.is_some_and(|Bytes(limit)| limit < 1 << 20) {
            return refuse(
                "memory_limit",
                "no process is that small: a bare number is bytes, so write it as \"2GiB\" or \"512MB\"",
            );
        }
        if self.cpu_limit.is_some_and(|cpus| !(0.01..=100_000.0).contains(&cpus)) {
            return refuse(
                "cpu_limit",
                "`cpu_limit` is a number of CPUs, such as 2 or 0.5, and at least 0.01",
            );
        }
        if self.process_limit.is_some_and(|most| !(FEWEST_PROCESSES..=4_000_000).contains(&most)) {
            return refuse(
                "process_limit",
                &format!(
                    "`process_limit` must be from {FEWEST_PROCESSES} to 4000000; threads count, and so do drover's own"
                ),
            );
        }
        if self.trip_after > Some(LONGEST_STREAK) {
            return refuse(
                "trip_after",
                &format!("`trip_after` is at most {LONGEST_STREAK}; 0 turns it off"),
            );
        }
        for (key, count) in [("concurrency", self.concurrency), ("attempts", self.attempts)] {
            if count == Some(0) {
                return refuse(key, &format!("`{key}` must be at least 1"));
            }
        }
        for (key, span) in [
            ("lease", self.lease),
            ("timeout", self.timeout),
            ("cooldown", self.cooldown),
            ("verify_timeout", self.verify_timeout),
        ] {
            if span == Some(Span::ZERO) {
                return refuse(key, &format!("`{key}` must be longer than zero"));
            }
        }
        for (key, names) in [("pass_env", &self.pass_env), ("secrets", &self.secrets)] {
            names
                .iter()
                .try_for_each(|name| text::check_variable(name))
                .map_err(|error| (key, error.message))?;
        }
        let worktree = self.workspace == Some(Workspace::Worktree);
        match &self.base {
            Some(_) if !worktree => return refuse("base", "`base` is for workspace = \"worktree\""),
            Some(Base::Task(_)) => {
                return refuse("base", "only a task can start from another: give it `--base task:ID`");
            }
            Some(Base::Ref(_)) | None => {}
        }
        let scratch = self.workspace == Some(Workspace::Scratch) || (!shell && self.dir.is_none());
        match &self.setup {
            Some(_) if !worktree && !scratch => {
                return refuse(
                    "setup",
                    "`setup` runs in a new workspace, so it needs workspace = \"scratch\" or \"worktree\"",
                );
            }
            Some(setup) if setup.trim().is_empty() || setup.contains('\0') => {
                return refuse("setup", "`setup` must be a shell command");
            }
            Some(setup) => limits::ARGUMENT.check(setup.len()).map_err(|error| ("setup", error.message))?,
            None => {}
        }
        match (self.workspace, &self.dir) {
            (Some(Workspace::Worktree), None) => {
                refuse("workspace", "workspace = \"worktree\" needs a `dir`: the git repository")
            }
            (Some(Workspace::Dir), None) => refuse("workspace", "workspace = \"dir\" needs a `dir`"),
            (Some(Workspace::Scratch), Some(_)) => {
                refuse("dir", "a scratch workspace has no `dir`; remove one of the two")
            }
            (Some(Workspace::Dir | Workspace::Scratch | Workspace::Worktree) | None, _) => Ok(()),
        }
    }
}
