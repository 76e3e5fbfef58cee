//! Telling a pooler that hands one session from client to client from one that lets each keep its own.
//!
//! No pooler says which it does, so two connections ask in turn which process serves them. They set and prepare
//! nothing, since that would stay behind for the pooler's other clients.

use std::time::Duration;

use super::pipeline::{Connection, Failure};

const PROCESS: &str = "SELECT pg_backend_pid()";
/// A quiet pooler gives itself away in the first. A busy one may serve each from the same process again by chance.
const ROUNDS: usize = 6;
/// How long the second connection waits, before the pool is taken to have no process to spare.
const WAIT: Duration = Duration::from_millis(200);

/// Whether `connection`, last served by `process`, shares its session. `other` is a second connection to the same pooler,
/// if that let one in.
pub(super) fn shares_sessions(
    connection: &mut Connection,
    process: &str,
    mut other: Option<Connection>,
    timeout: Duration,
) -> Result<bool, Failure> {
    let mut has_moved = || connection.ask(PROCESS, [timeout]).map(|row| row != [process]);
    let mut others_process = None;
    for _ in 0..ROUNDS {
        if let Some(second) = &mut other {
            // A pooler serves those who wait in turn. So if this connection is served again while the second still waits,
            // it has had its process all along.
            let mut meanwhile = Ok(false);
            let again = std::iter::once_with(|| {
                meanwhile = has_moved();
                WAIT
            });
            let answer = second.ask(PROCESS, [WAIT].into_iter().chain(again));
            if meanwhile? {
                return Ok(true);
            }
            match answer {
                Ok(row) if row == [process] || *others_process.get_or_insert(row.clone()) != row => {
                    return Ok(true);
                }
                Ok(_) => {}
                Err(_) => other = None,
            }
        }
        // Twice, since a pooler that takes two processes in turn would otherwise keep in step.
        if has_moved()? || has_moved()? {
            return Ok(true);
        }
    }
    Ok(false)
}
