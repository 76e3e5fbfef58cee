//! Running one confined command, from outside: making its sandbox, serving its sockets, and putting its workspace right.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use board::{Fault, Status};
use profiles::NetworkRule;
use sys::{BlockedSignals, Signal, SignalQueue};
use workspaces::confined::Exposure;
use workspaces::{machine_fault, or_blame, unstartable};

use crate::broker::Brokers;
use crate::bubblewrap::{self, Unavailable};
use crate::init::{self, News, Order, Service};
use crate::job::{Job, Notice, Role};
use crate::plan::Plan;
use crate::proxy::{self, Proxy};
use crate::{PROXY_VARIABLES, SandboxFolders, view, wire};

/// Whoever stops a run signals each of its processes. Those outside have to outlast the ones inside, so these wait meanwhile.
pub const STOP_SIGNALS: [Signal; 3] = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];
/// It ends the sandbox at once. The kernel sends it when the caller's parent dies.
const ORPHANED: Signal = Signal::SIGUSR1;
/// Past these, a connection waits to be accepted.
const MOST_CONNECTIONS: usize = 256;
const MOST_REQUESTS: usize = 16;
const REQUEST_EVERY: Duration = Duration::from_millis(20);
const REQUESTS_IN_A_BURST: u32 = 100;
const LAST_REQUESTS: Duration = Duration::from_secs(5);

fn cannot_confine(plan: &Plan, why: impl std::fmt::Display) -> Status {
    // A fallback would be confined too, so none is asked.
    or_blame(
        Fault::Workspace,
        &[&plan.folders.home],
        format!("the sandbox of `{}` cannot be made: {why}", plan.profile),
    )
}

/// Returns once no process is left in the sandbox. The inner error is the kernel's refusal to start the program there.
/// The caller must have one thread.
pub fn run(
    plan: &Plan,
    job: Job<'_>,
    notify: impl Fn(Notice) + Send + Sync + 'static,
) -> Result<io::Result<Status>, Status> {
    let signals = BlockedSignals::new(&[&STOP_SIGNALS[..], &[ORPHANED]].concat())
        .map_err(|error| machine_fault("block signals", error))?;
    let dir = job.dir.canonicalize().map_err(|error| {
        unstartable(Fault::Task, format!("cannot work in {}: {error}", job.dir.display()))
    })?;
    view::check_workspace(plan, &job, &dir)?;
    let unusable =
        |why| or_blame(Fault::Task, &[&dir], format!("cannot open its workspace to a sandbox: {why}"));
    let mut exposure = Exposure::begin(&dir, &job.kind, &plan.private.join("git"), &plan.folders.records())
        .map_err(unusable)?;
    let mounts = view::mounts(plan, &job, &dir, std::mem::take(&mut exposure.mounts))
        .map_err(|why| cannot_confine(plan, why));
    let outcome = mounts.and_then(|mounts| {
        let arguments =
            mounts.realize(&plan.private.join("covers")).map_err(|error| cannot_confine(plan, error))?;
        Sandbox::start(plan, &job, &dir, arguments, Arc::new(notify))?.serve(plan, &signals)
    });
    ["tmp", "covers"].iter().for_each(|name| SandboxFolders::remove(&plan.private.join(name)));
    let said = exposure.end().map_err(|why| or_blame(Fault::Machine, &[&dir], why))?;
    said.iter().for_each(|line| _ = writeln!(io::stderr(), "drover: {line}"));
    outcome
}

struct Sandbox {
    bubblewrap: Child,
    init: UnixStream,
    ending: SignalQueue,
    listeners: Vec<(Service, OwnedFd)>,
    /// Each thread that serves a connection has a reference to one of these, which is how they are counted.
    proxy: Arc<Proxy>,
    brokers: Option<Arc<Brokers>>,
    /// When the requests so far would have ended, at the rate that is allowed.
    requests_due: Instant,
    notify: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Sandbox {
    fn start(
        plan: &Plan,
        job: &Job<'_>,
        dir: &Path,
        mounts: Vec<std::ffi::OsString>,
        notify: Arc<dyn Fn(Notice) + Send + Sync>,
    ) -> Result<Self, Status> {
        let failed = |error| machine_fault("start the sandbox", error);
        let agent = job.agent(plan);
        let mut rules: Vec<NetworkRule> = plan
            .rules
            .network
            .iter()
            .cloned()
            .chain(agent.into_iter().flat_map(|agent| agent.hosts(&job.env)))
            .collect();
        rules.sort();
        rules.dedup();
        let (brokers, mut env) = (Brokers::new(plan, &job.env, dir).map(Arc::new), job.env.clone());
        let mut variables: BTreeMap<_, _> =
            env.extract_if(.., |name, _| PROXY_VARIABLES.contains(&name.as_str())).collect();
        if variables.is_empty() {
            variables.clone_from(&plan.proxy);
        }
        let is_withheld = |name: &String| {
            plan.agents.iter().any(|it| it.keys.contains(name))
                && agent.is_none_or(|own| !own.keys.contains(name))
        };
        env.retain(|name, _| !is_withheld(name));
        env.extend([
            ("TMPDIR".into(), "/tmp".into()),
            ("HOME".into(), view::user_home(job).display().to_string()),
        ]);
        let order = Order {
            dir: dir.into(),
            program: if job.is_driven { plan.drover.clone() } else { job.program.into() },
            argv: job.argv.clone(),
            env,
            forwards: rules
                .iter()
                .filter_map(|rule| if let NetworkRule::Forward(port) = rule { Some(*port) } else { None })
                .collect(),
            has_a_broker: brokers.is_some(),
            waits: matches!(job.role, Role::Worker(_) | Role::Verify),
        };
        let is_a_trial = matches!(job.role, Role::Trial(_));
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
        let told = notify.clone();
        let on_denial = Box::new(move |host| told(Notice::Denied(host)));
        let proxy = Arc::new(Proxy {
            rules,
            profile: plan.profile.clone(),
            variables,
            denied: Default::default(),
            on_denial,
        });
        Ok(Self {
            bubblewrap,
            init,
            ending,
            listeners: Vec::new(),
            proxy,
            brokers,
            requests_due: Instant::now(),
            notify,
        })
    }

    fn serve(mut self, plan: &Plan, signals: &BlockedSignals) -> Result<io::Result<Status>, Status> {
        let Ok(Some((News::Listening(services), sockets))) = wire::receive(&self.init) else {
            let mut said = String::new();
            let _ = self.bubblewrap.stderr.take().map(|stderr| stderr.take(4096).read_to_string(&mut said));
            let _ = self.bubblewrap.wait();
            return Err(cannot_confine(plan, Unavailable::from_complaint(&said)));
        };
        self.listeners = services.into_iter().zip(sockets).collect();
        let first_process = sys::grandchild(self.bubblewrap.id());
        let outcome = match signals.is_pending(Signal::SIGTERM) || wire::send(&self.init, &(), &[]).is_err() {
            true => Ok(Status::Signal(Signal::SIGTERM as i32)),
            false => self.serve_until_it_ends(),
        };
        // The kernel reports its exit only once all the others have gone.
        first_process.into_iter().for_each(sys::Process::kill);
        let _ = self.bubblewrap.wait();
        while first_process.is_some_and(sys::Process::is_alive) {
            std::thread::sleep(Duration::from_millis(5));
        }
        sys::wait_until(LAST_REQUESTS, Duration::from_millis(1), || self.requests() == 0);
        Ok(outcome)
    }

    fn requests(&self) -> usize {
        self.brokers.as_ref().map_or(0, |brokers| Arc::strong_count(brokers) - 1)
    }

    fn serve_until_it_ends(&mut self) -> io::Result<Status> {
        let mut outcome = Ok(Status::Signal(Signal::SIGKILL as i32));
        // What is inside could send half a message, and must not hold up the end with that.
        self.init.set_read_timeout(Some(Duration::from_secs(1)))?;
        let mut has_told = false;
        loop {
            let takes_requests = self.requests() < MOST_REQUESTS
                && self.requests_due <= Instant::now() + REQUEST_EVERY * REQUESTS_IN_A_BURST;
            let takes = |service: &Service| {
                if matches!(service, Service::Broker) {
                    takes_requests
                } else {
                    Arc::strong_count(&self.proxy) <= MOST_CONNECTIONS
                }
            };
            let open: Vec<usize> =
                (0..self.listeners.len()).filter(|&nth| takes(&self.listeners[nth].0)).collect();
            let own = [self.ending.as_fd(), self.init.as_fd()];
            let ready = sys::wait_readable(
                own.into_iter().chain(open.iter().map(|&nth| self.listeners[nth].1.as_fd())),
                (open.len() < self.listeners.len()).then_some(REQUEST_EVERY),
            );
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
                        (self.notify)(Notice::Exited(status.clone()));
                        outcome = Ok(status);
                    }
                    Some(News::Refused(errno)) if !has_told => {
                        return Err(io::Error::from_raw_os_error(errno));
                    }
                    Some(_) | None => return outcome,
                }
            }
            for (nth, _) in open.into_iter().zip(&ready[2..]).filter(|(_, ready)| **ready) {
                // It fails for want of a descriptor or a thread, which another connection may soon give back.
                if self.accept(nth).is_err() {
                    std::thread::sleep(REQUEST_EVERY);
                }
            }
        }
    }

    fn accept(&mut self, nth: usize) -> io::Result<()> {
        let (service, listener) = (self.listeners[nth].0, self.listeners[nth].1.try_clone()?);
        let (thread, proxy) = (std::thread::Builder::new(), self.proxy.clone());
        match (service, self.brokers.clone()) {
            (Service::Broker, None) => return Err(io::ErrorKind::Unsupported.into()),
            (Service::Broker, Some(brokers)) => {
                let (caller, _) = UnixListener::from(listener).accept()?;
                self.requests_due = self.requests_due.max(Instant::now()) + REQUEST_EVERY;
                thread.spawn(move || brokers.serve(caller))
            }
            (Service::Proxy, _) => {
                let (client, _) = TcpListener::from(listener).accept()?;
                thread.spawn(move || proxy.serve(client))
            }
            (Service::Forward(port), _) => {
                let (client, _) = TcpListener::from(listener).accept()?;
                thread.spawn(move || {
                    proxy::forward(client, port);
                    drop(proxy);
                })
            }
        }
        .map(drop)
    }
}
