//! Rules that a test can break on purpose, to show that the simulation would notice.
//!
//! Only a call of [`Mutation::turn_on`] breaks one, and a release build has no such function.

use std::sync::OnceLock;

static ACTIVE: OnceLock<Mutation> = OnceLock::new();

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
pub enum Mutation {
    AcceptAnyToken,
    AcceptAnEndedRun,
    FreeTheSeatBeforeTheExit,
    ForgetFailures,
    KeepLocks,
    IgnorePrerequisites,
    SkipTheCheck,
    EndAHostsLeaseEarly,
    ReclaimAHostUnwatched,
    OverfillAPool,
    KeepAnApproval,
    CancelDuringAMove,
    StartAnUnapprovedPlan,
}

impl Mutation {
    /// Breaks this rule for the rest of the process.
    #[cfg(debug_assertions)]
    pub fn turn_on(self) {
        let _ = ACTIVE.set(self);
    }

    pub fn is_on(self) -> bool {
        cfg!(debug_assertions) && ACTIVE.get() == Some(&self)
    }
}
