//! The lander's process: this program again, for as long as one merge queue has work, or one forge is to be watched.
//!
//! It is a client of the board like any other, and keeps nothing there is no other record of. Its stdin is a socket to the
//! daemon. When that closes it gives up any check, stops what it started, and exits.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use home::Home;
use workspaces::disposable;

use super::lander::Lander;
use super::queue_files::{FINISHED, FORGE, QueueFiles};

/// How long git may go on once the daemon has gone. It gets longer if it is changing the user's checkout.
const LAST_GIT: Duration = Duration::from_secs(3);
const LAST_MOVE: Duration = Duration::from_secs(120);

/// Runs as the lander of the queue that `arguments` name, after the home.
pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr()?;
    let (home, key) = arguments.next().zip(arguments.next()).ok_or(io::ErrorKind::InvalidInput)?;
    let (home, key) =
        (Home::as_found(home.as_ref()).map_err(io::Error::other)?.for_run(), key.to_string_lossy());
    let said = serve(&home, &key, socket.try_clone()?)
        .map_or_else(|error| error.to_string().into_bytes(), |()| FINISHED.into());
    socket.write_all(&said)
}

fn serve(home: &Home, key: &str, daemon: UnixStream) -> io::Result<()> {
    sys::answer_for_orphans(c"drover-lander");
    let (files, leaving) = (QueueFiles::of(home, key), Arc::new(AtomicBool::new(false)));
    let lock = sys::open_private(&files.lock())?;
    let has_the_lock = Arc::new(AtomicBool::new(false));
    let (told, holds, own_files) = (leaving.clone(), has_the_lock.clone(), files.clone());
    std::thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut &daemon, &mut io::sink());
        told.store(true, Ordering::SeqCst);
        if holds.load(Ordering::SeqCst) {
            std::thread::sleep(LAST_GIT);
            sys::wait_until(LAST_MOVE, Duration::from_millis(50), || !own_files.journal().exists());
            own_files.stop_processes();
        }
        std::process::exit(1);
    })?;
    // The lander of an earlier daemon may be finishing a move.
    lock.lock()?;
    has_the_lock.store(true, Ordering::SeqCst);
    // One that was killed may have left a git that is about to move the target.
    if files.folder.exists() && !files.stop_processes() {
        return Err(io::Error::other("a process that the last one started cannot be killed"));
    }
    sys::create_private_dir(&files.folder)?;
    let outcome = match key.strip_prefix(FORGE) {
        Some(profile) => crate::forges::watch(home, profile, files.mark(), &leaving),
        None => Lander::serve(home, key, &files, &leaving),
    };
    files.stop_processes();
    sys::paths_in(&files.checkouts())
        .try_for_each(|dir| disposable::remove(&dir))
        .map_err(io::Error::other)?;
    let _ = fs::remove_dir(files.checkouts());
    sandbox::SandboxFolders::remove(&files.sandbox());
    outcome.map_err(io::Error::other)?;
    // A journal that is left keeps the folder, so another lander comes for it.
    if files.journal().exists() { Ok(()) } else { fs::remove_dir_all(&files.folder) }
}
