//! Which commands a confined run may have carried out.

use ops::board::{Code, Result};

/// None of these opens a path or starts a program but through its caller. The board's rules narrow them further.
const FOR_A_CONFINED_RUN: [&str; 31] = [
    "ack",
    "add",
    "artifact",
    "ask",
    "block",
    "brief",
    "cancel",
    "close",
    "comment",
    "diff",
    "events",
    "fail",
    "guard",
    "heartbeat",
    "inbox",
    "list",
    "lock",
    "locks",
    "logs",
    "mcp",
    "once",
    "preset",
    "reject",
    "release",
    "send",
    "show",
    "skill",
    "submit",
    "usage",
    "wait",
    "why",
];

pub fn require_allowed(command: &str) -> Result<()> {
    if FOR_A_CONFINED_RUN.contains(&command) {
        return Ok(());
    }
    Code::NotAllowed.fail(format!(
        "a confined run cannot use `drover {command}`; say what is needed with `drover ask` or `drover block`"
    ))
}
