//! A web server on loopback for the files of a folder. As a proxy, it takes every host for itself.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

type Requests = Mutex<Vec<String>>;

pub struct Site {
    pub port: u16,
    requests: Option<Arc<Requests>>,
}

impl Site {
    pub fn serve(folder: PathBuf) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port on loopback");
        let (port, requests) = (listener.local_addr().expect("it is bound").port(), Arc::default());
        let while_wanted = Arc::downgrade(&requests);
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let (Some(requests), folder) = (while_wanted.upgrade(), folder.clone()) else { return };
                std::thread::spawn(move || answer(&caller, &folder, &requests));
            }
        });
        Self { port, requests: Some(requests) }
    }

    /// The head of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests
            .iter()
            .flat_map(|all| all.lock().expect("nothing panics with the lock").clone())
            .collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.requests = None;
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn answer(mut caller: &TcpStream, folder: &Path, requests: &Requests) -> io::Result<()> {
    let lines = BufReader::new(caller).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    requests.lock().expect("nothing panics with the lock").push(head.clone());
    if head.starts_with("CONNECT ") {
        return caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").and_then(|()| answer(caller, folder, requests));
    }
    let target = head.split(' ').nth(1).unwrap_or_default().trim_start_matches("http://");
    let path = folder.join(target.split_once('/').unwrap_or_default().1);
    let (status, body) = std::fs::read(if path.is_dir() { path.join("index.html") } else { path })
        .map_or((404, Vec::new()), |body| (200, body));
    let head = format!(
        "HTTP/1.1 {status} \r\ncontent-type: text/html\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    caller.write_all(&[head.into_bytes(), body].concat())
}
