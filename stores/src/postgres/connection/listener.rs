//! Hearing the wake-ups of other hosts, on a connection that does nothing else.

use std::time::{Duration, Instant};

use board::HostId;

use super::address::Address;
use super::connect::connect;
use super::pipeline::{Connection, Step};

/// A connection that has been quiet for this long is asked whether it is still there.
const PING_EVERY: Duration = Duration::from_secs(30);
const SILENCE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Listener {
    address: Address,
    here: String,
    connection: Option<Connection>,
    /// Before the next attempt to connect.
    pause: Duration,
    connected_at: Instant,
}

impl Listener {
    /// It connects in the first `wait`.
    pub fn new(address: Address, here: HostId) -> Self {
        Self {
            address,
            here: here.to_string(),
            connection: None,
            pause: Duration::ZERO,
            connected_at: Instant::now(),
        }
    }

    /// Blocks until another host wakes this one, or until it has connected anew and may have missed that.
    pub fn wait(&mut self) {
        while let Some(connection) = &mut self.connection {
            match connection.notifications(PING_EVERY) {
                Some(senders) if senders.iter().any(|sender| *sender != self.here) => return,
                Some(senders) if !senders.is_empty() || listen(connection) => {}
                Some(_) | None => {
                    self.connection = None;
                    // Connections that keep dying young are backed off from like those that fail.
                    if self.connected_at.elapsed() > LONGEST_PAUSE {
                        self.pause = SHORTEST_PAUSE;
                    }
                }
            }
        }
        while self.connection.is_none() {
            std::thread::sleep(self.pause);
            self.pause = (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let connection = connect(&self.address, Duration::ZERO).ok();
            self.connection =
                connection.and_then(|mut connection| listen(&mut connection).then_some(connection));
        }
        self.connected_at = Instant::now();
    }
}

/// Listening twice changes nothing, so this is the ping too.
fn listen(connection: &mut Connection) -> bool {
    connection.exchange(vec![Step::Script("LISTEN drover".into())], SILENCE).is_ok()
}
