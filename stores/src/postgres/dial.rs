//! Reaching a server and logging in, or saying why that failed.

use std::error::Error as _;
use std::io;
use std::net::ToSocketAddrs;
use std::pin::pin;
use std::time::{Duration, Instant};

use board::{Code, Result, text};
use socket2::SockAddr;
use tokio_postgres::Connection;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, Server};
use super::line::{Failure, Line};
use super::login::{Login, Method, Watched};
use super::pooler;
use super::socket::Socket;
use super::tls::{self, Mode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Even the impatient wait this long for a server that says it will soon be ready.
const GRACE: Duration = Duration::from_secs(5);

/// The server is asked, since a pooler repeats what it heard at its first login, and PostgreSQL 13 says nothing.
const STANDING: &str =
    "SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('transaction_read_only')";

type Encrypted = <MakeRustlsConnect as MakeTlsConnect<Watched<Socket>>>::Stream;
pub(super) type Driver = Connection<Watched<Socket>, Watched<Encrypted>>;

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
    /// It may yet be promoted.
    ReadOnly,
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

pub(super) fn dial(address: &Address, patience: Duration) -> Result<Line> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(20);
    loop {
        let miss = match any_server(address) {
            Ok(line) => return Ok(line),
            Err(miss) => miss,
        };
        let allowed = match miss.kind {
            Kind::Unreachable | Kind::ReadOnly => patience,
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

fn any_server(address: &Address) -> Result<Line, Miss> {
    let mut worst = Kind::Unreachable.because("its host has no address; check the name in the URL");
    for server in address.servers() {
        let places = places(server).unwrap_or_else(|error| {
            if worst.kind == Kind::Unreachable {
                worst.why = format!("{error}; check the host in the URL");
            }
            Vec::new()
        });
        for place in places {
            match enter(address, server, &place) {
                Ok(line) => return Ok(line),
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

/// Logs in at `place`, and makes sure that the session there can hold the board.
fn enter(address: &Address, server: &Server, place: &SockAddr) -> Result<Line, Miss> {
    let (mut line, announced) = negotiate(address, server, place)?;
    let timeout = timeout(address);
    let failed = |failure| {
        match failure {
        Failure::Broken(why) => Kind::Unreachable.because(format!(
            "{why} after the login; check that PostgreSQL is running, and that a pooler has connections to spare"
        )),
        Failure::Refused(said) => {
            Kind::Refused.because(format!("{}; see the server's log", text::line(said.message(), 400)))
        }
    }
    };
    let Ok([process, standby, read_only]) =
        <[String; 3]>::try_from(line.ask(STANDING, [timeout]).map_err(failed)?)
    else {
        return Err(
            Kind::Refused.because("what answers is not PostgreSQL; check the host and port in the URL")
        );
    };
    if standby == "t" {
        return Err(Kind::ReadOnly.because("the server is a read-only standby; name the primary in the URL"));
    }
    if read_only == "on" && address.options().wants_read_write {
        return Err(Kind::ReadOnly
            .because("the server's sessions are read-only, and `target_session_attrs` asks for read-write"));
    }
    // A pooler makes up the id that it gives at the login.
    if announced != process.parse().ok() {
        let other = negotiate(address, server, place).ok().map(|(other, _)| other);
        if pooler::shares_sessions(&mut line, &process, other, timeout).map_err(failed)? {
            return Err(Kind::Refused.because(
                "it is behind a pooler in transaction mode (or statement mode), and drover needs a session of its own; \
                 set PgBouncer's `pool_mode = session` for this database, or name the server itself",
            ));
        }
    }
    Ok(line)
}

/// The line, and the id that the server gave for its process.
fn negotiate(address: &Address, server: &Server, place: &SockAddr) -> Result<(Line, Option<i32>), Miss> {
    let attempt = |mode| log_in(address, server, place, mode);
    let usual = if is_on_this_machine(place) { Mode::Prefer } else { Mode::Require };
    match if server.is_local_socket() { Mode::Disable } else { address.tls().mode().unwrap_or(usual) } {
        Mode::Disable => attempt(SslMode::Disable),
        Mode::Prefer => attempt(SslMode::Prefer).or_else(|first| match first.kind {
            Kind::RefusedSo => attempt(SslMode::Disable)
                .map_err(|second| if second.kind == Kind::RefusedSo { first } else { second }),
            Kind::Unreachable | Kind::ReadOnly | Kind::NotReady | Kind::Refused => Err(first),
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
) -> Result<(Line, Option<i32>), Miss> {
    let mut config = address.config().clone();
    config.ssl_mode(mode);
    let timeout = timeout(address);
    let connector =
        if mode == SslMode::Disable { tls::Tls::default().connector() } else { address.tls().connector() };
    let mut connector = connector.map_err(|why| Kind::Refused.because(why))?;
    let Ok(tls) = MakeTlsConnect::<Watched<Socket>>::make_tls_connect(&mut connector, &server.host);

    // It could be anybody who answers. Only SCRAM keeps the password from them, and has them prove that they know it.
    let is_unproven =
        address.tls().mode().is_none() && !is_on_this_machine(place) && !address.tls().checks_certificate();
    let mut methods = address.options().methods();
    methods.retain(|method| !is_unproven || *method == Method::Scram);
    let login = Login::by(methods);

    let socket = Socket::connect(place, &config, timeout).map_err(unreachable)?;
    let stream = match mode == SslMode::Require {
        true => Watched::blindly(socket.clone()),
        false => login.watch(socket.clone(), mode == SslMode::Prefer),
    };
    let mut handshake = pin!(config.connect_raw(stream, login.watch_in(tls)));
    let outcome = socket.drive(timeout, |context| handshake.as_mut().poll(context)).map_err(unreachable)?;
    let (client, driver) = outcome.map_err(|error| refusal(address, &error))?;
    Ok((Line::logged_in(socket, client, driver), login.backend()))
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
        Some(failure) => failure.get_ref().and_then(|inner| objection(address, inner)).unwrap_or_else(|| unreachable(cause)),
        None if error.is_closed() => unreachable(cause),
        None => Kind::Refused.because(match cause.as_str() {
            "password missing" => format!("the server asks for a password; give it in {PASSWORD}"),
            "server does not support TLS" if address.tls().mode().is_none() => {
                "the server is not on this machine and does not offer TLS; turn on `ssl` there, or add sslmode=disable \
                 to the URL to send everything unencrypted"
                    .into()
            }
            "server does not support TLS" => {
                "the server does not offer TLS, which `sslmode` demands; turn on `ssl` there, or use sslmode=disable".into()
            }
            _ => format!("{cause}; check the URL's options, and that this is a PostgreSQL server"),
        }),
    }
}

/// Why this end broke off the login, if it did.
fn objection(address: &Address, cause: &(dyn std::error::Error + Send + Sync + 'static)) -> Option<Miss> {
    if let Some(failure) = cause.downcast_ref::<rustls::Error>() {
        // Whoever shows a bad certificate must not be rewarded with a plain connection.
        let is_final =
            matches!(failure, rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented);
        return Some(if is_final { Kind::Refused } else { Kind::RefusedSo }.because(tls::explain(failure)));
    }
    let method = cause.downcast_ref::<Method>()?;
    Some(Kind::Refused.because(match address.options().methods().contains(method) {
        true => format!(
            "the server asks for {method}, and one whose certificate is not checked must use SCRAM; set \
             `scram-sha-256` in its pg_hba.conf, or check it with sslmode=verify-full or `sslrootcert`"
        ),
        false => format!("the server asks for {method}, which `require_auth` does not allow"),
    }))
}

/// The library's own message gives only the kind of an error.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(said) => text::line(said.message(), 400),
        None if error.is_closed() => "the server closed the connection".into(),
        None => error.source().map_or_else(|| error.to_string(), ToString::to_string),
    }
}
