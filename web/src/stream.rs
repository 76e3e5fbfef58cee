//! The board's events as server-sent events.
//!
//! One task watches the board's last sequence number. Each stream keeps only a cursor, and reads a
//! page from the board when its client has taken the one before, so a stalled client costs no queue.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use ops::api::{Field, Kind};
use ops::board::{Caller, Code, Result, TaskId};
use ops::operations::ListEvents;
use ops::{Client, Operation};
use serde_json::json;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use crate::boards::{Boards, Lane, admit};
use crate::endpoint::read_query;
use crate::guard::header;
use crate::reply::Refusal;

const MOST_STREAMS: usize = 128;
/// Of those, the last that only the web token can take, so that workers cannot blind the dashboard.
const RESERVED: usize = 32;
const PAGE: usize = 200;
const LOOK_EVERY: Duration = Duration::from_millis(100);
const PING_EVERY: Duration = Duration::from_secs(5);

pub struct Streams {
    places: Arc<Semaphore>,
    last_seq: watch::Sender<u64>,
    opened: Notify,
}

impl Default for Streams {
    fn default() -> Self {
        let places = Arc::new(Semaphore::new(MOST_STREAMS));
        Self { places, last_seq: watch::Sender::new(0), opened: Notify::new() }
    }
}

/// Watches the board for as long as somebody listens.
pub async fn watch(streams: Arc<Streams>, boards: Boards) {
    let Streams { last_seq, opened, .. } = &*streams;
    loop {
        if last_seq.receiver_count() == 0 {
            opened.notified().await;
        }
        // A stream meets the same error at its next ping, and ends.
        if let Ok(seq) = boards.with(Lane::Read, |client| client.read(|tx| tx.last_seq())).await {
            last_seq.send_if_modified(|known| std::mem::replace(known, seq) != seq);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

struct Follower {
    boards: Boards,
    caller: Caller,
    task: Option<TaskId>,
    after: u64,
    /// The last page may not have been all that there is.
    behind: bool,
    unsent: VecDeque<Event>,
    news: watch::Receiver<u64>,
    ping_at: Instant,
    _place: OwnedSemaphorePermit,
}

/// Those of its query.
pub fn parameters() -> [Field; 2] {
    [
        Field::optional("after", Kind::Integer(0..=u64::MAX.into()), "The `seq` to start after: the latest"),
        Field::optional("task", Kind::Id("task".into()), "Only this task's"),
    ]
}

pub async fn open(
    streams: Arc<Streams>,
    boards: Boards,
    caller: Caller,
    head: &Parts,
) -> Result<Response, Refusal> {
    let [after, _] = parameters();
    let query = read_query(&head.uri, &parameters())?;
    let resumed = header(&head.headers, "Last-Event-ID").filter(|id| !id.is_empty());
    let resumed = resumed.map(|id| Field { name: "Last-Event-ID".into(), ..after }.read(id)).transpose()?;
    // A browser that reconnects repeats its URL, so the header is the later word.
    let given = resumed.as_ref().or(query.get("after")).and_then(|seq| seq.as_u64());
    let task = query.get("task").and_then(|id| id.as_u64()).map(TaskId);
    let reserved = if matches!(caller, Caller::Run(_)) { RESERVED } else { 0 };
    let places = &streams.places;
    let place = places.clone().try_acquire_owned().ok().filter(|_| places.available_permits() >= reserved);
    let _place = place.ok_or_else(|| {
        let most = MOST_STREAMS - reserved;
        let message =
            format!("too many: the limit is {most} event streams; close one, or poll /api/v1/events");
        Refusal(StatusCode::TOO_MANY_REQUESTS, Code::LimitExceeded.error(message))
    })?;
    let news = streams.last_seq.subscribe();
    streams.opened.notify_one();
    let look =
        move |tx: &ops::board::Tx<'_>| task.map(|id| tx.task(id)).transpose().and_then(|_| tx.last_seq());
    let last = boards.with(Lane::Read, move |client| client.read(look)).await?;
    // A board that was restored from a backup is behind its old listeners.
    let after = given.map_or(last, |given| given.min(last));
    // The id gives a client that is cut off before its first event somewhere to resume from.
    let hello = if given == Some(after) { ping(after) } else { ping(after).id(after.to_string()) };
    let unsent = VecDeque::from([hello.retry(Duration::from_secs(1))]);
    let ping_at = Instant::now() + PING_EVERY;
    let follower = Follower { boards, caller, task, after, behind: true, unsent, news, ping_at, _place };
    let events = futures_util::stream::unfold(follower, |mut follower| async move {
        Some((Ok::<_, Infallible>(follower.next().await.ok()?), follower))
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

fn ping(seq: u64) -> Event {
    Event::default().event("ping").data(json!({ "seq": seq }).to_string())
}

impl Follower {
    /// An error ends the stream, and the client hears the cause when it reconnects.
    async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.unsent.pop_front() {
                return Ok(event);
            }
            if !self.behind {
                let _ = tokio::time::timeout_at(self.ping_at, self.news.changed()).await;
            }
            let caller = self.caller.clone();
            let list = ListEvents { after: Some(self.after), task: self.task, limit: Some(PAGE) };
            let read = move |client: &mut Client| {
                admit(client, &caller, false)?;
                let page = list.perform(client)?.events.into_iter();
                Ok(page.map(|view| (json!(view).to_string(), view.event.seq)).collect::<Vec<_>>())
            };
            let page = self.boards.with(Lane::Read, read).await?;
            self.behind = page.len() == PAGE;
            for (data, seq) in page {
                self.unsent.push_back(Event::default().id(seq.to_string()).data(data));
                self.after = seq;
            }
            if Instant::now() >= self.ping_at {
                self.unsent.push_back(ping(self.after));
                self.ping_at = Instant::now() + PING_EVERY;
            }
        }
    }
}
