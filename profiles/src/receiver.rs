//! `[[notify]]`: who is told of which events.

use std::fmt;

use board::{Code, Command, EventData, Name, Result, Span, Subscription, text};
use serde::{Deserialize, Deserializer, Serialize, de};

const MOST: usize = 32;
const TIMEOUT: Span = Span::seconds(10);
/// The events after which somebody has to decide something.
const DECISIONS: [&str; 10] = [
    "blocked",
    "question",
    "review",
    "landing_stalled",
    "pull_request_stalled",
    "forge_unavailable",
    "profile_held",
    "slot_skipped",
    "host_lost",
    "crash_loop",
];

/// One receiver of alerts.
#[derive(Debug, Clone, PartialEq)]
pub struct Receiver {
    pub subscription: Subscription,
    pub address: Address,
    pub format: Format,
    pub timeout: Span,
    pub pass_env: Vec<String>,
}

/// The service for which a webhook's body is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Slack,
    Discord,
    GoogleChat,
    Text,
}

/// Where alerts go.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Address {
    Command(Command),
    Url(Url),
}

/// No more than is safe to show: a URL's path, or a command's arguments, may hold a key.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => write!(f, "{}/…", url.site),
            Self::Command(Command::Argv(argv)) => f.write_str(argv.first().map_or("", String::as_str)),
            Self::Command(Command::Script(_)) => f.write_str("a shell command"),
        }
    }
}

/// A webhook's URL. Whoever has it can post, so it has no `Display`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Url {
    whole: String,
    /// Its scheme, host and port.
    site: String,
}

impl Url {
    pub fn reveal(&self) -> &str {
        &self.whole
    }

    pub fn is_https(&self) -> bool {
        self.site.starts_with("https:")
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/…", self.site)
    }
}

impl From<Url> for String {
    fn from(url: Url) -> Self {
        url.whole
    }
}

impl TryFrom<String> for Url {
    type Error = String;

    fn try_from(whole: String) -> Result<Self, String> {
        let scheme = whole.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        let Some(scheme @ ("http" | "https")) = scheme.as_deref() else {
            return Err("the URL must start with `https://` or `http://`".into());
        };
        let uri: http::Uri = whole.parse().map_err(|error| {
            format!("the URL is malformed ({error}); it needs a host, and a space in it is written %20")
        })?;
        let (Some(authority), Some(host)) = (uri.authority(), uri.host().filter(|host| !host.is_empty()))
        else {
            return Err("the URL has no host".into());
        };
        let place = authority.as_str().rsplit('@').next().unwrap_or(host);
        if place != host && authority.port_u16().is_none_or(|port| port == 0) {
            return Err("the URL's port must be a number from 1 to 65535".into());
        }
        Ok(Self { site: format!("{scheme}://{place}"), whole })
    }
}

/// `said` with each URL in it cut after its scheme.
pub fn without_urls(said: &str) -> String {
    let mut pieces = said.split("://");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| c.is_whitespace() || "\"`".contains(c)).unwrap_or(piece.len());
        kept += if end == 0 { "://" } else { "://…" };
        kept += &piece[end..];
    }
    kept
}

/// The name of a kind of event. It is its own visitor, so that an error has the line of the name and not of its list.
struct Kind(String);

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self(String::new()))
    }
}

impl de::Visitor<'_> for Kind {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of an event, such as \"blocked\"")
    }

    fn visit_str<E: de::Error>(self, kind: &str) -> Result<Self, E> {
        let known = || EventData::KINDS.iter().copied();
        if known().any(|known| known == kind) {
            return Ok(Self(kind.into()));
        }
        let near = text::did_you_mean(kind, known());
        let advice = near.unwrap_or_else(|| format!("the usual ones are {} and done", DECISIONS.join(", ")));
        Err(E::custom(format!("unknown event {}; {advice}", text::quote(kind))))
    }
}

/// A `[[notify]]` table as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[notify]] table")]
struct Table {
    name: Option<Name>,
    on: Option<Vec<Kind>>,
    command: Option<Command>,
    url: Option<Url>,
    format: Option<Format>,
    timeout: Option<Span>,
    digest: Option<Span>,
    #[serde(default)]
    pass_env: Vec<String>,
}

impl Table {
    fn check(self, nth: usize, earlier: &[Receiver]) -> Result<Receiver> {
        let refuse = |why: &str| Code::InvalidInput.fail(why);
        let (address, whole) = match (self.command, self.url) {
            (Some(command), None) if command.is_blank() => return refuse("its `command` is empty"),
            (Some(_), None) if self.format.is_some() => return refuse("`format` goes with a `url`"),
            (Some(command), None) => (Address::Command(command.clone()), command.argv().join("\0")),
            (None, Some(_)) if !self.pass_env.is_empty() => {
                return refuse("`pass_env` goes with a `command`");
            }
            (None, Some(url)) => (Address::Url(url.clone()), url.whole),
            (None, None) => return refuse("it needs a `command` or a `url`"),
            (Some(_), Some(_)) => {
                return refuse("it has a `command` and a `url`; give each its own [[notify]]");
            }
        };
        self.pass_env.iter().try_for_each(|name| text::check_variable(name))?;
        let on: Vec<String> = match self.on {
            Some(kinds) if kinds.is_empty() => {
                return refuse("its `on` is empty; name an event, or leave `on` out");
            }
            Some(kinds) => kinds.into_iter().map(|kind| kind.0).collect(),
            None => DECISIONS.map(String::from).into(),
        };
        let timeout = self.timeout.unwrap_or(TIMEOUT);
        if timeout == Span::ZERO {
            return refuse("its `timeout` must be longer than zero");
        }
        if self.digest.is_some_and(|digest| digest == Span::ZERO || digest > Span::hours(24)) {
            return refuse("its `digest` must be longer than zero, and at most 24h");
        }
        // Not its place in the file, so that moving or removing another leaves its cursor alone.
        let key = text::digest(format!("{} {whole}", self.name.as_ref().map_or("", Name::as_str)).as_bytes());
        let name = self.name.map_or_else(|| format!("notify-{nth}").parse(), Ok)?;
        if earlier.iter().any(|other| other.subscription.name == name) {
            return refuse(&format!("another is named `{name}` too"));
        }
        if earlier.iter().any(|other| other.subscription.key == key) {
            return refuse("another has the same address; join their `on` lists, or give each a `name`");
        }
        if nth > MOST {
            return refuse(&format!("the limit is {MOST} receivers"));
        }
        Ok(Receiver {
            subscription: Subscription { key, name, on, digest: self.digest },
            address,
            format: self.format.unwrap_or_default(),
            timeout,
            pass_env: self.pass_env,
        })
    }
}

/// Reads all the tables. Each is checked while the parser is still inside it, so that an error has its line.
pub(crate) fn all<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Receiver>, D::Error> {
    struct Tables;
    struct After<'a>(&'a [Receiver]);

    impl<'de> de::Visitor<'de> for Tables {
        type Value = Vec<Receiver>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("tables that are each headed [[notify]]")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, mut tables: A) -> Result<Self::Value, A::Error> {
            let mut receivers = Vec::new();
            while let Some(receiver) = tables.next_element_seed(After(&receivers))? {
                receivers.push(receiver);
            }
            Ok(receivers)
        }
    }

    impl<'de> de::DeserializeSeed<'de> for After<'_> {
        type Value = Receiver;

        fn deserialize<D: Deserializer<'de>>(self, table: D) -> Result<Receiver, D::Error> {
            table.deserialize_map(self)
        }
    }

    impl<'de> de::Visitor<'de> for After<'_> {
        type Value = Receiver;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a [[notify]] table")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Receiver, A::Error> {
            let table = Table::deserialize(de::value::MapAccessDeserializer::new(map))?;
            table.check(self.0.len() + 1, self.0).map_err(de::Error::custom)
        }
    }

    deserializer.deserialize_seq(Tables)
}
