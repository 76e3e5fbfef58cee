//! `drover sandbox`

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use ops::board::{Code, Denial, Error, Name, Result, Status, text};
use ops::profiles::{Config, Profile};
use ops::sandbox::{self, Job, Notice, Plan, Role, SandboxFolders};
use ops::workspaces::confined::WorkspaceKind;
use ops::workspaces::disposable;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Sandbox {
    /// The profile whose rules to try
    profile: Name,
    /// The program to run, with its arguments [default: a shell]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Sandbox {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("try a sandbox")?;
        let home = session.home()?;
        let config = home.config();
        let profile = self.profile_in(&config)?;
        let trial = home.state("trials").join(std::process::id().to_string());
        let memory = home.memory(&profile.name);
        let cannot = |error| Error::io(format_args!("make {}", trial.display()), error);
        [&trial.join("work"), &memory]
            .into_iter()
            .try_for_each(|folder| ops::sys::create_private_dir(folder))
            .map_err(cannot)?;
        let outcome = workspace(profile, &trial).and_then(|(dir, kind)| {
            let drover = std::env::current_exe().map_err(|error| Error::io("find this program", error))?;
            let plan = Plan::new(&[profile], home.sandboxes(), trial.join("private"), drover);
            let mut env = ops::sys::clean_environment();
            env.extend(::daemon::variables_of(&config, profile).map_err(failure)?);
            env.extend(std::env::var("TERM").map(|terminal| ("TERM".into(), terminal)));
            env.extend([
                ("DROVER_MEMORY".into(), memory.display().to_string()),
                ("DROVER_PROFILE".into(), profile.name.to_string()),
            ]);
            self.try_out(&plan, &dir, kind, env)
        });
        let _ = disposable::remove(&trial.join("work"));
        SandboxFolders::remove(&trial);
        outcome.map(|code| session.out.exit_code = code)
    }

    fn profile_in<'c>(&self, config: &'c Config) -> Result<&'c Profile> {
        let name = &self.profile;
        match (config.profiles.get(name), config.errors.get(name)) {
            (_, Some(error)) => Code::InvalidSettings.fail(error),
            (Some(profile), None) if profile.sandbox.is_some() => Ok(profile),
            (Some(_), None) => Code::InvalidInput
                .fail(format!("`{name}` has no sandbox; add `sandbox = true` to profiles/{name}.toml")),
            (None, None) => Code::NoSuchProfile.fail(format!(
                "there is no profile `{name}`; {}",
                text::suggest(name.as_str(), config.profiles.keys().map(Name::as_str))
            )),
        }
    }

    fn try_out(
        &self,
        plan: &Plan,
        dir: &Path,
        kind: WorkspaceKind,
        env: std::collections::BTreeMap<String, String>,
    ) -> Result<u8> {
        let shell = || vec![env.get("SHELL").cloned().unwrap_or("/bin/sh".into())];
        let argv = if self.command.is_empty() { shell() } else { self.command.clone() };
        let (program, profile) = (PathBuf::from(&argv[0]), self.profile.clone());
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let job = Job {
            is_driven: false,
            role: Role::Trial(profile.clone()),
            dir,
            kind,
            program: &program,
            argv,
            env,
            stdio: [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()],
        };
        let outcome = sandbox::run(plan, job, move |notice| {
            if let Notice::Denied(host) = notice {
                let fix = Denial { host: host.clone(), profile: profile.clone() }.fix();
                let _ = writeln!(io::stderr(), "note: the sandbox refused a connection to {host}; {fix}");
            }
        });
        match outcome
            .map_err(failure)?
            .map_err(|error| Error::io(format_args!("start {} in the sandbox", program.display()), error))?
        {
            Status::Code(code) => Ok(code as u8),
            Status::Signal(signal) => Ok(128 + signal as u8),
            other => Err(failure(other)),
        }
    }
}

/// One like a run's. A worktree is of the profile's base, and nothing in it is kept.
fn workspace(profile: &Profile, trial: &Path) -> Result<(PathBuf, WorkspaceKind)> {
    let made = trial.join("work");
    match &profile.dir {
        Some(repository) if profile.policy.worktree => {
            disposable::make(repository, &made, profile.base.as_deref().unwrap_or("HEAD"), true)
                .map_err(|why| Code::Io.error(why))?;
            Ok((made, WorkspaceKind::Worktree { branch: None }))
        }
        Some(dir) => Ok((dir.clone(), WorkspaceKind::Folder)),
        None => Ok((made, WorkspaceKind::Scratch)),
    }
}

fn failure(status: Status) -> Error {
    Code::Io.error(if let Status::Unstartable { error, .. } = status {
        error
    } else {
        format!("the sandbox ended as {status:?}")
    })
}
