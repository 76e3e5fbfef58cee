//! From a claimed run to what its keeper needs: the command, the folder and a clean environment.

use std::collections::BTreeMap;
use std::env::VarError;
use std::io::{self};
use std::path::{Path, PathBuf};

use board::{Command, Error, Fault, Name, RenewOn, Run, Span, Status, Verify, text};
use dispatcher::Start;
use profiles::{Config, Profile};

use crate::Home;
use crate::agent::Invocation;
use crate::environment::{DEFAULT_PATH, inherited};
use crate::keeper::wire::Launch;
use crate::script::first_program;
use crate::workspaces::{self, Workspace};

/// The variable by which a run's processes are found if their keeper dies, as `NAME=value`. It is not
/// the token, which a person might copy into a shell of their own.
pub(crate) fn mark(home: &Home, run: &Run) -> String {
    let unique = format!("{} {} {}", run.token.reveal(), run.launches, home.path().display());
    format!("DROVER_MARK={}", text::digest(unique.as_bytes()))
}

/// Prepares launches for one home.
pub(crate) struct Launcher {
    home: Home,
    inherited: BTreeMap<String, String>,
    /// A folder that holds this `drover`, to go at the head of each `PATH`.
    bin: String,
}

impl Launcher {
    pub fn new(home: &Home) -> Self {
        let inherited = inherited();
        Self { home: home.clone(), inherited, bin: program_folder(home).to_string_lossy().into_owned() }
    }

    /// The launch for `start`, or the status of a worker that cannot be started.
    pub fn prepare(&self, config: &Config, start: &Start) -> Result<Launch, Status> {
        let Start { run, task, brief, .. } = start;
        if let Some(verify) = run.limits.verify.as_ref().filter(|_| run.is_checking()) {
            return self.prepare_check(config, start, verify);
        }
        let profile = config.profiles.get(&run.actor).ok_or(Status::NeverStarted)?;
        let (argv, program_fault) = match (&profile.command, &task.spec.command) {
            // A task that changes where the program is looked for must not get its whole profile held.
            (Some(own), _) if task.spec.env.contains_key("PATH") => (own.argv(), Fault::Task),
            (Some(own @ Command::Script(_)), _) if task.spec.dir.is_some() => (own.argv(), Fault::Task),
            (Some(own), _) => (own.argv(), Fault::Profile),
            (None, given) => (given.clone().unwrap_or_default(), Fault::Task),
        };
        let Workspace { dir, fault: dir_fault, preparation } = workspaces::plan(&self.home, profile, start)?;
        let agent =
            Invocation::new(&self.home, profile, start, &Path::new(&self.bin).join("drover")).map(Box::new);
        let resumption =
            start.resumption.as_ref().filter(|_| agent.as_ref().is_some_and(|agent| agent.resumed.is_some()));
        let stdin = brief
            .as_ref()
            .map(|brief| match resumption {
                Some(news) => self.write_brief(run, news),
                None => self.write_brief(run, &(profile.preamble()? + brief)),
            })
            .transpose()
            .map_err(|error| broken(error.message))?;
        let script_program =
            if let Some(Command::Script(script)) = &profile.command { first_program(script) } else { None };
        Ok(Launch {
            agent,
            script_program,
            program_fault,
            dir_fault,
            preparation,
            stdin,
            ..self.launch(config, profile, start, argv, dir)?
        })
    }

    /// A check runs where the worker did, with its environment. That of an agent's result has `shell`'s.
    fn prepare_check(&self, config: &Config, start: &Start, verify: &Verify) -> Result<Launch, Status> {
        let profile = config.profiles.get(&start.run.actor).or_else(|| config.profiles.get(&Name::shell()));
        let profile = profile.ok_or_else(|| broken("neither its profile nor `shell` can be read".into()))?;
        let dir = start.run.workspace.as_ref().or(start.task.spec.dir.as_ref());
        let dir = dir.ok_or_else(|| Status::Unstartable {
            fault: Fault::Task,
            error: "the run has no workspace, and the task no --dir".into(),
        })?;
        Ok(Launch {
            timeout: Some(verify.timeout),
            files: Vec::new(),
            report_output_every: None,
            heading: Some(format!("\n[drover: verify: {}]\n", text::line(&verify.command, 400))),
            ..self.launch(
                config,
                profile,
                start,
                Command::Script(verify.command.clone()).argv(),
                dir.into(),
            )?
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
        make_folder(&memory).map_err(|error| broken(error.message))?;
        Ok(Launch {
            id: run.launch(),
            argv,
            program_fault: Fault::Task,
            agent: None,
            script_program: None,
            env: self.environment(config, profile, start, &memory).map_err(broken)?,
            mark: mark(&self.home, run),
            dir,
            dir_fault: Fault::Task,
            preparation: None,
            stdin: None,
            token: run.token.clone(),
            token_file: self.home.token_file(run.launch()),
            log: self.home.run_log(run.id),
            log_limit: config.settings.logs.run_size(),
            secrets: config.secrets().into_iter().chain(self.board_password(config)).collect(),
            timeout: run.time_left(),
            clock_turn: run.stopwatch.turns,
            files: task.spec.files.clone(),
            baseline: self.home.baseline(run.id),
            kill_grace: run.limits.kill_grace,
            memory_limit: run.limits.memory_limit,
            fence: None,
            heading: None,
            report_output_every: (run.limits.renew_on == RenewOn::Output)
                .then(|| Span::from_millis(run.limits.lease.millis() / 4)),
        })
    }

    /// A worker can read it in the home, and what it prints goes on the board. A short one would mask ordinary words.
    fn board_password(&self, config: &Config) -> Option<String> {
        self.home.shared_address(config).ok()??.reveal_password().filter(|password| password.len() >= 8)
    }

    /// A file rather than a pipe: a worker that never reads it blocks nobody, and one that does meets its end.
    fn write_brief(&self, run: &Run, whole: &str) -> board::Result<PathBuf> {
        let path = self.home.brief_file(run.launch());
        logs::write_private(&path, whole.as_bytes()).map_err(|error| Error::io("write the brief", error))?;
        Ok(path)
    }

    /// Later sources win: the daemon, the `add` that made the task, `secrets.env`, the profile, the task, and drover.
    fn environment(
        &self,
        config: &Config,
        profile: &Profile,
        start: &Start,
        memory: &Path,
    ) -> Result<Vec<String>, String> {
        let Start { run, task, .. } = start;
        let mut env = self.inherited.clone();
        env.extend(
            task.spec
                .origin
                .as_ref()
                .and_then(|origin| origin.path.clone())
                .map(|path| ("PATH".into(), path)),
        );
        for name in profile.pass_env.iter().filter(|name| *name != "PATH") {
            match config.secrets_file.get(name).map_or_else(|| std::env::var(name), |value| Ok(value.into()))
            {
                Ok(value) => drop(env.insert(name.clone(), value)),
                Err(VarError::NotPresent) => {}
                Err(VarError::NotUnicode(_)) => {
                    return Err(format!("the daemon's variable {name} is not valid UTF-8"));
                }
            }
        }
        env.extend(profile.env.clone());
        let secrets = profile.secrets.iter().filter(|name| *name != "PATH");
        env.extend(secrets.filter_map(|name| Some((name.clone(), config.secret(profile, name)?))));
        env.extend(task.spec.env.clone());
        env.extend(
            (!profile.secrets.is_empty())
                .then(|| (crate::surroundings::SECRET_NAMES.into(), profile.secrets.join(" "))),
        );
        let path = format!(
            "{}:{}",
            self.bin,
            env.remove("PATH").filter(|path| !path.is_empty()).as_deref().unwrap_or(DEFAULT_PATH)
        );
        let ours = [
            format!("PATH={path}"),
            format!("DROVER_HOME={}", self.home.path().display()),
            format!("DROVER_TASK={}", task.id),
            format!("DROVER_RUN={}", run.id),
            format!("DROVER_TOKEN={}", run.token.reveal()),
            format!("DROVER_AUTH_FILE={}", self.home.token_file(run.launch()).display()),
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

fn broken(error: String) -> Status {
    Status::Unstartable { fault: Fault::Profile, error }
}

fn make_folder(path: &Path) -> board::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    logs::create_private_dir(path)
        .map_err(|error| Error::io(format_args!("create {}", path.display()), error))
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
        logs::create_private_dir(&bin)?;
        let _ = std::fs::remove_file(&draft);
        std::os::unix::fs::symlink(&program, &draft)?;
        // Adopted workers may be using the old link at this very moment.
        std::fs::rename(draft, bin.join("drover"))?;
        Ok(bin)
    };
    link().unwrap_or_else(|_| program.parent().unwrap_or(Path::new("/")).to_owned())
}
