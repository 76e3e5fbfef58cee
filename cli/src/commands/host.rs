//! `drover host`

use ops::board::{Result, text};
use ops::operations::{DrainHost, ForgetHost, ListHosts, ResumeHost};
use ops::views::hosts::HostStatus;

use crate::print::output::cell;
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
                let status = session.perform(DrainHost { host })?;
                let left = text::count(status.running, "worker");
                (status, format!("takes no new task, and has {left} left"))
            }
            Action::Resume { host } => (session.perform(ResumeHost { host })?, "takes tasks again".into()),
            Action::Forget { host } => (session.perform(ForgetHost { host })?, "is forgotten".into()),
        };
        session.out.either(&status, format_args!("host {} {news}", status.name))
    }
}

fn list(session: &mut Session) -> Result<()> {
    let hosts = session.perform(ListHosts {})?;
    let none = match session.open()?.board.here() {
        Some(_) => "no daemon has run on this board; `drover start` starts one",
        None => "this board is a SQLite file, which has no hosts",
    };
    session.out.list(&hosts, none, HEADINGS, row)
}

pub(super) const HEADINGS: &[&str] = &["HOST", "STATE", "RUNNING", "HEARD", "RELEASE", "ID", "PROFILES"];

pub(super) fn row(host: &HostStatus) -> Vec<comfy_table::Cell> {
    vec![
        cell(format!("{}{}", host.name, if host.here { " (here)" } else { "" })),
        cell(host.state),
        cell(format!("{}/{}", host.running, host.max_workers)),
        cell(format!("{} ago", host.silent_for.coarse())),
        cell(&host.release),
        cell(host.id),
        cell(text::list(&host.profiles, 8)),
    ]
}
