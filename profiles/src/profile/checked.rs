//! A profile that has been read and checked.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use board::{Base, Command, Name, Policy, Result, limits, text};

use super::written::{ProfileFile, Workspace};
use crate::agent::{Agent, Prices};
use crate::file::{self, resolve};
use crate::{ForgeSettings, Preset, SandboxRules};

const LAND_BATCH: u32 = 8;

/// A profile that has been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub name: Name,
    pub policy: Policy,
    /// `None` if it runs each task's own command.
    pub command: Option<Command>,
    /// If it is a coding agent: what else `command` is given, `args` among it.
    pub agent: Option<Agent>,
    pub prices: Prices,
    pub args: Vec<String>,
    pub description: Option<String>,
    pub instructions: Option<String>,
    pub skills: Vec<PathBuf>,
    /// The folder that it works in, if it names one.
    pub dir: Option<PathBuf>,
    /// Without a `dir`: whether each task gets a folder of its own.
    pub scratch: bool,
    /// It is an agent's, and says neither where to work nor that an empty folder is meant.
    pub lacks_a_place: bool,
    /// What its worktrees are cut from, if not the repository's `HEAD`.
    pub base: Option<String>,
    /// How many of its tasks the merge queue tries together.
    pub land_batch: usize,
    /// It has one just if it lands by pull request.
    pub forge: Option<ForgeSettings>,
    /// A script to run in each new workspace.
    pub setup: Option<String>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub secrets: Vec<String>,
    /// Those of `secrets` without which no worker starts.
    pub required_secrets: Vec<String>,
    /// Those of `secrets` that are its agent's own, and that nothing else gets inside a sandbox.
    pub agent_keys: Vec<String>,
    /// `None` if its runs are not confined.
    pub sandbox: Option<SandboxRules>,
}

impl Profile {
    /// Reads the profile `name` from `text`. Relative paths in it start at `folder`.
    pub fn parse(name: Name, text: &str, folder: &Path) -> Result<Self> {
        let written = file::toml::<ProfileFile>(text)?;
        let (required_secrets, agent_keys) = (written.required_secrets()?, written.agent_keys()?);
        let written = written.with_preset()?;
        let shell = written.preset == Some(Preset::Shell) || name == Name::shell();
        for name in written.env.keys() {
            text::check_variable(name).map_err(|error| file::at_path(text, ["env", name], error.message))?;
        }
        let checked = written
            .check_agent(shell)
            .and_then(|()| written.check(shell))
            .and_then(|()| written.check_delivery())
            .and_then(|()| written.check_forge(shell));
        checked.map_err(|(key, problem)| file::at_key(text, key, problem))?;
        let forge = written.forge.as_ref().map_or(Ok(()), ForgeSettings::check);
        forge.map_err(|(key, problem)| file::at_path(text, ["forge", key], problem))?;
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
        let sandbox = written
            .sandbox()
            .map(|rules| rules.checked(folder))
            .transpose()
            .map_err(|(key, problem)| file::at_key(text, key, problem))?;
        Ok(Self {
            policy: written.policy(&name, shell, text),
            command: written.command(dir.as_deref().unwrap_or(folder)),
            name,
            lacks_a_place: written.agent.is_some() && dir.is_none() && written.workspace.is_none(),
            agent: written.agent,
            prices: written.prices,
            args: written.args,
            description: written.description,
            instructions: written.instructions,
            skills,
            dir,
            scratch: written.workspace == Some(Workspace::Scratch) || !shell,
            base: written.base.as_ref().map(Base::to_string),
            setup: written.setup,
            land_batch: written.land_batch.unwrap_or(LAND_BATCH) as usize,
            forge: written.forge,
            env: written.env,
            pass_env: written.pass_env,
            secrets: written.secrets,
            required_secrets,
            agent_keys,
            sandbox,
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
    pub fn preamble(&self, sandbox: Option<&SandboxRules>) -> Result<String> {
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
        preamble.extend(sandbox.map(SandboxRules::for_a_brief));
        Ok(if preamble.is_empty() { preamble } else { format!("# Profile: {}\n\n{preamble}", self.name) })
    }

    /// The variables whose values are masked: its workers' secrets, and its forge's token.
    pub fn secret_names(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().chain(self.forge.as_ref().map(|forge| &forge.token))
    }

    /// The values of its secrets, in its `env` and in this process's environment.
    pub(crate) fn secret_values(&self) -> impl Iterator<Item = String> {
        self.secret_names()
            .flat_map(|name| std::env::var(name).ok().into_iter().chain(self.env.get(name).cloned()))
    }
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
