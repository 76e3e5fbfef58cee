//! Starting a delivery process for one alert, and learning what came of it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use board::{Time, text};
use home::Home;
use profiles::{Address, Receiver};
use serde::Serialize;
use serde_json::json;

use super::body;
use super::protocol::{ARGUMENT, CANCELLED, Delivery, Failure, Outcome};

/// How long after the receiver's timeout a delivery process that has said nothing is taken to be stuck.
const OVERDUE: Duration = Duration::from_secs(10);
const MARK: &str = "DROVER_MARK";
const REPLY_BYTES: u64 = 256 * 1024;

/// An alert that tells of no event.
pub struct Announcement<'a> {
    pub kind: &'a str,
    pub data: serde_json::Value,
    pub text: String,
}

/// Sends `receiver` an alert from this process, as the daemon would send an event's.
pub fn announce(
    home: &Home,
    receiver: &Receiver,
    secrets: Vec<String>,
    what: Announcement<'_>,
) -> Result<(), String> {
    let alert = json!({
        "seq": 0, "at": Time::now(), "actor": board::Name::operator(), "task": null, "run": null, "worker": null,
        "kind": what.kind, "data": what.data, "title": null, "schedule": null, "next": null, "text": what.text,
    });
    deliver(home, receiver, secrets, &alert, |_| true).map_err(|failure| failure.error)
}

/// Delivers one alert. `hold` is given the delivery process's socket, which calls it off if it is shut down, and says whether to go on.
pub fn deliver(
    home: &Home,
    receiver: &Receiver,
    mut secrets: Vec<String>,
    alert: &impl Serialize,
    hold: impl FnOnce(UnixStream) -> bool,
) -> Outcome {
    let mut alert = json!(alert);
    let said = alert["text"].as_str().unwrap_or_default().to_owned();
    let config = home.config();
    alert["host"] = home::host(&config).name.into();
    let body = match receiver.address {
        Address::Url(_) => body::write(receiver.format, alert, &said),
        Address::Command(_) => format!("{alert}\n"),
    };
    let value = |name| config.secrets_file.get(name).map(str::to_owned).or_else(|| std::env::var(name).ok());
    let passed: BTreeMap<String, String> =
        receiver.pass_env.iter().filter_map(|name| Some((name.clone(), value(name)?))).collect();
    secrets.extend(passed.values().cloned());
    let mut env = sys::clean_environment();
    env.extend(passed);
    let path = env.remove("PATH").filter(|path| !path.is_empty()).unwrap_or(sys::DEFAULT_PATH.into());
    let mark = format!("{:x}", sys::random() as u64);
    env.extend([
        ("PATH".into(), format!("{}:{path}", own_folder(home).display())),
        ("DROVER_HOME".into(), home.path().display().to_string()),
        ("DROVER_ALERT".into(), said),
        (MARK.into(), mark.clone()),
    ]);
    let Receiver { address, timeout, format, .. } = receiver.clone();
    let delivery = Delivery { address, timeout, format, body, env, dir: home.path().into(), secrets };
    send(&delivery, &format!("{MARK}={mark}"), hold)
        .unwrap_or_else(|error| Err(format!("cannot run the delivery: {error}").into()))
        .map_err(|failure| Failure { error: text::line(&failure.error, 600), ..failure })
}

/// A folder that holds this `drover`. The daemon keeps one up to date; before its first start there is none.
fn own_folder(home: &Home) -> PathBuf {
    Some(home.state("bin"))
        .filter(|bin| bin.join("drover").exists() && !bin.to_string_lossy().contains(':'))
        .or_else(|| Some(std::env::current_exe().ok()?.parent()?.into()))
        .unwrap_or_else(|| "/".into())
}

fn send(delivery: &Delivery, mark: &str, hold: impl FnOnce(UnixStream) -> bool) -> io::Result<Outcome> {
    let (mut socket, far_end) = UnixStream::pair()?;
    let timeout = Some(Duration::from(delivery.timeout) + OVERDUE);
    socket.set_read_timeout(timeout).and(socket.set_write_timeout(timeout))?;
    let instructions = serde_json::to_string(delivery)? + "\n";
    if !hold(socket.try_clone()?) {
        return Ok(Err(CANCELLED.to_owned().into()));
    }
    let null = sys::null_device()?;
    // The delivery process itself needs the settings for proxies and certificates. A command gets none of this.
    let inherited =
        sys::own_environment().filter(|entry| !entry.as_encoded_bytes().starts_with(b"DROVER_MARK="));
    let env: Vec<OsString> = inherited.chain([mark.into()]).collect();
    let (argv, stdio) =
        (["drover", ARGUMENT].map(OsString::from), [far_end.as_fd(), null.as_fd(), null.as_fd()]);
    let pid = sys::spawn(&sys::Spawn { program: sys::this_program(), argv: &argv, env: &env, stdio })?;
    drop(far_end);
    let process = sys::Process::with_pid(pid);
    let mut reply = Vec::new();
    let heard = socket
        .write_all(instructions.as_bytes())
        .and_then(|()| (&socket).take(REPLY_BYTES).read_to_end(&mut reply));
    let outcome = heard.ok().and_then(|_| serde_json::from_slice(&reply).ok());
    if outcome.is_none() {
        sys::kill_marked(mark, process, Duration::ZERO);
    }
    sys::reap(pid);
    Ok(outcome
        .unwrap_or_else(|| Err("the process that was delivering it was killed, or hung".to_owned().into())))
}
