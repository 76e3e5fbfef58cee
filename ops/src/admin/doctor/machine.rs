//! What drover needs of the kernel and the disk.

use board::{Code, text};
use home::Home;
use home::gc::DiskUsage;

use super::report::{FindingCode, Outcome};

/// Below this, the board's write-ahead log may not fit.
const FULL: u64 = 16 << 20;
const LOW: u64 = 1 << 30;
const FEWEST_FILES: u64 = 100;
/// How many of the workspaces' files are measured.
const MOST_FILES: usize = 200_000;

pub fn kernel() -> Outcome {
    match sys::can_signal() {
        Ok(()) if sys::has_pidfds() => Outcome::Fine("pidfds and /proc work".into()),
        Ok(()) => Outcome::Fine("there are no pidfds, so each pid is checked by its start time".into()),
        Err(error) => {
            FindingCode::KernelUnsupported.failure(sys::cannot_signal(&error), sys::HOW_TO_SIGNAL).into()
        }
    }
}

pub fn file_system(home: &Home) -> Outcome {
    let fix = "`drover stop --drain` and move the home to a local disk, or keep the board in PostgreSQL";
    match home.file_system_warning() {
        Ok(None) => Outcome::Fine("fit for this board".into()),
        Ok(Some(warning)) => FindingCode::UnsafeFileSystem.warning(warning, fix).into(),
        Err(error) if error.code == Code::UnsafeFileSystem => {
            FindingCode::UnsafeFileSystem.failure(error.message, fix).into()
        }
        Err(_) => Outcome::Skipped("it is not local, and where the board is cannot be told".into()),
    }
}

pub fn space(home: &Home) -> Outcome {
    let Some(room) = sys::free_space(home.path()) else {
        return Outcome::Skipped("the file system does not say how much is free".into());
    };
    let free = format!("{} is free on the home's disk", text::rough_size(room.bytes));
    let kept = DiskUsage::estimate(home, &[], MOST_FILES);
    let free = if kept.count > 0 { format!("{free}; it keeps {kept}") } else { free };
    let fix = "free some space: `drover gc --workspaces 7d` removes old workspaces, and logs.max_total_size bounds the logs";
    match room.files {
        Some(files) if files < FEWEST_FILES => {
            let message = format!("the home's disk has inodes for {} more", text::count(files, "file"));
            FindingCode::DiskFull.failure(message, fix).into()
        }
        _ if room.bytes < FULL => FindingCode::DiskFull.failure(format!("only {free}"), fix).into(),
        _ if room.bytes < LOW => FindingCode::DiskLow.warning(format!("only {free}"), fix).into(),
        _ => Outcome::Fine(free),
    }
}
