//! Why there can be no sandbox.

use board::{Fault, Status};
use workspaces::or_blame;

use crate::plan::Plan;

pub struct Unavailable {
    pub problem: String,
    pub fix: String,
}

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}; {}, or set `sandbox = false` in the profile", self.problem, self.fix)
    }
}

pub(crate) fn cannot_confine(plan: &Plan, why: impl std::fmt::Display) -> Status {
    // A fallback would be confined too, so none is asked.
    or_blame(
        Fault::Workspace,
        &[&plan.folders.home],
        format!("the sandbox of `{}` cannot be made: {why}", plan.profile),
    )
}
