//! The agent's process, from its start to its exit, which the driver's own then repeats.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use board::text;
use keeper::agent::DriverJob;

use crate::events::{self, Event};
use crate::usage::Meter;
use crate::{acp, relay};

/// How long an agent has to leave by itself, and to send its last figures, before it is told to.
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);
/// After that, it is left to the keeper.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

/// Runs as a driver, with its job as stdin.
pub fn run() -> io::Result<ExitCode> {
    let (stop, child_exit) = (sys::on_stop_signal()?, sys::on_child_exit()?);
    let job: Arc<DriverJob> = Arc::new(serde_json::from_str(&io::read_to_string(io::stdin())?)?);
    let conversation = Arc::new(OnceLock::new());
    job.invocation.value("conversation").into_iter().for_each(|id| _ = conversation.set(id.to_owned()));
    let (mut meter, mut agent) = match start(&job, &conversation) {
        Ok(started) => started,
        Err(message) => {
            Event::Broken { message }.tell();
            return Ok(ExitCode::FAILURE);
        }
    };
    // Each end learns that the other is done when it is closed.
    let (near, far) = UnixStream::pair()?;
    let (input, output) = (agent.stdin.take(), agent.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
    let (speaks_acp, stop_talking) = (input.is_some(), stop.try_clone()?);
    let talk = std::thread::Builder::new().spawn(move || match input {
        Some(input) => acp::converse(&job, input, output, [&far, &stop_talking], &conversation),
        None => {
            relay::relay(&job.invocation.agent, output, &far, &conversation);
            acp::Outcome::AgentLeft
        }
    })?;
    let status = wait(&mut agent, &mut meter, &child_exit, &stop, speaks_acp.then_some(&near))?;
    drop(near);
    let outcome = talk.join().unwrap_or(acp::Outcome::Failed);
    meter.read();
    events::finish();
    Ok(match (outcome, status) {
        (acp::Outcome::Finished, _) => ExitCode::SUCCESS,
        (acp::Outcome::Stopped, _) => {
            sys::die_of(sys::Signal::SIGTERM as i32);
            ExitCode::FAILURE
        }
        (acp::Outcome::Failed, _) | (acp::Outcome::AgentLeft, None) => ExitCode::FAILURE,
        (acp::Outcome::AgentLeft, Some(status)) => {
            status.signal().into_iter().for_each(sys::die_of);
            ExitCode::from(status.code().unwrap_or(1) as u8)
        }
    })
}

fn start(job: &DriverJob, conversation: &Arc<OnceLock<String>>) -> Result<(Meter, Child), String> {
    let (meter, env) = Meter::start(&job.invocation, conversation.clone())
        .map_err(|error| format!("cannot listen for the agent's usage: {error}"))?;
    let stdin = match job.invocation.agent.speaks_acp() {
        true => Stdio::piped(),
        false => sys::file_in_memory(job.brief.as_bytes())
            .map_err(|error| format!("cannot pass on the brief: {error}"))?
            .into(),
    };
    let mut command = Command::new(&job.program);
    command
        .arg0(&job.argv[0])
        .args(&job.argv[1..])
        .envs(env)
        .stdin(stdin)
        .stdout(Stdio::piped())
        .process_group(0);
    let agent = command.spawn().map_err(|error| {
        format!("cannot start `{}`: {}", text::line(&job.argv[0], 400), keeper::program::why_refused(&error))
    })?;
    Ok((meter, agent))
}

/// Waits for the agent's exit. Once `stop` or `turn_over` is readable it has to go, and gives `None` if it will not.
fn wait(
    agent: &mut Child,
    meter: &mut Meter,
    mut child_exit: &UnixStream,
    stop: &UnixStream,
    turn_over: Option<&UnixStream>,
) -> io::Result<Option<ExitStatus>> {
    let (mut terminate_at, mut give_up_at, mut is_ending) = (None, None, false);
    loop {
        if let Some(status) = agent.try_wait()? {
            return Ok(Some(status));
        }
        let next = [terminate_at, give_up_at, meter.next_read()].into_iter().flatten().min();
        let reasons_to_end = [stop].into_iter().chain(turn_over).filter(|_| !is_ending);
        let watched = [child_exit].into_iter().chain(reasons_to_end).map(AsFd::as_fd);
        let ready = sys::wait_readable(watched, next.map(|at| at.saturating_duration_since(Instant::now())));
        if ready[0] {
            let _ = child_exit.read(&mut [0; 64]);
        }
        let now = Instant::now();
        // The keeper signals the agent too, and a second signal makes some leave without saving.
        if ready[1..].contains(&true) {
            (is_ending, terminate_at) = (true, Some(now + TIME_TO_LEAVE));
            give_up_at = (!ready[1]).then_some(now + TIME_TO_LEAVE + TIME_TO_STOP);
        }
        if terminate_at.take_if(|at| *at <= now).is_some() {
            sys::terminate_group(agent);
        }
        if give_up_at.is_some_and(|at| at <= now) {
            return Ok(None);
        }
        if meter.next_read().is_some_and(|at| at <= now) {
            meter.read();
        }
    }
}
