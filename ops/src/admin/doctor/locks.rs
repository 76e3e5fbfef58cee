//! The processes that hold up the board: a writer that does not let go, and readers that keep its log growing.

use board::text;
use home::Home;
use stores::inspection::Inspection;

use super::report::{Finding, FindingCode, Outcome};

/// SQLite cuts the log back to an eighth of this whenever it can.
const LARGE_LOG: u64 = 64 << 20;

/// Adds to what the board's own check found.
pub fn check(home: &Home, store: Option<&Inspection>, board: Outcome) -> Outcome {
    let mut findings: Vec<Finding> =
        holder(home).into_iter().chain(store.and_then(session)).chain(large_log(home)).collect();
    match board {
        Outcome::Found(found) => drop(findings.splice(..0, found)),
        Outcome::Fine(_) | Outcome::Skipped(_) if findings.is_empty() => return board,
        Outcome::Fine(_) | Outcome::Skipped(_) => {}
    }
    Outcome::Found(findings)
}

fn holder(home: &Home) -> Option<Finding> {
    let holder = home.lock_holder()?;
    let cause = holder.cause();
    let finding = if holder.stopped { FindingCode::failure } else { FindingCode::warning };
    let finding = finding(FindingCode::BoardLocked, cause.message, cause.fix.unwrap_or_default());
    Some(Finding { pids: vec![holder.pid], ..finding })
}

fn session(store: &Inspection) -> Option<Finding> {
    let cause = home::held_by_session(&store.lock_holder().ok()??);
    Some(FindingCode::BoardLocked.warning(cause.message, cause.fix.unwrap_or_default()))
}

fn large_log(home: &Home) -> Option<Finding> {
    let size = home.path().join("board.db-wal").metadata().ok()?.len();
    let pids = (size > LARGE_LOG).then(|| home.readers()).filter(|pids| !pids.is_empty())?;
    let message = format!(
        "board.db-wal has grown to {}, and cannot be reused while pid {} keeps a transaction open",
        text::rough_size(size),
        text::list(&pids, 20)
    );
    Some(Finding { pids, ..FindingCode::WalLarge.warning(message, "let that process go on, or end it") })
}
