//! `drover notify`

use std::time::Instant;

use daemon::Announcement;
use ops::board::rules::alerts::{self, Backlog};
use ops::board::{Code, Name, Result, Span, Time, text};
use ops::dispatcher::why;
use ops::profiles::Receiver;
use serde::Serialize;

use crate::print::output::cell;
use crate::session::Session;

const NONE: &str = "drover.toml has no [[notify]] table; add one with a `command` or a `url`";

#[derive(clap::Args)]
pub struct Notify {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the receivers, and the alerts that wait for each
    #[command(after_help = "Example:\n  drover notify list")]
    List,
    /// Send a test alert from this shell, daemon or no daemon. Exit with 1 if it is not taken
    #[command(after_help = "Example:\n  drover notify test pager")]
    Test {
        /// The receiver [default: all of them]
        name: Option<Name>,
    },
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    backlog: Backlog,
    to: String,
}

#[derive(Serialize)]
struct Trial<'a> {
    name: &'a Name,
    to: String,
    delivered: bool,
    took_ms: i64,
    error: Option<String>,
}

impl Notify {
    pub fn run(self, session: &mut Session) -> Result<()> {
        match self.action {
            Action::List => list(session),
            Action::Test { name } => test(session, name.as_ref()),
        }
    }
}

fn list(session: &mut Session) -> Result<()> {
    let config = session.open()?.config.clone();
    config.settings_error.iter().for_each(|error| session.out.note(error));
    let backlogs = session.read(alerts::backlogs)?.into_iter().zip(&config.settings.notify);
    let listed: Vec<Listed> =
        backlogs.map(|(backlog, receiver)| Listed { backlog, to: receiver.address.to_string() }).collect();
    session.out.list(&listed, NONE, &["RECEIVER", "TO", "PENDING", "UNDELIVERED", "ON"], |listed| {
        let Listed { backlog, to } = listed;
        let pending = format!("{}{}", backlog.pending, if backlog.more { "+" } else { "" });
        let undelivered = backlog.undelivered.as_ref().map_or(0, |undelivered| undelivered.count);
        vec![cell(&backlog.name), cell(to), cell(pending), cell(undelivered), cell(backlog.on.join(","))]
    })?;
    if session.out.json {
        return Ok(());
    }
    let mut troubles = listed.iter().filter_map(|listed| why::receiver(&listed.backlog, Time::now()));
    troubles.try_for_each(|trouble| session.out.line(format_args!("\n! {}", trouble.message)))
}

/// The receiver that is called `only`, or else all. There is at least one.
pub fn receivers(session: &mut Session, only: Option<&Name>) -> Result<Vec<Receiver>> {
    let config = &session.open()?.config;
    // A test of the last good version would pass for one of the edit.
    if let Some(error) = &config.settings_error {
        return Code::InvalidSettings.fail(error);
    }
    let all = &config.settings.notify;
    let chosen: Vec<Receiver> = all
        .iter()
        .filter(|receiver| only.is_none_or(|name| *name == receiver.subscription.name))
        .cloned()
        .collect();
    if chosen.is_empty() {
        let known = all.iter().map(|receiver| receiver.subscription.name.as_str());
        return Code::NoSuchReceiver.fail(only.filter(|_| !all.is_empty()).map_or(NONE.into(), |name| {
            format!("there is no receiver `{name}`; {}", text::suggest(name.as_str(), known))
        }));
    }
    Ok(chosen)
}

/// Sends an alert from this process. Returns why it was not taken, if it was not.
pub fn send(session: &mut Session, receiver: &Receiver, what: Announcement<'_>) -> Result<Option<String>> {
    let opened = session.open()?;
    ops::sys::close_inherited_on_exec();
    Ok(daemon::announce(
        &opened.home,
        receiver,
        ops::home::client_secrets(&opened.home, &opened.config),
        what,
    )
    .err())
}

fn test(session: &mut Session, only: Option<&Name>) -> Result<()> {
    session.require_operator("send a test alert")?;
    let chosen = receivers(session, only)?;
    let mut trials = Vec::new();
    for receiver in &chosen {
        let began = Instant::now();
        let text = format!("this is a test of drover's receiver {}", receiver.subscription.name);
        let error =
            send(session, receiver, Announcement { kind: "test", data: serde_json::json!({}), text })?;
        let (name, to, took) =
            (&receiver.subscription.name, receiver.address.to_string(), Span::from(began.elapsed()));
        if !session.out.json {
            let outcome =
                error.as_ref().map_or(format!("delivered in {took}"), |error| format!("failed: {error}"));
            session.out.line(format_args!("{name} ({to}): {outcome}")).and_then(|()| session.out.flush())?;
        }
        trials.push(Trial { name, to, delivered: error.is_none(), took_ms: took.millis(), error });
    }
    if session.out.json {
        session.out.value(&trials)?;
    }
    let failed: Vec<&Name> = trials.iter().filter(|trial| !trial.delivered).map(|trial| trial.name).collect();
    if failed.is_empty() {
        return Ok(());
    }
    Code::AlertUndelivered.fail(format!(
        "the test did not reach {}; mend the receiver, or its [[notify]] in drover.toml",
        text::list(&failed, 10)
    ))
}
