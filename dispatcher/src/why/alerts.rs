//! Why alerts are not arriving.

use board::rules::alerts::{Backlog, LATE, Undelivered};
use board::{Remedy, Span, Time, advice, text};

use super::{Cause, WhyCode};

const REFUSAL_IS_NEWS_FOR: Span = Span::hours(24);

/// What is wrong with a receiver, if it is failing, its alerts are late, or it has refused one lately.
pub fn receiver(backlog: &Backlog, now: Time) -> Option<Cause> {
    delay(backlog, now).or_else(|| refusal(backlog, now))
}

fn refusal(Backlog { name, undelivered, .. }: &Backlog, now: Time) -> Option<Cause> {
    let Undelivered { count, seq, at, error } = undelivered.as_ref()?;
    let message = format!(
        "receiver `{name}` has refused {} for good, the last {} ago: event {seq}, {error}",
        text::count(count, "alert"),
        now.since(*at).coarse()
    );
    (now.since(*at) < REFUSAL_IS_NEWS_FOR).then(|| {
        WhyCode::AlertUndelivered.because(message).fix(advice!(
            "`{}` has what it missed; check its `format` in drover.toml, and try it with `{}`",
            Remedy::ReadEvents,
            Remedy::TestReceiver { receiver: name.to_string() }
        ))
    })
}

fn delay(backlog: &Backlog, now: Time) -> Option<Cause> {
    let Backlog { name, pending, more, oldest_at, failure, digest, .. } = backlog;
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
                .fix(advice!(
                    "mend it, or its [[notify]] in drover.toml; `{}` tries it",
                    Remedy::TestReceiver { receiver: name.to_string() }
                )),
        ),
        None => (now - digest.unwrap_or_default() - LATE >= (*oldest_at)?).then(|| {
            WhyCode::AlertsLate.because(format!("receiver `{name}` is behind: {waiting}")).fix(advice!(
                "only a running daemon sends alerts; `{}` shows how long one takes",
                Remedy::TestReceiver { receiver: name.to_string() }
            ))
        }),
    }
}
