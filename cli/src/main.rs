//! The `drover` binary: its commands, and the parsing and printing that they share.
//!
//! A command turns its arguments into an operation's input, performs that, and prints the output. This
//! crate must not know SQL, and holds none of the board's rules.

mod commands;
mod input;
mod print;
mod session;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextKind::InvalidArg, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser};
use ops::board::Code;
use ops::brokered::{self, ConfinedCaller, confined_caller};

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
    run_command_line()
}

/// Its frame is large, and a keeper must not have it on its stack.
#[inline(never)]
fn run_command_line() -> ExitCode {
    let own: Vec<OsString> = std::env::args_os().collect();
    let arguments = match &own[..] {
        [_, role, workspace] if role == ops::sandbox::broker::ARGUMENT => {
            match ConfinedCaller::accept(workspace.into()) {
                Ok(caller) => &caller.arguments,
                Err(error) => {
                    return Output::new(false)
                        .finish(Code::Usage.fail(format!("only a sandbox can start a broker ({error})")));
                }
            }
        }
        _ => &own,
    };
    let parsed = arguments.get(1).and_then(|first| Command::parse_alone(first.to_str()?, arguments));
    match parsed.map_or_else(|| parse_whole(arguments).map(|cli| (cli.command, cli.globals)), Ok) {
        Ok((command, globals)) => run(command, globals),
        Err(error) => refuse_usage(&without_stray_value(error)),
    }
}

fn parse_whole(arguments: &[OsString]) -> Result<Cli, clap::Error> {
    let mut parser = commands::help::grouped(Cli::command());
    let matches = parser.try_get_matches_from_mut(arguments)?;
    Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut parser))
}

/// Runs a command here, or from inside a sandbox by way of its broker.
fn run(command: Command, globals: Globals) -> ExitCode {
    let out = Output::new(globals.json);
    let globals = match confined_caller() {
        Some(_) => {
            match session::broker::require_allowed(command.name()).and_then(|()| globals.for_a_broker()) {
                Ok(globals) => globals,
                Err(error) => return out.finish(Err(error)),
            }
        }
        None if brokered::sandboxed_home().is_some_and(|home| globals.are_for(&home)) => {
            return brokered::forward().map_or_else(|error| out.finish(Err(error)), ExitCode::from);
        }
        None => globals,
    };
    let mut session = Session::new(globals);
    let outcome = command.run(&mut session);
    session.finish().finish(outcome)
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
    // A word that is wrong below a command, as in `schedule lst`, has few neighbours, and clap's guess does.
    let is_at_the_top = || {
        error
            .get(ContextKind::Usage)
            .is_some_and(|usage| usage.to_string().contains("drover [OPTIONS] <COMMAND>"))
    };
    if let Some(word) = error.get(ContextKind::InvalidSubcommand).filter(|_| is_at_the_top()) {
        return Output::new(json)
            .finish(Code::Usage.fail(commands::help::no_such_command(&word.to_string())));
    }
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

/// Whether the command, which could not be parsed, is `add`, `run` or `schedule add`.
fn is_adding() -> bool {
    let Ok(matches) = Cli::command().ignore_errors(true).try_get_matches() else { return false };
    matches
        .subcommand_matches("schedule")
        .unwrap_or(&matches)
        .subcommand_name()
        .is_some_and(|name| ["add", "run"].contains(&name))
}
