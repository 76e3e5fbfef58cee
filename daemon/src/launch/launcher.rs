//! From a claimed run to what its keeper needs: the command, the folder and a clean environment.

use std::collections::BTreeMap;
use std::env::VarError;
use std::io;
use std::path::{Path, PathBuf};

use board::{Command, Fault, Name, RenewOn, Run, Span, Status, text};
use dispatcher::Start;
use home::Home;
use keeper::agent::Invocation;
use keeper::protocol::Launch;
use keeper::script::first_program;
use profiles::{Config, Profile, SandboxRules};
use sys::{DEFAULT_PATH, clean_environment};
use workspaces::{git, machine_fault, unstartable};

use super::{confinement, workspace};

/// Prepares launches for one home.
pub struct Launcher {
    home: Home,
    inherited: BTreeMap<String, String>,
    /// A folder that holds this `drover`, to go at the head of each `PATH`.
    bin: String,
}

impl Launcher {
    pub fn new(home: &Home) -> Self {
        let inherited = clean_environment();
        Self { home: home.clone(), inherited, bin: program_folder(home).to_string_lossy().into_owned() }
    }

    /// The launch for `start`, or the status of a worker that cannot be started.
    pub fn prepare(&self, config: &Config, start: &Start) -> Result<Launch, Status> {
        let Start { run, task, brief, .. } = start;
        if run.is_checking() {
            return self.prepare_check(config, start);
        }
        let profile = config.profiles.get(&run.actor).ok_or(Status::NeverStarted)?;
        let (argv, program_fault) = match (&profile.command, &task.spec.command) {
            // A task that changes where the program is looked for must not get its whole profile held.
            (Some(own), _) if task.spec.env.contains_key("PATH") => (own.argv(), Fault::Task),
            (Some(own @ Command::Script(_)), _) if task.spec.dir.is_some() => (own.argv(), Fault::Task),
            (Some(own), _) => (own.argv(), Fault::Profile),
            (None, given) => (given.clone().unwrap_or_default(), Fault::Task),
        };
        let gone = || unstartable(Fault::Task, format!("its own profile, `{}`, is gone", run.own_profile()));
        let own = config.profiles.get(run.own_profile()).ok_or_else(gone)?;
        // A `setup` of another profile than the worker's gets that profile's variables too.
        let setup_env = |of: &Profile| {
            let mut env = if of.name == profile.name { BTreeMap::new() } else { variables_of(config, of)? };
            env.retain(|name, _| name != "PATH" && !task.spec.env.contains_key(name));
            Ok(env)
        };
        let (dir, dir_fault, preparation) = match run.is_review() {
            true => workspace::plan_review(&self.home, config, own, start, setup_env)?,
            false => workspace::plan(&self.home, own, start, setup_env(own)?)?,
        };
        let (memory, drover) = (self.home.memory(&profile.name), Path::new(&self.bin).join("drover"));
        let agent = Invocation::new(profile, start, self.home.path(), &memory, &drover).map(Box::new);
        let resumption =
            start.resumption.as_ref().filter(|_| agent.as_ref().is_some_and(|agent| agent.resumed.is_some()));
        let sandbox = run
            .limits
            .sandbox
            .then(|| SandboxRules::union([own, profile].into_iter().filter_map(|it| it.sandbox.as_ref())));
        let preamble = || profile.preamble(sandbox.as_ref()).map_err(|error| broken(error.message));
        let prompt = match (brief, resumption) {
            (None, _) => None,
            (Some(_), Some(news)) => Some(news.clone()),
            (Some(brief), None) => Some(preamble()? + brief),
        };
        let input = prompt.map(|prompt| match &agent {
            Some(agent) => agent.input(prompt),
            None => prompt,
        });
        let stdin = input.map(|input| self.write_brief(run, &input)).transpose()?;
        let script_program =
            if let Some(Command::Script(script)) = &profile.command { first_program(script) } else { None };
        let launch = self.launch(config, profile, start, argv, dir)?;
        let heading = start
            .steers
            .iter()
            .map(|text| format!("\n[drover: steered: {}]\n", text::line(text, 400)))
            .reduce(|one, next| one + &next[1..]);
        Ok(Launch { agent, heading, script_program, program_fault, dir_fault, preparation, stdin, ..launch })
    }

    /// A check runs where the worker did, with the environment of its task's own profile. That of an agent's result
    /// has `shell`'s.
    fn prepare_check(&self, config: &Config, start: &Start) -> Result<Launch, Status> {
        let Start { run, task, .. } = start;
        let profile = |name: &Name| config.profiles.get(name);
        // `verify` has waited for the secrets of the task's own profile. A commit can do without them.
        let has_secrets = |own: &&Profile| own.secrets.iter().all(|name| config.secret(own, name).is_some());
        let profile = (profile(run.own_profile()).filter(has_secrets))
            .or_else(|| profile(&run.actor))
            .or_else(|| profile(&Name::shell()))
            .ok_or_else(|| broken("neither its profile nor `shell` can be read".into()))?;
        let nowhere = || unstartable(Fault::Task, "the run has no workspace, and the task no --dir");
        let dir = run.place.workspace.as_ref().or(task.spec.dir.as_ref()).ok_or_else(nowhere)?;
        let own = config.profiles.get(run.own_profile());
        let verify =
            run.limits.verify.as_ref().filter(|_| !run.checking.uncommitted).map(|verify| &verify.command);
        let argv = verify.map(|script| Command::Script(script.clone()).argv()).unwrap_or_default();
        Ok(Launch {
            preparation: workspace::plan_check(&self.home, own, start, dir.as_ref()),
            timeout: Some(run.check_timeout()),
            files: Vec::new(),
            report_output_every: None,
            is_a_check: true,
            heading: verify.map(|script| format!("\n[drover: verify: {}]\n", text::line(script, 400))),
            ..self.launch(config, profile, start, argv, dir.into())?
        })
    }

    fn launch(
        &self,
        config: &Config,
        profile: &Profile,
        start: &Start,
        argv: Vec<String>,
        dir: PathBuf,
    ) -> Result<Launch, Status> {
        let Start { run, task, .. } = start;
        let memory = self.home.memory(&profile.name);
        workspaces::make_folder(&memory)?;
        let env = self.environment(config, profile, start, &memory)?;
        let confinement =
            confinement::plan(&self.home, config, start, &dir, &Path::new(&self.bin).join("drover"));
        Ok(Launch {
            id: run.launch(),
            is_check: run.is_checking(),
            argv,
            program_fault: Fault::Task,
            agent: None,
            script_program: None,
            git_env: confinement.as_ref().map_or_else(
                || self.git_environment(&env),
                |it| git::user_settings().chain(it.plan.outside.clone()).collect(),
            ),
            confinement,
            env,
            mark: self.home.keepers().mark(run),
            dir,
            dir_fault: Fault::Task,
            preparation: None,
            stdin: None,
            token: run.token.clone(),
            token_file: self.home.keepers().token_file(run.launch()),
            log: self.home.run_log(run.id),
            log_limit: config.settings.logs.run_size(),
            secrets: home::known_secrets(&self.home, config),
            timeout: run.time_left(),
            clock_turn: run.stopwatch.turns,
            files: if run.is_review() { Vec::new() } else { task.spec.files.clone() },
            baseline: self.home.baseline(run.id),
            exit_grace: run.limits.exit_grace,
            kill_grace: run.limits.kill_grace,
            limits: cgroup_limits(&run.limits),
            fence: None,
            heading: None,
            is_a_check: false,
            report_output_every: (run.limits.renew_on == RenewOn::Output)
                .then(|| Span::from_millis(run.limits.lease.millis() / 4)),
        })
    }

    /// A file rather than a pipe: a worker that never reads it blocks nobody, and one that does meets its end.
    fn write_brief(&self, run: &Run, whole: &str) -> Result<PathBuf, Status> {
        let path = self.home.keepers().brief_file(run.launch());
        sys::write_private(&path, whole.as_bytes())
            .map_err(|error| machine_fault("write the brief", error))?;
        Ok(path)
    }

    /// Whatever a worker's `env` says, drover's own git must find the user's settings and the programs that they name.
    fn git_environment(&self, env: &[String]) -> BTreeMap<String, String> {
        let given =
            |name: &str| env.iter().find_map(|variable| variable.strip_prefix(name)?.strip_prefix('='));
        let own_path = self.inherited.get("PATH").map_or(DEFAULT_PATH, String::as_str);
        let path = format!("{}:{own_path}", given("PATH").unwrap_or(own_path));
        (git::user_settings().filter(|(name, _)| given(name).is_none()))
            .chain(self.inherited.get("HOME").map(|home| ("HOME".into(), home.clone())))
            .chain([("PATH".into(), path)])
            .collect()
    }

    /// Later sources win: the daemon, the `add` that made the task, `secrets.env`, the profile, the task, and drover.
    fn environment(
        &self,
        config: &Config,
        profile: &Profile,
        start: &Start,
        memory: &Path,
    ) -> Result<Vec<String>, Status> {
        let Start { run, task, .. } = start;
        let mut env = self.inherited.clone();
        let origins_path = task.spec.origin.as_ref().and_then(|origin| origin.path.clone());
        env.extend(origins_path.map(|path| ("PATH".into(), path)));
        env.extend(variables_of(config, profile)?);
        env.extend(task.spec.env.clone());
        if !profile.secrets.is_empty() {
            env.insert(home::SECRET_NAMES.into(), profile.secrets.join(" "));
        }
        let given = env.entry(git::PARAMETERS.into()).or_default();
        *given =
            format!("{} {} {given}", git::PACK_IN_THE_FOREGROUND, git::SYNC_EVERYTHING).trim_end().into();
        let path = env.remove("PATH").filter(|path| !path.is_empty()).unwrap_or(DEFAULT_PATH.into());
        let ours = [
            format!("PATH={}:{path}", self.bin),
            format!("DROVER_HOME={}", self.home.path().display()),
            format!("DROVER_TASK={}", task.id),
            format!("DROVER_RUN={}", run.id),
            format!("DROVER_TOKEN={}", run.token.reveal()),
            format!("DROVER_AUTH_FILE={}", self.home.keepers().token_file(run.launch()).display()),
            format!("DROVER_PROFILE={}", profile.name),
            format!("DROVER_ATTEMPT={}", run.attempt),
            format!("DROVER_MEMORY={}", memory.display()),
            format!("DROVER_IDEMPOTENCY_KEY={}", task.spec.idempotency_key),
        ];
        let scheduled = task.spec.slot.iter().flat_map(|slot| {
            [format!("DROVER_SCHEDULE={}", slot.schedule), format!("DROVER_SCHEDULED_AT={}", slot.at)]
        });
        Ok(env.iter().map(|(name, value)| format!("{name}={value}")).chain(ours).chain(scheduled).collect())
    }
}

pub fn cgroup_limits(limits: &board::RunLimits) -> sys::CgroupLimits {
    sys::CgroupLimits { memory: limits.memory_limit, cpus: limits.cpu_limit, processes: limits.process_limit }
}

/// What `profile` passes on, sets, and lists as secrets.
pub fn variables_of(config: &Config, profile: &Profile) -> Result<BTreeMap<String, String>, Status> {
    let mut env = BTreeMap::new();
    for name in profile.pass_env.iter().filter(|name| *name != "PATH") {
        match config.secrets_file.get(name).map_or_else(|| std::env::var(name), |value| Ok(value.into())) {
            Ok(value) => drop(env.insert(name.clone(), value)),
            Err(VarError::NotPresent) => {}
            Err(VarError::NotUnicode(_)) => {
                return Err(broken(format!("the daemon's variable {name} is not valid UTF-8")));
            }
        }
    }
    env.extend(profile.env.clone());
    let secrets = profile.secrets.iter().filter(|name| *name != "PATH");
    env.extend(secrets.filter_map(|name| Some((name.clone(), config.secret(profile, name)?))));
    env.retain(|name, _| profile.env.contains_key(name) || !config.is_a_forge_token(name));
    Ok(env)
}

/// What git's hooks and helpers get when it lands the work of `profile`: the same as its workers.
pub fn variables_for_git(config: &Config, profile: Option<&Profile>) -> BTreeMap<String, String> {
    let mut env = profile.and_then(|profile| variables_of(config, profile).ok()).unwrap_or_default();
    // The hooks of the user's checkout run outside any sandbox, so they get nothing of a profile that has one.
    env.retain(|name, _| {
        name != "HOME"
            && (name.starts_with("GIT_") || profile.is_none_or(|profile| profile.sandbox.is_none()))
    });
    env.entry("PATH".into())
        .and_modify(|path| *path += &format!(":{}", std::env::var("PATH").unwrap_or_default()));
    env
}

fn broken(error: String) -> Status {
    Status::Unstartable { fault: Fault::Profile, error }
}

/// A folder with a link to this program and nothing else, so that it shadows nothing on a `PATH`.
/// Failing that, the program's own folder.
fn program_folder(home: &Home) -> PathBuf {
    let program = std::env::current_exe().unwrap_or_default();
    let link = || {
        let (bin, draft) = (home.state("bin"), home.state("drover.new"));
        if bin.as_os_str().as_encoded_bytes().contains(&b':') {
            return Err(io::Error::from(io::ErrorKind::InvalidFilename));
        }
        sys::create_private_dir(&bin)?;
        let _ = std::fs::remove_file(&draft);
        std::os::unix::fs::symlink(&program, &draft)?;
        // Adopted workers may be using the old link at this very moment.
        std::fs::rename(draft, bin.join("drover"))?;
        Ok(bin)
    };
    link().unwrap_or_else(|_| program.parent().unwrap_or(Path::new("/")).to_owned())
}
