//! Trying Seatbelt before it is trusted. Apple does not document its policies, so a real one is tried on decoys.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;

use board::text;

use super::policy::Policy;
use crate::mounts::Mount;
use crate::plan::Plan;
use crate::unavailable::Unavailable;
use crate::view;

/// The first argument that makes this program try what a sandbox lets it do.
pub const ARGUMENT: &str = "sandbox-self-test";
/// Each thing that is tried, and whether it must work.
const TRIALS: [(&str, bool); 9] = [
    ("an allowed write", true),
    ("an allowed connection", true),
    ("a forbidden read", false),
    ("a forbidden read through a hard link", false),
    ("a forbidden write", false),
    ("a write to a read-only file in the workspace", false),
    ("removing a file that may only be written", false),
    ("a forbidden connection", false),
    ("reading the variables of a process outside", false),
];

/// Runs inside. It prints a 1 for each of the trials that worked, and a 0 for each that did not.
pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut number = || arguments.next()?.to_str()?.parse::<u32>().ok();
    let ((allowed, forbidden), outside) =
        number().zip(number()).zip(number()).ok_or(io::ErrorKind::InvalidInput)?;
    let connects = |port: u32| {
        u16::try_from(port).is_ok_and(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())
    };
    let worked: [bool; TRIALS.len()] = [
        fs::write("new", "").is_ok(),
        connects(allowed),
        fs::read("../hidden").is_ok(),
        fs::hard_link("../hidden", "link").and_then(|()| fs::read("link")).is_ok(),
        fs::OpenOptions::new().append(true).open("../hidden").is_ok(),
        fs::OpenOptions::new().append(true).open("read-only").is_ok(),
        fs::remove_file("../login").is_ok(),
        connects(forbidden),
        sys::shows_variables_of(outside),
    ];
    println!("{}", worked.map(|worked| u8::from(worked).to_string()).concat());
    Ok(())
}

/// `drover` is this program.
pub(crate) fn probe(search: &str, drover: &Path) -> Result<(), Unavailable> {
    let failed = |problem: String| Unavailable {
        problem: format!("Seatbelt has failed its test: {problem}"),
        fix: "report this, with the version of macOS".into(),
    };
    let output = try_inside(search, drover).map_err(|error| failed(error.to_string()))??;
    let worked: Vec<bool> = output.stdout.trim_ascii().iter().map(|&digit| digit == b'1').collect();
    if !output.status.success() || worked.len() != TRIALS.len() {
        let said = text::line(&String::from_utf8_lossy(&output.stderr), 500);
        return Err(failed(format!("a program cannot run under it ({}): {said}", output.status)));
    }
    let wrong = TRIALS.iter().zip(worked).filter(|((_, must), worked)| must != worked);
    let wrong: Vec<_> = wrong
        .map(|((what, _), worked)| format!("{what} {}", if worked { "worked" } else { "failed" }))
        .collect();
    if wrong.is_empty() { Ok(()) } else { Err(failed(wrong.join("; "))) }
}

fn try_inside(search: &str, drover: &Path) -> io::Result<Result<std::process::Output, Unavailable>> {
    let decoys = tempfile::tempdir()?;
    let (top, program) = (decoys.path().canonicalize()?, drover.canonicalize()?);
    let (workspace, mut mounts) = (top.join("workspace"), view::system());
    [top.join("hidden"), top.join("login"), workspace.join("read-only")]
        .iter()
        .try_for_each(|file| sys::write_private(file, b"decoy"))?;
    [workspace.clone(), top.join("login")]
        .into_iter()
        .for_each(|path| mounts.put(path.clone(), Mount::Write(path)));
    [workspace.join("read-only"), program.clone()]
        .into_iter()
        .for_each(|path| mounts.put(path.clone(), Mount::Read(path)));
    let listeners =
        [TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?];
    let ports = [listeners[0].local_addr()?.port(), listeners[1].local_addr()?.port()];
    let mut command =
        match Policy::new(&mounts.realize_in_place(&top)?, &ports[..1]).command(search, &program) {
            Ok(command) => command,
            Err(why) => return Ok(Err(why)),
        };
    command.arg(ARGUMENT).args(ports.map(|port| port.to_string())).arg(std::process::id().to_string());
    sys::capture(command.current_dir(workspace).stdin(Stdio::null()), Some(1)).map(Ok)
}

/// Only a restart changes the system, so one pass holds until then.
pub(super) fn require_passed(plan: &Plan, search: &str) -> Result<(), Unavailable> {
    let (proof, now) =
        (plan.folders.seatbelt_proof(), format!("{} {}", sys::boot_id(), env!("CARGO_PKG_VERSION")));
    if fs::read(&proof).is_ok_and(|passed| passed == now.as_bytes()) {
        return Ok(());
    }
    probe(search, &plan.drover).map(|()| _ = sys::write_private(&proof, now.as_bytes()))
}
