//! The HTTP client for all that drover asks of other servers: webhooks and forges. It trusts what the machine trusts,
//! and follows no redirect, since that would send a credential somewhere else.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ureq::http::HeaderMap;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// `timeout` is for the whole of each request. An answer is no error, whatever its status.
pub fn client(needs_tls: bool, timeout: Option<Duration>) -> Result<ureq::Agent, String> {
    let roots = if needs_tls { trusted_roots()? } else { Vec::new() };
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but spares every build all of AWS-LC"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::new_with_certs(&roots))
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(timeout)
        .user_agent(concat!("drover/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().new_agent())
}

/// Why a request got no answer, in words.
pub fn failure(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => error.to_string(),
        error => error.to_string(),
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// When an answer was given, on the server's own clock if it says.
pub fn server_time(headers: &HeaderMap) -> SystemTime {
    header(headers, "date")
        .and_then(|date| httpdate::parse_http_date(date).ok())
        .unwrap_or_else(SystemTime::now)
}

/// The pause that an answer asks for, in seconds or up to a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let given = header(headers, "retry-after")?;
    match given.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        Ok(_) | Err(_) => httpdate::parse_http_date(given).ok()?.duration_since(server_time(headers)).ok(),
    }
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
