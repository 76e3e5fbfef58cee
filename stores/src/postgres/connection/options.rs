//! The options of libpq that the client library lacks, or reads and then leaves to a connector that is not used here.

use std::path::PathBuf;

use strum::VariantArray;

use super::login::Method;

/// They tune what drover does not have, or what it has to decide itself.
const WITHOUT_EFFECT: [&str; 14] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "min_protocol_version",
    "oauth_client_id",
    "oauth_issuer",
    "oauth_scope",
    "ssl_max_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    "sslsni",
];

/// Whether this option of a URL holds a secret.
pub fn is_secret_option(key: &str) -> bool {
    ["password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"].contains(&key)
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Options {
    /// A server whose sessions are read-only by default is passed over, as a standby always is.
    pub wants_read_write: bool,
    pub password_list: Option<PathBuf>,
    forbidden: Vec<Method>,
}

impl Options {
    /// Takes an option of the URL, and says whether it was one of its own.
    pub fn take(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let weaker = |what: &str| Err(format!("drover does not {what}, and so cannot honour `{key}`"));
        match (key, value) {
            ("target_session_attrs", "any" | "primary" | "prefer-standby") => self.wants_read_write = false,
            ("target_session_attrs", "read-write") => self.wants_read_write = true,
            ("target_session_attrs", _) => {
                return Err(
                    "drover writes to its board, so `target_session_attrs` must be any, read-write, primary \
                            or prefer-standby"
                        .into(),
                );
            }
            ("passfile", file) => self.password_list = (!file.is_empty()).then(|| file.into()),
            ("require_auth", methods) => self.forbidden = forbidden_by(methods)?,
            ("sslcrl" | "sslcrldir" | "requirepeer" | "service" | "gssencmode", "")
            | ("gssencmode", "disable" | "prefer")
            | ("replication", _) => {}
            ("sslcrl" | "sslcrldir", _) => return weaker("read lists of revoked certificates"),
            ("requirepeer", _) => return weaker("check who listens on a Unix socket"),
            ("service", _) => return weaker("read service files, which may ask for TLS"),
            ("gssencmode", _) => return weaker("encrypt with GSSAPI"),
            ("password", _) => return Ok(false),
            _ => return Ok(WITHOUT_EFFECT.contains(&key) || is_secret_option(key)),
        }
        Ok(true)
    }

    /// The ways to log in that `require_auth` leaves.
    pub fn methods(&self) -> Vec<Method> {
        Method::VARIANTS.iter().copied().filter(|method| !self.forbidden.contains(method)).collect()
    }
}

/// `list` names either the methods that are allowed, or with `!` before each those that are not.
fn forbidden_by(list: &str) -> Result<Vec<Method>, &'static str> {
    if list.is_empty() {
        return Ok(Vec::new());
    }
    let prefix = if list.starts_with('!') { "!" } else { "" };
    let named: Option<Vec<Method>> =
        list.split(',').map(|name| name.strip_prefix(prefix)?.parse().ok()).collect();
    let named = named.ok_or(
        "`require_auth` must list some of none, password, md5, scram-sha-256, gss, sspi and oauth, with ! before all or none",
    )?;
    Ok(Method::VARIANTS
        .iter()
        .copied()
        .filter(|method| named.contains(method) != prefix.is_empty())
        .collect())
}
