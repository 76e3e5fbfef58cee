//! The delivery process: this program again, for the length of one delivery.
//!
//! Its stdin is a socket to whoever sent it. The kernel closes that however the sender ends, and the
//! process then kills all that it started. It answers for the orphans below it, so those go too.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use logs::Secrets;
use profiles::Address;
use sys::{ProcessTree, Signal};

use super::protocol::{CANCELLED, Delivery, Failure, Outcome};
use super::webhook;

/// How long to go on killing a process that will not die, or waiting for its last words.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);
const STDERR_BYTES: usize = 16 * 1024;

/// Runs the delivery that stdin gives, and answers there.
pub fn run() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    sys::answer_for_orphans(c"drover-courier");
    let (mut instructions, mut sender) = (String::new(), BufReader::new(socket.try_clone()?));
    sender.read_line(&mut instructions)?;
    let delivery: Delivery = serde_json::from_str(&instructions)?;

    // Whatever comes first is the outcome.
    let (ended, ends) = sync_channel(2);
    let hung_up = ended.clone();
    std::thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut sender, &mut io::sink());
        hung_up.send(Err(CANCELLED.to_owned().into()))
    })?;
    let mut tree = None;
    let started = match delivery.address.clone() {
        Address::Command(command) => start(&command.argv(), &delivery, ended, &mut tree).map(Some),
        Address::Url(url) => {
            let (format, body) = (delivery.format, delivery.body.clone());
            let post = move || ended.send(webhook::post(&url, format, &body));
            std::thread::Builder::new().spawn(post).map(|_| None)
        }
    };
    let outcome: Outcome = match &started {
        Ok(_) => ends
            .recv_timeout(delivery.timeout.into())
            .unwrap_or_else(|_| Err(format!("it passed its timeout of {}", delivery.timeout).into())),
        Err(error) => Err(format!("cannot start `{}`: {error}", delivery.address).into()),
    };
    tree.into_iter().for_each(kill_tree);
    let outcome = outcome.map_err(|Failure { error, retry }| {
        let stderr = started.ok().flatten().and_then(|stderr| stderr.recv_timeout(KILL_TIMEOUT).ok());
        let stderr = Secrets::new(delivery.secrets).mask(&stderr.unwrap_or_default());
        let last = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {line}"));
        Failure { error: profiles::without_urls(&(error + &last.unwrap_or_default())), retry }
    });
    socket.write_all(&serde_json::to_vec(&outcome)?)
}

/// Starts a command, whose exit goes to `ended`. Returns where the end of its stderr will arrive.
fn start(
    argv: &[String],
    delivery: &Delivery,
    ended: SyncSender<Outcome>,
    tree: &mut Option<ProcessTree>,
) -> io::Result<Receiver<String>> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    std::env::set_current_dir(&delivery.dir)?;
    // A file rather than a pipe: a command need not read it.
    let stdin = sys::file_in_memory(delivery.body.as_bytes())?;
    let (stderr, its_stderr) = io::pipe()?;
    let (said, stderr_end) = sync_channel(1);
    std::thread::Builder::new().spawn(move || said.send(end_of(stderr)))?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(&delivery.env)
        .stdin(stdin)
        .stdout(Stdio::null())
        .stderr(its_stderr);
    // A script that clears up with `kill 0` must not take the delivery process with it.
    command.process_group(0);
    let (started, mut child) = ProcessTree::spawn_command(&mut command, None)?;
    *tree = Some(started);
    std::thread::Builder::new().spawn(move || {
        let outcome = match child.wait().map(|status| (status.code(), status.signal())) {
            Ok((Some(0), _)) => Ok(()),
            Ok((Some(code), _)) => Err(format!("exit code {code}")),
            Ok((None, signal)) => Err(format!("killed by signal {}", signal.unwrap_or_default())),
            Err(error) => Err(format!("its exit status is unknown ({error})")),
        };
        ended.send(outcome.map_err(Failure::from))
    })?;
    Ok(stderr_end)
}

fn end_of(mut stream: impl Read) -> String {
    let (mut end, mut chunk) = (logs::Tail::new(STDERR_BYTES), [0; 8192]);
    while let Ok(length @ 1..) = stream.read(&mut chunk) {
        end.push(&chunk[..length]);
    }
    end.text()
}

fn kill_tree(mut tree: ProcessTree) {
    let deadline = Instant::now() + KILL_TIMEOUT;
    while !tree.is_empty() && Instant::now() < deadline {
        tree.signal(Signal::SIGKILL);
        std::thread::sleep(Duration::from_millis(2));
    }
}
