//! Starting bubblewrap, and saying what to do on a machine where it does not work.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use board::text;

use crate::unavailable::Unavailable;

/// The user's namespace comes with all the others, and with no capability in it, so that root is no different.
const OPTIONS: [&str; 10] = [
    "--unshare-all",
    "--unshare-user",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--as-pid-1",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
];
const INSTALLERS: [(&str, &str); 7] = [
    ("debian", "sudo apt install bubblewrap"),
    ("ubuntu", "sudo apt install bubblewrap"),
    ("fedora", "sudo dnf install bubblewrap"),
    ("rhel", "sudo dnf install bubblewrap"),
    ("arch", "sudo pacman -S bubblewrap"),
    ("suse", "sudo zypper install bubblewrap"),
    ("alpine", "sudo apk add bubblewrap"),
];
/// Settings of the kernel that forbid a user's namespace, each with the value that does and what to do about it.
const SWITCHES: [(&str, &str, &str); 3] = [
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "let bwrap make namespaces: put `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, and run `sudo systemctl reload apparmor`",
    ),
    ("kernel/unprivileged_userns_clone", "0", "run `sudo sysctl kernel.unprivileged_userns_clone=1`"),
    ("user/max_user_namespaces", "0", "run `sudo sysctl user.max_user_namespaces=15000`"),
];
const IN_A_CONTAINER: &str = "allow user namespaces and a new /proc; for Docker, that is `--security-opt seccomp=unconfined --security-opt systempaths=unconfined --security-opt apparmor=unconfined`";

impl Unavailable {
    fn not_installed() -> Self {
        let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let families: String =
            release.lines().filter(|line| line.starts_with("ID=") || line.starts_with("ID_LIKE=")).collect();
        let command = INSTALLERS.iter().find(|(family, _)| families.contains(family));
        let fix = command
            .map_or("install the package bubblewrap".into(), |(_, command)| format!("run `{command}`"));
        Self { problem: "bubblewrap's `bwrap` is not on the daemon's PATH".into(), fix }
    }

    /// From what bubblewrap `said` before it exited.
    pub(crate) fn from_complaint(said: &str) -> Self {
        let is_set = |(file, value, _): &&(&str, &str, &str)| {
            fs::read_to_string(Path::new("/proc/sys").join(file)).is_ok_and(|now| now.trim() == *value)
        };
        let fix = SWITCHES.iter().find(is_set).map_or_else(
            || format!("mend what it complains of; in a container, {IN_A_CONTAINER}"),
            |(.., fix)| (*fix).into(),
        );
        Self {
            problem: text::line(
                if said.trim().is_empty() { "bubblewrap exited without a word" } else { said.trim() },
                500,
            ),
            fix,
        }
    }
}

/// A command to which the program and its arguments are yet to be added. It has no variables.
pub(crate) fn command(search: &str, mounts: Vec<OsString>) -> Result<Command, Unavailable> {
    let mut command =
        Command::new(sys::find_program("bwrap", search).ok_or_else(Unavailable::not_installed)?);
    command.env_clear().args(OPTIONS).args(mounts).args(["--chdir", "/"]);
    if sys::user_id() == 0 {
        // Root owns the kernel's settings in /proc/sys too, and one of them names a program for the kernel to run.
        command.args(["--remount-ro", "/proc"]);
        sys::protect_devices(&mut command);
    }
    Ok(command)
}

/// Whether a sandbox can be made by a daemon whose `PATH` is `search`.
pub fn probe(search: &str) -> Result<(), Unavailable> {
    let mut trial = command(search, ["--ro-bind", "/", "/", "--proc", "/proc"].map(OsString::from).into())?;
    let output = sys::capture(trial.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()), Some(1));
    match output {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(Unavailable::from_complaint(&String::from_utf8_lossy(&output.stderr))),
        Err(error) => Err(Unavailable::from_complaint(&error.to_string())),
    }
}
