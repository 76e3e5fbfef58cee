//! Running one command under bubblewrap, to the end of all that it starts.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use board::Status;
use sys::{BlockedSignals, Signal, SignalQueue};
use workspaces::machine_fault;

use crate::init::{self, News, Order};
use crate::job::{Job, Notice, STOP_SIGNALS};
use crate::mounts::{Mount, Mounts};
use crate::plan::Plan;
use crate::services::Services;
use crate::unavailable::{Unavailable, cannot_confine};
use crate::{broker, bubblewrap, view, wire};

/// It ends the sandbox at once. The kernel sends it when the caller's parent dies.
pub const ORPHANED: Signal = Signal::SIGUSR1;

pub struct Sandbox {
    bubblewrap: Child,
    init: UnixStream,
    ending: SignalQueue,
}

impl Sandbox {
    pub fn start(
        plan: &Plan,
        job: &Job<'_>,
        dir: &Path,
        mut mounts: Mounts,
        mut env: BTreeMap<String, String>,
        services: &Services,
    ) -> Result<Self, Status> {
        let failed = |error| machine_fault("start the sandbox", error);
        mounts.put(Path::new(broker::FOLDER).join(broker::HOME_LINK), Mount::Link(plan.folders.home.clone()));
        let mounts =
            mounts.realize(&plan.private.join("covers")).map_err(|error| cannot_confine(plan, error))?;
        env.extend([
            ("TMPDIR".into(), "/tmp".into()),
            ("HOME".into(), view::user_home(job).display().to_string()),
        ]);
        let order = Order {
            dir: dir.into(),
            program: job.executable(plan).into(),
            argv: job.argv.clone(),
            env,
            forwards: services.forwards(),
            has_a_broker: services.has_a_broker(),
            waits: job.waits(),
        };
        let is_a_trial = job.is_a_trial();
        let ending =
            SignalQueue::new(&[&[ORPHANED][..], if is_a_trial { &STOP_SIGNALS[..] } else { &[] }].concat())
                .map_err(failed)?;
        sys::on_parents_death(ORPHANED).map_err(failed)?;
        let search = plan.outside.get("PATH").map_or(sys::DEFAULT_PATH, String::as_str);
        let mut command = bubblewrap::command(search, mounts).map_err(|why| cannot_confine(plan, why))?;
        // A process that has the caller's terminal as its own could type into it.
        command.args(is_a_trial.then_some("--new-session")).arg(&plan.drover).arg(init::ARGUMENT);
        let (init, far_end) = UnixStream::pair().map_err(failed)?;
        let bubblewrap = command
            .stdin(OwnedFd::from(far_end))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        drop(command);
        // If this fails, bubblewrap has, and says why.
        let _ = wire::send(&init, &order, &job.stdio);
        Ok(Self { bubblewrap, init, ending })
    }

    pub fn serve(
        mut self,
        plan: &Plan,
        services: &mut Services,
        signals: &BlockedSignals,
    ) -> Result<io::Result<Status>, Status> {
        let Ok(Some((News::Listening(kinds), sockets))) = wire::receive(&self.init) else {
            let mut said = String::new();
            let _ = self.bubblewrap.stderr.take().map(|stderr| stderr.take(4096).read_to_string(&mut said));
            let _ = self.bubblewrap.wait();
            return Err(cannot_confine(plan, Unavailable::from_complaint(&said)));
        };
        services.listeners = kinds.into_iter().zip(sockets).collect();
        let first_process = sys::grandchild(self.bubblewrap.id());
        let outcome = match signals.is_pending(Signal::SIGTERM) || wire::send(&self.init, &(), &[]).is_err() {
            true => Ok(Status::Signal(Signal::SIGTERM as i32)),
            false => self.serve_until_it_ends(services),
        };
        // The kernel reports its exit only once all the others have gone.
        first_process.into_iter().for_each(sys::Process::kill);
        let _ = self.bubblewrap.wait();
        while first_process.is_some_and(sys::Process::is_alive) {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(outcome)
    }

    fn serve_until_it_ends(&self, services: &mut Services) -> io::Result<Status> {
        let mut outcome = Ok(Status::Signal(Signal::SIGKILL as i32));
        // What is inside could send half a message, and must not hold up the end with that.
        self.init.set_read_timeout(Some(Duration::from_secs(1)))?;
        let mut has_told = false;
        loop {
            let ready = services.serve(&[self.ending.as_fd(), self.init.as_fd()], None);
            if ready[0] {
                self.ending.drain().for_each(drop);
                return outcome;
            }
            if ready[1] {
                match wire::receive(&self.init).ok().flatten().map(|(news, _)| news) {
                    Some(News::Exited {
                        status: status @ (Status::Code(_) | Status::Signal(_)),
                        has_left_others,
                    }) if !std::mem::replace(&mut has_told, true) => {
                        if !has_left_others {
                            return Ok(status);
                        }
                        (services.notify)(Notice::Exited(status.clone()));
                        outcome = Ok(status);
                    }
                    Some(News::Refused(errno)) if !has_told => {
                        return Err(io::Error::from_raw_os_error(errno));
                    }
                    Some(_) | None => return outcome,
                }
            }
        }
    }
}
