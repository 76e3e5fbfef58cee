//! Choosing what to print, and saying where it goes.

use ops::board::{Error, Result};

use super::{launchd, systemd};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Service {
    /// A unit for your own service manager, `systemctl --user`. This is the default on Linux
    #[arg(long, conflicts_with = "system")]
    user: bool,
    /// A unit for the machine's service manager, which runs as the owner of the home
    #[arg(long)]
    system: bool,
    /// An agent for launchd. This is the default on macOS
    #[arg(long, conflicts_with_all = ["user", "system"])]
    launchd: bool,
}

impl Service {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let program = std::env::current_exe().map_err(|error| Error::io("find this program", error))?;
        let home = session.home()?;
        let variable = |name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?));
        let variables: Vec<_> = ["PATH", "LANG", "TZ"].into_iter().filter_map(variable).collect();
        let unit = |is_the_systems| systemd::unit(&program, home.path(), &variables, is_the_systems);
        let (scope, path, start, unit) = if self.launchd
            || (cfg!(target_os = "macos") && !self.user && !self.system)
        {
            let agent = launchd::agent(&program, home.path(), &variables)?;
            ("launchd", launchd::PATH, format!("launchctl bootstrap gui/$(id -u) {}", launchd::PATH), agent)
        } else if self.system {
            (
                "system",
                "/etc/systemd/system/drover.service",
                "systemctl enable --now drover".into(),
                unit(true)?,
            )
        } else {
            (
                "user",
                "~/.config/systemd/user/drover.service",
                "systemctl --user enable --now drover".into(),
                unit(false)?,
            )
        };
        let view = serde_json::json!({ "scope": scope, "path": path, "unit": unit });
        session.out.either(&view, unit.trim_end())?;
        if ["DROVER_BOARD", "DROVER_BOARD_PASSWORD"].iter().any(|name| std::env::var_os(name).is_some()) {
            session.out.note("the unit will not have DROVER_BOARD or its password; set `board` and `board_password_file` in drover.toml");
        }
        if session.out.terminal {
            session.out.note(format_args!("save this as {path}, then run `{start}`"));
        }
        Ok(())
    }
}
