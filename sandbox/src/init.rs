//! The first process inside a sandbox of bubblewrap's: this program again. When it exits, the kernel ends every other.
//!
//! It opens the sandbox's listening sockets and hands them out, so that nothing in here has to relay a connection.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use board::Status;
use serde::{Deserialize, Serialize};

use crate::services::{Service, proxy_variables};
use crate::{broker, wire};

/// The first argument that makes this program a sandbox's first process.
pub const ARGUMENT: &str = "sandbox-init";

/// What it is to do. Its command's stdin, stdout and stderr come with this.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub dir: PathBuf,
    pub program: PathBuf,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub forwards: Vec<u16>,
    pub has_a_broker: bool,
    /// What the command leaves running may go on after it.
    pub waits: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    /// A listening socket comes with this for each. The command starts once it has been answered.
    Listening(Vec<Service>),
    /// The kernel would not start the command, with this error number.
    Refused(i32),
    Exited {
        status: Status,
        has_left_others: bool,
    },
}

/// Runs as that process, with its socket to the outside as stdin.
pub fn run() -> io::Result<()> {
    let outside = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut order, stdio) = wire::receive::<Order>(&outside)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let [stdin, stdout, stderr] = <[OwnedFd; 3]>::try_from(stdio).map_err(|_| io::ErrorKind::InvalidData)?;
    let (services, listeners): (Vec<_>, Vec<_>) = listen(&mut order)?.into_iter().unzip();
    wire::send(&outside, &News::Listening(services), &listeners.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    drop(listeners);
    wire::receive::<()>(&outside)?.ok_or(io::ErrorKind::UnexpectedEof)?;

    let mut command = Command::new(&order.program);
    command.arg0(&order.argv[0]).args(&order.argv[1..]).env_clear().envs(&order.env).current_dir(&order.dir);
    // A script that clears up with `kill 0` would otherwise reach the processes outside.
    command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
    // The command must not inherit them blocked. The kernel spares a namespace's first process those that it does not handle.
    sys::unblock_all_signals()?;
    let leader = match command.spawn() {
        Ok(child) => child.id(),
        Err(error) => {
            return wire::send(&outside, &News::Refused(error.raw_os_error().unwrap_or_default()), &[]);
        }
    };
    drop(command);
    while let Some((pid, exit)) = sys::wait_for_a_child() {
        if pid == leader {
            let has_left_others = order.waits && sys::has_children();
            wire::send(
                &outside,
                &News::Exited { status: workspaces::status_of(exit), has_left_others },
                &[],
            )?;
            if !has_left_others {
                break;
            }
        }
    }
    Ok(())
}

fn listen(order: &mut Order) -> io::Result<Vec<(Service, OwnedFd)>> {
    let mut listeners = Vec::new();
    for &port in &order.forwards {
        listeners.push((Service::Forward(port), TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.into()));
        listeners.extend(
            TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(|it| (Service::Forward(port), it.into())),
        );
    }
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    order.env.extend(proxy_variables(proxy.local_addr()?));
    listeners.push((Service::Proxy, proxy.into()));
    if order.has_a_broker {
        listeners.push((
            Service::Broker,
            UnixListener::bind(std::path::Path::new(broker::FOLDER).join(broker::SOCKET))?.into(),
        ));
    }
    Ok(listeners)
}
