//! Each job queue behind one interface, set up as its own manual says.

use std::fs::File;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use drover_tests::Sandbox;
use nix::sys::stat::Mode;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Peer {
    Drover,
    TaskSpooler,
    Pueue,
}

/// A running queue. Dropping it ends all its processes.
pub struct Queue {
    pub peer: Peer,
    pub sandbox: Sandbox,
    slots: usize,
}

/// A job that shows when it starts and ends when it is told to: `cat` on a named pipe.
pub struct Marker(String);

impl Marker {
    pub fn new(sandbox: &Sandbox) -> Self {
        let path = sandbox.root.join(format!("pipe-{:x}", fastrand::u64(..)));
        nix::unistd::mkfifo(&path, Mode::S_IRWXU).expect("a named pipe");
        Self(path.to_string_lossy().into_owned())
    }

    pub fn command(&self) -> [&str; 2] {
        ["/bin/cat", &self.0]
    }

    /// Does `cause`, and returns the seconds from then until the job has started. The job runs until the file is dropped.
    pub fn started_after(&self, cause: impl FnOnce()) -> (f64, File) {
        let (path, (sender, opened)) = (self.0.clone(), mpsc::sync_channel(1));
        std::thread::spawn(move || sender.send((File::options().write(true).open(path), Instant::now())));
        let began = Instant::now();
        cause();
        let (pipe, at) = opened.recv_timeout(Duration::from_secs(300)).expect("the job starts");
        ((at - began).as_secs_f64(), pipe.expect("the pipe opens"))
    }
}

impl Queue {
    pub fn start(peer: Peer, slots: usize) -> Self {
        Self::start_in(Sandbox::new(), peer, slots)
    }

    pub fn start_in(mut sandbox: Sandbox, peer: Peer, slots: usize) -> Self {
        let root = sandbox.root.display().to_string();
        let path = std::env::var("PATH").expect("a PATH");
        sandbox.env.extend([
            ("PATH".into(), path),
            ("TS_SOCKET".into(), format!("{root}/tsp")),
            ("XDG_RUNTIME_DIR".into(), root),
        ]);
        let queue = Self { peer, sandbox, slots };
        match peer {
            Peer::Drover => {
                queue.sandbox.profile("shell", &format!("concurrency = {slots}"));
                queue.sandbox.start();
            }
            Peer::TaskSpooler => drop(queue.call(&["-S", &slots.to_string()])),
            Peer::Pueue => {
                let mut daemon = queue.sandbox.program("pueued");
                daemon
                    .arg("-d")
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .status()
                    .expect("pueued is on the PATH");
                let parallel =
                    || queue.sandbox.program("pueue").args(["parallel", &slots.to_string()]).output();
                queue
                    .sandbox
                    .until("pueued answers", || parallel().is_ok_and(|output| output.status.success()));
            }
        }
        queue
    }

    /// Runs the queue's client. Its output goes through a file, since task-spooler's jobs keep a pipe open.
    fn call(&self, arguments: &[&str]) -> String {
        let mut client = match self.peer {
            Peer::Drover => self.sandbox.command(&[]),
            Peer::TaskSpooler => self.sandbox.program("tsp"),
            Peer::Pueue => self.sandbox.program("pueue"),
        };
        let said = File::create(self.sandbox.root.join("said")).expect("a file");
        let status = client.args(arguments).stdout(said).status().expect("the client is on the PATH");
        assert!(status.success(), "{:?} {arguments:?}: {status}", self.peer);
        self.sandbox.read("said").trim().to_owned()
    }

    /// Queues a job, and returns its id.
    pub fn add(&self, after: Option<&str>, command: &[&str]) -> String {
        let (verb, flag, end): (&[&str], _, &[&str]) = match self.peer {
            Peer::Drover => (&["add"], "--after", &["--"]),
            Peer::TaskSpooler => (&[], "-D", &[]),
            Peer::Pueue => (&["add", "--print-task-id"], "--after", &["--"]),
        };
        let after: Vec<&str> = after.iter().flat_map(|id| [flag, id]).collect();
        self.call(&[verb, &after, end, command].concat())
    }

    /// Waits for a job, which must succeed.
    pub fn wait(&self, id: &str) {
        match self.peer {
            Peer::Drover => drop(self.call(&["wait", id])),
            Peer::TaskSpooler => drop(self.call(&["-w", id])),
            // Its own `wait` looks only every two seconds. Ids count from 0.
            Peer::Pueue => {
                self.sandbox.until("the job has succeeded", || self.succeeded() > id.parse().expect("an id"))
            }
        }
    }

    /// Queues `jobs` while the queue is held, and returns how many it then starts in a second.
    pub fn drain(&self, jobs: usize) -> f64 {
        let (gate, last) = (Marker::new(&self.sandbox), Marker::new(&self.sandbox));
        let before = self.succeeded();
        // task-spooler has no pause, so a job takes all its slots.
        let held = (self.peer == Peer::TaskSpooler).then(|| {
            gate.started_after(|| {
                drop(self.call(&[&["-N", &self.slots.to_string()], &gate.command()[..]].concat()))
            })
        });
        match self.peer {
            Peer::Drover => {
                self.call(&["pause", "shell"]);
                self.sandbox.write("jobs.jsonl", "{\"command\":[\"/bin/true\"]}\n".repeat(jobs - 1));
                self.call(&["add", "--from", "jobs.jsonl"]);
            }
            Peer::TaskSpooler => (1..jobs).for_each(|_| drop(self.add(None, &["/bin/true"]))),
            Peer::Pueue => {
                self.call(&["pause"]);
                (1..jobs).for_each(|_| drop(self.add(None, &["/bin/true"])));
            }
        }
        self.add(None, &last.command());
        let expected = before + jobs + usize::from(held.is_some());
        let (seconds, _) = last.started_after(|| match self.peer {
            Peer::Drover => drop(self.call(&["resume", "shell"])),
            Peer::TaskSpooler => drop(held),
            Peer::Pueue => drop(self.call(&["start"])),
        });
        self.sandbox.until("every job has succeeded", || self.succeeded() == expected);
        jobs as f64 / seconds
    }

    fn succeeded(&self) -> usize {
        match self.peer {
            Peer::Drover => {
                self.sandbox.json(&["status"])["tasks"]["done"].as_u64().expect("a count") as usize
            }
            Peer::TaskSpooler => {
                let succeeded = |line: &&str| {
                    matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, "finished", _, "0", ..])
                };
                self.call(&["-l"]).lines().filter(succeeded).count()
            }
            Peer::Pueue => self.call(&["status", "--json"]).matches("\"Success\"").count(),
        }
    }
}
