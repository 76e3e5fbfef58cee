//! A sandbox's one way to the network: an HTTP proxy that admits the hosts of its rules, and the forwarded ports.
//!
//! It runs outside, and resolves each name itself. It connects to the very address that it has judged.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use board::{Denial, Name, limits};
use profiles::{NetworkRule, is_loopback_name};

use crate::upstream::{Upstream, upstream_for};

const LONGEST_HEAD: u64 = 64 << 10;
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a refused client gets to read the reply, and how much more of its request is taken meanwhile.
const LINGER: (Duration, u64) = (Duration::from_secs(1), 1 << 20);

pub struct Proxy {
    pub rules: Vec<NetworkRule>,
    pub profile: Name,
    pub variables: BTreeMap<String, String>,
    pub denied: Mutex<BTreeSet<String>>,
    /// It is told once of each host that is refused.
    pub on_denial: Box<dyn Fn(String) + Send + Sync>,
}

struct Request {
    /// In lower case, and without brackets or a final dot.
    host: String,
    port: u16,
    /// Unless it is for a tunnel: its method, its path, and what follows those.
    plain: Option<(String, String, Vec<u8>)>,
    /// That of its body, if that is certain.
    length: Option<u64>,
}

/// A status, and why.
struct Refusal(u16, String);

impl Proxy {
    pub fn serve(&self, client: TcpStream) {
        let _ = client.set_read_timeout(Some(HEAD_TIMEOUT));
        let mut from_client = BufReader::new(&client);
        let request = read_head(&mut from_client).ok().and_then(|head| Request::parse(&head));
        let request = request
            .ok_or_else(|| Refusal(400, "this is an HTTP proxy, and that was not a request for one".into()));
        match request.and_then(|request| self.open(&request, &client)) {
            Ok((server, most)) => relay(from_client.take(most), &client, &server),
            Err(Refusal(status, why)) => {
                // Some clients show only the status line.
                let said = format!("drover's sandbox: {}", board::text::line(&why, 1000));
                let _ = write!(
                    &client,
                    "HTTP/1.1 {status} {said}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{said}\n",
                    said.len() + 1
                );
                let _ =
                    client.shutdown(Shutdown::Write).and_then(|()| client.set_read_timeout(Some(LINGER.0)));
                let _ = io::copy(&mut (&client).take(LINGER.1), &mut io::sink());
            }
        }
    }

    /// Connects as `request` asks, and sends each side what it has to hear first. Also returns how much more the client may send.
    fn open(&self, request: &Request, mut client: &TcpStream) -> Result<(TcpStream, u64), Refusal> {
        let (Request { host, port, plain, length }, authority) = (request, request.authority());
        let failed =
            |error: &dyn std::fmt::Display| Refusal(502, format!("cannot reach {authority}: {error}"));
        let Some(rule) = self.rules.iter().filter(|rule| rule.admits(host, *port)).min() else {
            return Err(self.deny(request, "is not allowed"));
        };
        let upstream = if is_loopback_name(host) {
            None
        } else {
            upstream_for(&self.variables, host, plain.is_none()).map_err(|why| failed(&why))?
        };
        // Whatever followed the body would reach the daemon's proxy as a request of its own, for any host.
        let most = if plain.is_some() && upstream.is_some() {
            length
                .ok_or_else(|| Refusal(411, "a request over plain HTTP needs a Content-Length here".into()))?
        } else {
            u64::MAX
        };
        let addresses = match (rule, &upstream) {
            (NetworkRule::Forward(port), _) => loopback(*port),
            (NetworkRule::Exact(..), Some(_)) => Vec::new(),
            // Behind a proxy, the machine itself may have no way to look up a public name.
            (_, Some(_)) => resolve(host, *port).unwrap_or_default(),
            (_, None) => resolve(host, *port).map_err(|error| failed(&error))?,
        };
        if matches!(rule, NetworkRule::Suffix(..)) && addresses.iter().any(|address| !is_public(address.ip()))
        {
            return Err(
                self.deny(request, "leads to a private or local address, which only an exact entry allows")
            );
        }
        let mut server = match &upstream {
            Some(Upstream { host, port, .. }) => resolve(host, *port)
                .and_then(|found| connect(&found))
                .map_err(|error| failed(&format_args!("the daemon's proxy: {error}")))?,
            None => connect(&addresses).map_err(|error| failed(&error))?,
        };
        let greeted = match (plain, &upstream) {
            (None, None) => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n"),
            (None, Some(Upstream { login, .. })) => server
                .write_all(
                    format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n").as_bytes(),
                )
                .and_then(|()| pass_the_answer(&server, client)),
            (Some((method, path, rest)), None) => {
                server.write_all(&[format!("{method} {path} HTTP/1.1\r\n").as_bytes(), rest].concat())
            }
            (Some((method, path, rest)), Some(Upstream { login, .. })) => {
                let head =
                    [format!("{method} http://{authority}{path} HTTP/1.1\r\n{login}").as_bytes(), rest]
                        .concat();
                server.write_all(&head)
            }
        };
        greeted.map(|()| (server, most)).map_err(|error| failed(&error))
    }

    fn deny(&self, request: &Request, why: &str) -> Refusal {
        let host = match request.port {
            port if is_loopback_name(&request.host) => format!("localhost:{port}"),
            80 | 443 => NetworkRule::Exact(request.host.clone(), None).to_string(),
            _ => request.authority(),
        };
        let mut denied = self.denied.lock().unwrap_or_else(PoisonError::into_inner);
        if denied.len() < limits::DENIALS.most && denied.insert(host.clone()) {
            (self.on_denial)(host.clone());
        }
        Refusal(
            403,
            format!("{host} {why}; {}", Denial { host: host.clone(), profile: self.profile.clone() }.fix()),
        )
    }
}

/// Hands on what the daemon's proxy says to a request for a tunnel. If that is no, the connection is still one to that proxy,
/// which would take a request for any host.
fn pass_the_answer(server: &TcpStream, mut client: &TcpStream) -> io::Result<()> {
    server.set_read_timeout(Some(HEAD_TIMEOUT))?;
    let head = read_head(&mut BufReader::with_capacity(1, server))?;
    let status =
        String::from_utf8_lossy(head.split(|&byte| byte == b'\r').next().unwrap_or_default()).into_owned();
    if status.split(' ').nth(1) != Some("200") {
        return Err(io::Error::other(format!("the daemon's proxy says {status}")));
    }
    client.write_all(&head)
}

/// Joins `client` to that port of the machine.
pub fn forward(client: TcpStream, port: u16) {
    connect(&loopback(port)).iter().for_each(|server| relay((&client).take(u64::MAX), &client, server));
}

fn read_head(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut from) = (Vec::new(), from.take(LONGEST_HEAD));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if from.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, url) = (parsed.method?, parsed.path?.parse::<http::Uri>().ok()?);
        let host = url.host()?.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
        if host.is_empty()
            || host.len() > 253
            || !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
        {
            return None;
        }
        if method == "CONNECT" {
            return Some(Self { host, port: url.port_u16()?, plain: None, length: None });
        }
        let values = |name: &str| {
            Vec::from_iter(
                parsed
                    .headers
                    .iter()
                    .filter(|header| header.name.eq_ignore_ascii_case(name))
                    .map(|header| header.value),
            )
        };
        let length = match (&values("content-length")[..], values("transfer-encoding").len()) {
            ([], 0) => Some(0),
            ([length], 0) if ["POST", "PUT", "PATCH"].contains(&method) || *length == b"0" => {
                str::from_utf8(length).ok().and_then(|length| length.parse().ok())
            }
            _ => None,
        };
        let request = Self { host, port: url.port_u16().unwrap_or(80), plain: None, length };
        // The client's own `Host` could name another site of the same server. A second request could name any.
        let mut rest =
            format!("Host: {}\r\nConnection: close\r\n", request.authority().trim_end_matches(":80"))
                .into_bytes();
        let is_replaced =
            |name: &str| ["host", "connection", "keep-alive"].contains(&name) || name.starts_with("proxy-");
        for header in parsed.headers.iter().filter(|header| !is_replaced(&header.name.to_ascii_lowercase())) {
            rest.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        rest.extend(b"\r\n");
        let path = url.path_and_query().map_or("/", |path| path.as_str());
        (url.scheme_str() == Some("http"))
            .then(|| Self { plain: Some((method.into(), path.into(), rest)), ..request })
    }

    fn authority(&self) -> String {
        NetworkRule::Exact(self.host.clone(), Some(self.port)).to_string()
    }
}

fn loopback(port: u16) -> Vec<SocketAddr> {
    vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((host, port).to_socket_addrs()?.collect())
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(address, CONNECT_TIMEOUT));
    }
    outcome
}

/// Whether it is neither private, nor local, nor one of this machine's own.
fn is_public(address: IpAddr) -> bool {
    let is_ours = || UdpSocket::bind((address, 0)).is_ok();
    is_global(address) && !is_ours()
}

fn is_global(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            !(v4.is_private()
                || v4.is_link_local()
                || matches!(
                    v4.octets(),
                    [0 | 127 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
                ))
        }
        IpAddr::V6(v6) => match v6.segments() {
            // These two stand for an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_global(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// Copies each way until the server has finished.
fn relay(mut from_client: io::Take<impl Read + Send>, client: &TcpStream, server: &TcpStream) {
    for socket in [client, server] {
        let _ = socket.set_read_timeout(None).and_then(|()| socket.set_nodelay(true));
    }
    std::thread::scope(|scope| {
        let send = || match io::copy(&mut from_client, &mut &*server) {
            Ok(_) if from_client.limit() == 0 => Ok(()),
            Ok(_) => server.shutdown(Shutdown::Write),
            Err(_) => server.shutdown(Shutdown::Both),
        };
        if std::thread::Builder::new().spawn_scoped(scope, send).is_ok() {
            let _ = io::copy(&mut &*server, &mut &*client);
        }
        let _ = client.shutdown(Shutdown::Both);
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn address_that_is_private_or_local_in_any_spelling_is_not_global() {
        let private = "127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 ::1 :: fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        assert_eq!(
            private.split(' ').filter(|address| is_global(address.parse().unwrap())).collect::<Vec<_>>(),
            [""; 0]
        );
        assert!(
            ["203.0.113.1", "2001:db8::1", "64:ff9b::cb00:7101"]
                .iter()
                .all(|address| is_global(address.parse().unwrap()))
        );
    }

    proptest! {
        #[test]
        fn request_goes_to_the_host_of_its_url_whatever_else_it_names(login in r"((a:)?other\.test@)?", port in 81..9999_u16, dot in r"\.?") {
            let head = format!("GET http://{login}API.test{dot}:{port}/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\nAccept: */*\r\n\r\n");
            let request = Request::parse(head.as_bytes()).unwrap();
            prop_assert_eq!((request.host.as_str(), request.port), ("api.test", port));
            let (_, path, rest) = request.plain.unwrap();
            prop_assert_eq!((path.as_str(), String::from_utf8(rest).unwrap()), ("/a?b", format!("Host: api.test:{port}\r\nConnection: close\r\nAccept: */*\r\n\r\n")));
        }

        #[test]
        fn any_bytes_are_a_request_or_are_refused(target in "[ -~]{0,20}", method in "CONNECT|GET|") {
            let request = Request::parse(format!("{method} {target} HTTP/1.1\r\n\r\n").as_bytes());
            prop_assert!(request.is_none_or(|request| !request.host.is_empty() && !request.host.contains(['/', '@', ' '])));
        }
    }
}
