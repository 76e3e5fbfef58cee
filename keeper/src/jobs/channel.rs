//! How a keeper gives a job to a process of drover's own, and hears how it went: one file in memory, which is that
//! process's stdin. A job may hold secrets, and needs no room on a disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sys::{ProcessTree, Spawn};

use crate::protocol::Launch;

/// Lines of JSON: the job, and then any number of answers.
pub struct Channel(File);

impl Channel {
    /// For the keeper: a channel whose job is `launch`.
    pub(crate) fn with_job(launch: &Launch) -> io::Result<Self> {
        let channel = Self(sys::file_in_memory(&[])?);
        channel.send(launch).map(|()| channel)
    }

    /// For the keeper: starts this program with `argument`, to do that job.
    pub fn spawn(
        &self,
        argument: &str,
        launch: &Launch,
        [stdout, stderr]: [BorrowedFd<'_>; 2],
        within: Option<(sys::Cgroup, sys::CgroupLimits)>,
    ) -> io::Result<ProcessTree> {
        // A variable such as PATH or LD_PRELOAD may lead into the workspace, and this process is outside the sandbox.
        let outside: Option<Vec<String>> = launch.confinement.as_ref().map(|it| {
            let own = launch
                .env
                .iter()
                .filter(|variable| {
                    variable.starts_with("DROVER_")
                        || variable.starts_with("GIT_AUTHOR_")
                        || variable.starts_with("GIT_COMMITTER_")
                })
                .cloned();
            it.plan.outside.iter().map(|(name, value)| format!("{name}={value}")).chain(own).collect()
        });
        let env: Vec<&str> = outside
            .as_ref()
            .unwrap_or(&launch.env)
            .iter()
            .chain([&launch.mark])
            .map(String::as_str)
            .collect();
        let (program, stdio) = (sys::this_program(), [self.0.as_fd(), stdout, stderr]);
        ProcessTree::spawn(
            &Spawn { program, argv: &["drover", argument], env: &env, stdio },
            &launch.mark,
            within,
        )
    }

    /// For the process that has been given a job. Any git that it runs is then part of that run.
    pub(crate) fn from_stdin() -> io::Result<(Self, Launch)> {
        let channel = Self(io::stdin().as_fd().try_clone_to_owned()?.into());
        let launch: Launch = serde_json::from_str(channel.read()?.lines().next().unwrap_or_default())?;
        let secrets = logs::Secrets::new(launch.secrets.clone());
        workspaces::git::join_run(&launch.git_env, move |text| secrets.mask(text));
        Ok((channel, launch))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        (&self.0).write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
    }

    /// The answers of one type that were written whole.
    pub fn answers<T: DeserializeOwned>(&self) -> Vec<T> {
        self.read()
            .unwrap_or_default()
            .lines()
            .skip(1)
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// Both processes have one place in the file, and the other may be writing there.
    fn read(&self) -> io::Result<String> {
        let mut bytes = vec![0; self.0.metadata()?.len() as usize];
        self.0.read_exact_at(&mut bytes, 0)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
