//! Waiting for what gives no sign when it happens.

use std::time::{Duration, Instant};

/// Asks `is_done` again after each `pause`. Returns whether it said yes within `timeout`.
pub fn wait_until(timeout: Duration, pause: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() >= timeout {
            return false;
        }
        std::thread::sleep(pause);
    }
    true
}
