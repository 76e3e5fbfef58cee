//! The unit for systemd.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ops::board::{Code, Error, Result, text};

pub fn unit(
    program: &Path,
    home: &Path,
    variables: &[(&str, String)],
    is_the_systems: bool,
) -> Result<String> {
    // systemd has no way to write these in a program's path.
    let Some(program) = program.to_str().filter(|path| !path.contains(['"', '\'', '\\'])) else {
        return Code::InvalidInput.fail(format!(
            "systemd will not run {}, because of a character in that path; install drover elsewhere",
            program.display()
        ));
    };
    let place = home.to_string_lossy();
    let (program, folder) = (quoted(program)?, quoted(&place)?);
    // In a command's arguments, and nowhere else, systemd expands variables.
    let argument = folder.replace('$', "$$");
    let release = ::daemon::RELEASE_CGROUP;
    let description = place.replace('%', "%%");
    let mut environment = String::new();
    for (name, value) in variables {
        environment += &format!("Environment={}\n", quoted(&format!("{name}={value}"))?);
    }
    let (manager, program_as_argument) =
        (if is_the_systems { "" } else { " --user" }, program.replace('$', "$$"));
    let (network, user, target) = match is_the_systems {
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
# If the machine is going down, the workers are stopped first, at no cost to their tasks.
ExecStop=-/bin/sh -c '[ $$(systemctl{manager} is-system-running) != stopping ] || exec \"$$0\" stop --kill --home \"$$1\"' {program_as_argument} {argument}
# Each run gets a cgroup below the unit's. Systemd can start the next daemon only once that is handed back.
Delegate=cpu memory pids
Environment=DROVER_CGROUP=delegated
ExecStopPost=-{program} {release}
# The limit is each profile's process_limit.
TasksMax=infinity
{environment}Restart=on-failure
RestartSec=5
WatchdogSec=60
# Otherwise only the daemon is stopped. Its workers run on, and the next daemon adopts them.
KillMode=process
# A worker that runs out of memory must not take the daemon with it.
OOMPolicy=continue

[Install]
WantedBy={target}
"
        ))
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
