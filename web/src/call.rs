//! One request, read whole and within bounds before it is given a connection to the board.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode, Uri};
use board::{Answer, Caller, Code, Error, Request, Result, limits, text};
use client::Opened;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::guard::header;
use crate::reply::Refusal;

const ALL_BODIES: usize = 128 << 20;
const SILENCE: Duration = Duration::from_secs(10);
const WHOLE_BODY: Duration = Duration::from_secs(120);

/// The memory that all requests' bodies share. It is taken as bytes arrive, so promising many holds none.
pub struct Bodies(Arc<Semaphore>);

impl Default for Bodies {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ALL_BODIES)))
    }
}

/// A body, with its share of that memory.
#[derive(Default)]
pub struct Received {
    pub bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub async fn receive(&self, headers: &HeaderMap, mut body: Body) -> Result<Received, Refusal> {
        limits::HTTP_BODY.check(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        // A form can be posted with the cookie, but never as JSON.
        let json =
            header(headers, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.starts_with("application/json"));
        if !json && !body.is_end_stream() && !headers.contains_key(AUTHORIZATION) {
            let error =
                Code::InvalidInput.error("send the body as JSON, with `Content-Type: application/json`");
            return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
        }
        let (mut received, deadline) = (Received::default(), tokio::time::Instant::now() + WHOLE_BODY);
        loop {
            let frame =
                tokio::time::timeout_at(deadline.min(tokio::time::Instant::now() + SILENCE), body.frame())
                    .await;
            let frame = frame.map_err(|_| {
                Code::Timeout.error("the request's body did not arrive in time; send it again")
            })?;
            let Some(frame) = frame else { return Ok(received) };
            let frame = frame.map_err(|error| {
                Code::InvalidInput.error(format!("the request's body is broken: {error}"))
            })?;
            let Some(data) = frame.data_ref() else { continue };
            limits::HTTP_BODY.check(received.bytes.len() + data.len())?;
            let more = self.0.clone().try_acquire_many_owned(data.len() as u32);
            let more =
                more.map_err(|_| Code::BoardBusy.error("too many large requests are under way; try again"))?;
            match &mut received.share {
                Some(share) => share.merge(more),
                None => received.share = Some(more),
            }
            received.bytes.extend_from_slice(data);
        }
    }
}

/// The parameters in a request's path and query.
pub struct Parameters(pub Vec<(String, String)>);

impl Parameters {
    /// Those of the query. A blank one counts as left out, and one that is not `known` is refused.
    pub fn of(uri: &Uri, known: &[&str]) -> Result<Self> {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned();
        let pairs: Vec<_> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        match pairs.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) if known.is_empty() => Code::InvalidInput
                .fail(format!("unknown parameter {}; this route takes none", text::quote(name))),
            Some((name, _)) => Code::InvalidInput.fail(format!(
                "unknown parameter {}; {}",
                text::quote(name),
                text::suggest(name, known.iter().copied())
            )),
            None => Ok(Self(pairs)),
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Every value of a parameter that may be repeated, or hold commas.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| given == name).flat_map(|(_, value)| value.split(','))
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name).map(str::parse).transpose();
        parsed.map_err(|error| Code::InvalidInput.error(format!("{name}: {error}")))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Code::InvalidInput.error(format!("{name} is missing")))
    }

    /// A whole number within `range`.
    pub fn number(&self, name: &str, range: std::ops::RangeInclusive<u64>) -> Result<Option<u64>> {
        let read = |given: &str| {
            given.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
                let most = if *range.end() == u64::MAX { "up".into() } else { format!("to {}", range.end()) };
                Code::InvalidInput.error(format!(
                    "{name} must be a whole number from {} {most}, not {}",
                    range.start(),
                    text::quote(given)
                ))
            })
        };
        self.text(name).map(read).transpose()
    }

    /// How many items to give.
    pub fn count(&self, name: &str, usual: usize, most: u64) -> Result<usize> {
        Ok(self.number(name, 1..=most)?.map_or(usual, |count| count as usize))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.text(name) {
            Some("true" | "1") => Ok(true),
            Some("false" | "0") | None => Ok(false),
            Some(other) => {
                Code::InvalidInput.fail(format!("{name} must be true or false, not {}", text::quote(other)))
            }
        }
    }
}

/// A request, with a connection to the board.
pub struct Call<'a> {
    pub opened: &'a mut Opened,
    pub caller: Caller,
    pub key: Option<String>,
    pub parameters: Parameters,
    pub body: &'a [u8],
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
        limits::HTTP_VALUES.check(count_values(given))?;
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
        Ok(self.opened.write(&self.caller, self.key.as_deref(), request)?.answer)
    }

    /// Makes a write that gives the daemon nothing to do.
    pub fn write_quietly(&mut self, request: &Request) -> Result<Answer> {
        self.opened.board.apply(&self.caller, self.key.as_deref(), request)
    }
}

/// About how many values there are. Parsed, a value takes some forty times the two bytes that can spell it.
fn count_values(json: &str) -> usize {
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for byte in json.bytes() {
        in_string ^= byte == b'"' && !escaped;
        values += usize::from(!in_string && matches!(byte, b',' | b'[' | b'{'));
        escaped = byte == b'\\' && !escaped;
    }
    values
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
