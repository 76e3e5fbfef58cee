//! What drover needs of the kernel and the disk.

use board::{Code, text};

use super::{FindingCode, Verdict};
use crate::workspaces::gc::Footprint;
use crate::{Home, os};

/// Below this, the board's write-ahead log may not fit.
const FULL: u64 = 16 << 20;
const LOW: u64 = 1 << 30;
const FEWEST_FILES: u64 = 100;
/// How many of the workspaces' files are measured.
const MOST_FILES: usize = 200_000;

pub(super) fn kernel() -> Verdict {
    match os::can_signal() {
        Ok(()) => Verdict::Fine("pidfds and /proc work".into()),
        Err(error) => {
            FindingCode::KernelUnsupported.failure(os::cannot_signal(&error), os::HOW_TO_SIGNAL).into()
        }
    }
}

pub(super) fn file_system(home: &Home) -> Verdict {
    let fix = "`drover stop --drain` and move the home to a local disk, or keep the board in PostgreSQL";
    match home.file_system_warning() {
        Ok(None) => Verdict::Fine("fit for this board".into()),
        Ok(Some(warning)) => FindingCode::UnsafeFileSystem.warning(warning, fix).into(),
        Err(error) if error.code == Code::UnsafeFileSystem => {
            FindingCode::UnsafeFileSystem.failure(error.message, fix).into()
        }
        Err(_) => Verdict::Skipped("it is not local, and where the board is cannot be told".into()),
    }
}

pub(super) fn space(home: &Home) -> Verdict {
    let Some(room) = os::room(home.path()) else {
        return Verdict::Skipped("the file system does not say how much is free".into());
    };
    let free = format!("{} is free on the home's disk", text::rough_size(room.bytes));
    let kept = Footprint::at_a_glance(home, &[], MOST_FILES);
    let free = if kept.count > 0 { format!("{free}; it keeps {kept}") } else { free };
    let fix = "free some space: `drover gc --workspaces 7d` removes old workspaces, and logs.max_total_size bounds the logs";
    match room.files {
        Some(files) if files < FEWEST_FILES => {
            let message = format!("the home's disk has inodes for {} more", text::count(files, "file"));
            FindingCode::DiskFull.failure(message, fix).into()
        }
        _ if room.bytes < FULL => FindingCode::DiskFull.failure(format!("only {free}"), fix).into(),
        _ if room.bytes < LOW => FindingCode::DiskLow.warning(format!("only {free}"), fix).into(),
        _ => Verdict::Fine(free),
    }
}
