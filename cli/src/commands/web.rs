//! `drover web`

use board::Result;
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
        announce(session, &self.listen, self.hosts)?.serve()
    }
}

/// Binds the address, and prints the URL that signs a browser in.
pub(super) fn announce(session: &mut Session, listen: &str, hosts: Vec<String>) -> Result<Server> {
    let server = Server::bind(session.open()?.home.clone(), listen, hosts)?;
    let (url, address) = (server.url(), server.address());
    // Not a note, which under --json would wait for an exit that may be months away.
    if !address.ip().to_canonical().is_loopback() {
        eprintln!(
            "warning: {address} is open to other machines, and there is no TLS: whoever overhears the token can run commands as you. Listen on 127.0.0.1 behind a TLS proxy or an SSH tunnel"
        );
    }
    session.out.either(&serde_json::json!({ "url": url, "address": address }), &url)?;
    session.out.flush().map(|()| server)
}
