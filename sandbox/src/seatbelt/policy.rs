//! Writing a policy for `sandbox-exec`. Of the rules for one operation, the last that matches decides.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::mounts::Access;
use crate::unavailable::Unavailable;

/// What any program needs. It names no service that starts programs, resolves names, fetches certificates or holds passwords, and no setting of the
/// kernel that tells of another process. It allows no listening, since Seatbelt's "localhost" is every address of the machine.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info*)
(allow process-fork process-exec file-map-executable file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.ngroups" "kern.usrstack64" "kern.version"
    "kern.bootsessionuuid" "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-data (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read-data file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd")
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;
/// Always the same names, since a rule for one operation outweighs a later one for a whole group.
const READ: &str = "file-read-data file-read-xattr";
const WRITE: &str = "file-write*";

pub struct Policy {
    text: String,
    /// Paths are parameters, so that no name can be taken for a rule.
    parameters: Vec<OsString>,
}

impl Policy {
    /// A path comes before those below it, so the rule for the innermost decides. `ports` are on this machine's loopback.
    pub fn new(paths: &BTreeMap<PathBuf, Access>, ports: &[u16]) -> Self {
        let mut policy = Self { text: BASE.into(), parameters: Vec::new() };
        for (nth, (path, &access)) in paths.iter().enumerate() {
            policy.parameters.push([format!("P{nth}=").as_ref(), path.as_os_str()].join("".as_ref()));
            let (verb, below) = (
                |least| if access >= least { "allow" } else { "deny" },
                format!("(subpath (param \"P{nth}\"))"),
            );
            let _ = writeln!(policy.text, "({} {READ} {below})", verb(Access::Read));
            let _ = writeln!(policy.text, "({} {WRITE} {below})", verb(Access::Write));
            let _ = writeln!(
                policy.text,
                "({} network-bind network-inbound network-outbound {below})",
                verb(Access::Write)
            );
            // A renamed folder would take the paths below it out of their rules. A link in a file's place would mislead the next sandbox.
            let _ = writeln!(policy.text, "(deny file-write-unlink (literal (param \"P{nth}\")))");
        }
        for port in ports {
            let _ = writeln!(policy.text, "(allow network-outbound (remote ip \"localhost:{port}\"))");
        }
        policy
    }

    /// A command that runs `program` under it, with no variables. `search` is the daemon's `PATH`.
    pub fn command(&self, search: &str, program: &Path) -> Result<Command, Unavailable> {
        let search = if cfg!(target_os = "macos") { "/usr/bin" } else { search };
        let mut command =
            Command::new(sys::find_program("sandbox-exec", search).ok_or_else(|| Unavailable {
                problem: "there is no /usr/bin/sandbox-exec".into(),
                fix: "run the profile on a machine that has it".into(),
            })?);
        command
            .env_clear()
            .args(self.parameters.iter().flat_map(|parameter| ["-D".as_ref(), parameter.as_os_str()]));
        command.args(["-p", &self.text, "--"]).arg(program);
        Ok(command)
    }
}
