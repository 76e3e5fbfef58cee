//! Running `setup` and `verify` on a commit, in a fresh checkout of it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use board::{Name, Span, Task, TaskId, Time, Verify, text};
use keeper::KeepersFolder;
use logs::{MaskedStream, Tail};
use profiles::Profile;
use sandbox::{Plan, SandboxFolders};
use sys::{CgroupLimits, ProcessTree, Signal};
use workspaces::confined::owed_checkout_hook;
use workspaces::disposable;

use super::confined_step::Step;
use crate::landing_log::LandingLog;
use crate::launch::launcher::cgroup_limits;

const OUTPUT_BYTES: usize = 8 * 1024;
const LONGEST_LINE: usize = 8 * 1024;
const LOOK_EVERY: Duration = Duration::from_millis(20);
const ASK_EVERY: Duration = Duration::from_millis(500);
const LAST_CHUNKS: usize = 64;
const KILL_GRACE: Duration = Duration::from_secs(2);

/// A profile's `setup`, and then a `verify`. Tasks that have the same check share one run of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Check {
    pub profile: Name,
    pub verify: Option<String>,
    /// The task whose variables it gets, if it is that task's alone.
    pub task: Option<(TaskId, BTreeMap<String, String>)>,
}

impl Check {
    /// The check that the target itself has to pass, if `profile` has one. A script that names a variable of `task` says
    /// nothing without that task.
    pub fn of_profile(profile: &Profile, task: &Task) -> Option<Self> {
        let scripts = || profile.setup.iter().chain(&profile.policy.verify);
        let variables = || task.spec.env.keys().map(String::as_str).chain(["DROVER_TASK"]);
        let names = |script: &String, name| {
            let mut uses =
                script.split('$').skip(1).filter_map(|rest| rest.trim_start_matches('{').strip_prefix(name));
            uses.any(|after| !after.starts_with(|next: char| next.is_ascii_alphanumeric() || next == '_'))
        };
        let is_personal = scripts().any(|script| variables().any(|name| names(script, name)));
        (scripts().next().is_some() && !is_personal).then(|| Self {
            profile: profile.name.clone(),
            verify: profile.policy.verify.clone(),
            task: None,
        })
    }

    /// All that `task` has to pass: its profile's check, so that the target stays green, and its own.
    pub fn all_of(profile: &Profile, task: &Task) -> Vec<Self> {
        let personal = |verify: &Option<String>| Self {
            profile: profile.name.clone(),
            verify: verify.clone(),
            task: Some((task.id, task.spec.env.clone())),
        };
        let (usual, own) = (&profile.policy.verify, &task.spec.verify);
        let has_its_own = own.is_some() && own != usual;
        let is_needed = usual.is_some() || (profile.setup.is_some() && !has_its_own);
        let of_profile = Self::of_profile(profile, task).or_else(|| is_needed.then(|| personal(usual)));
        of_profile.into_iter().chain(has_its_own.then(|| personal(own))).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub check: Check,
    /// Which step failed, and how.
    pub how: String,
    pub output: String,
}

pub enum Outcome {
    Passed,
    Failed(Failure),
    /// Nobody wanted to know any more.
    GivenUp,
}

/// What a check runs in.
pub struct Surroundings {
    pub env: BTreeMap<String, String>,
    pub sandbox: Option<Plan>,
}

/// Where checks are run, and told of.
pub struct Checker {
    pub checkouts: PathBuf,
    pub log: LandingLog,
}

impl Checker {
    /// Runs `check` of `profile` on `commit`, for as long as it `is_wanted`. An error is the machine's.
    pub fn run(
        &self,
        repository: &Path,
        commit: &str,
        check: &Check,
        profile: &Profile,
        Surroundings { env, sandbox }: &Surroundings,
        mut is_wanted: impl FnMut() -> bool,
    ) -> Result<Outcome, String> {
        let dir = self.checkouts.join(repository.file_name().unwrap_or("repository".as_ref()));
        let failed = |how: String, output| match sys::shortage_near(&[&self.checkouts, repository]) {
            Some(shortage) => Err(format!("{shortage}: {how}")),
            None => Ok(Outcome::Failed(Failure { check: check.clone(), how, output })),
        };
        // A git that somebody killed says nothing of the commit, and is unlikely to be killed twice.
        let make = || disposable::make(repository, &dir, commit, sandbox.is_some());
        sandbox.iter().for_each(|plan| SandboxFolders::remove(&plan.private));
        if let Err(why) = make().or_else(|_| make()) {
            return failed("checking it out failed".into(), why);
        }
        let timeout = profile.policy.verify_timeout.unwrap_or(Verify::USUAL_TIMEOUT);
        let in_a_shell =
            |script: &Option<String>| script.clone().map(|script| board::Command::Script(script).argv());
        let hook = if sandbox.is_some() { owed_checkout_hook(&dir)? } else { None };
        for (step, argv) in [
            ("post-checkout", hook),
            ("setup", in_a_shell(&profile.setup)),
            ("verify", in_a_shell(&check.verify)),
        ] {
            let Some(argv) = argv else { continue };
            self.log.say(&format!("{step}: {}", text::line(argv.last().map_or("", String::as_str), 400)));
            let command = match sandbox {
                Some(plan) => Step { plan: plan.clone(), dir: dir.clone(), argv, env: env.clone() }.command(),
                None => {
                    let mut shell = Command::new(&argv[0]);
                    shell.args(&argv[1..]).current_dir(&dir).env_clear().envs(env).stdin(Stdio::null());
                    Ok(shell)
                }
            };
            let limits = (timeout, cgroup_limits(&profile.policy.limits));
            let ended = command
                .and_then(|command| self.watch(command, limits, &mut is_wanted))
                .map_err(|error| format!("cannot run `{step}`: {error}"))?;
            if let Some(why) =
                sandbox.as_ref().and_then(|plan| std::fs::read_to_string(Step::trouble_file(plan)).ok())
            {
                return Err(why);
            }
            match ended {
                (End::GivenUp, _) => return Ok(Outcome::GivenUp),
                (End::Failed(how), output) => return failed(format!("`{step}` {how}"), output),
                (End::Passed, _) => {}
            }
        }
        Ok(Outcome::Passed)
    }

    /// Runs `command` to its end, and then stops whatever it has left.
    fn watch(
        &self,
        mut command: Command,
        (timeout, limits): (Span, CgroupLimits),
        is_wanted: &mut impl FnMut() -> bool,
    ) -> io::Result<(End, String)> {
        let (reader, writer) = io::pipe()?;
        // A script that clears up with `kill 0` must not take the lander with it.
        command.stdout(writer.try_clone()?).stderr(writer.try_clone()?).process_group(0);
        let (memory, name) = (limits.memory, text::digest(self.checkouts.as_os_str().as_encoded_bytes()));
        let (mut tree, _) = ProcessTree::spawn_command(
            &mut command,
            KeepersFolder::cgroup(&name).map(|cgroup| (cgroup, limits)),
        )?;
        let mut output = Output {
            checker: self,
            reader,
            mask: MaskedStream::default(),
            line: Vec::new(),
            tail: Tail::new(OUTPUT_BYTES),
        };
        let (began, mut asked) = (Instant::now(), Instant::now());
        let end = loop {
            output.read(LOOK_EVERY);
            tree.is_empty();
            match tree.status().map(|status| (status.code(), status.signal())) {
                Some((Some(0), _)) => break End::Passed,
                Some((Some(code), _)) => break End::Failed(format!("exited with code {code}")),
                Some((None, signal)) => {
                    break End::Failed(format!("was killed by signal {}", signal.unwrap_or_default()));
                }
                None if began.elapsed() > Duration::from(timeout) => {
                    break End::Failed(format!("passed its verify_timeout of {timeout}"));
                }
                None if asked.elapsed() < ASK_EVERY => {}
                None if !is_wanted() => break End::GivenUp,
                None if memory.is_some() && tree.sample_memory(memory).is_some() => {
                    break End::Failed("passed the memory_limit".into());
                }
                None => asked = Instant::now(),
            }
        };
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let deadline = Instant::now() + KILL_GRACE;
            tree.signal(signal);
            while !tree.is_empty() && Instant::now() < deadline {
                output.read(LOOK_EVERY);
                if signal == Signal::SIGKILL {
                    tree.signal(signal);
                }
            }
        }
        Ok((end, output.finish()))
    }
}

enum End {
    Passed,
    Failed(String),
    GivenUp,
}

/// Both streams of a step: masked, logged a line at a time, and their end kept.
struct Output<'a> {
    checker: &'a Checker,
    reader: io::PipeReader,
    mask: MaskedStream,
    line: Vec<u8>,
    tail: Tail,
}

impl Output<'_> {
    /// Returns whether there was anything within `wait`.
    fn read(&mut self, wait: Duration) -> bool {
        let mut chunk = [0; 32 * 1024];
        let is_ready = sys::wait_readable([self.reader.as_fd()], Some(wait)).contains(&true);
        let length = if is_ready { self.reader.read(&mut chunk).unwrap_or(0) } else { 0 };
        self.take(&chunk[..length], false);
        length > 0
    }

    fn take(&mut self, piece: &[u8], last: bool) {
        self.mask.push(&self.checker.log.secrets, piece, last, |safe| {
            self.tail.push(safe);
            self.line.extend_from_slice(safe);
        });
        let whole = match self.line.iter().rposition(|&byte| byte == b'\n') {
            _ if last || self.line.len() > LONGEST_LINE * 8 => self.line.len(),
            newline => newline.map_or(0, |at| at + 1),
        };
        let (now, label) = (Time::now(), &self.checker.log.label);
        let lines = String::from_utf8_lossy(&self.line[..whole]);
        let lines = self.checker.log.secrets.mask(&text::shown(&lines));
        let lines: String = lines
            .lines()
            .map(|line| format!("{now} {label}:   {}\n", text::line(line, LONGEST_LINE)))
            .collect();
        let _ = self.checker.log.writer.append(lines.as_bytes());
        self.line.drain(..whole);
    }

    fn finish(mut self) -> String {
        (0..LAST_CHUNKS).take_while(|_| self.read(Duration::ZERO)).for_each(drop);
        self.take(&[], true);
        self.checker.log.secrets.mask(&self.tail.text())
    }
}
