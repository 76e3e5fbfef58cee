//! The proxy that the daemon itself has been told to use.

use std::collections::BTreeMap;

use base64::Engine;

/// These never reach a sandbox, since they may hold a password.
pub const PROXY_VARIABLES: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];

pub struct Upstream {
    pub host: String,
    pub port: u16,
    /// A header line, or nothing.
    pub login: String,
}

/// The one that `variables` name for `host`, for a tunnel or for plain HTTP.
pub fn upstream_for(
    variables: &BTreeMap<String, String>,
    host: &str,
    is_a_tunnel: bool,
) -> Result<Option<Upstream>, String> {
    let value = |name: &str| {
        [name.to_ascii_lowercase(), name.into()]
            .iter()
            .find_map(|name| variables.get(name).filter(|value| !value.trim().is_empty()))
    };
    let is_excepted = |entry: &str| {
        let entry = entry.trim().trim_start_matches(['*', '.']).to_ascii_lowercase();
        host == entry || (!entry.is_empty() && host.ends_with(&format!(".{entry}")))
    };
    let name = if is_a_tunnel { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some(url) = value(name).or_else(|| value("ALL_PROXY")) else { return Ok(None) };
    if value("NO_PROXY").is_some_and(|list| list.trim() == "*" || list.split(',').any(is_excepted)) {
        return Ok(None);
    }
    let url = if url.contains("://") { url.trim().to_owned() } else { format!("http://{}", url.trim()) };
    let parsed = url.parse::<http::Uri>().ok().filter(|url| url.scheme_str() == Some("http"));
    let authority = parsed
        .as_ref()
        .and_then(http::Uri::authority)
        .ok_or_else(|| format!("the daemon's {name} is not an http:// address"))?;
    let login = authority.as_str().rsplit_once('@').map(|(login, _)| {
        let login: Vec<u8> = percent_encoding::percent_decode_str(login).collect();
        format!("Proxy-Authorization: Basic {}\r\n", base64::engine::general_purpose::STANDARD.encode(login))
    });
    Ok(Some(Upstream {
        host: authority.host().trim_matches(['[', ']']).into(),
        port: authority.port_u16().unwrap_or(80),
        login: login.unwrap_or_default(),
    }))
}
