//! Where a PostgreSQL board is: its URL, read as libpq reads one.
//!
//! Nothing here repeats the URL. One that could be read in two ways is refused, because under the wrong
//! reading a piece of its password would be shown as a host or a database.

use std::error::Error as _;
use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use board::{Code, Error, Result, text};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::options::{Options, is_secret_option};
use super::tls::Tls;

const DEFAULT_PORT: u16 = 5432;
/// The options that are left to the client library.
const LIBRARY_OPTIONS: &str = "user password dbname options application_name sslnegotiation host hostaddr port \
    connect_timeout tcp_user_timeout keepalives keepalives_idle keepalives_interval keepalives_retries \
    channel_binding load_balance_hosts";

/// A database, the servers that may hold it, and how to log in. It never shows its password.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(Arc<Parts>);

#[derive(Clone, PartialEq, Eq)]
struct Parts {
    config: Config,
    servers: Vec<Server>,
    tls: Tls,
    options: Options,
}

/// One of the URL's hosts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Server {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    /// Spares the lookup of `host`.
    pub ip: Option<IpAddr>,
}

impl Server {
    pub fn is_local_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (text::line(&self.host, 260), self.port);
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.trim().strip_prefix(scheme));
        let rest = rest.ok_or_else(|| unreadable("it does not start with postgres://"))?;
        let (login, place) = rest.split_once('@').unwrap_or(("", rest));
        if login.contains(['/', '?']) || place.contains('@') {
            return Err(unreadable(
                "it is not clear where its password ends (in a name or a password, write @ as %40, / as %2F and ? as %3F)",
            ));
        }
        let (path, query) = place.split_once('?').unwrap_or((place, ""));
        let options = query.split('&').filter(|option| !option.is_empty());
        let strayed = |part: &str| part.to_ascii_lowercase().contains("password=");
        let is_secret = |option: &str| option.split_once('=').is_some_and(|(key, _)| is_secret_option(key));
        if strayed(login) || strayed(path) || options.clone().any(|it| strayed(it) && !is_secret(it)) {
            return Err(unreadable("`password=` must come straight after the ? or an &"));
        }

        let base = format!("postgres://{}", &rest[..rest.len() - place.len() + path.len()]);
        let bare: Config = base.parse().map_err(unparsable)?;
        let (mut whole, mut tls, mut past_password) = (base + "?", Tls::default(), false);
        let mut own = Options::default();
        for option in options {
            let Some((key, value)) = option.split_once('=') else {
                return Err(unreadable("an option has no `=` (in a value, write & as %26)"));
            };
            let [name, text] = [key, value].map(|part| percent_decode_str(part).decode_utf8_lossy());
            if !tls.take(&name, &text).map_err(unreadable)? && !own.take(&name, &text).map_err(unreadable)? {
                // The library has a name of its own for this one.
                let key = if name == "keepalives_count" { "keepalives_retries" } else { key };
                let option = format!("{key}={value}");
                // The parser quotes an unknown option's name, which after `password=` may be the password's end.
                if past_password && !LIBRARY_OPTIONS.split(' ').any(|known| known == key || known == name) {
                    return Err(unreadable(
                        "an option after `password` is unknown (in a password, write & as %26)",
                    ));
                }
                format!("postgres:///?{option}").parse::<Config>().map_err(unparsable)?;
                whole += &option;
                whole += "&";
            }
            past_password |= is_secret_option(&name);
        }
        tls.check().map_err(unreadable)?;
        let mut config: Config = whole.parse().map_err(unparsable)?;
        let servers = servers(&bare, &config).map_err(unreadable)?;

        if config.get_user().is_none_or(str::is_empty) {
            config.user(whoami::username().map_err(|_| unreadable("it names no user"))?);
        }
        if config.get_dbname().is_none_or(str::is_empty) {
            config.dbname(config.get_user().unwrap_or_default().to_owned());
        }
        if config.get_application_name().is_none() {
            // So that whoever holds the board's lock can be found.
            let host = whoami::hostname().unwrap_or_default();
            config.application_name(format!("drover pid {} on {host}", std::process::id()));
        }
        Ok(Self(Arc::new(Parts { config, servers, tls, options: own })))
    }

    /// Takes `password`, if there is none yet.
    pub fn or_password(mut self, password: Option<String>) -> Self {
        if let Some(password) = password.filter(|_| self.reveal_password().is_none()) {
            Arc::make_mut(&mut self.0).config.password(password);
        }
        self
    }

    /// Takes the relative paths of certificates and keys to start at `folder`.
    pub fn relative_to(mut self, folder: &Path) -> Self {
        Arc::make_mut(&mut self.0).tls.anchor(folder);
        self
    }

    pub fn reveal_password(&self) -> Option<String> {
        let password = self.0.config.get_password().filter(|password| !password.is_empty());
        password.map(|password| String::from_utf8_lossy(password).into_owned())
    }

    /// The file in the format of `~/.pgpass` that the URL names.
    pub fn password_list(&self) -> Option<&Path> {
        self.0.options.password_list.as_deref()
    }

    pub fn user(&self) -> &str {
        self.0.config.get_user().unwrap_or_default()
    }

    pub fn database(&self) -> &str {
        self.0.config.get_dbname().unwrap_or_default()
    }

    /// Each server's host and port, in the order in which they are tried.
    pub fn hosts(&self) -> impl Iterator<Item = (&str, u16)> {
        self.0.servers.iter().map(|server| (server.host.as_str(), server.port))
    }

    pub(super) fn servers(&self) -> &[Server] {
        &self.0.servers
    }

    pub(super) fn config(&self) -> &Config {
        &self.0.config
    }

    pub(super) fn options(&self) -> &Options {
        &self.0.options
    }

    pub(super) fn tls(&self) -> &Tls {
        &self.0.tls
    }
}

/// As `postgres://user@host:port/database`.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<String> = self.servers().iter().map(Server::to_string).collect();
        let (user, database) = (text::line(self.user(), 80), text::line(self.database(), 80));
        write!(f, "postgres://{user}@{}/{database}", servers.join(","))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn unreadable(why: impl fmt::Display) -> Error {
    Code::InvalidSettings.error(format!(
        "the board's URL cannot be read: {why}; its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE"
    ))
}

fn unparsable(error: tokio_postgres::Error) -> Error {
    let said = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    unreadable(text::line(&said.replace("invalid value for option", "it has an invalid"), 120))
}

/// The options `host` and `port` replace what came before the `?`, where the parser appends them.
fn servers(bare: &Config, whole: &Config) -> Result<Vec<Server>, &'static str> {
    fn latest<T>(all: &[T], earlier: usize) -> &[T] {
        if all.len() > earlier { &all[earlier..] } else { all }
    }
    let (ports, ips) = (latest(whole.get_ports(), bare.get_ports().len()), whole.get_hostaddrs());
    let mut hosts = Vec::new();
    for host in latest(whole.get_hosts(), bare.get_hosts().len()) {
        match host {
            Host::Tcp(names) => hosts.extend(names.split(',').map(String::from)),
            Host::Unix(folder) => hosts.push(folder.to_string_lossy().into_owned()),
        }
    }
    if hosts.is_empty() {
        hosts.extend(ips.iter().map(IpAddr::to_string));
    }
    if hosts.is_empty() || hosts.iter().any(String::is_empty) {
        return Err("it names no host (for a Unix socket, add ?host=/var/run/postgresql)");
    }
    if (ports.len() > 1 && ports.len() != hosts.len()) || (!ips.is_empty() && ips.len() != hosts.len()) {
        return Err("it does not have one port and one address for each host");
    }
    let port = |nth| ports.get(nth).or(ports.first()).copied().unwrap_or(DEFAULT_PORT);
    let server = |(nth, host)| Server { host, port: port(nth), ip: ips.get(nth).copied() };
    Ok(hosts.into_iter().enumerate().map(server).collect())
}
