//! `drover host`

use board::{HostOrder, Request, Result, text};
use ops::hosts::HostStatus;

use crate::output::{Output, cell};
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
        let (host, order) = match self.action {
            Action::List => return list(session),
            Action::Drain { host } => (host, HostOrder::Drain),
            Action::Resume { host } => (host, HostOrder::Resume),
            Action::Forget { host } => (Some(host), HostOrder::Forget),
        };
        let status = |session: &mut Session| session.read(|tx| HostStatus::named(tx, host.as_deref()));
        let before = status(session)?;
        session.write_quietly(&Request::Host { host: host.clone(), order })?;
        session.poke()?;
        let status = if order == HostOrder::Forget { before } else { status(session)? };
        if order == HostOrder::Forget {
            let (tasks, schedules) = session.read(|tx| tx.bound_to(status.id))?;
            if tasks > 0 {
                let tasks = text::count(tasks, "ready task");
                session.out.note(format_args!("only that host could run {tasks}; `drover why` names them"));
            }
            if !schedules.is_empty() {
                session.out.note(format_args!(
                    "only that host could run the commands of schedule {}; remove each, and add it again on another host",
                    text::list(&schedules, 10)
                ));
            }
        }
        let news = match order {
            HostOrder::Drain => {
                format!("takes no new task, and has {} left", text::count(status.running, "worker"))
            }
            HostOrder::Resume => "takes tasks again".into(),
            HostOrder::Forget => "is forgotten".into(),
        };
        session.out.either(&status, format_args!("host {} {news}", status.name))
    }
}

fn list(session: &mut Session) -> Result<()> {
    let (hosts, shared) = session.read(|tx| Ok((HostStatus::all(tx)?, tx.here.is_some())))?;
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
