//! Whether workers and receivers would find their programs, folders and variables.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use board::{Command, Name, text};
use home::Home;
use keeper::program::{not_executable, why_not_found};
use keeper::script;

use profiles::{Address, Config, Preset, Profile};

use super::report::{Finding, FindingCode, Outcome, shell_word};

type Variables = BTreeMap<String, String>;

/// The environment that workers' own is drawn from.
struct Source {
    variables: Variables,
    whose: &'static str,
}

pub fn check(home: &Home, config: &Config, daemon: Option<u32>) -> Outcome {
    let mut source = match daemon.map(sys::environment_of) {
        Some(variables) => Source { variables, whose: "the running daemon's environment" },
        None => Source { variables: sys::environment_of(std::process::id()), whose: "this environment" },
    };
    let of_profiles = config.profiles.values().flat_map(|it| it.pass_env.iter().chain(&it.secrets));
    let passed = of_profiles.chain(config.settings.notify.iter().flat_map(|it| &it.pass_env));
    source
        .variables
        .extend(passed.filter_map(|name| Some((name.clone(), config.secrets_file.get(name)?.into()))));
    let mut findings = Vec::new();
    for profile in config.profiles.values() {
        findings.extend(of_profile(home, profile, &source));
    }
    for receiver in &config.settings.notify {
        let Address::Command(command) = &receiver.address else { continue };
        let who = format!("receiver `{}`", receiver.subscription.name);
        let place = Place { who: &who, search: search(&source.variables), dir: home.path(), settled: true };
        findings.extend(program_of(command).and_then(|name| place.missing(&name)));
        findings.extend(receiver.pass_env.iter().filter_map(|name| source.unset(&who, name)));
    }
    Outcome::of(findings, format!("nothing is missing, by {}", source.whose))
}

fn of_profile(home: &Home, profile: &Profile, source: &Source) -> Vec<Finding> {
    let who = format!("profile `{}`", profile.name);
    let mut variables = sys::clean_environment_from(source.variables.clone());
    let passed = || profile.pass_env.iter().chain(&profile.secrets);
    variables.extend(passed().filter_map(|name| Some((name.clone(), source.variables.get(name)?.clone()))));
    variables.extend(profile.env.clone());
    variables.insert("DROVER_MEMORY".into(), home.memory(&profile.name).display().to_string());

    let (mut findings, scratch) = (Vec::new(), home.workspace("TASK"));
    let dir = profile.dir.as_deref().unwrap_or(&scratch);
    let settled = !profile.policy.worktree && profile.setup.is_none();
    let place = Place { who: &who, search: search(&variables), dir, settled };
    if let Some(dir) = profile.dir.as_ref().filter(|dir| !dir.is_dir()) {
        findings.push(FindingCode::DirMissing.failure(
            format!("{who} works in {}, which is not a folder", dir.display()),
            format!("`mkdir -p {}`, or mend `dir`", shell_word(dir)),
        ));
    }
    // A shell profile's tasks each bring their own PATH.
    if let Some(command) = &profile.command {
        findings.extend(program_of(command).and_then(|name| place.missing(&name)));
        let scripts = [&profile.setup, &profile.policy.verify].into_iter().flatten();
        let others = (scripts.filter_map(|script| script::first_program(script))).chain(
            profile
                .agent
                .iter()
                .filter(|_| profile.sandbox.is_none())
                .flat_map(|agent| agent.programs().to_vec()),
        );
        findings.extend(others.filter_map(|name| Place { settled: false, ..place }.missing(&name)));
    }
    if profile.policy.worktree {
        findings.extend(place.missing("git").or_else(|| {
            let error = crate::client::drafts::repository_problem(profile)?;
            let fix = "mend `dir` or `base`; a new repository needs a first commit";
            Some(FindingCode::RepositoryUnusable.failure(format!("{who}: {error}"), fix))
        }));
    }
    let optional = if profile.agent.is_some() { presets_variables() } else { BTreeSet::new() };
    let wanted =
        profile.pass_env.iter().filter(|name| !profile.env.contains_key(*name) && !optional.contains(*name));
    findings.extend(wanted.filter_map(|name| source.unset(&who, name)));
    let has_value = |name: &String| {
        [&profile.env, &source.variables].iter().filter_map(|it| it.get(name)).any(|it| !it.trim().is_empty())
    };
    findings.extend(profile.required_secrets.iter().filter(|name| !has_value(name)).map(|name| {
        FindingCode::VariableUnset.failure(
            format!(
                "{who} names {name} as a secret, and is held: it has no value in secrets.env or {}",
                source.whose
            ),
            format!("put {name}=VALUE in the home's secrets.env, with mode 600"),
        )
    }));
    for step in profile.agent.iter().flat_map(|agent| agent.set_up()).filter(|it| !it.is_done(&variables)) {
        findings.push(FindingCode::AgentNotSetUp.warning(format!("{who}: {}", step.problem), &step.fix));
    }
    findings
}

/// A preset lists every setting that its agent might use, and nobody sets them all.
fn presets_variables() -> BTreeSet<String> {
    let name = "preset".parse::<Name>().ok();
    let presets =
        Preset::agents().filter_map(|(_, text)| Profile::parse(name.clone()?, text, Path::new("/")).ok());
    presets.flat_map(|preset| preset.pass_env).collect()
}

impl Source {
    fn unset(&self, who: &str, name: &str) -> Option<Finding> {
        (!self.variables.contains_key(name)).then(|| {
            FindingCode::VariableUnset.warning(
                format!("{who} names {name}, which is not set in {}", self.whose),
                format!("export {name} where the daemon is started, and start it anew"),
            )
        })
    }
}

fn search(variables: &Variables) -> &str {
    variables.get("PATH").filter(|path| !path.is_empty()).map_or(sys::DEFAULT_PATH, String::as_str)
}

fn program_of(command: &Command) -> Option<String> {
    match command {
        Command::Argv(argv) => argv.first().cloned(),
        Command::Script(script) => script::first_program(script),
    }
}

/// Where a program would be looked for.
#[derive(Clone, Copy)]
struct Place<'a> {
    who: &'a str,
    search: &'a str,
    dir: &'a Path,
    /// Whether `dir` already holds what it will then. If not, relative paths cannot be judged.
    settled: bool,
}

impl Place<'_> {
    fn missing(&self, name: &str) -> Option<Finding> {
        let said =
            |can: &str, why: &str| format!("{} {can} start `{}`: {why}", self.who, text::line(name, 400));
        let (absent, why) = match self.find(name) {
            Ok(file) => {
                let file = file?;
                let line = first_line(&file)?;
                let needed = interpreter(&line)?;
                if line.ends_with('\r') {
                    let why = "its #! line ends in a carriage return, as Windows saves it";
                    let fix =
                        format!(r"`sed -i 's/\r$//' {}`, or save it with LF line ends", shell_word(&file));
                    // After an option it is the interpreter that meets it, and a few put up with that.
                    return Some(match needed.ends_with('\r') {
                        true => FindingCode::ProgramMissing.failure(said("cannot", why), fix),
                        false => FindingCode::ProgramMissing.warning(said("may fail to", why), fix),
                    });
                }
                let why = self.find(needed).err()?;
                (needed.to_owned(), format!("its #! line names {}: {why}", text::quote(needed)))
            }
            Err(why) => (name.to_owned(), why),
        };
        let fix = match not_executable(&absent, self.search, self.dir) {
            Some(file) => format!("`chmod +x {}`", shell_word(&file)),
            None => "install it or mend its path, or start the daemon with a PATH that has it".into(),
        };
        Some(FindingCode::ProgramMissing.failure(said("cannot", &why), fix))
    }

    /// The program's file, or `None` if it will be there or cannot be told.
    fn find(&self, name: &str) -> Result<Option<std::path::PathBuf>, String> {
        let (has_path, folders) = (name.contains('/'), || self.search.split(':').map(Path::new));
        let relative = if has_path { !name.starts_with('/') } else { folders().any(Path::is_relative) };
        let found = match has_path {
            true => sys::runnable(self.dir.join(name)),
            false => folders().find_map(|folder| sys::runnable(self.dir.join(folder).join(name))),
        };
        match found {
            None if name != "drover" && (self.settled || !relative) => {
                Err(why_not_found(name, self.search, self.dir))
            }
            found => Ok(found),
        }
    }
}

/// What follows a script's `#!`.
fn first_line(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?);
    Some(line.into_owned())
}

/// The program on a `#!` line, or the one that `env` is to find there.
fn interpreter(line: &str) -> Option<&str> {
    // To the kernel, a carriage return is part of the name.
    match line.split([' ', '\t']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
        ["/usr/bin/env", program] => Some(program),
        [program, ..] => Some(program),
        [] => None,
    }
}
