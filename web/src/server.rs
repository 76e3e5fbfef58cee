//! Accepting connections, and seeing to it that none can be kept from being served.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use ops::board::{Code, Error, Result, text};
use ops::home::Home;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::guard::{Guard, Trust};
use crate::shared::Shared;
use crate::{router, token};

const MOST_CONNECTIONS: usize = 512;
const LONGEST_HEAD: usize = 32 * 1024;
/// For a request's head, and for the next request on an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// For a client that takes none of what it is sent.
#[cfg(target_os = "linux")]
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(2);

/// A server that has its address, and is yet to serve.
pub struct Server {
    listener: std::net::TcpListener,
    address: SocketAddr,
    shared: Arc<Shared>,
    /// Readable once a signal has asked the server to stop.
    stop: UnixStream,
}

impl Server {
    /// Listens on `listen`: a host with a port, or a port alone. `hosts` are further names to answer to.
    pub fn bind(home: Home, listen: &str, hosts: Vec<String>) -> Result<Self> {
        let addresses: Vec<SocketAddr> = match listen.trim_start_matches(':').parse::<u16>() {
            Ok(port) => vec![(Ipv4Addr::LOCALHOST, port).into()],
            Err(_) => listen.to_socket_addrs().map(Iterator::collect).map_err(|error| {
                Code::InvalidInput.error(format!(
                    "cannot listen on {} ({error}); give a host and a port, such as 127.0.0.1:7878",
                    text::quote(listen)
                ))
            })?,
        };
        let in_use = "the port is in use, perhaps by another `drover web`; choose another with --listen, or port 0 for any";
        let failed = |error: io::Error| match error.kind() {
            ErrorKind::AddrInUse => Code::Io.error(format!("cannot listen on {listen}: {in_use}")),
            _ => Error::io(format_args!("listen on {listen}"), error),
        };
        let listener = std::net::TcpListener::bind(&*addresses).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let shared = Arc::new(Shared {
            guard: Guard::new(token::load(&home)?, address, hosts)?,
            boards: crate::boards::Boards::new(home.clone()),
            bodies: Default::default(),
            streams: Default::default(),
            metrics: Default::default(),
            home,
        });
        Ok(Self { listener, address, shared, stop: ops::sys::on_stop_signal().map_err(failed)? })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The address that signs a browser in. It holds the token.
    pub fn url(&self) -> String {
        let ip = match self.address.ip() {
            IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            ip @ (IpAddr::V4(_) | IpAddr::V6(_)) => ip,
        };
        format!("http://{}/?token={}", SocketAddr::new(ip, self.address.port()), self.shared.guard.token)
    }

    /// Serves until SIGINT, SIGTERM or SIGHUP.
    pub fn serve(self) -> Result<()> {
        let failed = |error| Error::io("serve HTTP", error);
        ops::sys::limit_open_files(None);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(32)
            .build()
            .map_err(failed)?;
        let served = runtime.block_on(async {
            self.listener.set_nonblocking(true)?;
            self.stop.set_nonblocking(true)?;
            let (listener, mut stop) =
                (TcpListener::from_std(self.listener)?, tokio::net::UnixStream::from_std(self.stop)?);
            tokio::spawn(crate::stream::watch(self.shared.streams.clone(), self.shared.boards.clone()));
            tokio::spawn(accept(listener, router::build(self.shared)));
            stop.read_u8().await.map(drop)
        });
        // A write is all or nothing, so one that is still waiting for the board can be abandoned.
        runtime.shutdown_timeout(Duration::from_secs(2));
        served.map_err(failed)
    }
}

/// At the limit a newcomer takes the place of the oldest connection that has shown no good
/// token, or else of the oldest. Making it wait would let stalled clients shut everyone out.
async fn accept(listener: TcpListener, router: axum::Router) {
    let mut open: Vec<(JoinHandle<()>, Trust)> = Vec::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely, and trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        open.retain(|(task, _)| !task.is_finished());
        if open.len() >= MOST_CONNECTIONS {
            let stranger = open.iter().position(|(_, trust)| !trust.is_granted());
            open.remove(stranger.unwrap_or(0)).0.abort();
        }
        let trust = Trust::default();
        open.push((tokio::spawn(serve_connection(socket, router.clone(), trust.clone())), trust));
        tokio::task::yield_now().await;
    }
}

async fn serve_connection(mut socket: TcpStream, router: axum::Router, trust: Trust) {
    let _ = socket.set_nodelay(true);
    // On macOS, a reader that has stopped keeps its connection until another needs the place.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(SEND_TIMEOUT));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(trust.clone());
        router.call(request)
    });
    // Whatever went wrong was the client's doing, and it has been told if it could be.
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_header_size(LONGEST_HEAD)
        .serve_connection(TokioIo::new(&mut socket), service)
        .await;
    // Closing with input unread resets the connection, and a client that is still sending would never see its refusal.
    let _ = socket.shutdown().await;
    let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
}
