//! Answers and refusals, as HTTP.

use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use ops::board::{Class, Code, Error, Remedy, Result};
use serde::Serialize;

const JSON: [(axum::http::HeaderName, &str); 1] = [(CONTENT_TYPE, "application/json")];

pub fn json(value: &impl Serialize) -> Result<Response> {
    let mut body = serde_json::to_vec(value).map_err(|error| Error::io("write the answer", error))?;
    body.push(b'\n');
    Ok((JSON, body).into_response())
}

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Error")]
pub struct ErrorBody {
    error: Error,
}

/// An error, with the status that it is sent under.
pub struct Refusal(pub StatusCode, pub Error);

/// The codes that HTTP tells apart more finely than exit codes do.
const OWN_STATUSES: [(Code, StatusCode); 10] = [
    (Code::BadToken, StatusCode::UNAUTHORIZED),
    (Code::NotAllowed, StatusCode::FORBIDDEN),
    (Code::NoIdentity, StatusCode::FORBIDDEN),
    (Code::ForeignOrigin, StatusCode::FORBIDDEN),
    (Code::NothingToClaim, StatusCode::NOT_FOUND),
    (Code::LimitExceeded, StatusCode::PAYLOAD_TOO_LARGE),
    (Code::BoardBusy, StatusCode::SERVICE_UNAVAILABLE),
    (Code::BoardUnavailable, StatusCode::SERVICE_UNAVAILABLE),
    (Code::DaemonFailed, StatusCode::SERVICE_UNAVAILABLE),
    (Code::DiskFull, StatusCode::INSUFFICIENT_STORAGE),
];

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let usual = match error.code.class() {
            Class::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            Class::Invalid => StatusCode::BAD_REQUEST,
            Class::NotFound => StatusCode::NOT_FOUND,
            Class::Refused => StatusCode::CONFLICT,
            Class::RunOver => StatusCode::GONE,
            Class::NothingYet => StatusCode::REQUEST_TIMEOUT,
        };
        let particular = OWN_STATUSES.iter().find(|(code, _)| *code == error.code);
        Self(particular.map_or(usual, |&(_, status)| status), error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, mut error) = self;
        if let Some(message) = error.remedies.iter().find_map(in_headers) {
            error.message = message.into();
        }
        let mut response =
            (status, JSON, format!("{}\n", serde_json::json!(ErrorBody { error }))).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The whole message for a remedy that a request takes in its headers, and not with the command line's options.
fn in_headers(remedy: &Remedy) -> Option<&'static str> {
    match remedy {
        Remedy::NameRun => Some("this is for a run: send the token from its claim as the bearer"),
        Remedy::NameAgent => Some("this is for an agent: name one in the Drover-As header"),
        Remedy::CheckToken => Some("this token is neither the one in the home's web.token nor a run's"),
        _ => None,
    }
}
