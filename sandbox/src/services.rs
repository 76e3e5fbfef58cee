//! What is served to a sandbox from outside: its proxy, its forwarded ports, and its socket to the board.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use profiles::NetworkRule;
use serde::{Deserialize, Serialize};

use crate::PROXY_VARIABLES;
use crate::broker::Brokers;
use crate::job::{Job, Notice};
use crate::plan::Plan;
use crate::proxy::{self, Proxy};

const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1";
/// Past these, a connection waits to be accepted.
const MOST_CONNECTIONS: usize = 256;
const MOST_REQUESTS: usize = 16;
const REQUEST_EVERY: Duration = Duration::from_millis(20);
const REQUESTS_IN_A_BURST: u32 = 100;
const LAST_REQUESTS: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Service {
    Proxy,
    Forward(u16),
    Broker,
}

/// The variables that send a command's requests to the proxy at `address`.
pub(crate) fn proxy_variables(address: SocketAddr) -> impl Iterator<Item = (String, String)> {
    let url = format!("http://{address}");
    let both_cases = |(name, value): (&str, String)| {
        [name.into(), name.to_ascii_lowercase()].map(|name| (name, value.clone()))
    };
    let usual = [("HTTP_PROXY", url.clone()), ("HTTPS_PROXY", url), ("NO_PROXY", OWN_LOOPBACK.into())];
    usual.into_iter().flat_map(both_cases).chain([("NODE_USE_ENV_PROXY".into(), "1".into())])
}

pub(crate) struct Services {
    pub listeners: Vec<(Service, OwnedFd)>,
    /// Each thread that serves a connection has a reference to one of these, which is how they are counted.
    proxy: Arc<Proxy>,
    brokers: Option<Arc<Brokers>>,
    /// When the requests so far would have ended, at the rate that is allowed.
    requests_due: Instant,
    pub notify: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Services {
    /// With them come the variables that the command may have.
    pub fn new(
        plan: &Plan,
        job: &Job<'_>,
        dir: &Path,
        notify: Arc<dyn Fn(Notice) + Send + Sync>,
    ) -> (Self, BTreeMap<String, String>) {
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
        let told = notify.clone();
        let on_denial = Box::new(move |host| told(Notice::Denied(host)));
        let proxy = Arc::new(Proxy {
            rules,
            profile: plan.profile.clone(),
            variables,
            denied: Default::default(),
            on_denial,
        });
        (Self { listeners: Vec::new(), proxy, brokers, requests_due: Instant::now(), notify }, env)
    }

    /// The ports of this machine that the command may reach.
    pub fn forwards(&self) -> Vec<u16> {
        self.proxy
            .rules
            .iter()
            .filter_map(|rule| if let NetworkRule::Forward(port) = rule { Some(*port) } else { None })
            .collect()
    }

    pub fn has_a_broker(&self) -> bool {
        self.brokers.is_some()
    }

    fn requests(&self) -> usize {
        self.brokers.as_ref().map_or(0, |brokers| Arc::strong_count(brokers) - 1)
    }

    /// Waits once, for no longer than `timeout`, and takes the connections that have come. Says which of `own` can be read.
    pub fn serve(&mut self, own: &[BorrowedFd<'_>], timeout: Option<Duration>) -> Vec<bool> {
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
        let mut ready = sys::wait_readable(
            own.iter().copied().chain(open.iter().map(|&nth| self.listeners[nth].1.as_fd())),
            (open.len() < self.listeners.len()).then_some(REQUEST_EVERY).or(timeout),
        );
        for (nth, _) in open.into_iter().zip(ready.split_off(own.len())).filter(|(_, ready)| *ready) {
            // It fails for want of a descriptor or a thread, which another connection may soon give back.
            if self.accept(nth).is_err() {
                std::thread::sleep(REQUEST_EVERY);
            }
        }
        ready
    }

    /// For when the sandbox is empty.
    pub fn finish(self) {
        sys::wait_until(LAST_REQUESTS, Duration::from_millis(1), || self.requests() == 0);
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
