//! Running one confined command, from outside: making its sandbox, serving its sockets, and putting its workspace right.

use std::io::{self, Write};
use std::sync::Arc;

use board::{Fault, Status};
use sys::BlockedSignals;
use workspaces::confined::Exposure;
use workspaces::{machine_fault, or_blame, unstartable};

use crate::job::{Job, Notice, STOP_SIGNALS};
use crate::namespaces::{ORPHANED, Sandbox};
use crate::plan::Plan;
use crate::services::Services;
use crate::unavailable::{Unavailable, cannot_confine};
use crate::{SandboxFolders, bubblewrap, seatbelt, view};

/// Whether a sandbox can be made by a daemon whose `PATH` is `search`. Returns what makes it.
pub fn probe(search: &str) -> Result<&'static str, Unavailable> {
    match sys::uses_seatbelt() {
        true => seatbelt::self_test::probe(search, &std::env::current_exe().unwrap_or_default())
            .map(|()| "Seatbelt"),
        false => bubblewrap::probe(search).map(|()| "bubblewrap"),
    }
}

/// Returns once no process is left in the sandbox. The inner error is the kernel's refusal to start the program there.
/// The caller must have one thread.
pub fn run(
    plan: &Plan,
    job: Job<'_>,
    notify: impl Fn(Notice) + Send + Sync + 'static,
) -> Result<io::Result<Status>, Status> {
    let signals = BlockedSignals::new(&[&STOP_SIGNALS[..], &[ORPHANED]].concat())
        .map_err(|error| machine_fault("block signals", error))?;
    let dir = job.dir.canonicalize().map_err(|error| {
        unstartable(Fault::Task, format!("cannot work in {}: {error}", job.dir.display()))
    })?;
    view::check_workspace(plan, &job, &dir)?;
    let unusable =
        |why| or_blame(Fault::Task, &[&dir], format!("cannot open its workspace to a sandbox: {why}"));
    let mut exposure = Exposure::begin(
        &dir,
        &job.kind,
        &plan.private.join("git"),
        &plan.folders.records(),
        !plan.is_seatbelt,
    )
    .map_err(unusable)?;
    let mounts = view::mounts(plan, &job, &dir, std::mem::take(&mut exposure.mounts))
        .map_err(|why| cannot_confine(plan, why));
    let (mut services, env) = Services::new(plan, &job, &dir, Arc::new(notify));
    let outcome = mounts.and_then(|mounts| match plan.is_seatbelt {
        true => seatbelt::run(plan, &job, &dir, (mounts, exposure.checkouts()), env, &mut services, &signals),
        false => {
            Sandbox::start(plan, &job, &dir, mounts, env, &services)?.serve(plan, &mut services, &signals)
        }
    });
    services.finish();
    ["tmp", "covers"].iter().for_each(|name| SandboxFolders::remove(&plan.private.join(name)));
    let said = exposure.end().map_err(|why| or_blame(Fault::Machine, &[&dir], why))?;
    said.iter().for_each(|line| _ = writeln!(io::stderr(), "drover: {line}"));
    outcome
}
