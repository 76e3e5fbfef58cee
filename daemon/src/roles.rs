//! The helper processes that drover starts by running itself again, each named by a hidden first argument.

use std::process::ExitCode;

use board::{Code, Result};

use crate::alerts::{delivery_process, protocol};
use crate::landing;

/// If this process was started as a keeper, a preparer, an inspector, a lander or an alert's delivery, runs as that.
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
        keeper::inspector::ARGUMENT => (keeper::inspector::run().map(succeeded), BY_A_KEEPER),
        landing::ARGUMENT => (landing::run(arguments).map(succeeded), "only the daemon can start a lander"),
        protocol::ARGUMENT => {
            (delivery_process::run().map(succeeded), "only drover itself can start a courier")
        }
        _ => return None,
    };
    Some(outcome.map_err(|error| Code::Usage.error(format!("{refusal} ({error})"))))
}
