//! Posting an alert to a URL.

use std::sync::Arc;

use profiles::Url;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::errand::Outcome;

/// `text` as a chat service will show it without acting on it. Slack reads mentions and links between
/// angle brackets. Others act on a bare `@channel`, which a zero-width space breaks.
pub(super) fn inert(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@\u{200b}")
}

/// It has no timeout of its own: the courier's covers the whole of it, from the lookup of the name on.
/// The answer's body is left unread, since an error page may well repeat the URL.
pub(super) fn post(url: &Url, body: &str) -> Outcome {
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
    let answer = agent.post(url.reveal()).content_type("application/json").send(body);
    match answer.map(|answer| answer.status()) {
        Ok(status) if status.is_success() => Ok(()),
        Ok(status) if status.is_redirection() => {
            Err(format!("HTTP {status}; redirects are not followed, so set `url` to the final address"))
        }
        Ok(status) => Err(format!("HTTP {status}")),
        Err(ureq::Error::Io(error)) => Err(error.to_string()),
        Err(error) => Err(error.to_string()),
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
