//! Reaching a server and logging in, or saying why that failed.

use std::error::Error as _;
use std::io;
use std::net::ToSocketAddrs;
use std::pin::pin;
use std::time::{Duration, Instant};

use board::{Code, Result, text};
use socket2::SockAddr;
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;

use super::address::{Address, Server};
use super::login::{Login, Method, Seen, Watched};
use super::pipeline::{Connection, Failure, describe};
use super::pooler;
use super::socket::Socket;
use super::tls::{self, Mode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Even the impatient wait this long for a server that says it will soon be ready.
const GRACE: Duration = Duration::from_secs(5);

/// The server is asked, since a pooler repeats what it heard at its first login, and PostgreSQL 13 says nothing.
const SERVER_ROLE: &str =
    "SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('transaction_read_only')";

/// An attempt that failed.
struct ConnectError {
    kind: Refusal,
    /// The cause, and the next step.
    why: String,
}

/// From the least telling to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Refusal {
    Unreachable,
    /// It may yet be promoted.
    ReadOnly,
    NotReady,
    /// Final, but for an attempt without TLS.
    RefusedWithTls,
    Refused,
}

impl Refusal {
    fn because(self, why: impl Into<String>) -> ConnectError {
        ConnectError { kind: self, why: why.into() }
    }
}

/// Keeps trying for `max_wait` while the server is unreachable or starting. A refused login, a missing
/// database or a bad certificate fails at once.
pub(crate) fn connect(address: &Address, max_wait: Duration) -> Result<Connection> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(20);
    loop {
        let error = match any_server(address) {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let allowed = match error.kind {
            Refusal::Unreachable | Refusal::ReadOnly => max_wait,
            Refusal::NotReady => max_wait.max(GRACE),
            Refusal::RefusedWithTls | Refusal::Refused => Duration::ZERO,
        };
        let left = allowed.saturating_sub(began.elapsed());
        if left.is_zero() {
            return Code::BoardUnavailable
                .fail(format!("cannot connect to the board at {address}: {}", error.why));
        }
        // Scattered, so that a fleet's workers do not all come back in the same instant.
        let scatter = 0.5 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX) / 2.0;
        std::thread::sleep(pause.mul_f64(scatter).min(left));
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

fn any_server(address: &Address) -> Result<Connection, ConnectError> {
    let mut worst = Refusal::Unreachable.because("its host has no address; check the name in the URL");
    for server in address.servers() {
        let places = places(server).unwrap_or_else(|error| {
            if worst.kind == Refusal::Unreachable {
                worst.why = format!("{error}; check the host in the URL");
            }
            Vec::new()
        });
        for place in places {
            match enter(address, server, &place) {
                Ok(connection) => return Ok(connection),
                Err(error) if error.kind > Refusal::NotReady => return Err(error),
                Err(error) if error.kind >= worst.kind => worst = error,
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

/// Logs in at `place`, and makes sure that the session there can hold the board.
fn enter(address: &Address, server: &Server, place: &SockAddr) -> Result<Connection, ConnectError> {
    let (mut connection, announced) = negotiate(address, server, place)?;
    let timeout = timeout(address);
    let failed = |failure| {
        match failure {
        Failure::Broken(why) => Refusal::Unreachable.because(format!(
            "{why} after the login; check that PostgreSQL is running, and that a pooler has connections to spare"
        )),
        Failure::Refused(said) => {
            Refusal::Refused.because(format!("{}; see the server's log", text::line(said.message(), 400)))
        }
    }
    };
    let Ok([process, standby, read_only]) =
        <[String; 3]>::try_from(connection.ask(SERVER_ROLE, [timeout]).map_err(failed)?)
    else {
        return Err(
            Refusal::Refused.because("what answers is not PostgreSQL; check the host and port in the URL")
        );
    };
    if standby == "t" {
        return Err(
            Refusal::ReadOnly.because("the server is a read-only standby; name the primary in the URL")
        );
    }
    if read_only == "on" && address.options().wants_read_write {
        return Err(Refusal::ReadOnly
            .because("the server's sessions are read-only, and `target_session_attrs` asks for read-write"));
    }
    // A pooler makes up the id that it gives at the login.
    if announced != process.parse().ok() {
        let other = negotiate(address, server, place).ok().map(|(other, _)| other);
        if pooler::shares_sessions(&mut connection, &process, other, timeout).map_err(failed)? {
            return Err(Refusal::Refused.because(
                "it is behind a pooler in transaction mode (or statement mode), and drover needs a session of its own; \
                 set PgBouncer's `pool_mode = session` for this database, or name the server itself",
            ));
        }
    }
    Ok(connection)
}

/// The connection, and the id that the server gave for its process.
fn negotiate(
    address: &Address,
    server: &Server,
    place: &SockAddr,
) -> Result<(Connection, Option<i32>), ConnectError> {
    let attempt = |mode| log_in(address, server, place, mode);
    let usual = if is_on_this_machine(place) { Mode::Prefer } else { Mode::Require };
    match if server.is_local_socket() { Mode::Disable } else { address.tls().mode().unwrap_or(usual) } {
        Mode::Disable => attempt(SslMode::Disable),
        Mode::Prefer => attempt(SslMode::Prefer).or_else(|first| match first.kind {
            Refusal::RefusedWithTls => attempt(SslMode::Disable)
                .map_err(|second| if second.kind == Refusal::RefusedWithTls { first } else { second }),
            Refusal::Unreachable | Refusal::ReadOnly | Refusal::NotReady | Refusal::Refused => Err(first),
        }),
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => attempt(SslMode::Require),
    }
}

/// By the address and not the name, which could be made to lead anywhere.
fn is_on_this_machine(place: &SockAddr) -> bool {
    place
        .as_socket()
        .map(|place| place.ip().to_canonical())
        .is_none_or(|ip| ip.is_loopback() || ip.is_unspecified())
}

fn timeout(address: &Address) -> Duration {
    *address.config().get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT)
}

fn log_in(
    address: &Address,
    server: &Server,
    place: &SockAddr,
    mode: SslMode,
) -> Result<(Connection, Option<i32>), ConnectError> {
    let mut config = address.config().clone();
    config.ssl_mode(mode);
    let timeout = timeout(address);
    let connector =
        if mode == SslMode::Disable { tls::Tls::default().connector() } else { address.tls().connector() };
    let mut connector = connector.map_err(|why| Refusal::Refused.because(why))?;
    let Ok(tls) = MakeTlsConnect::<Watched<Socket>>::make_tls_connect(&mut connector, &server.host);

    // It could be anybody who answers. Only SCRAM keeps the password from them, and has them prove that they know it.
    let is_unproven =
        address.tls().mode().is_none() && !is_on_this_machine(place) && !address.tls().checks_certificate();
    let mut methods = address.options().methods();
    methods.retain(|method| !is_unproven || *method == Method::Scram);
    let login = Login::by(methods);

    let socket = Socket::connect(place, &config, timeout).map_err(unreachable)?;
    let stream = match mode == SslMode::Require {
        true => Watched::unwatched(socket.clone()),
        false => login.watch(socket.clone(), mode == SslMode::Prefer),
    };
    let mut handshake = pin!(config.connect_raw(stream, login.watch_in(tls)));
    let outcome = socket.drive(timeout, |context| handshake.as_mut().poll(context)).map_err(unreachable)?;
    let (client, driver) = outcome.map_err(|error| refusal(address, mode, &login.seen, &error))?;
    Ok((Connection::logged_in(socket, client, driver), login.seen.backend.get().copied()))
}

fn unreachable(cause: impl std::fmt::Display) -> ConnectError {
    Refusal::Unreachable.because(format!("{cause}; check that PostgreSQL is running at that host and port"))
}

fn refusal(address: &Address, mode: SslMode, seen: &Seen, error: &tokio_postgres::Error) -> ConnectError {
    const PASSWORD: &str = "the URL, DROVER_BOARD_PASSWORD, board_password_file or a private ~/.pgpass";
    if let Some(said) = error.as_db_error() {
        let (kind, step) = match *said.code() {
            SqlState::CANNOT_CONNECT_NOW | SqlState::ADMIN_SHUTDOWN | SqlState::CRASH_SHUTDOWN => {
                (Refusal::NotReady, "try again soon".into())
            }
            SqlState::TOO_MANY_CONNECTIONS => {
                (Refusal::NotReady, "raise the server's max_connections".into())
            }
            SqlState::INVALID_PASSWORD => {
                (Refusal::Refused, format!("check the user, and the password in {PASSWORD}"))
            }
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
                (Refusal::RefusedWithTls, "check the user, `sslmode` and the server's pg_hba.conf".into())
            }
            SqlState::INVALID_CATALOG_NAME => {
                let create = ["createdb", "--owner", address.user(), address.database()].map(String::from);
                (
                    Refusal::Refused,
                    format!("make it with `{}`", text::line(&text::command_line(&create), 200)),
                )
            }
            _ => (Refusal::Refused, "see the server's log".into()),
        };
        return kind.because(format!("{}; {step}", text::line(said.message(), 400)));
    }
    let cause = describe(error);
    let wants_password = match seen.method.get() {
        Some(Method::Scram) => true,
        // Neither of these can bind the channel, so no password would help.
        Some(Method::Password | Method::Md5) => {
            address.config().get_channel_binding() != ChannelBinding::Require
        }
        Some(Method::None | Method::Other) | None => false,
    };
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(failure) => failure.get_ref().and_then(|inner| client_refusal(address, inner)).unwrap_or_else(|| unreachable(cause)),
        None if error.is_closed() => unreachable(cause),
        None if wants_password && address.config().get_password().is_none() => {
            Refusal::Refused.because(format!("the server asks for a password; give it in {PASSWORD}"))
        }
        None if mode == SslMode::Require && seen.tls.get().is_none() => Refusal::Refused.because(match address.tls().mode() {
            None => "the server is not on this machine and does not offer TLS; turn on `ssl` there, or add sslmode=disable \
                     to the URL to send everything unencrypted",
            Some(_) => "the server does not offer TLS, which `sslmode` demands; turn on `ssl` there, or use sslmode=disable",
        }),
        None => Refusal::Refused.because(format!("{cause}; check the URL's options, and that this is a PostgreSQL server")),
    }
}

/// Why this end broke off the login, if it did.
fn client_refusal(
    address: &Address,
    cause: &(dyn std::error::Error + Send + Sync + 'static),
) -> Option<ConnectError> {
    if let Some(failure) = cause.downcast_ref::<rustls::Error>() {
        // Whoever shows a bad certificate must not be rewarded with a plain connection.
        let is_final =
            matches!(failure, rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented);
        return Some(
            if is_final { Refusal::Refused } else { Refusal::RefusedWithTls }.because(tls::explain(failure)),
        );
    }
    let method = cause.downcast_ref::<Method>()?;
    Some(Refusal::Refused.because(match address.options().methods().contains(method) {
        true => format!(
            "the server asks for {method}, and one whose certificate is not checked must use SCRAM; set \
             `scram-sha-256` in its pg_hba.conf, or check it with sslmode=verify-full or `sslrootcert`"
        ),
        false => format!("the server asks for {method}, which `require_auth` does not allow"),
    }))
}
