//! The parts of a brief, each within its limit.

use std::fmt::Write;

use crate::{Result, text};

/// The most that one section adds to a brief. The task's own body is never cut.
const SECTION_BYTES: usize = 64 * 1024;
pub const ENTRY_BYTES: usize = 16 * 1024;

/// Adds the newest entries that fit, oldest first, and says what was left out.
pub fn section(
    brief: &mut String,
    heading: &str,
    total: usize,
    newest_first: impl Iterator<Item = Result<String>>,
    more: &str,
) -> Result<()> {
    let mut entries = Vec::new();
    let mut room = SECTION_BYTES;
    for entry in newest_first {
        let mut entry = entry?;
        if entry.len() > ENTRY_BYTES {
            let cut = entry.len() - ENTRY_BYTES;
            entry = format!(
                "{}\n\n({cut} more bytes are left out; `drover show` has them.)",
                text::clip(&entry, ENTRY_BYTES)
            );
        }
        let Some(left) = room.checked_sub(entry.len()) else { break };
        room = left;
        entries.push(entry);
    }
    if total > 0 {
        let _ = write!(brief, "\n## {heading}\n");
    }
    if total > entries.len() {
        let _ =
            write!(brief, "\n(The first {} of {total} are left out; see {more}.)\n", total - entries.len());
    }
    brief.extend(entries.iter().rev().flat_map(|entry| ["\n", entry.trim_end(), "\n"]));
    Ok(())
}

/// A program's output, set in so that none of it reads as a heading.
pub fn indented(output: &str) -> String {
    output.lines().flat_map(|line| ["\n    ", line]).collect()
}
