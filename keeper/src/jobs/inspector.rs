//! The inspector: this program again, started by a keeper once its worker's processes are gone. It asks git where the
//! worktree stands and which files have changed, and tidies up after a git that was killed.

use std::io;

use board::{Checkout, File};
use serde::{Deserialize, Serialize};
use workspaces::{Baseline, Preparation};

use super::channel::Channel;
use crate::protocol::Launch;

/// The first argument that makes this program an inspector.
pub const ARGUMENT: &str = "inspect-workspace";

/// What is known so far. It is sent before each step that could hang.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub checkout: Option<Checkout>,
    pub changed: Option<Vec<File>>,
    pub error: Option<String>,
    pub complete: bool,
}

/// Whether there is anything to ask git after `launch`.
pub(crate) fn is_needed(launch: &Launch) -> bool {
    let is_exposed = || launch.confinement.as_ref().is_some_and(|it| it.plan.folders.is_exposed(&launch.dir));
    worktree(launch).is_some() || (!launch.is_check && launch.baseline.exists()) || is_exposed()
}

fn worktree(launch: &Launch) -> Option<&Preparation> {
    launch.preparation.as_ref().filter(|preparation| preparation.has_worktree())
}

/// Runs as an inspector.
pub fn run() -> io::Result<()> {
    let (channel, launch) = Channel::from_stdin()?;
    let mut findings = Findings::default();
    let mut inspect = || {
        launch.settle_workspace()?;
        if let Some(preparation) = worktree(&launch) {
            preparation.inspect(&launch.dir, |checkout| {
                findings.checkout = Some(checkout);
                let _ = channel.send(&findings);
            })?;
        }
        let baseline = (!launch.is_check).then(|| Baseline::load(&launch.baseline)).flatten();
        findings.changed = baseline.map(|baseline| baseline.changed()).transpose()?;
        Ok(())
    };
    let error = inspect().err();
    channel.send(&Findings { error, complete: true, ..findings })?;
    worktree(&launch).iter().for_each(|preparation| preparation.sync(&launch.dir));
    Ok(())
}
