//! The `drover` binary: its commands, and the parsing and printing that they share.
//!
//! A command turns its arguments into an operation's input, performs that, and prints the output. This
//! crate must not know SQL, and holds none of the board's rules.

mod commands;
mod input;
mod print;
mod session;

use std::process::ExitCode;

use clap::error::{ContextKind::InvalidArg, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};
use ops::board::Code;

use commands::Command;
use print::output::Output;
use session::{Globals, Session};

/// Supervises a fleet of workers, scripts or coding agents, over one durable task board.
#[derive(Parser)]
#[command(
    name = "drover",
    version,
    max_term_width = 110,
    after_help = "\
Example:
  drover start
  drover add -- make test
  drover wait && drover logs 1

Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 not found, 4 refused, 5 this run is over, 6 nothing yet."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

fn main() -> ExitCode {
    if let Some(outcome) = daemon::run_hidden_role() {
        return outcome.unwrap_or_else(|error| Output::new(false).finish(Err(error)));
    }
    let parsed = std::env::args_os().nth(1).and_then(|first| Command::parse_alone(first.to_str()?));
    match parsed.map_or_else(|| Cli::try_parse().map(|cli| (cli.command, cli.globals)), Ok) {
        Ok((command, globals)) => {
            let mut session = Session::new(globals);
            let outcome = command.run(&mut session);
            session.finish().finish(outcome)
        }
        Err(error) => refuse_usage(&without_stray_value(error)),
    }
}

/// A stray `K=V` has probably lost its `--env`, and its value may be a secret.
fn without_stray_value(mut error: clap::Error) -> clap::Error {
    let stray = error.get(InvalidArg).map(ToString::to_string).unwrap_or_default();
    if let Some((name, _)) = stray.split_once('=').filter(|_| error.kind() == ErrorKind::UnknownArgument) {
        error.insert(InvalidArg, ContextValue::String(format!("{name}=…")));
    }
    error
}

fn refuse_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let json = std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    let said = error.render().to_string();
    let said = ops::board::text::clip(said.trim().trim_start_matches("error: "), 2000);
    let stray_word = error.kind() == ErrorKind::UnknownArgument
        && error.get(InvalidArg).is_some_and(|stray| !stray.to_string().starts_with('-'))
        && is_adding();
    let hint = if stray_word {
        "\nA title is one argument, in quotes; a command goes after `--`, as in `drover add -- make test`."
    } else {
        ""
    };
    Output::new(json).finish(Code::Usage.fail(format!("{said}{hint}")))
}

/// Whether the command, which could not be parsed, is `add` or `schedule add`.
fn is_adding() -> bool {
    let Ok(matches) = Cli::command().ignore_errors(true).try_get_matches() else { return false };
    matches.subcommand_matches("schedule").unwrap_or(&matches).subcommand_name() == Some("add")
}
