//! Signals as input, for a process that waits on descriptors.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::Signal;

use crate::os;
use crate::portable::{self, SignalCatcher};

/// For a process with one thread, and one queue at a time. The caller blocks the signals, or else they may not arrive here.
pub struct SignalQueue {
    catcher: Option<SignalCatcher>,
    reader: File,
}

impl SignalQueue {
    pub fn new(signals: &[Signal]) -> io::Result<Self> {
        match (!portable::is_forced_portable()).then(|| os::signal_descriptor(signals)).flatten() {
            Some(descriptor) => Ok(Self { catcher: None, reader: descriptor?.into() }),
            None => SignalCatcher::start(signals)
                .map(|(catcher, reader)| Self { catcher: Some(catcher), reader: reader.into() }),
        }
    }

    /// Takes those that have arrived.
    pub fn drain(&self) -> impl Iterator<Item = Signal> {
        let mut record = vec![0; if self.catcher.is_some() { size_of::<i32>() } else { os::SIGNAL_RECORD }];
        std::iter::from_fn(move || {
            (&self.reader).read_exact(&mut record).ok()?;
            Signal::try_from(i32::from_ne_bytes(*record.first_chunk()?)).ok()
        })
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
