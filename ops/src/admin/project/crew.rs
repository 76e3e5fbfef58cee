//! The two profiles themselves.

use std::path::{Path, PathBuf};

use board::{Code, Name, Result, text};
use home::Home;
use profiles::{NetworkRule, Preset, Profile};
use serde::Serialize;
use workspaces::git::CommittedFiles;

use super::commands;
use super::registries::Registries;

#[derive(Serialize)]
pub struct Crew {
    pub repository: PathBuf,
    pub base: String,
    pub coder: Name,
    pub reviewer: Name,
    pub setup: Option<String>,
    pub verify: Option<String>,
    pub network: Vec<String>,
    /// The tools whose registries could not be found.
    pub unknown_registries: Vec<&'static str>,
    /// Each profile's path in the home, and its text.
    #[serde(skip)]
    pub files: Vec<(String, String)>,
}

impl Crew {
    /// For the repository that `dir` is in. A `setup` or `verify` that is given replaces the proposal, and a blank one means none.
    pub fn propose(
        home: &Home,
        dir: &Path,
        agent: &str,
        setup: Option<String>,
        verify: Option<String>,
    ) -> Result<Self> {
        let agents = || {
            Preset::agents()
                .map(|(preset, _)| preset)
                .filter(|&preset| preset != Preset::Acp)
                .map(|it| it.to_string())
        };
        if !agents().any(|name| name == agent) {
            let hint = text::suggest(agent, agents().collect::<Vec<_>>().iter().map(String::as_str));
            return Code::InvalidInput.fail(format!(
                "`--agent` takes a preset that has a program of its own, not {}; {hint}",
                text::quote(agent)
            ));
        }
        let (repository, mut registries) = (CommittedFiles::around(dir)?, Registries::default());
        let usual = commands::of(&repository);
        usual.iter().for_each(|found| registries.add(&repository, found.ecosystem));
        let all = |part: fn(&commands::Commands) -> Option<String>| {
            usual.iter().filter_map(part).reduce(|one, next| one + " && " + &next)
        };
        let given = |script: &String| !script.trim().is_empty();
        let (coder, reviewer) = names(home, &repository.top)?;
        let host = |rule: &NetworkRule| rule.to_string().trim_end_matches(":443").to_owned();
        let mut crew = Self {
            setup: setup.or_else(|| all(|it| it.setup.clone())).filter(given),
            verify: verify
                .or_else(|| all(|it| it.verify.clone()))
                .or_else(|| commands::make_test(&repository))
                .filter(given),
            repository: repository.top,
            base: repository.branch,
            coder,
            reviewer,
            network: registries.hosts.iter().map(host).collect(),
            unknown_registries: registries.unknown.clone(),
            files: Vec::new(),
        };
        for (name, content) in [
            (crew.coder.clone(), crew.coder_file(agent, &registries)),
            (crew.reviewer.clone(), reviewer_file(agent, &registries)),
        ] {
            Profile::parse(name.clone(), &content, &home.path().join("profiles"))?;
            crew.files.push((format!("profiles/{name}.toml"), content));
        }
        Ok(crew)
    }

    fn coder_file(&self, agent: &str, registries: &Registries) -> String {
        let script = |key: &str, script: &Option<String>, example: &str| match script {
            Some(script) => format!("{key} = {}", quoted(script)),
            None => format!("# {key} = \"{example}\""),
        };
        format!(
            "preset = \"{agent}\"\n\n\
             # Each task gets a worktree and a branch of its own.\nworkspace = \"worktree\"\ndir = {}\nbase = {}\n\n\
             # The first runs in each new worktree. A result must pass the second, and then its review.\n{}\n{}\nreview = \"{}\"\n\n\
             # With this, an approved result is merged into the base without you.\n# land = \"squash\"\n\n\
             [sandbox]\n# The hosts that its commands may reach. The agent's own provider is allowed already.\nnetwork = {}\n{}{}",
            quoted(&self.repository.to_string_lossy()),
            quoted(&self.base),
            script("setup", &self.setup, "make deps"),
            script("verify", &self.verify, "make test"),
            self.reviewer,
            toml::Value::from(self.network.clone()),
            registries
                .env
                .get("RUSTUP_HOME")
                .map(|folder| format!("read = [{}]\n", quoted(folder)))
                .unwrap_or_default(),
            env_table(registries),
        )
    }
}

fn reviewer_file(agent: &str, registries: &Registries) -> String {
    format!(
        "# It works in a checkout of the result, with what the coder's sandbox allows.\npreset = \"{agent}\"\n{}",
        env_table(registries)
    )
}

fn quoted(text: &str) -> toml::Value {
    text.into()
}

fn env_table(registries: &Registries) -> String {
    let lines: String =
        registries.env.iter().map(|(name, value)| format!("{name} = {}\n", quoted(value))).collect();
    if lines.is_empty() { lines } else { format!("\n[env]\n{lines}") }
}

/// The first pair of names that is free, or that is this repository's already.
fn names(home: &Home, top: &Path) -> Result<(Name, Name)> {
    let config = home.config();
    let folder = top.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words: Vec<&str> =
        folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let own: String =
        words.iter().map(|word| format!("-{word}")).collect::<String>().chars().take(40).collect();
    for suffix in [String::new(), own.clone()].into_iter().chain((2..1000).map(|nth| format!("{own}-{nth}")))
    {
        let (coder, reviewer): (Name, Name) =
            (format!("coder{suffix}").parse()?, format!("reviewer{suffix}").parse()?);
        let is_free =
            |name: &Name| home.path().join(format!("profiles/{name}.toml")).symlink_metadata().is_err();
        let is_ours = config.profiles.get(&coder).is_some_and(|it| {
            it.dir.as_deref() == Some(top) && it.policy.delivery.review.contains(&reviewer)
        });
        if is_ours || (is_free(&coder) && is_free(&reviewer)) {
            return Ok((coder, reviewer));
        }
    }
    Code::NameTaken.fail("every name for a coder of this repository is taken")
}
