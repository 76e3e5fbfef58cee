//! Watching a login, for two things that the client library keeps to itself: how the server asks to be
//! logged in to, and which process it says the session has.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

/// No message of a login comes near this.
const LONGEST_MESSAGE: usize = 1 << 20;

/// A way to log in, named as in libpq's `require_auth`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantArray, thiserror::Error)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Method {
    #[error("no password")]
    None,
    #[error("the password in clear")]
    Password,
    #[error("an MD5 hash of the password")]
    Md5,
    #[error("SCRAM")]
    #[strum(serialize = "scram-sha-256")]
    Scram,
    #[error("a method that drover does not have")]
    #[strum(serialize = "gss", serialize = "sspi", serialize = "oauth")]
    Other,
}

/// What one login may do, and what it has learnt.
#[derive(Clone)]
pub(super) struct Login {
    allowed: Vec<Method>,
    pub seen: Arc<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    /// The server agreed to TLS.
    pub tls: OnceLock<()>,
    pub method: OnceLock<Method>,
    /// The id that the server gave for the session's process.
    pub backend: OnceLock<i32>,
}

impl Login {
    pub fn by(allowed: Vec<Method>) -> Self {
        Self { allowed, seen: Arc::default() }
    }

    /// With `asks_for_tls`, the first byte of `stream` says whether the login happens on it or in TLS over it.
    pub fn watch<S>(&self, stream: S, asks_for_tls: bool) -> Watched<S> {
        let reader = Reader { login: self.clone(), asks_for_tls, unread: Vec::new() };
        Watched { stream, reader: Some(reader) }
    }

    /// Has `tls` give a stream that is watched.
    pub fn watch_in<T>(&self, tls: T) -> WatchedTls<T> {
        WatchedTls { tls, login: self.clone() }
    }
}

struct Reader {
    login: Login,
    asks_for_tls: bool,
    unread: Vec<u8>,
}

impl Reader {
    /// Takes the server's next bytes, and returns whether there is more to see. The error holds the `Method` that
    /// is not allowed, before the library has seen the request and answered it.
    fn take(&mut self, mut bytes: &[u8]) -> io::Result<bool> {
        if self.asks_for_tls
            && let Some((&answer, rest)) = bytes.split_first()
        {
            if answer == b'S' {
                return Ok(false);
            }
            (self.asks_for_tls, bytes) = (false, rest);
        }
        self.unread.extend(bytes);
        let number = |bytes: &[u8]| bytes.first_chunk().copied().map(i32::from_be_bytes);
        while let Some(length) = self.unread.get(1..).and_then(number) {
            let length = usize::try_from(length).ok().filter(|length| (4..LONGEST_MESSAGE).contains(length));
            let end = 1 + length.ok_or_else(|| io::Error::other("what answers is not PostgreSQL"))?;
            let Some(body) = self.unread.get(5..end) else { break };
            match (self.unread[0], number(body)) {
                (b'R', code) if self.login.seen.method.get().is_none() => {
                    let method = match code {
                        Some(0) => Method::None,
                        Some(3) => Method::Password,
                        Some(5) => Method::Md5,
                        Some(10) => Method::Scram,
                        _ => Method::Other,
                    };
                    if !self.login.allowed.contains(&method) {
                        return Err(io::Error::other(method));
                    }
                    let _ = self.login.seen.method.set(method);
                }
                (b'K', Some(backend)) => _ = self.login.seen.backend.set(backend),
                (b'Z', _) if self.login.seen.method.get().is_some() => return Ok(false),
                _ => {}
            }
            self.unread.drain(..end);
        }
        Ok(true)
    }
}

pub(crate) struct Watched<S> {
    stream: S,
    /// Until the login is over.
    reader: Option<Reader>,
}

impl<S> Watched<S> {
    /// For a stream that will carry nothing but TLS.
    pub fn unwatched(stream: S) -> Self {
        Self { stream, reader: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if let Some(reader) = &mut self.reader
            && !reader.take(&buffer.filled()[before..]).inspect_err(|_| buffer.set_filled(before))?
        {
            self.reader = None;
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S: TlsStream + Unpin> TlsStream for Watched<S> {
    fn channel_binding(&self) -> ChannelBinding {
        self.stream.channel_binding()
    }
}

pub(super) struct WatchedTls<T> {
    tls: T,
    login: Login,
}

impl<S, T: TlsConnect<S, Future: 'static>> TlsConnect<S> for WatchedTls<T> {
    type Stream = Watched<T::Stream>;
    type Error = T::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Stream, T::Error>>>>;

    fn connect(self, stream: S) -> Self::Future {
        let _ = self.login.seen.tls.set(());
        let (handshake, login) = (self.tls.connect(stream), self.login);
        Box::pin(async move { Ok(login.watch(handshake.await?, false)) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn message(tag: u8, body: &[u8]) -> Vec<u8> {
        [&[tag][..], &(body.len() as i32 + 4).to_be_bytes(), body].concat()
    }

    fn read(login: &Login, bytes: &[u8], piece: usize) -> io::Result<bool> {
        let mut reader = login.watch((), true).reader.unwrap();
        bytes.chunks(piece).try_fold(true, |more, piece| Ok(more && reader.take(piece)?))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_an_allowed_method_passes_however_the_bytes_arrive(code in 0..13, backend: i32, piece in 1..40_usize) {
            let bytes = [
                b"N".to_vec(),
                message(b'R', &i32::to_be_bytes(code)),
                message(b'R', &[0; 4]),
                message(b'S', b"name\0value\0"),
                message(b'K', &[backend.to_be_bytes(), [7; 4]].concat()),
                message(b'Z', b"I"),
            ];
            let login = Login::by(vec![Method::Scram]);
            let outcome = (read(&login, &bytes.concat(), piece).ok(), login.seen.backend.get().copied());
            prop_assert_eq!(outcome, if code == 10 { (Some(false), Some(backend)) } else { (None, None) });
        }

        #[test]
        fn watching_never_ends_in_plain_before_a_method_is_allowed(bytes: Vec<u8>, piece in 1..40_usize) {
            let outcome = read(&Login::by(Vec::new()), &[b"N", &bytes[..]].concat(), piece);
            prop_assert_ne!(outcome.ok(), Some(false));
        }
    }
}
