//! How much `work/` holds, for `status` and `doctor`.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use board::text;
use serde::Serialize;
use workspaces::removal::contents;

use crate::{Home, names_in};

/// A round rests after measuring this many files.
const STEP: usize = 2000;

/// The workspaces that are kept, and their room on disk.
#[derive(Debug, Clone, Copy, Serialize, schemars::JsonSchema)]
#[schemars(rename = "KeptWorkspaces")]
pub struct DiskUsage {
    pub count: usize,
    pub bytes: u64,
    /// If not, there were too many files to measure now, or some could not be read.
    pub exact: bool,
}

impl DiskUsage {
    /// Of all workspaces but those `at_work`. If they have more than `most_files`, it goes by the last round.
    pub fn estimate(home: &Home, at_work: &[PathBuf], most_files: usize) -> Self {
        let seen = Self::measure(home, at_work, &mut |measured| measured < most_files);
        let recorded = || std::fs::read_to_string(record(home)).ok()?.parse().ok();
        if seen.exact { seen } else { Self { bytes: seen.bytes.max(recorded().unwrap_or(0)), ..seen } }
    }

    /// Measures all of it, while `keep_going` allows, for later estimates.
    pub fn record(home: &Home, keep_going: &dyn Fn() -> bool) {
        let mut stopped = false;
        let whole = Self::measure(home, &[], &mut |measured| {
            stopped = measured % STEP == 0 && !keep_going();
            !stopped
        });
        if !stopped && whole.count > 0 {
            let _ = sys::write_private(&record(home), whole.bytes.to_string().as_bytes());
        }
    }

    /// `keep_going` is told how many files have been measured.
    fn measure(home: &Home, except: &[PathBuf], keep_going: &mut dyn FnMut(usize) -> bool) -> Self {
        let all = names_in(&home.workspace("")).into_iter().map(|name| home.workspace(&name));
        let kept: Vec<PathBuf> = all.filter(|dir| !except.contains(dir)).collect();
        let (mut seen, mut measured) = (Self { count: kept.len(), bytes: 0, exact: true }, 0);
        for dir in &kept {
            let cut_short = contents::find(dir, |_, found| {
                (seen.bytes, measured) = (seen.bytes + found.blocks() * 512, measured + 1);
                !keep_going(measured)
            });
            match cut_short {
                Ok(None) => {}
                Ok(Some(_)) => return Self { exact: false, ..seen },
                Err(_) => seen.exact = false,
            }
        }
        seen
    }
}

fn record(home: &Home) -> PathBuf {
    home.state("workspaces.size")
}

impl fmt::Display for DiskUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, size) = (text::count(self.count, "workspace"), text::rough_size(self.bytes));
        write!(f, "{count} in work/, {size}{}", if self.exact { "" } else { " or more" })
    }
}
