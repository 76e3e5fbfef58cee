//! What the server's refusals mean to a user.

use board::store::damaged;
use board::{Code, Error};
use tokio_postgres::error::DbError;

use super::connection::Failure;

/// Whether a table or a column is not as this release has it.
pub(super) fn is_mismatch(failure: &Failure) -> bool {
    let Failure::Refused(refusal) = failure else { return false };
    matches!(refusal.code().code(), "42P01" | "42703" | "42804" | "42883" | "3F000" | "0A000")
}

pub(super) fn explain(failure: &Failure) -> Error {
    match failure {
        Failure::Broken(cause) => Code::BoardUnavailable.error(format!(
            "the connection to the board's database broke ({cause}), and nothing was changed; try again"
        )),
        Failure::Refused(refusal) => refused(refusal),
    }
}

fn refused(refusal: &DbError) -> Error {
    let said = refusal.message();
    match refusal.code().code() {
        "55P03" | "40P01" | "40001" => Code::BoardBusy.error(
            "the board is busy: another process has been writing to it for a long time, or was stopped while it wrote; try again",
        ),
        "57014" => Code::BoardBusy
            .error(format!("the board's database took too long ({said}), and nothing was changed; try again")),
        "53100" => Code::DiskFull.error(format!(
            "cannot write to the board: the database server's disk is full ({said}); free some space there and try again"
        )),
        "25006" => read_only(said),
        "42501" => lacks_rights(said),
        "XX001" | "XX002" | "42P01" | "42703" | "21000" | "22P02" | "23505" => damaged(said),
        code => Code::BoardUnavailable
            .error(format!("the board is unavailable: its database says \"{said}\" (SQLSTATE {code})")),
    }
}

fn read_only(cause: &str) -> Error {
    Code::BoardUnavailable.error(format!(
        "the board's database is read-only ({cause}); set `board` to the primary server, with a role that may write"
    ))
}

pub(super) fn lacks_rights(cause: &str) -> Error {
    Code::BoardUnavailable.error(format!(
        "the database role lacks a privilege ({cause}); it needs CREATE on the database to make the board, and \
         after that USAGE on the schema `drover` and ALL on its tables; the database's owner can GRANT those"
    ))
}

pub(super) fn outcome_unknown(cause: &str) -> Error {
    Code::BoardUnavailable.error(format!(
        "the connection to the board's database broke during a commit, whose outcome is unknown ({cause}); \
         look before you repeat this, unless it had a --key, under which a repeat is safe"
    ))
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        explain(&failure)
    }
}
