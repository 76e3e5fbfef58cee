//! One step of a landing's check in a sandbox. It is this program again, since the process outside a sandbox must have one thread.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use board::{Denial, Status};
use sandbox::{Job, Notice, Plan, Role};
use serde::{Deserialize, Serialize};
use workspaces::confined::WorkspaceKind;

/// The first argument that makes this program such a step.
pub const ARGUMENT: &str = "confined-check";

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub plan: Plan,
    pub dir: PathBuf,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Step {
    /// The command that runs it. That is outside the sandbox, so of `env` it has only drover's own variables.
    pub fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(sys::this_program());
        let own = self.env.iter().filter(|(name, _)| name.starts_with("DROVER_"));
        command
            .arg(ARGUMENT)
            .env_clear()
            .envs(own.chain(&self.plan.outside))
            .envs(workspaces::git::user_settings());
        command.stdin(sys::file_in_memory(&serde_json::to_vec(self)?)?);
        Ok(command)
    }

    /// Where a step says why it had no sandbox, which is nothing against the commit.
    pub fn trouble_file(plan: &Plan) -> PathBuf {
        plan.private.join("trouble")
    }
}

/// Runs the step that is on stdin.
pub fn run() -> io::Result<ExitCode> {
    let Step { plan, dir, argv, env } = serde_json::from_reader(io::stdin().lock())?;
    let (stdin, output, profile) = (sys::file_in_memory(&[])?, io::stdout(), plan.profile.clone());
    let (program, stdio) = (PathBuf::from(&argv[0]), [stdin.as_fd(), output.as_fd(), output.as_fd()]);
    let job = Job {
        is_driven: false,
        role: Role::Step,
        dir: &dir,
        kind: WorkspaceKind::Worktree { branch: None },
        program: &program,
        argv,
        env,
        stdio,
    };
    let outcome = sandbox::run(&plan, job, move |notice| {
        if let Notice::Denied(host) = notice {
            let fix = Denial { host: host.clone(), profile: profile.clone() }.fix();
            let _ = writeln!(io::stderr(), "drover: the sandbox refused a connection to {host}; {fix}");
        }
    });
    let why = match outcome {
        Ok(Ok(Status::Code(code))) => return Ok(ExitCode::from(code as u8)),
        Ok(Ok(Status::Signal(signal))) => return Ok(ExitCode::from(128 + signal as u8)),
        Ok(Err(error)) => format!("cannot start {} in the sandbox: {error}", program.display()),
        Ok(Ok(Status::Unstartable { error, .. })) | Err(Status::Unstartable { error, .. }) => error,
        Ok(Ok(other)) | Err(other) => format!("the sandbox ended as {other:?}"),
    };
    sys::write_private(&Step::trouble_file(&plan), why.as_bytes()).map(|()| ExitCode::FAILURE)
}
