//! The inspector: this program again, started by a keeper once its worker's processes are gone. It asks git where the
//! worktree stands and which files have changed, and tidies up after a git that was killed.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use board::{Checkout, File};
use logs::Secrets;
use serde::{Deserialize, Serialize};
use workspaces::{Baseline, Preparation, git};

use super::channel::Channel;
use crate::protocol::Launch;

/// The first argument that makes this program an inspector.
pub const ARGUMENT: &str = "inspect-workspace";

#[derive(Serialize, Deserialize)]
pub struct Job {
    dir: PathBuf,
    git_env: BTreeMap<String, String>,
    secrets: Vec<String>,
    worktree: Option<Preparation>,
    baseline: Option<PathBuf>,
}

/// What is known so far. It is sent before each step that could hang.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub checkout: Option<Checkout>,
    pub changed: Option<Vec<File>>,
    pub error: Option<String>,
    pub complete: bool,
}

impl Job {
    /// `None` if there is nothing to ask git.
    pub fn after(launch: &Launch) -> Option<Self> {
        let worktree = launch.preparation.as_ref().filter(|preparation| preparation.has_worktree());
        let baseline = Some(&launch.baseline).filter(|path| !launch.is_check && path.exists());
        (worktree.is_some() || baseline.is_some()).then(|| Self {
            dir: launch.dir.clone(),
            git_env: launch.git_env.clone(),
            secrets: launch.secrets.clone(),
            worktree: worktree.cloned(),
            baseline: baseline.cloned(),
        })
    }

    fn inspect(&self, findings: &mut Findings, channel: &Channel) -> Result<(), String> {
        if let Some(preparation) = &self.worktree {
            preparation.inspect(&self.dir, |checkout| {
                findings.checkout = Some(checkout);
                let _ = channel.send(findings);
            })?;
        }
        let baseline = self.baseline.as_deref().and_then(Baseline::load);
        findings.changed = baseline.map(|baseline| baseline.changed()).transpose()?;
        Ok(())
    }
}

/// Runs as an inspector.
pub fn run() -> io::Result<()> {
    let (channel, job) = Channel::from_stdin::<Job>()?;
    let secrets = Secrets::new(job.secrets.clone());
    git::join_run(&job.git_env, move |text| secrets.mask(text));
    let mut findings = Findings::default();
    findings.error = job.inspect(&mut findings, &channel).err();
    channel.send(&Findings { complete: true, ..findings })
}
