//! A throwaway PgBouncer on loopback, in front of a test's server.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{PASSWORD, Server, USER, hand_over, private_folder, unprivileged, url};
use crate::port::Port;

/// PgBouncer's parent, which stops it when its own stdin ends, as that does if the test program dies.
const WARDEN: &str = r#""$0" pgbouncer.ini > log 2>&1 & read -r _; kill -KILL $!; wait"#;

/// Dropping it stops it.
pub struct PgBouncer {
    warden: Child,
    port: Port,
    folder: TempDir,
}

impl PgBouncer {
    /// Starts one with these lines among its settings, or skips the test if PgBouncer is not installed.
    pub fn before(server: &Server, settings: &str) -> Option<Self> {
        let places = [
            crate::repository().join("target/pgbouncer/usr/sbin/pgbouncer"),
            PathBuf::from("/usr/sbin/pgbouncer"),
        ];
        let Some(program) = places.iter().find(|place| place.is_file()) else {
            crate::skip(std::thread::current().name().unwrap_or("a test"), "PgBouncer is not installed");
            return None;
        };
        let (folder, port) = (private_folder(), Port::reserve());
        // Its user may not be let into the repository.
        fs::copy(program, folder.path().join("pgbouncer")).expect("a file can be copied");
        let settings = format!(
            "[databases]\n{USER} = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\nserver_login_retry = 0\n{settings}\n",
            server.port(),
            port.number
        );
        for (name, content) in
            [("pgbouncer.ini", settings), ("users", format!("\"{USER}\" \"{PASSWORD}\"\n"))]
        {
            fs::write(folder.path().join(name), content).expect("a file can be written");
            hand_over(&folder.path().join(name));
        }
        let mut warden = unprivileged("/bin/sh", folder.path());
        let warden = warden.args(["-c", WARDEN, "./pgbouncer"]).stdin(Stdio::piped()).stderr(Stdio::null());
        let pooler = Self { warden: warden.spawn().expect("sh starts"), port, folder };
        let deadline = Instant::now() + Duration::from_secs(60);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, pooler.port())).is_err() {
            let log = || fs::read_to_string(pooler.folder.path().join("log")).unwrap_or_default();
            assert!(Instant::now() < deadline, "PgBouncer did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(5));
        }
        Some(pooler)
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The server's `url()`, by way of this.
    pub fn url(&self) -> String {
        url(self.port(), USER)
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.warden.wait();
    }
}
