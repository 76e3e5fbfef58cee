//! One request with its connection to the board: its fields, its caller and its writes.

use std::str::FromStr;

use axum::response::Response;
use board::{Answer, Caller, Code, Error, Request, Result, limits, text};
use ops::{Opened, Receipt, Written};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::parameters::Parameters;

/// A request, with a connection to the board.
pub struct Call<'a> {
    pub opened: &'a mut Opened,
    pub caller: Caller,
    pub key: Option<String>,
    pub parameters: Parameters,
    pub body: &'a [u8],
    /// Of its write, once that is committed.
    pub receipt: Option<Receipt>,
}

impl Call<'_> {
    /// The id in the path.
    pub fn id<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.parameters.text("id").unwrap_or_default().parse()
    }

    /// The body. None at all is an object with no fields.
    pub fn json(&self) -> Result<Value> {
        let given = str::from_utf8(self.body)
            .map_err(|error| Code::InvalidInput.error(format!("the body is not UTF-8: {error}")))?;
        limits::HTTP_VALUES.check(board::Outline::of(self.body).values)?;
        serde_json::from_str(if given.trim().is_empty() { "{}" } else { given }).map_err(|error| {
            let too_deep = profiles::file::check_nesting(given).err();
            too_deep
                .unwrap_or_else(|| Code::InvalidInput.error(format!("the body is not valid JSON: {error}")))
        })
    }

    pub fn fields<T: DeserializeOwned>(&self) -> Result<T> {
        fields(self.json()?)
    }

    /// For a write that looks at files or runs git before the board judges it. An old token never
    /// stops being known, and must learn nothing from what those say.
    pub fn refuse_ended_run(&mut self) -> Result<()> {
        admit(self.opened, &self.caller, false)
    }

    pub fn write(&mut self, request: &Request) -> Result<Answer> {
        self.opened.write(&self.caller, self.key.as_deref(), request).map(|written| self.made(written))
    }

    /// Makes a write that gives the daemon nothing to do.
    pub fn write_quietly(&mut self, request: &Request) -> Result<Answer> {
        self.opened
            .write_quietly(&self.caller, self.key.as_deref(), request)
            .map(|written| self.made(written))
    }

    fn made(&mut self, written: Written) -> Answer {
        self.receipt = written.receipt;
        written.answer
    }

    /// Carries it out. A write that was committed succeeds, even if what it changed cannot be read back.
    pub fn answer(mut self, handle: fn(&mut Call<'_>) -> Result<Response>) -> Result<Response> {
        handle(&mut self).or_else(|error| {
            match self.receipt.filter(|receipt| receipt.excuse(&error).is_some()) {
                Some(receipt) => crate::reply::json(&receipt.json),
                None => Err(error),
            }
        })
    }
}

/// Reads an object. Left to itself, serde would take an array's items for the fields in order.
pub fn fields<T: DeserializeOwned>(object: Value) -> Result<T> {
    if !object.is_object() {
        return Code::InvalidInput.fail("expected a JSON object");
    }
    serde_path_to_error::deserialize(object).map_err(|error| {
        let (said, field) = (error.inner().to_string(), error.path().to_string());
        let problem = Code::InvalidInput.error(profiles::file::explain(&said));
        if field == "." || said.starts_with("unknown field") {
            problem
        } else {
            problem.within(text::quote(&field))
        }
    })
}

/// Refuses a token that is no run's. Unless the board is about to judge a write, which may be a
/// repeat of the one that ended the run, it also refuses a run that is over: an old token reads nothing.
pub fn admit(opened: &mut Opened, caller: &Caller, writing: bool) -> Result<()> {
    let Caller::Run(_) = caller else { return Ok(()) };
    let run = opened.read(|tx| tx.run_of(caller)).map_err(|error| match error.code {
        Code::BadToken => {
            error.code.error("this token is neither the one in the home's web.token nor a run's")
        }
        _ => error,
    })?;
    if writing { Ok(()) } else { run.require_live() }
}
