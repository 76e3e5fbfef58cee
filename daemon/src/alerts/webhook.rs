//! Posting an alert to a URL.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use board::Span;
use board::rules::alerts::LONGEST_RETRY_AFTER;
use profiles::{Format, Url};
use ureq::http::{HeaderMap, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::body;
use super::protocol::{Failure, Outcome, Retry};

/// These find fault with the one body. Any other refusal is of the address, and lasts only until that is mended.
const REFUSED_FOR_GOOD: [StatusCode; 3] =
    [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];

/// It has no timeout of its own: the delivery process's covers the whole of it, from the lookup of the name on.
/// The answer's body is left unread, since an error page may well repeat the URL.
pub fn post(url: &Url, format: Format, body: &str) -> Outcome {
    let roots = if url.is_https() { trusted_roots()? } else { Vec::new() };
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but spares every build all of AWS-LC"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::new_with_certs(&roots))
        .build();
    let agent = ureq::Agent::config_builder()
        .tls_config(tls)
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("drover/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent();
    // Without this, Discord answers before it knows that the message was saved.
    let confirm = (format == Format::Discord && !url.reveal().contains("wait=")).then_some(("wait", "true"));
    let request = agent.post(url.reveal()).query_pairs(confirm).content_type(body::content_type(format));
    let answer = request.send(body).map_err(|error| match error {
        ureq::Error::Io(error) => error.to_string(),
        error => error.to_string(),
    })?;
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
        false => retry_after(headers).map_or(Retry::AsUsual, Retry::After),
    };
    Err(Failure { error: format!("HTTP {status}{advice}"), retry })
}

/// The pause that an answer asks for, in seconds or up to a date. A date is on the server's own clock.
fn retry_after(headers: &HeaderMap) -> Option<Span> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    let longest = Duration::from(LONGEST_RETRY_AFTER);
    let pause = match header("retry-after")?.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Duration::try_from_secs_f64(seconds).unwrap_or(longest),
        Ok(_) | Err(_) => {
            date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok()?
        }
    };
    Some(pause.min(longest).into())
}

/// The machine's own, so that a private authority works as it does for every other program.
fn trusted_roots() -> Result<Vec<Certificate<'static>>, String> {
    let found = rustls_native_certs::load_native_certs().certs;
    if found.is_empty() {
        return Err(
            "this machine trusts no certificates; install ca-certificates, or set SSL_CERT_FILE".into()
        );
    }
    Ok(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect())
}
