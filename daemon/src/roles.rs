//! The helper processes that drover starts by running itself again, each named by a hidden first argument.

use std::process::ExitCode;

use board::{Code, Result};

use crate::alerts::{delivery_process, protocol};
use crate::landing;

/// What the systemd unit runs once the daemon has exited.
pub const RELEASE_CGROUP: &str = "release-cgroup";

/// If this process was started as one of them, runs as that.
/// It must come before the parser is built, since a keeper has to stay small.
pub fn run_hidden_role() -> Option<Result<ExitCode>> {
    const BY_A_KEEPER: &str = "only a keeper can ask for this";
    let succeeded = |()| ExitCode::SUCCESS;
    let mut arguments = std::env::args_os().skip(1);
    let (outcome, refusal) = match arguments.next()?.to_str()? {
        keeper::protocol::ARGUMENT => {
            let open_files = arguments.next().and_then(|limit| limit.to_str()?.parse().ok());
            (keeper::run(open_files).map(succeeded), "only the daemon can start a keeper")
        }
        keeper::preparer::ARGUMENT => (keeper::preparer::run(), BY_A_KEEPER),
        keeper::agent::DriverJob::ARGUMENT => (driver::run(), BY_A_KEEPER),
        keeper::inspector::ARGUMENT => (keeper::inspector::run().map(succeeded), BY_A_KEEPER),
        sandbox::init::ARGUMENT => {
            (sandbox::init::run().map(succeeded), "a sandbox's first process cannot do its work")
        }
        sandbox::self_test::ARGUMENT => {
            (sandbox::self_test::run(arguments).map(succeeded), "only a sandbox's test can ask for this")
        }
        landing::confined_step::ARGUMENT => (landing::confined_step::run(), "only a lander can ask for this"),
        RELEASE_CGROUP => (sys::Cgroups::release().map(succeeded), "the unit's cgroup cannot be handed back"),
        landing::ARGUMENT => (landing::run(arguments).map(succeeded), "only the daemon can start a lander"),
        protocol::ARGUMENT => {
            (delivery_process::run().map(succeeded), "only drover itself can start a courier")
        }
        _ => return None,
    };
    Some(outcome.map_err(|error| Code::Usage.error(format!("{refusal} ({error})"))))
}
