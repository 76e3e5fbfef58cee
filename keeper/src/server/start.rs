//! Starting a worker's process.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};

use board::Status;
use sys::Process;
use workspaces::{enter, machine_fault};

use super::token_file::TokenFile;
use crate::jobs::channel::Channel;
use crate::jobs::preparer;
use crate::program::{not_found, open_stdin, program_name, refused, search_path};
use crate::protocol::Launch;

/// Starts the worker, or the `preparer` that is to become it. The keeper stays in the worker's folder until it ends.
pub fn start(
    launch: &Launch,
    preparer: Option<&Channel>,
    token_file: &mut TokenFile,
    [stdout, stderr]: [BorrowedFd<'_>; 2],
) -> Result<Process, Status> {
    token_file
        .publish(&launch.token, &launch.token_file)
        .map_err(|error| machine_fault("write the token's file", error))?;
    if let Some(channel) = preparer {
        let env: Vec<&str> = launch.env.iter().chain([&launch.mark]).map(String::as_str).collect();
        return sys::spawn_from_keeper(&sys::Spawn {
            program: sys::THIS_PROGRAM.as_ref(),
            argv: &["drover", preparer::ARGUMENT],
            env: &env,
            stdio: [channel.as_fd(), stdout, stderr],
        })
        .map_err(|error| refused(launch, error));
    }
    let stdin = open_stdin(launch.stdin.as_deref())?;
    enter(&launch.dir, launch.dir_fault)?;
    let program =
        sys::find_program(program_name(launch), search_path(launch)).ok_or_else(|| not_found(launch))?;
    let agent = launch.agent.as_ref();
    let extras = agent.map(|agent| agent.ready(&launch.dir)).transpose()?.unwrap_or_default();
    let set: Vec<String> = extras.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let kept =
        |variable: &&String| extras.env.iter().all(|(name, _)| variable.split('=').next() != Some(name));
    let env: Vec<&String> = launch.env.iter().filter(kept).chain(&set).chain([&launch.mark]).collect();
    let argv: Vec<&String> = launch.argv.iter().chain(&extras.arguments).collect();
    sys::spawn_from_keeper(&sys::Spawn {
        program: &program,
        argv: &argv,
        env: &env,
        stdio: [stdin.as_fd(), stdout, stderr],
    })
    .map_err(|error| refused(launch, error))
}

/// The worker's folder must be free to be deleted or unmounted, and a worker that never started has left its brief.
pub fn clear_up(launch: &Launch) {
    launch.stdin.iter().for_each(|brief| drop(fs::remove_file(brief)));
    let _ = std::env::set_current_dir("/");
}
