//! Starting the daemon's threads, and sharing data with them.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> board::Result<JoinHandle<()>> {
    Builder::new().name(name.into()).spawn(work).map_err(|error| board::Error::io("start a thread", error))
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
