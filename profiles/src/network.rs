//! The entries of a sandbox's `network`.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use board::text;
use serde::{Deserialize, Serialize};

/// A process with no privileges cannot listen on a lower one.
const LOWEST_FORWARDED_PORT: u16 = 1024;

/// What a confined run may connect to. Without a port, any is allowed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum NetworkRule {
    /// A port of this machine.
    Forward(u16),
    /// One name or address, wherever that leads.
    Exact(String, Option<u16>),
    /// The public hosts whose names end in this, which is empty or starts with a dot.
    Suffix(String, Option<u16>),
}

/// Whether `host`, in lower case and without brackets, stands for this machine's loopback.
pub fn is_loopback_name(host: &str) -> bool {
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.to_canonical().is_loopback() || address.is_unspecified())
}

impl NetworkRule {
    /// The one that admits the host and the port of `url`.
    pub fn for_url(url: &str) -> Option<Self> {
        let url: http::Uri = url.parse().ok()?;
        let usual = if url.scheme_str()? == "https" { 443 } else { 80 };
        format!("{}:{}", url.host()?, url.port_u16().unwrap_or(usual)).parse().ok()
    }

    /// `host` is in lower case, and without brackets or a final dot.
    pub fn admits(&self, host: &str, port: u16) -> bool {
        match self {
            Self::Forward(forwarded) => is_loopback_name(host) && port == *forwarded,
            Self::Exact(name, only) => name == host && only.is_none_or(|only| only == port),
            Self::Suffix(end, only) => host.ends_with(end) && only.is_none_or(|only| only == port),
        }
    }
}

impl FromStr for NetworkRule {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let refuse = |why: &str| Err(format!("{} {why}", text::quote(given)));
        let entry = given.trim().to_ascii_lowercase();
        if let Some((_, rest)) = entry.split_once("://") {
            return refuse(&format!(
                "is a URL; give its host alone, as in \"{}\"",
                rest.split(['/', '?']).next().unwrap_or_default()
            ));
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if entry.parse::<IpAddr>().is_err() && !entry.ends_with(']') => {
                match port.parse() {
                    Ok(port @ 1..) => (host, Some(port)),
                    Ok(0) | Err(_) => return refuse("does not end in a port; write HOST or HOST:PORT"),
                }
            }
            Some(_) | None => (entry.as_str(), None),
        };
        let host = host.trim_start_matches('[').trim_end_matches([']', '.']);
        let is_a_name = |name: &str| {
            name.split('.').all(|label| {
                !label.is_empty()
                    && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            })
        };
        match (host.strip_prefix('*'), port) {
            (_, Some(port @ LOWEST_FORWARDED_PORT..)) if is_loopback_name(host) => Ok(Self::Forward(port)),
            _ if is_loopback_name(host) => refuse("needs a port of 1024 or more, as in \"localhost:5432\""),
            (Some(end), _) if end.is_empty() || end.strip_prefix('.').is_some_and(is_a_name) => {
                Ok(Self::Suffix(end.into(), port))
            }
            (None, _) if is_a_name(host) || host.parse::<IpAddr>().is_ok() => {
                Ok(Self::Exact(host.into(), port))
            }
            _ => refuse(
                "is not a host; write \"example.com\", \"*.example.com\", \"example.com:443\" or \"*\"",
            ),
        }
    }
}

impl TryFrom<String> for NetworkRule {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        given.parse()
    }
}

impl fmt::Display for NetworkRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = match self {
            Self::Forward(port) => return write!(f, "localhost:{port}"),
            Self::Exact(address, port) if address.contains(':') => write!(f, "[{address}]").map(|()| port),
            Self::Exact(name, port) => write!(f, "{name}").map(|()| port),
            Self::Suffix(end, port) => write!(f, "*{end}").map(|()| port),
        };
        port?.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl From<NetworkRule> for String {
    fn from(rule: NetworkRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn entry_is_refused_or_reads_back_the_same(given in r"(\*|\*\.|\[)?([aB.:1]{0,5}|::1|localhost|fe80::1)\]?(:[0-9]{1,5})?") {
            if let Ok(rule) = given.parse::<NetworkRule>() {
                prop_assert_eq!(rule.to_string().parse(), Ok(rule));
            }
        }

        #[test]
        fn wildcard_admits_only_the_names_below_its_own(start in "[a-z.]{0,4}", port in 1..3_u16) {
            let rule: NetworkRule = "*.Example.test:2".parse().unwrap();
            prop_assert_eq!(rule.admits(&format!("{start}example.test"), port), start.ends_with('.') && port == 2);
        }
    }
}
