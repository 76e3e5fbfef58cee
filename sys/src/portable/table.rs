//! The process table, as `sysinfo` reads it. macOS uses this. Linux only tests it, since there a start time in it moves with
//! the clock.

use std::ffi::OsString;

use nix::unistd::getpgid;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::types::{Entry, Process};

fn read(which: ProcessesToUpdate<'_>, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, what.without_tasks());
    Some(system)
}

/// What `look` finds of the process `pid`, for which `what` is read.
pub fn ask<T>(pid: u32, what: ProcessRefreshKind, look: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(ProcessesToUpdate::Some(&[pid]), what)?.process(pid).map(look)
}

fn entry_of(found: &sysinfo::Process) -> Entry {
    let pid = found.pid().as_u32();
    Entry {
        process: Process { pid, start: found.start_time() },
        parent: found.parent().map_or(0, Pid::as_u32),
        group: getpgid(Some(nix::unistd::Pid::from_raw(pid.cast_signed())))
            .map_or(0, |group| group.as_raw().cast_unsigned()),
        session: found.session_id().map_or(0, Pid::as_u32),
        is_dead: matches!(found.status(), ProcessStatus::Zombie | ProcessStatus::Dead),
        is_stopped: found.status() == ProcessStatus::Stop,
        name: found.name().to_string_lossy().into_owned(),
    }
}

pub fn entry(pid: u32) -> Option<Entry> {
    ask(pid, ProcessRefreshKind::nothing(), entry_of)
}

pub fn entries() -> impl Iterator<Item = Entry> {
    let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    system.iter().flat_map(|system| system.processes().values()).map(entry_of).collect::<Vec<_>>().into_iter()
}

/// Each as `NAME=value`.
pub fn environment(pid: u32) -> Vec<OsString> {
    let what = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    ask(pid, what, |found| found.environ().to_vec()).unwrap_or_default()
}

#[test]
fn library_tells_a_childs_kin_state_and_variables() {
    use std::os::unix::process::CommandExt;
    use std::time::Duration;

    let until = |condition: &dyn Fn() -> bool| {
        crate::wait_until(Duration::from_secs(60), Duration::from_millis(5), condition)
    };
    let mut command = std::process::Command::new("/bin/cat");
    let mut child =
        command.env("MARK", "a b").process_group(0).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let (pid, session) = (child.id(), nix::unistd::getsid(None).unwrap().as_raw().cast_unsigned());
    let has_its_mark = until(&|| environment(pid).contains(&"MARK=a b".into()));
    let (found, listed) = (entry(pid).unwrap(), entries().find(|entry| entry.process.pid == pid));
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.cast_signed()), nix::sys::signal::SIGSTOP).unwrap();
    let has_stopped = until(&|| entry(pid).is_some_and(|entry| entry.is_stopped));
    child.kill().unwrap();
    let has_died = until(&|| entry(pid).is_none_or(|entry| entry.is_dead));
    child.wait().unwrap();
    assert_eq!(
        (found.parent, found.group, found.session, found.is_dead),
        (std::process::id(), pid, session, false)
    );
    assert_eq!((listed, has_its_mark, has_stopped, has_died), (Some(found), true, true, true));
}
