//! What a run without a result costs its task: an attempt, a backoff, or a block.

use crate::rules::profiles::holds;
use crate::rules::tasks::settle::set_block;
use crate::{Backoff, BlockCause, Mutation, Name, Reason, Result, Run, Span, Task, Tx, WriteTx, text};

const LONGEST_BACKOFF: Span = Span::minutes(10);
const RELEASES_IN_A_ROW: u32 = 10;
const LONGEST_RATE_LIMIT: Span = Span::hours(24);

pub fn count_against_task(
    tx: &WriteTx,
    by: &Name,
    run: &Run,
    task: &mut Task,
    reason: Reason,
    detail: &str,
) -> Result<()> {
    let limited_since = task.rate_limited_since.take();
    match reason {
        Reason::RateLimited | Reason::Provider if !run.limits.shell => {
            let since = *task.rate_limited_since.insert(limited_since.unwrap_or(tx.now));
            if tx.now.since(since) < LONGEST_RATE_LIMIT {
                return Ok(());
            }
            let what = if reason == Reason::Provider { "its provider's errors" } else { "rate limits" };
            set_block(
                tx,
                by,
                task,
                BlockCause::RateLimited,
                format!("it has met nothing but {what} since {since}"),
            )
        }
        Reason::Question => set_block(tx, by, task, BlockCause::Question, detail.to_owned()),
        Reason::Worker | Reason::RateLimited | Reason::Provider => {
            task.releases += 1;
            if task.releases < RELEASES_IN_A_ROW {
                back_off(tx, run, task, task.releases);
                return Ok(());
            }
            let reason = format!("released {RELEASES_IN_A_ROW} times in a row; the last time: {detail}");
            set_block(tx, by, task, BlockCause::Releases, reason)
        }
        Reason::Lease
        | Reason::Exit
        | Reason::Signal
        | Reason::Timeout
        | Reason::Memory
        | Reason::NoResult
        | Reason::GaveUp
        | Reason::Spawn
        | Reason::Lost => {
            task.releases = 0;
            let (counter, attempts, whose) = match run.is_review() {
                true => (&mut task.review.failures, run.limits.attempts, "its review "),
                false => (&mut task.failures, task.spec.attempts.unwrap_or(run.limits.attempts), ""),
            };
            *counter = if Mutation::ForgetFailures.is_on() { 1 } else { *counter + 1 };
            let failures = *counter;
            // A machine that goes down takes many runs at once, and says nothing about their profile.
            if reason != Reason::Lost {
                holds::note_failure(tx, run, detail)?;
            }
            if failures < attempts {
                back_off(tx, run, task, failures);
                return Ok(());
            }
            let reason =
                format!("{whose}gave up after {}: {detail}", text::count(failures, "failed attempt"));
            set_block(tx, by, task, BlockCause::Attempts, reason)
        }
        Reason::Shutdown
        | Reason::Budget
        | Reason::Cancel
        | Reason::Reclaim
        | Reason::Reassign
        | Reason::Block => {
            task.rate_limited_since = limited_since;
            Ok(())
        }
    }
}

/// Jitter adds up to a fifth, so that tasks which failed together do not return together.
fn back_off(tx: &Tx, run: &Run, task: &mut Task, nth: u32) {
    let base = run.limits.backoff.doubled(nth - 1, LONGEST_BACKOFF);
    let jitter = base.millis() * (tx.environment.random() % 200) as i64 / 1000;
    let length = Span::from_millis(base.millis() + jitter).min(LONGEST_BACKOFF.max(base));
    task.backoff = (length > Span::ZERO).then_some(Backoff { until: tx.now + length, length });
}
