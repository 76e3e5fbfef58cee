//! `drover service`

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ops::board::{Code, Error, Result, text};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Service {
    /// A unit for your own service manager, `systemctl --user`. This is the default
    #[arg(long, conflicts_with = "system")]
    user: bool,
    /// A unit for the machine's service manager, which runs as the owner of the home
    #[arg(long)]
    system: bool,
}

impl Service {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let program = std::env::current_exe().map_err(|error| Error::io("find this program", error))?;
        // systemd has no way to write these in a program's path.
        let Some(program) = program.to_str().filter(|path| !path.contains(['"', '\'', '\\'])) else {
            return Code::InvalidInput.fail(format!(
                "systemd will not run {}, because of a character in that path; install drover elsewhere",
                program.display()
            ));
        };
        let home = session.home()?;
        let unit = self.unit(program, home.path())?;
        let (scope, path, systemctl) = match self.system {
            true => ("system", "/etc/systemd/system/drover.service", "systemctl"),
            false => ("user", "~/.config/systemd/user/drover.service", "systemctl --user"),
        };
        let view = serde_json::json!({ "scope": scope, "path": path, "unit": unit });
        session.out.either(&view, unit.trim_end())?;
        if ["DROVER_BOARD", "DROVER_BOARD_PASSWORD"].iter().any(|name| std::env::var_os(name).is_some()) {
            session.out.note("the unit will not have DROVER_BOARD or its password; set `board` and `board_password_file` in drover.toml");
        }
        if session.out.terminal {
            session.out.note(format_args!("save this as {path}, then run `{systemctl} enable --now drover`"));
        }
        Ok(())
    }

    fn unit(&self, program: &str, home: &Path) -> Result<String> {
        let place = home.to_string_lossy();
        let (program, folder) = (quoted(program)?, quoted(&place)?);
        // In a command's arguments, and nowhere else, systemd expands variables.
        let argument = folder.replace('$', "$$");
        let release = ::daemon::RELEASE_CGROUP;
        let description = place.replace('%', "%%");
        let mut environment = String::new();
        for name in ["PATH", "LANG", "TZ"] {
            if let Some(value) = std::env::var(name).ok().filter(|value| !value.is_empty()) {
                environment += &format!("Environment={}\n", quoted(&format!("{name}={value}"))?);
            }
        }
        let (network, user, target) = match self.system {
            true => (
                "Wants=network-online.target\nAfter=network-online.target\n",
                format!("User={}\n", owner(home)?),
                "multi-user.target",
            ),
            false => ("", String::new(), "default.target"),
        };
        Ok(format!(
            "\
[Unit]
Description=drover ({description})
RequiresMountsFor={folder}
{network}StartLimitIntervalSec=0

[Service]
Type=notify
{user}ExecStart={program} daemon --home {argument}
ExecReload=/bin/sh -c 'kill -HUP $$MAINPID'
# Each run gets a cgroup below the unit's. Systemd can start the next daemon only once that is handed back.
Delegate=cpu memory pids
Environment=DROVER_CGROUP=delegated
ExecStopPost=-{program} {release}
# The limit is each profile's process_limit.
TasksMax=infinity
{environment}Restart=on-failure
RestartSec=5
WatchdogSec=60
# Only the daemon is stopped. Its workers run on, and the next daemon adopts them.
KillMode=process
# A worker that runs out of memory must not take the daemon with it.
OOMPolicy=continue

[Install]
WantedBy={target}
"
        ))
    }
}

/// One word of a unit file.
fn quoted(word: &str) -> Result<String> {
    if word.contains(|c: char| c.is_control() || text::is_terminal_control(c)) {
        return Code::InvalidInput.fail(format!(
            "{} has a control character, which a unit cannot hold; rename it",
            text::quote(word)
        ));
    }
    Ok(format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%")))
}

/// The owner's name, or failing that its number, which systemd takes too.
fn owner(home: &Path) -> Result<String> {
    let found = home.metadata().map_err(|error| Error::io(format_args!("read {}", home.display()), error))?;
    let name = ops::sys::user_name(found.uid());
    let plain =
        |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    Ok(name.filter(|name| !name.is_empty() && plain(name)).unwrap_or(found.uid().to_string()))
}
