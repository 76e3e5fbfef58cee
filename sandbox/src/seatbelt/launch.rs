//! Running one command under Seatbelt, to the end of all that it starts.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use board::{Status, text};
use sys::{BlockedSignals, Family, Process, Signal};
use workspaces::machine_fault;

use super::policy::Policy;
use super::self_test;
use crate::job::{Job, Notice, STOP_SIGNALS};
use crate::mounts::{Access, Mount, Mounts};
use crate::plan::Plan;
use crate::services::{Service, Services, proxy_variables};
use crate::unavailable::cannot_confine;
use crate::{SandboxFolders, broker, view};

const MARK: &str = "DROVER_SANDBOX";
const REMEMBER_EVERY: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(50);

type Variables = BTreeMap<String, String>;

/// `checkouts` are those that have private git folders, each with that folder.
pub fn run(
    plan: &Plan,
    job: &Job<'_>,
    dir: &Path,
    (mounts, checkouts): (Mounts, &[(PathBuf, PathBuf)]),
    mut env: Variables,
    services: &mut Services,
    signals: &BlockedSignals,
) -> Result<io::Result<Status>, Status> {
    let failed = |error| machine_fault("start the sandbox", error);
    let search = plan.outside.get("PATH").map_or(sys::DEFAULT_PATH, String::as_str);
    self_test::require_passed(plan, search).map_err(|why| cannot_confine(plan, why))?;
    // Its path is short, since it has sockets.
    let own = tempfile::Builder::new()
        .prefix("drover-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in("/tmp")
        .map_err(failed)?;
    let folder = own.path().canonicalize().map_err(failed)?;
    env.insert("HOME".into(), view::user_home(job).display().to_string());
    let paths =
        lay_out(plan, &folder, mounts, checkouts, &mut env).map_err(|error| cannot_confine(plan, error))?;
    let ports = listen(&folder, services, &mut env).map_err(failed)?;
    let mut command = Policy::new(&paths, &ports)
        .command(search, job.executable(plan))
        .map_err(|why| cannot_confine(plan, why))?;
    let [stdin, stdout, stderr] = job.stdio.map(|stream| stream.try_clone_to_owned().map_err(failed));
    command
        .args(&job.argv[1..])
        .envs(&env)
        .env(MARK, &folder)
        .current_dir(dir)
        .stdin(stdin?)
        .stdout(stdout?)
        .stderr(stderr?);
    sys::start_afresh(&mut command, job.is_a_trial());
    if signals.is_pending(Signal::SIGTERM) {
        return Ok(Ok(Status::Signal(Signal::SIGTERM as i32)));
    }
    let child = command.spawn().map_err(failed)?;
    drop(command);
    let family = Family::new(Process::of_child(child.id()), format!("{MARK}={}", folder.display()));
    let status = watch(job, child, family, services, signals);
    SandboxFolders::remove(&folder);
    status.map(Ok).map_err(failed)
}

/// Makes what the command finds on the disk, points `env` at it, and returns what may be done below each path.
fn lay_out(
    plan: &Plan,
    folder: &Path,
    mut mounts: Mounts,
    checkouts: &[(PathBuf, PathBuf)],
    env: &mut Variables,
) -> io::Result<BTreeMap<PathBuf, Access>> {
    mounts.remove("/tmp".as_ref());
    mounts.put(Path::new(&env["HOME"]).join(broker::FOLDER_LINK), Mount::Read(folder.into()));
    // HOME is one of these, and so is a variable that names an agent's own folder.
    for value in env.values_mut() {
        *value =
            mounts.private_for(value.as_ref()).map_or(value.clone(), |private| private.display().to_string());
    }
    let (temporary, mut paths) = (folder.join("tmp"), mounts.realize_in_place(&plan.private.join("covers"))?);
    sys::create_private_dir(&temporary)?;
    symlink(&plan.folders.home, folder.join(broker::HOME_LINK))?;
    paths.extend([temporary.clone(), folder.join(broker::SOCKET)].map(|path| (path, Access::Write)));
    // Git would stop at the system's settings, which it may not read.
    env.extend([
        ("TMPDIR".into(), temporary.display().to_string()),
        ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
    ]);
    let search = env.entry("PATH".into()).or_insert_with(|| sys::DEFAULT_PATH.into());
    if let Some(git) = sys::find_program("git", search).filter(|_| !checkouts.is_empty()) {
        let wrapper = folder.join("bin/git");
        sys::write_private(&wrapper, git_wrapper(&git, checkouts).as_bytes())?;
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700))?;
        *search = format!("{}/bin:{search}", folder.display());
    }
    Ok(paths)
}

fn git_wrapper(git: &Path, checkouts: &[(PathBuf, PathBuf)]) -> String {
    let word = |path: &Path| text::command_line(&[path.display().to_string()]);
    let cases: String = checkouts
        .iter()
        .map(|(top, private)| format!("{}) printf %s {} ;; ", word(top), word(private)))
        .collect();
    format!(
        "#!/bin/sh\nprivate_folder_of() {{ case $1 in {cases}esac; }}\n{}exec {} \"$@\"\n",
        include_str!("git.sh"),
        word(git)
    )
}

/// Returns the ports that the command may connect to.
fn listen(folder: &Path, services: &mut Services, env: &mut Variables) -> io::Result<Vec<u16>> {
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = proxy.local_addr()?;
    env.extend(proxy_variables(address));
    services.listeners.push((Service::Proxy, proxy.into()));
    if services.has_a_broker() {
        services.listeners.push((Service::Broker, UnixListener::bind(folder.join(broker::SOCKET))?.into()));
    }
    Ok([services.forwards(), vec![address.port()]].concat())
}

/// Serves the sandbox until its command is over, or this process has lost its parent. Then it kills whatever is left.
fn watch(
    job: &Job<'_>,
    mut child: Child,
    mut family: Family,
    services: &mut Services,
    signals: &BlockedSignals,
) -> io::Result<Status> {
    let (parent, mut status, mut looked) = (parent_id(), None, Instant::now());
    while parent_id() == parent
        && !(job.is_a_trial() && STOP_SIGNALS.iter().any(|&signal| signals.is_pending(signal)))
    {
        let has_just_exited = status.is_none()
            && child.try_wait()?.map(|exit| status = Some(workspaces::status_of(exit))).is_some();
        match &status {
            Some(_) if !job.waits() || family.members().is_empty() => break,
            Some(status) if has_just_exited => (services.notify)(Notice::Exited(status.clone())),
            Some(_) | None => {}
        }
        // A process that has been seen stays in the family when it detaches.
        if looked.elapsed() >= REMEMBER_EVERY {
            family.members();
            looked = Instant::now();
        }
        services.serve(&[], Some(LOOK_EVERY));
    }
    while let left @ [_, ..] = &family.members()[..] {
        left.iter().for_each(|process| process.kill());
        std::thread::sleep(Duration::from_millis(5));
    }
    child.wait().map(|exit| status.unwrap_or_else(|| workspaces::status_of(exit)))
}
