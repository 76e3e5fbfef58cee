//! Why alerts are not arriving.

use board::alert::{Backlog, LATE};
use board::{Time, text};

use super::{Cause, WhyCode};

/// What is wrong with a receiver, if it is failing or its alerts are late.
pub fn receiver(backlog: &Backlog, now: Time) -> Option<Cause> {
    let Backlog { name, pending, more, oldest_at, failure, .. } = backlog;
    let waited = now.since((*oldest_at)?);
    let waiting = format!(
        "{}{} waiting, for up to {}",
        if *more { "at least " } else { "" },
        text::count(pending, "alert"),
        waited.coarse()
    );
    match failure {
        Some(failure) => Some(
            WhyCode::ReceiverFailing
                .because(format!(
                    "receiver `{name}` is failing: {} ({waiting}; {}, the next in {})",
                    failure.error,
                    text::count(failure.attempts, "attempt"),
                    failure.retry_at.since(now).coarse()
                ))
                .fix(format!(
                    "mend it, or its [[notify]] in drover.toml; `drover notify test {name}` tries it"
                )),
        ),
        None => (waited >= LATE).then(|| {
            WhyCode::AlertsLate.because(format!("receiver `{name}` is behind: {waiting}")).fix(format!(
                "only a running daemon sends alerts; `drover notify test {name}` shows how long one takes"
            ))
        }),
    }
}
