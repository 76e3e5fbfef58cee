//! The fleet never stops in silence: what could hold it up is put off, or else is named.

mod board_files;
mod committed;
mod lists;
mod locked;
mod stopping;

use drover_tests::Sandbox;

/// Whether `flock` would have to wait for the file.
fn is_locked(sandbox: &Sandbox, file: &str) -> bool {
    std::fs::File::open(sandbox.home.join(file)).is_ok_and(|file| file.try_lock().is_err())
}
