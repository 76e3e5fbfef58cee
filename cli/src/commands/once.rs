//! `drover once`

use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;

use ops::admin::EffectLock;
use ops::board::rules::runs::effects;
use ops::board::{Code, EffectOutcome, EffectState, Result, Run, limits, text};
use ops::client::Poller;
use ops::logs::MaskedStream;
use ops::operations::{Intend, RecordEffect};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Once {
    /// What to call the effect. Each name happens once for each task
    name: String,
    /// It is safe to do twice, so run it again if nobody knows whether it happened
    #[arg(long)]
    repeatable: bool,
    /// The program that causes it, with its arguments. `once` exits with its code
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Once {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let run = session.with_client(|client| client.enter_run(None))?;
        let home = session.home()?;
        let mut poller = Poller::new(None);
        let turn = loop {
            let free = session.client()?.retrying(|_| EffectLock::take(&home, run.task, &self.name))?;
            if let Some(turn) = free {
                break turn;
            }
            session.read(|tx| tx.run(run.id))?.require_live()?;
            poller.wait();
        };
        let answer = loop {
            match session.perform(Intend { name: self.name.clone(), repeatable: self.repeatable }) {
                Err(error) if error.code == Code::RunLive => self.await_other_host(session, &run)?,
                answer => break answer?,
            }
        };
        match answer {
            Some(EffectState::Intended) => self.cause(session, &turn),
            Some(EffectState::Happened) => self.replay(session, &run),
            _ => {
                ops::client::poke(&home);
                session.read(|tx| tx.run(run.id))?.require_live()
            }
        }
    }

    /// It only reads meanwhile, which keeps no writer waiting.
    fn await_other_host(&self, session: &mut Session, run: &Run) -> Result<()> {
        let mut poller = Poller::new(None);
        loop {
            poller.wait();
            let free = session.read(|tx| {
                tx.run(run.id)?.require_live()?;
                effects::refuse_effect_under_way(tx, run.task, &self.name)
            });
            if !free.as_ref().is_err_and(|error| error.code == Code::RunLive) {
                return free;
            }
        }
    }

    fn replay(&self, session: &mut Session, run: &Run) -> Result<()> {
        let output = session
            .read(|tx| effects::find_effect(tx, run.task, &self.name))?
            .and_then(|effect| effect.output);
        let bytes = output.as_ref().map_or(&[][..], |output| output.as_bytes());
        if session.out.json {
            self.print_json(session, false, 0, bytes)
        } else {
            session.out.raw().write_all(bytes).map_err(crate::print::output::write_failed)
        }
    }

    fn cause(&self, session: &mut Session, turn: &EffectLock) -> Result<()> {
        let secrets = session.secrets()?;
        let (mut kept, mut mask) = (Vec::new(), MaskedStream::default());
        let mut keep = |piece: &[u8], last| {
            mask.push(&secrets, piece, last, |safe| {
                kept.extend(safe.iter().take(limits::SUMMARY.most - kept.len()))
            })
        };
        let passing_on = !session.out.json;
        let status = turn.run(&self.command, |piece| {
            keep(piece, false);
            // A reader that has left must not keep the outcome from being recorded.
            let _ = passing_on
                .then(|| std::io::stdout().write_all(piece).and_then(|()| std::io::stdout().flush()));
        });
        keep(&[], true);
        let (outcome, code) = match status {
            Ok(Ok(status)) if status.success() => (EffectOutcome::Succeeded(kept.clone().into()), 0),
            Ok(Ok(status)) => match status.code() {
                Some(code) => (EffectOutcome::Failed, code),
                None => (EffectOutcome::Signalled, 128 + status.signal().unwrap_or(0)),
            },
            Ok(Err(_)) => (EffectOutcome::Signalled, 1),
            Err(error) => {
                session.out.note(format_args!("cannot start {}: {error}", text::quote(&self.command[0])));
                (EffectOutcome::Failed, if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            }
        };
        session.perform(RecordEffect { name: self.name.clone(), outcome })?;
        if kept.len() == limits::SUMMARY.most {
            let size = text::size(kept.len() as u64);
            session.out.note(format_args!("only the first {size} of its output is kept for later calls"));
        }
        session.out.exit_code = code as u8;
        if session.out.json { self.print_json(session, true, code, &kept) } else { Ok(()) }
    }

    fn print_json(&self, session: &mut Session, ran: bool, exit_code: i32, output: &[u8]) -> Result<()> {
        session.out.value(&serde_json::json!({ "name": self.name, "ran": ran, "exit_code": exit_code, "output": String::from_utf8_lossy(output) }))
    }
}
