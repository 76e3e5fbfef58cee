//! Putting off Ctrl-Z. A process that is suspended with the board's lock holds up every other.
//!
//! Blocking the signal would not do, since any other thread could take it and stop them all.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::Pid;

/// SIGTSTP has come, and no SIGCONT since.
static ASKED: AtomicBool = AtomicBool::new(false);

/// How many are putting it off, and what the signal did before the first.
static DEFERRALS: Mutex<(usize, Option<SigAction>)> = Mutex::new((0, None));

extern "C" fn remember(_: libc::c_int) {
    ASKED.store(true, Ordering::SeqCst);
}

/// While one of these lives, SIGTSTP waits. It takes effect when the last is dropped.
#[must_use]
pub struct SuspendDeferred(());

pub fn defer_suspend() -> SuspendDeferred {
    static FORGET: Once = Once::new();
    // SAFETY: the action only stores to an atomic. It is chained, since the daemon listens for this signal too.
    FORGET.call_once(|| unsafe {
        let _ = signal_hook::low_level::register(libc::SIGCONT, || ASKED.store(false, Ordering::SeqCst));
    });
    let mut deferrals = DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner);
    if deferrals.0 == 0 {
        let action = SigAction::new(SigHandler::Handler(remember), SaFlags::SA_RESTART, SigSet::empty());
        // SAFETY: the handler only stores to an atomic.
        deferrals.1 = unsafe { sigaction(Signal::SIGTSTP, &action) }.ok();
    }
    deferrals.0 += 1;
    SuspendDeferred(())
}

impl Drop for SuspendDeferred {
    fn drop(&mut self) {
        let mut deferrals = DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner);
        deferrals.0 -= 1;
        let Some(before) = deferrals.1.filter(|_| deferrals.0 == 0) else { return };
        // SAFETY: this is the action that was in force before.
        let _ = unsafe { sigaction(Signal::SIGTSTP, &before) };
        if ASKED.swap(false, Ordering::SeqCst) {
            let _ = kill(Pid::this(), Signal::SIGTSTP);
        }
    }
}
