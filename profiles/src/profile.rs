//! One profile: what a kind of worker runs, where, and within which limits.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use board::{Base, Command, Name, Policy, RenewOn, Result, RunLimits, Span, limits, text};
use serde::Deserialize;

use crate::agent::Agent;
use crate::size::Bytes;
use crate::{Preset, file};

const TRIP_AFTER: u32 = 5;
/// Each of the tasks is remembered.
const LONGEST_STREAK: u32 = 1000;

/// A profile that has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub name: Name,
    pub policy: Policy,
    /// `None` if it runs each task's own command.
    pub command: Option<Command>,
    /// If it is a coding agent: what else `command` is given, `model` and `args` among it.
    pub agent: Option<Agent>,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub description: Option<String>,
    pub instructions: Option<String>,
    pub skills: Vec<PathBuf>,
    /// The folder that it works in, if it names one.
    pub dir: Option<PathBuf>,
    /// Without a `dir`: whether each task gets a folder of its own.
    pub scratch: bool,
    /// What its worktrees are cut from, if not the repository's `HEAD`.
    pub base: Option<String>,
    /// A script to run in each new workspace.
    pub setup: Option<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub secrets: Vec<String>,
}

/// A profile as it is written.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Written {
    command: Option<Command>,
    preset: Option<Preset>,
    agent: Option<Agent>,
    model: Option<String>,
    args: Vec<String>,
    description: Option<String>,
    instructions: Option<String>,
    skills: Vec<String>,
    capabilities: Vec<String>,
    concurrency: Option<u32>,
    lease: Option<Span>,
    renew_on: Option<RenewOn>,
    timeout: Option<Span>,
    attempts: Option<u32>,
    backoff: Option<Span>,
    cooldown: Option<Span>,
    exit_grace: Option<Span>,
    kill_grace: Option<Span>,
    require_submit: Option<bool>,
    dir: Option<String>,
    workspace: Option<Workspace>,
    base: Option<Base>,
    setup: Option<String>,
    env: BTreeMap<String, String>,
    pass_env: Vec<String>,
    secrets: Vec<String>,
    may_publish_to: Option<Vec<Name>>,
    verify: Option<String>,
    verify_timeout: Option<Span>,
    pools: Vec<Name>,
    fallback: Option<Name>,
    trip_after: Option<u32>,
    memory_limit: Option<Bytes>,
    budget: board::Budget,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Workspace {
    Dir,
    Scratch,
    Worktree,
}

impl Profile {
    /// Reads the profile `name` from `text`. Relative paths in it start at `folder`.
    pub fn parse(name: Name, text: &str, folder: &Path) -> Result<Self> {
        let written = file::toml::<Written>(text)?.over_its_preset()?;
        let shell = written.preset == Some(Preset::Shell) || name == Name::shell();
        let checked = written.check_agent(shell).and_then(|()| written.check(shell));
        checked.map_err(|(key, problem)| file::at_key(text, key, problem))?;
        if written.fallback.as_ref() == Some(&name) {
            return Err(file::at_key(text, "fallback", "a profile cannot stand in for itself"));
        }
        let dir = written.dir.as_deref().map(|dir| resolve(folder, dir));
        if let Some(dir) = dir.as_ref().filter(|_| written.workspace == Some(Workspace::Worktree)) {
            check_repository(dir).map_err(|problem| file::at_key(text, "dir", problem))?;
        }
        let skills: Vec<PathBuf> = written.skills.iter().map(|skill| resolve(folder, skill)).collect();
        if let Some(missing) = skills.iter().find(|skill| !skill_file(skill).is_file()) {
            return Err(file::at_key(
                text,
                "skills",
                format!("there is no skill file {}", skill_file(missing).display()),
            ));
        }
        Ok(Self {
            policy: written.policy(&name, shell, text),
            command: written.command(dir.as_deref().unwrap_or(folder)),
            name,
            agent: written.agent,
            model: written.model,
            args: written.args,
            description: written.description,
            instructions: written.instructions,
            skills,
            dir,
            scratch: written.workspace == Some(Workspace::Scratch) || !shell,
            base: written.base.as_ref().map(Base::to_string),
            setup: written.setup,
            env: written.env,
            pass_env: written.pass_env,
            secrets: written.secrets,
        })
    }

    /// Refuses a profile that names a pool which is not among `pools`. Running it unlimited would be a guess.
    pub(crate) fn within(self, pools: &BTreeMap<Name, u32>, text: &str) -> Result<Self> {
        let Some(pool) = self.policy.pools.iter().find(|pool| !pools.contains_key(pool)) else {
            return Ok(self);
        };
        let hint = if pools.is_empty() {
            format!("add `{pool} = SEATS` there")
        } else {
            text::suggest(pool.as_str(), pools.keys().map(Name::as_str))
        };
        Err(file::at_key(
            text,
            "pools",
            format!("there is no pool `{pool}` under [pools] in drover.toml; {hint}"),
        ))
    }

    /// What heads each of its briefs. The skills are read afresh each time.
    pub fn preamble(&self) -> Result<String> {
        let mut preamble = String::new();
        for part in [&self.description, &self.instructions].into_iter().flatten() {
            let _ = write!(preamble, "{}\n\n", part.trim());
        }
        for skill in &self.skills {
            let content = file::read(&skill_file(skill), limits::SETTINGS_FILE)?;
            let _ = write!(preamble, "## Skill: {}\n\n{}\n\n", skill.display(), content.trim());
        }
        if let Some(agent) = self.agent.as_ref().filter(|agent| !agent.discipline().trim().is_empty()) {
            let _ = write!(preamble, "{}\n\n", agent.discipline().trim());
        }
        Ok(if preamble.is_empty() { preamble } else { format!("# Profile: {}\n\n{preamble}", self.name) })
    }

    /// The values of its secrets, as far as this process knows them.
    pub fn secret_values(&self) -> impl Iterator<Item = String> {
        self.secrets
            .iter()
            .flat_map(|name| std::env::var(name).ok().into_iter().chain(self.env.get(name).cloned()))
    }
}

impl Written {
    /// This, with an agent's preset for what it leaves unsaid. These are the keys that a preset may set.
    fn over_its_preset(self) -> Result<Self> {
        let Some(text) = self.preset.and_then(Preset::text) else { return Ok(self) };
        let preset: Self = file::toml(text)?;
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

    fn check_agent(&self, shell: bool) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        if let Some(model) = &self.model {
            if !self.agent.as_ref().is_some_and(|agent| agent.takes("model")) {
                return refuse("model", "`model` needs an agent's `preset`, or {{model}} under [agent]");
            }
            if model.trim().is_empty() || model.starts_with('-') || model.contains(char::is_control) {
                return refuse("model", &format!("{} is not a model's name", text::quote(model)));
            }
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
        let board::Budget { run, task, day } = self.budget;
        if agent.hides_cost() && [run, task, day].iter().any(|cap| cap.usd.is_some() && cap.tokens.is_none())
        {
            return refuse(
                "budget",
                "this agent reports no cost, so a budget in `usd` alone would never stop it; give `tokens`",
            );
        }
        match self.env.keys().find(|name| agent.env.contains_key(*name)) {
            Some(name) => {
                refuse("env", &format!("the agent's set-up uses {name}; change it under [agent.env]"))
            }
            None => agent.check(),
        }
    }

    /// The key at fault, and what is wrong with it.
    fn check(&self, shell: bool) -> Result<(), (&'static str, String)> {
        let refuse = |key, problem: &str| Err((key, problem.to_owned()));
        match &self.command {
            Some(_) if shell => {
                return refuse(
                    "command",
                    "a shell profile runs each task's own command, so it takes no `command`",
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
        for (key, names) in [
            ("env", &self.env.keys().cloned().collect()),
            ("pass_env", &self.pass_env),
            ("secrets", &self.secrets),
        ] {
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

    fn policy(&self, name: &Name, shell: bool, text: &str) -> Policy {
        let usual = RunLimits::default();
        let cpus = || std::thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32);
        Policy {
            capabilities: self.capabilities.clone(),
            worktree: self.workspace == Some(Workspace::Worktree),
            concurrency: self.concurrency.unwrap_or_else(|| if shell { cpus() } else { 1 }),
            per_host: shell && self.concurrency.is_none(),
            may_publish_to: self.may_publish_to.clone().or_else(|| (!shell).then(|| vec![name.clone()])),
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
                verify: None,
            },
            pools: self.pools.clone(),
            budget: self.budget,
            fallback: self.fallback.clone(),
            trip_after: self.trip_after.or((!shell).then_some(TRIP_AFTER)).filter(|&tasks| tasks > 0),
            verify: self.verify.clone(),
            verify_timeout: self.verify_timeout,
            revision: text::digest(text.as_bytes()),
        }
    }

    /// A scratch folder starts empty, so a program's relative path starts at `base` instead.
    fn command(&self, base: &Path) -> Option<Command> {
        let Some(Command::Argv(argv)) = &self.command else { return self.command.clone() };
        let mut argv = [argv.as_slice(), if self.agent.is_some() { &[] } else { &self.args }].concat();
        if argv[0].contains('/') {
            argv[0] = resolve(base, &argv[0]).to_string_lossy().into_owned();
        }
        Some(Command::Argv(argv))
    }
}

/// `path` from `base`, with `~` for the user's home.
fn resolve(base: &Path, path: &str) -> PathBuf {
    let from_home =
        Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    from_home.unwrap_or_else(|| base.join(path)).components().collect()
}

/// Every command reads the profiles, so this looks for git's files and does not start git.
fn check_repository(dir: &Path) -> Result<(), String> {
    let bare = || dir.join("HEAD").is_file() && dir.join("objects").is_dir();
    match dir.ancestors().find(|folder| folder.join(".git").exists()) {
        Some(top) if top == dir => Ok(()),
        _ if bare() => Ok(()),
        _ if !dir.is_dir() => Err(format!("there is no folder {}", dir.display())),
        Some(top) => {
            Err(format!("{} is not the top of a git repository; {} is", dir.display(), top.display()))
        }
        None => Err(format!("{} is not a git repository; `git init` makes one", dir.display())),
    }
}

/// A skill is a file, or a folder with a SKILL.md.
fn skill_file(skill: &Path) -> PathBuf {
    if skill.is_dir() { skill.join("SKILL.md") } else { skill.to_owned() }
}
