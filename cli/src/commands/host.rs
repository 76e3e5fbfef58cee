//! `drover host`

use ops::board::{Result, text};
use ops::operations;
use ops::views::hosts::HostStatus;

use crate::print::output::{Output, cell};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Host {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the hosts, with their profiles and how many workers each is running
    #[command(after_help = "Example:\n  drover host list")]
    List,
    /// Give a host no new task. Its runs carry on, and it stays drained across restarts
    #[command(after_help = "Example:\n  drover host drain build-2")]
    Drain {
        /// Its name or id [default: this host]
        host: Option<String>,
    },
    /// Let a drained host take tasks again
    #[command(after_help = "Example:\n  drover host resume build-2")]
    Resume {
        /// Its name or id [default: this host]
        host: Option<String>,
    },
    /// Take a stopped or lost host off the board, with its profiles and receivers
    #[command(after_help = "Example:\n  drover host forget build-2")]
    Forget {
        /// Its name or id
        host: String,
    },
}

impl Host {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (status, news) = match self.action {
            Action::List => return list(session),
            Action::Drain { host } => {
                let status = session.perform(operations::DrainHost { host })?;
                let news =
                    format!("takes no new task, and has {} left", text::count(status.running, "worker"));
                (status, news)
            }
            Action::Resume { host } => {
                (session.perform(operations::ResumeHost { host })?, "takes tasks again".into())
            }
            Action::Forget { host } => {
                (session.perform(operations::ForgetHost { host })?, "is forgotten".into())
            }
        };
        session.out.either(&status, format_args!("host {} {news}", status.name))
    }
}

fn list(session: &mut Session) -> Result<()> {
    let (hosts, shared) =
        (session.perform(operations::ListHosts {})?, session.open()?.board.here().is_some());
    if session.out.json {
        return session.out.value(&hosts);
    }
    match (hosts.is_empty(), shared) {
        (false, _) => return table(&mut session.out, &hosts),
        (true, true) => session.out.note("no daemon has run on this board; `drover start` starts one"),
        (true, false) => session.out.note("this board is a SQLite file, which has no hosts"),
    }
    Ok(())
}

pub(super) fn table(out: &mut Output, hosts: &[HostStatus]) -> Result<()> {
    let row = |host: &HostStatus| {
        vec![
            cell(format!("{}{}", host.name, if host.here { " (here)" } else { "" })),
            cell(host.state),
            cell(format!("{}/{}", host.running, host.max_workers)),
            cell(format!("{} ago", host.silent_for.coarse())),
            cell(&host.release),
            cell(host.id),
            cell(text::list(&host.profiles, 8)),
        ]
    };
    out.table(&["HOST", "STATE", "RUNNING", "HEARD", "RELEASE", "ID", "PROFILES"], hosts.iter().map(row))
}
