//! Reaching a server and logging in, or saying why that failed.

use std::error::Error as _;
use std::io;
use std::net::ToSocketAddrs;
use std::pin::pin;
use std::time::{Duration, Instant};

use socket2::SockAddr;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Connection};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, Server};
use super::socket::Socket;
use super::tls::{self, Mode};
use crate::{Code, Result, text};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Even the impatient wait this long for a server that says it will soon be ready.
const GRACE: Duration = Duration::from_secs(5);

pub(super) type Driver = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;
pub(super) type Session = (Socket, Client, Driver);

/// An attempt that failed.
struct Miss {
    kind: Kind,
    /// The cause, and the next step.
    why: String,
}

/// From the least telling to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Unreachable,
    NotReady,
    /// Final, but for an attempt without TLS.
    RefusedSo,
    Refused,
}

impl Kind {
    fn because(self, why: impl Into<String>) -> Miss {
        Miss { kind: self, why: why.into() }
    }
}

pub(super) fn dial(address: &Address, patience: Duration) -> Result<Session> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(20);
    loop {
        let miss = match any_server(address) {
            Ok(session) => return Ok(session),
            Err(miss) => miss,
        };
        let allowed = match miss.kind {
            Kind::Unreachable => patience,
            Kind::NotReady => patience.max(GRACE),
            Kind::RefusedSo | Kind::Refused => Duration::ZERO,
        };
        let left = allowed.saturating_sub(began.elapsed());
        if left.is_zero() {
            return Code::BoardUnavailable
                .fail(format!("cannot connect to the board at {address}: {}", miss.why));
        }
        // Scattered, so that a fleet's workers do not all come back in the same instant.
        let scatter = 0.5 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 2.0;
        std::thread::sleep(pause.mul_f64(scatter).min(left));
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

fn any_server(address: &Address) -> Result<Session, Miss> {
    let mut worst = Kind::Unreachable.because("its host has no address; check the name in the URL");
    for server in address.servers() {
        let places = places(server).unwrap_or_else(|error| {
            if worst.kind == Kind::Unreachable {
                worst.why = format!("{error}; check the host in the URL");
            }
            Vec::new()
        });
        for place in places {
            match negotiate(address, server, &place) {
                Ok(session) => return Ok(session),
                Err(miss) if miss.kind > Kind::NotReady => return Err(miss),
                Err(miss) if miss.kind >= worst.kind => worst = miss,
                Err(_) => {}
            }
        }
    }
    Err(worst)
}

fn places(server: &Server) -> io::Result<Vec<SockAddr>> {
    Ok(match server.ip {
        Some(ip) => vec![std::net::SocketAddr::new(ip, server.port).into()],
        None if server.is_local_socket() => {
            vec![SockAddr::unix(format!("{}/.s.PGSQL.{}", server.host, server.port))?]
        }
        None => (server.host.as_str(), server.port).to_socket_addrs()?.map(SockAddr::from).collect(),
    })
}

fn negotiate(address: &Address, server: &Server, place: &SockAddr) -> Result<Session, Miss> {
    let attempt = |mode| log_in(address, server, place, mode);
    match if server.is_local_socket() { Mode::Disable } else { address.tls().mode() } {
        Mode::Disable => attempt(SslMode::Disable),
        Mode::Prefer => attempt(SslMode::Prefer).or_else(|first| match first.kind {
            Kind::RefusedSo => attempt(SslMode::Disable)
                .map_err(|second| if second.kind == Kind::RefusedSo { first } else { second }),
            Kind::Unreachable | Kind::NotReady | Kind::Refused => Err(first),
        }),
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => attempt(SslMode::Require),
    }
}

fn log_in(address: &Address, server: &Server, place: &SockAddr, mode: SslMode) -> Result<Session, Miss> {
    let mut config = address.config().clone();
    config.ssl_mode(mode);
    let timeout = *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
    let connector =
        if mode == SslMode::Disable { tls::Tls::default().connector() } else { address.tls().connector() };
    let mut connector = connector.map_err(|why| Kind::Refused.because(why))?;
    let Ok(tls) = MakeTlsConnect::<Socket>::make_tls_connect(&mut connector, &server.host);

    let socket = Socket::connect(place, &config, timeout).map_err(unreachable)?;
    let mut handshake = pin!(config.connect_raw(socket.clone(), tls));
    let outcome = socket.drive(timeout, |context| handshake.as_mut().poll(context)).map_err(unreachable)?;
    let (client, driver) = outcome.map_err(|error| refusal(address, &error))?;
    if driver.parameter("in_hot_standby") == Some("on") {
        return Err(
            Kind::Unreachable.because("the server is a read-only standby; name the primary in the URL")
        );
    }
    Ok((socket, client, driver))
}

fn unreachable(cause: impl std::fmt::Display) -> Miss {
    Kind::Unreachable.because(format!("{cause}; check that PostgreSQL is running at that host and port"))
}

fn refusal(address: &Address, error: &tokio_postgres::Error) -> Miss {
    const PASSWORD: &str = "the URL, DROVER_BOARD_PASSWORD, board_password_file or a private ~/.pgpass";
    if let Some(said) = error.as_db_error() {
        let (kind, step) = match *said.code() {
            SqlState::CANNOT_CONNECT_NOW | SqlState::ADMIN_SHUTDOWN | SqlState::CRASH_SHUTDOWN => {
                (Kind::NotReady, "try again soon".into())
            }
            SqlState::TOO_MANY_CONNECTIONS => (Kind::NotReady, "raise the server's max_connections".into()),
            SqlState::INVALID_PASSWORD => {
                (Kind::Refused, format!("check the user, and the password in {PASSWORD}"))
            }
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                (Kind::RefusedSo, "check the user, `sslmode` and the server's pg_hba.conf".into())
            }
            SqlState::INVALID_CATALOG_NAME => {
                let create = ["createdb", "--owner", address.user(), address.database()].map(String::from);
                (Kind::Refused, format!("make it with `{}`", text::line(&text::command_line(&create), 200)))
            }
            _ => (Kind::Refused, "see the server's log".into()),
        };
        return kind.because(format!("{}; {step}", text::line(said.message(), 400)));
    }
    let cause = describe(error);
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(failure) => match failure.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            Some(failure) => Kind::RefusedSo.because(tls::explain(failure)),
            None => unreachable(cause),
        },
        None if error.is_closed() => unreachable(cause),
        None => Kind::Refused.because(match cause.as_str() {
            "password missing" => format!("the server asks for a password; give it in {PASSWORD}"),
            "server does not support TLS" => {
                "the server does not offer TLS, which `sslmode` demands; turn on `ssl` there, or use sslmode=prefer".into()
            }
            _ => format!("{cause}; check the URL's options, and that this is a PostgreSQL server"),
        }),
    }
}

/// The library's own message gives only the kind of an error.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(said) => text::line(said.message(), 400),
        None if error.is_closed() => "the server closed the connection".into(),
        None => error.source().map_or_else(|| error.to_string(), ToString::to_string),
    }
}
