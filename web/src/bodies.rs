//! Reading a request's body whole, and within bounds, before it is given a connection to the board.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use ops::board::{Code, Result, limits};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::reply::Refusal;

const ALL_BODIES: usize = 128 << 20;
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

/// The memory that all requests' bodies share. It is taken as bytes arrive, so promising many holds none.
pub struct Bodies(Arc<Semaphore>);

impl Default for Bodies {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ALL_BODIES)))
    }
}

impl Bodies {
    pub async fn receive(&self, mut body: Body) -> Result<Received, Refusal> {
        limits::HTTP_BODY.check(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        let (mut received, deadline) = (Received::default(), Instant::now() + BODY_TIMEOUT);
        loop {
            let frame = timeout_at(deadline.min(Instant::now() + SILENCE_TIMEOUT), body.frame()).await;
            let frame = frame.map_err(|_| {
                Code::Timeout.error("the request's body did not arrive in time; send it again")
            })?;
            let Some(frame) = frame else { return Ok(received) };
            let frame = frame.map_err(|error| {
                Code::InvalidInput.error(format!("the request's body is broken: {error}"))
            })?;
            let Some(data) = frame.data_ref() else { continue };
            limits::HTTP_BODY.check(received.bytes.len() + data.len())?;
            let more = self.0.clone().try_acquire_many_owned(data.len() as u32);
            let more =
                more.map_err(|_| Code::BoardBusy.error("too many large requests are under way; try again"))?;
            match &mut received.share {
                Some(share) => share.merge(more),
                None => received.share = Some(more),
            }
            received.bytes.extend_from_slice(data);
        }
    }
}

/// A body, with its share of that memory.
#[derive(Default)]
pub struct Received {
    pub bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}
