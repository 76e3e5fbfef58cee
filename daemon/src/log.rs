//! The daemon's own log.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use board::Time;
use logs::LineWriter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::writer::MakeWriterExt;

/// Lines that may wait to be written. Past that, as on a full disk, lines are dropped: supervision
/// must not wait for its log, and everything about tasks is on the board as well.
const BACKLOG: usize = 4096;

/// Flushes the log when it is dropped.
pub struct Log {
    file: Rotating,
    _writers: [WorkerGuard; 2],
}

impl Log {
    /// Sends `tracing`'s lines to `path`, and if `echo` to stderr too.
    pub fn start(path: PathBuf, limit: u64, echo: bool) -> Self {
        let file = Rotating { path, limit: Arc::new(AtomicU64::new(limit)) };
        let queue = || NonBlockingBuilder::default().lossy(true).buffered_lines_limit(BACKLOG);
        let (writer, file_guard) = queue().finish(file.clone());
        let (stderr, stderr_guard) =
            if echo { queue().finish(io::stderr()) } else { queue().finish(io::sink()) };
        let clock: fn(&mut Writer<'_>) -> std::fmt::Result = |line| write!(line, "{}", Time::now());
        let subscriber =
            tracing_subscriber::fmt().with_writer(writer.and(stderr)).with_timer(clock).with_target(false);
        let _ = tracing::subscriber::set_global_default(subscriber.finish());
        Self { file, _writers: [file_guard, stderr_guard] }
    }

    /// Logs the error that ends the daemon. Stderr gets it from whoever reports the exit.
    pub fn log_exit(mut self, error: &board::Error) {
        drop(self._writers);
        let line = format!("{} ERROR stopping: {}\n", Time::now(), board::text::line(&error.message, 2000));
        let _ = self.file.write_all(line.as_bytes());
    }

    pub fn set_limit(&self, limit: u64) {
        self.file.limit.store(limit, Ordering::Relaxed);
    }
}

/// tracing-appender rotates by time alone, so this sits behind it and rotates by size.
#[derive(Clone)]
struct Rotating {
    path: PathBuf,
    limit: Arc<AtomicU64>,
}

impl Write for Rotating {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ =
            LineWriter { path: self.path.clone(), limit: self.limit.load(Ordering::Relaxed) }.append(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
