//! A cgroup for each process tree, below one that has been delegated to the daemon.
//!
//! ```text
//! drover.service/    delegated; it can hand controllers down only while it has no process of its own
//!     drover/        the daemon and its keepers
//!     run-NAME/      one process tree
//! ```

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::portable;
use crate::types::Process;

const MOUNT: &str = "/sys/fs/cgroup";
const OWN: &str = "drover";
const RUN: &str = "run-";
const CONTROLLERS: [&str; 3] = ["cpu", "memory", "pids"];
/// Systemd marks a delegated cgroup with one of these. Before version 251 only root can read the mark, so the unit says it too.
const MARKS: [&str; 2] = ["user.delegate", "trusted.delegate"];
const SAID_BY_THE_UNIT: &str = "DROVER_CGROUP";
/// Where a cgroup notes its limits. They are lost while its controllers are off.
const NOTED_LIMITS: &str = "user.drover.limits";
const FULL_PERCENT: u64 = 95;
const CPU_PERIOD_MICROS: u64 = 100_000;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct CgroupLimits {
    /// In bytes.
    pub memory: Option<u64>,
    pub cpus: Option<f64>,
    pub processes: Option<u32>,
}

/// The cgroup that has been delegated.
#[derive(Debug, Clone)]
pub struct Cgroups(PathBuf);

fn cgroup_of(process: &str) -> Option<PathBuf> {
    let listed = fs::read_to_string(format!("/proc/{process}/cgroup")).ok()?;
    let path = Path::new(MOUNT).join(listed.lines().find_map(|line| line.strip_prefix("0::/"))?);
    (path.join("cgroup.controllers").exists() && !portable::is_forced_portable()).then_some(path)
}

fn is_delegated(path: &Path) -> bool {
    let is_marked = |name: &&str| {
        let mut value = [0; 8];
        rustix::fs::getxattr(path, *name, &mut value).is_ok_and(|length| &value[..length] == b"1")
    };
    // A unit's variables may have been handed on to a process that is somewhere else.
    let is_said = std::env::var_os(SAID_BY_THE_UNIT).is_some_and(|said| said == "delegated")
        && path.extension().is_some_and(|kind| kind == "service");
    is_said || MARKS.iter().any(is_marked)
}

impl Cgroups {
    /// For the daemon: moves into a cgroup of its own and turns the controllers on, if its cgroup is delegated and has no other process.
    pub fn take() -> io::Result<Option<Self>> {
        let Some(top) = cgroup_of("self").filter(|path| is_delegated(path)).map(Self) else {
            return Ok(None);
        };
        if Cgroup(top.0.clone()).processes().len() > 1 {
            return Ok(None);
        }
        fs::create_dir_all(top.0.join(OWN))?;
        fs::write(top.0.join(OWN).join("cgroup.procs"), "0")?;
        top.switch_controllers('+')?;
        top.all().for_each(|run| run.limit_as_noted());
        Ok(Some(top))
    }

    /// Those that the daemon took, if this process is a daemon or was started by one.
    pub fn own() -> Option<Self> {
        Self::around(cgroup_of("self")?)
    }

    /// The same for the daemon that has `pid`.
    pub fn of_daemon(pid: u32) -> Option<Self> {
        Self::around(cgroup_of(&pid.to_string())?)
    }

    fn around(own: PathBuf) -> Option<Self> {
        let top = own.parent().filter(|top| own.ends_with(OWN) && *top != Path::new(MOUNT))?;
        Some(Self(top.to_owned()))
    }

    /// For a unit whose daemon has exited. Systemd starts the next one in the delegated cgroup itself, which the kernel allows
    /// only while that hands no controller down.
    pub fn release() -> io::Result<()> {
        let top = cgroup_of("self")
            .filter(|own| own.ends_with(".control"))
            .and_then(|own| Some(own.parent()?.to_owned()));
        top.filter(|top| is_delegated(top)).map_or(Ok(()), |top| Self(top).switch_controllers('-'))
    }

    fn switch_controllers(&self, sign: char) -> io::Result<()> {
        let words: Vec<String> = self.controllers().iter().map(|name| format!("{sign}{name}")).collect();
        if words.is_empty() {
            Ok(())
        } else {
            fs::write(self.0.join("cgroup.subtree_control"), words.join(" "))
        }
    }

    /// Those of `cpu`, `memory` and `pids` that were delegated.
    pub fn controllers(&self) -> Vec<&'static str> {
        let offered = fs::read_to_string(self.0.join("cgroup.controllers")).unwrap_or_default();
        CONTROLLERS.into_iter().filter(|name| offered.split_whitespace().any(|it| it == *name)).collect()
    }

    fn all(&self) -> impl Iterator<Item = Cgroup> {
        crate::paths_in(&self.0)
            .filter(|path| {
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(RUN.as_bytes()))
            })
            .map(Cgroup)
    }

    /// The one called `name`, which need not exist.
    pub fn named(&self, name: &str) -> Cgroup {
        Cgroup(self.0.join(format!("{RUN}{name}")))
    }
}

/// That of one process tree. No process leaves it by forking, detaching or clearing its environment.
#[derive(Debug)]
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Makes it, and returns the file to which a process writes `0` to join it.
    pub fn make(&self, limits: CgroupLimits) -> io::Result<File> {
        // An earlier one of this name would have its counts.
        self.remove();
        fs::create_dir_all(&self.0)?;
        let CgroupLimits { memory, cpus, processes } = limits;
        let mut settings = Vec::new();
        if let Some(bytes) = memory {
            settings.extend([
                format!("memory.max={bytes}"),
                "memory.swap.max=0".into(),
                "memory.oom.group=1".into(),
            ]);
        }
        settings.extend(
            cpus.map(|cpus| {
                format!("cpu.max={} {CPU_PERIOD_MICROS}", (cpus * CPU_PERIOD_MICROS as f64) as u64)
            }),
        );
        settings.extend(processes.map(|most| format!("pids.max={most}")));
        if !settings.is_empty() {
            let _ = rustix::fs::setxattr(
                &self.0,
                NOTED_LIMITS,
                settings.join("\n").as_bytes(),
                rustix::fs::XattrFlags::empty(),
            );
        }
        settings.iter().try_for_each(|setting| self.set(setting))?;
        File::options().write(true).open(self.0.join("cgroup.procs"))
    }

    /// A controller that was not delegated has no files.
    fn set(&self, setting: &str) -> io::Result<()> {
        let file = setting
            .split_once('=')
            .map(|(name, value)| (self.0.join(name), value))
            .filter(|(file, _)| file.exists());
        file.map_or(Ok(()), |(file, value)| fs::write(file, value))
    }

    fn limit_as_noted(&self) {
        let mut noted = [0; 256];
        let length = rustix::fs::getxattr(&self.0, NOTED_LIMITS, &mut noted).unwrap_or(0);
        String::from_utf8_lossy(&noted[..length]).lines().for_each(|setting| _ = self.set(setting));
    }

    pub fn processes(&self) -> Vec<Process> {
        let listed = fs::read_to_string(self.0.join("cgroup.procs")).unwrap_or_default();
        listed.lines().filter_map(|pid| Process::with_pid(pid.parse().ok()?)).collect()
    }

    /// Kills all of it at once, which no process can outrun by forking. Before Linux 5.14 this does nothing.
    pub fn kill(&self) {
        let _ = self.set("cgroup.kill=1");
    }

    fn count(&self, file: &str, name: &str) -> Option<u64> {
        let listed = fs::read_to_string(self.0.join(file)).ok()?;
        listed.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
    }

    pub fn cpu(&self) -> Option<Duration> {
        self.count("cpu.stat", "usage_usec ").map(Duration::from_micros)
    }

    /// Its memory limit, if the kernel has killed it for reaching that. The machine's own shortage does not count.
    pub fn memory_limit_reached(&self) -> Option<u64> {
        let was_killed = ["oom ", "oom_kill "].iter().all(|name| self.count("memory.events", name) > Some(0));
        self.count("memory.max", "").filter(|_| was_killed)
    }

    /// How many pages it has had to read again, if what cannot be reclaimed leaves it almost no room below its memory limit.
    /// The kernel kills only when it can free nothing, and it can always free the program's own code, so such a tree may crawl for ever.
    pub fn rereads_at_its_limit(&self) -> Option<u64> {
        let held: u64 = ["anon ", "shmem ", "pagetables ", "slab_unreclaimable "]
            .iter()
            .filter_map(|name| self.count("memory.stat", name))
            .sum();
        let is_full = held >= self.count("memory.max", "")? / 100 * FULL_PERCENT;
        self.count("memory.stat", "workingset_refault_file ").filter(|_| is_full)
    }

    /// Whether a process could not be started for its limit on them.
    pub fn has_refused_a_process(&self) -> bool {
        self.count("pids.events", "max ") > Some(0)
    }

    /// This does nothing while it has a process.
    pub fn remove(&self) {
        let _ = fs::remove_dir(&self.0);
    }
}
