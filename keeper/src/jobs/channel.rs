//! How a keeper gives a job to a process of drover's own, and hears how it went: one file in memory, which is that
//! process's stdin. A job may hold secrets, and needs no room on a disk.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Lines of JSON: the job, and then any number of answers.
pub struct Channel(File);

impl Channel {
    /// For the keeper.
    pub fn with_job(job: &impl Serialize) -> io::Result<Self> {
        let channel = Self(sys::file_in_memory(&[])?);
        channel.send(job).map(|()| channel)
    }

    /// For the process that has been given a job.
    pub fn from_stdin<T: DeserializeOwned>() -> io::Result<(Self, T)> {
        let channel = Self(io::stdin().as_fd().try_clone_to_owned()?.into());
        let job = serde_json::from_str(channel.read()?.lines().next().unwrap_or_default())?;
        Ok((channel, job))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        (&self.0).write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes())
    }

    /// The last answer that was written whole.
    pub fn answer<T: DeserializeOwned>(&self) -> Option<T> {
        self.read().ok()?.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok()).last()
    }

    fn read(&self) -> io::Result<String> {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
