//! `drover web` on a free port of the loopback, and a client that sends exactly the bytes it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::Sandbox;

/// A running server. Dropping it kills it.
pub struct Web {
    pub process: Child,
    pub address: String,
    pub token: String,
}

/// A response. Its body is read on demand, so that it may be a stream.
pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    socket: BufReader<TcpStream>,
    unread: Vec<u8>,
}

impl Web {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_as(sandbox, &["web", "--listen", "127.0.0.1:0"])
    }

    /// Runs a command whose first line is a server's URL.
    pub fn start_as(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let mut process = sandbox
            .command(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("drover starts");
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().expect("piped")).read_line(&mut url).expect("stdout is text");
        let parts = url.trim().strip_prefix("http://").and_then(|rest| rest.split_once("/?token="));
        let (address, token) = parts.unwrap_or_else(|| panic!("the first line is not the URL: {url:?}"));
        Self { address: address.into(), token: token.into(), process }
    }

    /// Connects, and sends `bytes`.
    pub fn connect(&self, bytes: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).expect("the server listens");
        socket.set_read_timeout(Some(Duration::from_secs(60))).expect("it is not zero");
        // A server that refuses a request need not read all of it.
        let _ = socket.write_all(bytes);
        socket
    }

    /// Sends a request such as `GET /healthz`, with no token but what `headers` hold.
    pub fn send(&self, request: &str, headers: &[&str], body: &[u8]) -> Reply {
        let mut head =
            format!("{request} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        headers.iter().for_each(|header| head += &format!("{header}\r\n"));
        Reply::read(self.connect(&[head.as_bytes(), b"\r\n", body].concat()))
    }

    /// The header that gives the operator's rights.
    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    /// Sends a request such as `GET /tasks` to the API, as the operator unless `headers` hold another token.
    pub fn call(&self, request: &str, headers: &[&str], body: &Value) -> Reply {
        let bearer = self.bearer();
        let own =
            (!headers.iter().any(|header| header.starts_with("Authorization:"))).then_some(bearer.as_str());
        let headers: Vec<&str> = own.into_iter().chain(headers.iter().copied()).collect();
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send(&request.replacen(' ', " /api/v1", 1), &headers, body.as_bytes())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), &[], &Value::Null).ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call(&format!("POST {path}"), &[], &body).ok()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn line(socket: &mut impl BufRead) -> String {
    let mut line = String::new();
    socket.read_line(&mut line).expect("the server answers");
    line.trim_end().to_owned()
}

impl Reply {
    /// Reads a response's head.
    pub fn read(socket: TcpStream) -> Self {
        let mut socket = BufReader::new(socket);
        let first = line(&mut socket);
        let status = first.split(' ').nth(1).and_then(|status| status.parse().ok());
        let header =
            || line(&mut socket).split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let headers = std::iter::from_fn(header).collect();
        Self {
            status: status.unwrap_or_else(|| panic!("no status in {first:?}")),
            headers,
            socket,
            unread: Vec::new(),
        }
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    fn read_more(&mut self, length: u64) -> bool {
        (&mut self.socket).take(length).read_to_end(&mut self.unread).expect("the body arrives") > 0
    }

    fn read_chunk(&mut self) -> bool {
        let length = u64::from_str_radix(&line(&mut self.socket), 16).unwrap_or(0);
        self.read_more(length) && line(&mut self.socket).is_empty()
    }

    pub fn bytes(mut self) -> Vec<u8> {
        match self.header("content-length").parse() {
            Ok(length) => _ = self.read_more(length),
            Err(_) => while self.read_chunk() {},
        }
        self.unread
    }

    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).expect("the body is text")
    }

    /// The JSON of a request that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> Value {
        let (status, text) = (self.status, self.text());
        assert!((200..300).contains(&status), "{status}: {text}");
        serde_json::from_str(&text).expect("the body is JSON")
    }

    /// The message of a request that must have been refused with this status and code.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> String {
        let (found, text) = (self.status, self.text());
        let said: Value = serde_json::from_str(&text).unwrap_or_default();
        assert_eq!((found, said["error"]["code"].as_str()), (status, Some(code)), "{text}");
        said["error"]["message"].as_str().expect("an error has a message").to_owned()
    }

    /// The lines of the next server-sent event, or `None` at the stream's end.
    pub fn event(&mut self) -> Option<Vec<String>> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let event: Vec<u8> = self.unread.drain(..end + 2).collect();
                return Some(String::from_utf8_lossy(&event[..end]).lines().map(str::to_owned).collect());
            }
            if !self.read_chunk() {
                return None;
            }
        }
    }
}
