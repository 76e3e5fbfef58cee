//! Requests to a forge's REST API: paging, conditional requests and rate limits.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::rc::Rc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use board::{Span, Time, text};
use outbound::header;
use profiles::ForgeKind;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, Request, Response};

use crate::{Address, Error, Result};

const LARGEST_ANSWER: u64 = 32 << 20;
const MOST_PAGES: usize = 200;
const GITHUB_PAGE: usize = 100;
/// What one generation of remembered answers may weigh. Each answer counts for at least the second figure.
const REMEMBERED_BYTES: usize = 128 << 20;
const LIGHTEST_ANSWER: usize = 8 << 10;
/// GitHub asks for this between two writes.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
const LARGEST_LOG: u64 = 256 << 20;
const END_OF_A_LOG: usize = 16 << 10;

/// An answer that can be remembered.
pub trait Answer: DeserializeOwned + Clone + 'static {}
impl<T: DeserializeOwned + Clone + 'static> Answer for T {}

#[derive(Clone)]
struct Tagged {
    etag: String,
    answer: Rc<dyn Any>,
    weight: usize,
}

/// Answers by URL. One that is not asked for again is dropped after two generations.
#[derive(Default)]
struct Remembered {
    newer: HashMap<String, Tagged>,
    older: HashMap<String, Tagged>,
    weight: usize,
}

impl Remembered {
    fn get(&self, url: &str) -> Option<Tagged> {
        self.newer.get(url).or_else(|| self.older.get(url)).cloned()
    }

    fn keep(&mut self, url: String, tagged: Tagged) {
        if self.weight > REMEMBERED_BYTES {
            *self = Self { older: std::mem::take(&mut self.newer), ..Self::default() };
        }
        self.weight += tagged.weight;
        self.weight -= self.newer.insert(url, tagged).map_or(0, |replaced| replaced.weight);
    }
}

pub struct Api {
    client: ureq::Agent,
    kind: ForgeKind,
    root: String,
    pub(crate) repository: String,
    token: String,
    remembered: RefCell<Remembered>,
    last_write: Cell<Option<Instant>>,
    /// The time of its last answer, on the forge's clock.
    pub(crate) clock: Cell<Time>,
}

/// `text` as one segment of a path, or one value of a query.
pub fn escaped(text: &str) -> String {
    const SPECIAL: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(text, SPECIAL).to_string()
}

impl Api {
    pub(crate) fn new(client: ureq::Agent, kind: ForgeKind, address: &Address, token: &str) -> Self {
        let (remembered, last_write, clock) = Default::default();
        let (root, repository) = (address.api(kind), address.repository.clone());
        Self { client, kind, root, repository, token: token.into(), remembered, last_write, clock }
    }

    /// A path that starts with a slash is below the API's root, and any other below the repository.
    fn url(&self, path: &str) -> String {
        match path.starts_with('/') {
            true => format!("{}{path}", self.root),
            false => format!("{}/repos/{}/{path}", self.root, self.repository).trim_end_matches('/').into(),
        }
    }

    fn unreachable(&self, error: ureq::Error) -> Error {
        Error::Unreachable(format!("cannot reach {}: {}", self.root, outbound::failure(error)))
    }

    fn request(
        &self,
        method: Method,
        url: &str,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Response<Vec<u8>>> {
        let mut request = Request::builder().method(method).uri(url);
        request = match self.kind {
            ForgeKind::GitHub => request
                .header("authorization", format!("Bearer {}", self.token))
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28"),
            ForgeKind::Gitea => request.header("authorization", format!("token {}", self.token)),
        };
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        let sent = match body {
            Some(body) => request
                .header("content-type", "application/json")
                .body(body.to_string())
                .map(|it| self.client.run(it)),
            None => request.body(()).map(|request| self.client.run(request)),
        };
        let sent = sent.map_err(|error| Error::Denied(format!("{} is no address: {error}", self.root)))?;
        let (head, mut body) = sent.map_err(|error| self.unreachable(error))?.into_parts();
        let body = body.with_config().limit(LARGEST_ANSWER).read_to_vec().map_err(|error| match error {
            ureq::Error::BodyExceedsLimit(_) => {
                unusable(format!("an answer is larger than {}", text::size(LARGEST_ANSWER)))
            }
            error => self.unreachable(error),
        })?;
        let since_1970 = outbound::server_time(&head.headers).duration_since(UNIX_EPOCH).unwrap_or_default();
        self.clock.set(Time(0) + Span::from(since_1970));
        Ok(Response::from_parts(head, body))
    }

    fn refusal(&self, answer: &Response<Vec<u8>>) -> Error {
        let (status, headers) = (answer.status().as_u16(), answer.headers());
        let body: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        let details = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|error| error.get("message").unwrap_or(error));
        let said: Vec<&str> =
            [&body["message"]].into_iter().chain(details).filter_map(Value::as_str).collect();
        let message = match text::line(&said.join(": ").replace(&self.token, "***"), 500) {
            message if message.is_empty() => {
                answer.status().canonical_reason().unwrap_or("it refuses").into()
            }
            message => message,
        };
        let reset = header(headers, "x-ratelimit-reset").and_then(|seconds| seconds.parse::<u32>().ok());
        let reset = reset.filter(|_| header(headers, "x-ratelimit-remaining") == Some("0"));
        let until_reset = reset.map(|at| Time(i64::from(at) * 1000).since(self.clock.get()).into());
        let pause = outbound::retry_after(headers).max(until_reset);
        match status {
            401 => Error::Denied(format!("it does not accept the token, which may have expired: {message}")),
            429 => Error::RateLimited(pause),
            // A secondary limit may come with no header at all, and only its words tell it from a lack of access.
            403 if pause.is_some() || message.contains("rate limit") => Error::RateLimited(pause),
            _ => Error::Refused { status, message },
        }
    }

    /// Asks only whether the answer has changed, if it has had one. GitHub does not count a request that finds no change.
    pub fn get<T: Answer>(&self, path: &str) -> Result<T> {
        let url = self.url(path);
        let known = self.remembered.borrow().get(&url);
        let known = known.and_then(|known| Some((known.answer.downcast_ref::<T>()?.clone(), known)));
        let answer =
            self.request(Method::GET, &url, known.as_ref().map(|(_, known)| known.etag.as_str()), None)?;
        let (value, tagged) = match known {
            Some((value, known)) if answer.status() == 304 => (value, Some(known)),
            _ => {
                let (value, weight): (T, _) = (self.read(&answer)?, answer.body().len().max(LIGHTEST_ANSWER));
                let tagged =
                    |etag: &str| Tagged { etag: etag.into(), answer: Rc::new(value.clone()), weight };
                let tagged = header(answer.headers(), "etag").map(tagged);
                (value, tagged)
            }
        };
        tagged.into_iter().for_each(|tagged| self.remembered.borrow_mut().keep(url.clone(), tagged));
        Ok(value)
    }

    fn read<T: DeserializeOwned>(&self, answer: &Response<Vec<u8>>) -> Result<T> {
        if !answer.status().is_success() {
            return Err(self.refusal(answer));
        }
        let body: &[u8] = if answer.body().is_empty() { b"null" } else { answer.body() };
        serde_json::from_slice(body).map_err(|error| {
            unusable(format!("its answer is not a forge's: {}", text::line(&error.to_string(), 200)))
        })
    }

    pub fn list<T: Answer>(&self, path: &str) -> Result<Vec<T>> {
        self.pages(path, Option::unwrap_or_default)
    }

    /// All the `items` of each page, until a page has none or is the last.
    ///
    /// It does not go by `Link`: a full last page that has not changed would never tell of a new one. Gitea may cut pages
    /// shorter than it was asked to, so there only an empty one is the end.
    pub fn pages<P: Answer, T>(&self, path: &str, items: impl Fn(P) -> Vec<T>) -> Result<Vec<T>> {
        let (size, fewest) = match self.kind {
            ForgeKind::GitHub => (format!("per_page={GITHUB_PAGE}"), GITHUB_PAGE),
            ForgeKind::Gitea => ("limit=50".into(), 1),
        };
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let more = items(self.get(&format!("{path}{joint}{size}&page={page}"))?);
            let is_the_last = more.len() < fewest;
            all.extend(more);
            if is_the_last {
                return Ok(all);
            }
        }
        Err(unusable(format!("a list has more than {MOST_PAGES} pages")))
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        if let Some(last) = self.last_write.get().filter(|_| self.kind == ForgeKind::GitHub) {
            std::thread::sleep(BETWEEN_WRITES.saturating_sub(last.elapsed()));
        }
        let answer = self.request(method, &self.url(path), None, Some(body));
        self.last_write.set(Some(Instant::now()));
        self.read(&answer?)
    }

    /// The end of the log that `path` redirects to. That is on another server, which does not get the token.
    pub fn end_of_log(&self, path: &str) -> Result<String> {
        let answer = self.request(Method::GET, &self.url(path), None, None)?;
        let place = header(answer.headers(), "location").ok_or_else(|| self.refusal(&answer))?;
        let log = self.client.get(place).call().ok().filter(|log| log.status().is_success());
        let mut log = log
            .ok_or_else(|| unusable("the log cannot be fetched".into()))?
            .into_body()
            .into_reader()
            .take(LARGEST_LOG);
        let (mut end, mut piece) = (VecDeque::new(), [0; 1 << 16]);
        while let Ok(length @ 1..) = log.read(&mut piece) {
            end.extend(&piece[..length]);
            end.drain(..end.len().saturating_sub(END_OF_A_LOG));
        }
        let is_cut = end.len() == END_OF_A_LOG;
        let end = String::from_utf8_lossy(end.make_contiguous());
        // Half a line may start with half a secret, which could not be masked.
        Ok(end.split_once('\n').filter(|_| is_cut).map_or(&*end, |(_, whole_lines)| whole_lines).into())
    }
}

/// The forge has answered, but in a way that is of no use.
fn unusable(message: String) -> Error {
    Error::Refused { status: 200, message }
}
