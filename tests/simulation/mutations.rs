//! Shows that the simulation can fail: each of the board's mutations is turned on in turn, in a process of its own.

use std::process::Command;

use board::Mutation;
use strum::VariantArray;

const VARIABLE: &str = "DROVER_MUTATION";

/// The promise that the oracle must name.
fn promise_broken_by(mutation: Mutation) -> &'static str {
    match mutation {
        Mutation::AcceptAnyToken | Mutation::AcceptAnEndedRun => "tokens:",
        Mutation::FreeTheSeatBeforeTheExit => "seats:",
        Mutation::ForgetFailures => "failures:",
        Mutation::KeepLocks => "locks:",
        Mutation::IgnorePrerequisites => "prerequisites:",
        Mutation::SkipTheCheck => "verify:",
        Mutation::EndAHostsLeaseEarly | Mutation::ReclaimAHostUnwatched => "hosts:",
        Mutation::OverfillAPool => "pools:",
        Mutation::KeepAnApproval => "review:",
        Mutation::CancelDuringAMove => "landing:",
        Mutation::StartAnUnapprovedPlan => "plans:",
    }
}

#[test]
#[ignore = "it repeats the fixed seeds: cargo test --test simulation -- --ignored --nocapture broken"]
fn each_broken_rule_is_caught() {
    if let Ok(name) = std::env::var(VARIABLE) {
        name.parse::<Mutation>().unwrap().turn_on();
        return crate::promises_hold_on_the_fixed_seeds();
    }
    for &mutation in Mutation::VARIANTS {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "each_broken_rule_is_caught"])
            .env(VARIABLE, mutation.to_string())
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        match said.lines().find(|line| line.contains(promise_broken_by(mutation))) {
            Some(verdict) if !output.status.success() => println!("{mutation}: {verdict}"),
            Some(_) | None => panic!("{mutation} went unnoticed:\n{said}"),
        }
    }
}
