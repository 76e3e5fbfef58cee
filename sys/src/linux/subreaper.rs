//! Keeping hold of descendants. A subreaper becomes the parent of every orphan below it, so none can slip away.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use procfs_core::process::Stat;

use super::table::{is_dead, other_stats, process_of, read_stat};
use crate::paths_in;
use crate::types::Process;

/// For `wait`: it takes in the children that were cloned with no exit signal.
pub const ANY_CHILD: i32 = libc::__WALL;
/// The bytes in one unit of `ru_maxrss`.
pub const MAXRSS_UNIT: u64 = 1024;

/// Returns whether the kernel allows it.
pub fn become_subreaper() -> bool {
    nix::sys::prctl::set_child_subreaper(true).is_ok()
}

pub fn set_name(name: &std::ffi::CStr) {
    let _ = nix::sys::prctl::set_name(name);
}

/// This process's living children, or with `deep` all its descendants, parents first.
pub fn descendants(deep: bool) -> Vec<Process> {
    // Some kernels lack the `children` files, and there the whole table must be read.
    let table: Option<Vec<Stat>> =
        (!Path::new("/proc/thread-self/children").exists()).then(|| other_stats().collect());
    let listed = |parent: u32| -> Vec<Stat> {
        let threads = paths_in(format!("/proc/{parent}/task").as_ref());
        let lists: String =
            threads.filter_map(|thread| fs::read_to_string(thread.join("children")).ok()).collect();
        lists.split_ascii_whitespace().filter_map(|pid| read_stat(pid.parse().ok()?)).collect()
    };
    let children = |parent: u32| -> Vec<Process> {
        // A pid that was reused since it was listed has another parent.
        let parents = [parent, std::process::id()].map(u32::cast_signed);
        let is_child = |stat: &&Stat| parents.contains(&stat.ppid) && !is_dead(stat);
        table.clone().unwrap_or_else(|| listed(parent)).iter().filter(is_child).map(process_of).collect()
    };
    let mut found = children(std::process::id());
    let mut seen: BTreeSet<Process> = found.iter().copied().collect();
    let mut next = 0;
    while let Some(&parent) = found.get(next).filter(|_| deep) {
        let its_children = children(parent.pid);
        if parent.stat().is_some() {
            found.extend(its_children.into_iter().filter(|&child| seen.insert(child)));
        }
        next += 1;
    }
    found
}
