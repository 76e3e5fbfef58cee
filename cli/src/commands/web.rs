//! `drover web`

use std::io::Write;
use std::net::SocketAddr;

use ops::board::Result;
use web::Server;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Web {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// Another host name to answer to, such as a proxy's; may be repeated
    #[arg(long = "allow-host", value_name = "NAME")]
    hosts: Vec<String>,
}

impl Web {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("serve the dashboard")?;
        // Learnt now, before a deploy can move the link that leads here.
        ops::input::shell_folder();
        announce(session, &self.listen, self.hosts)?.serve()
    }
}

/// Binds the address, and prints the URL that signs a browser in.
pub(super) fn announce(session: &mut Session, listen: &str, hosts: Vec<String>) -> Result<Server> {
    let server = Server::bind(session.open()?.home.clone(), listen, hosts)?;
    let (url, address) = (server.url(), server.address());
    // Not a note, which under --json would wait for an exit that may be months away.
    exposure(address).into_iter().for_each(|warning| _ = writeln!(std::io::stderr(), "warning: {warning}"));
    session.out.either(&serde_json::json!({ "url": url, "address": address }), &url)?;
    session.out.flush().map(|()| server)
}

fn exposure(address: SocketAddr) -> Option<String> {
    (!address.ip().to_canonical().is_loopback()).then(|| {
        format!(
            "{address} is open to other machines, and there is no TLS: whoever overhears the token can run \
             commands as you. Listen on 127.0.0.1 behind a TLS proxy or an SSH tunnel"
        )
    })
}

// Not a test of the binary, since no test listens beyond the loopback.
#[test]
fn only_an_address_beyond_the_loopback_is_warned_of() {
    let warned = |address: &str| exposure(address.parse().unwrap()).is_some_and(|said| said.contains("TLS"));
    assert_eq!(["0.0.0.0:1", "[::]:1", "192.0.2.1:1"].map(warned), [true; 3]);
    assert_eq!(["127.0.0.2:1", "[::1]:1", "[::ffff:127.0.0.1]:1"].map(warned), [false; 3]);
}
