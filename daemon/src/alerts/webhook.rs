//! Posting an alert to a URL.

use board::rules::alerts::LONGEST_RETRY_AFTER;
use profiles::{Format, Url};
use ureq::http::StatusCode;

use super::body;
use super::protocol::{Failure, Outcome, Retry};

/// These find fault with the one body. Any other refusal is of the address, and lasts only until that is mended.
const REFUSED_FOR_GOOD: [StatusCode; 3] =
    [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];

/// It has no timeout of its own: the delivery process's covers the whole of it, from the lookup of the name on.
/// The answer's body is left unread, since an error page may well repeat the URL.
pub fn post(url: &Url, format: Format, body: &str) -> Outcome {
    let agent = outbound::client(url.is_https(), None)?;
    // Without this, Discord answers before it knows that the message was saved.
    let confirm = (format == Format::Discord && !url.reveal().contains("wait=")).then_some(("wait", "true"));
    let request = agent.post(url.reveal()).query_pairs(confirm).content_type(body::content_type(format));
    let answer = request.send(body).map_err(outbound::failure)?;
    let (status, headers) = (answer.status(), answer.headers());
    if status.is_success() {
        return Ok(());
    }
    let advice = match status.is_redirection() {
        true => "; redirects are not followed, so set `url` to the final address",
        false => "",
    };
    let retry = match REFUSED_FOR_GOOD.contains(&status) {
        true => Retry::Never,
        false => outbound::retry_after(headers)
            .map_or(Retry::AsUsual, |pause| Retry::After(pause.min(LONGEST_RETRY_AFTER.into()).into())),
    };
    Err(Failure { error: format!("HTTP {status}{advice}"), retry })
}
