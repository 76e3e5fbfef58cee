//! Events in plain words, for the workers' logs and for people who follow the board.

use crate::{EffectState, Ending, Event, EventData, Name, text};

/// The longest sentence in a line of a log.
const SENTENCE_BYTES: usize = 1500;

impl Event {
    /// One line of a worker's log: time, sequence, task, run, kind and what happened.
    pub fn log_line(&self) -> String {
        let or_dash = |id: Option<u64>| id.map_or_else(|| "-".into(), |id| id.to_string());
        format!(
            "{} seq={} task={} run={} {}: {}",
            self.at,
            self.seq,
            or_dash(self.task.map(|task| task.0)),
            or_dash(self.run.map(|run| run.0)),
            self.data.kind(),
            self.sentence()
        )
    }

    /// What happened, as one printable line that names whoever stepped in.
    pub fn sentence(&self) -> String {
        let sentence = text::line(&self.data.describe(), SENTENCE_BYTES);
        if self.actor == Name::drover() || Some(&self.actor) == self.worker.as_ref() {
            sentence
        } else {
            format!("{sentence} (by {})", self.actor)
        }
    }
}

impl EventData {
    pub fn describe(&self) -> String {
        let who = |profile: &Option<Name>| profile.as_ref().map_or("the whole fleet".into(), Name::to_string);
        let on =
            |host: &Option<String>| host.as_ref().map(|host| format!(" on host {host}")).unwrap_or_default();
        match self {
            Self::Created { title, state } => format!("\"{title}\" is published, {state}"),
            Self::Imported { from, id, status } => {
                format!("it comes from {from}, where it was {id}, {status}")
            }
            Self::Restored { as_of: Some(at) } => {
                format!("the board is restored from a backup, to how it was at {at}")
            }
            Self::Restored { as_of: None } => "the board is restored from a backup of an empty one".into(),
            Self::CrashLoop { exits, detail } => format!(
                "the service has exited {exits} times in a row, each within a minute, and is still being restarted; the last time: {detail}"
            ),
            Self::Edited { fields } => format!("changed {}", fields.join(", ")),
            Self::Waiting {} => "the task waits for its prerequisites or its start time".into(),
            Self::Ready { retry_at: None, .. } => "the task is ready".into(),
            Self::Ready { retry_at: Some(at), failures } => {
                format!("the task will be tried again at {at} ({} so far)", text::count(failures, "failure"))
            }
            Self::Blocked { reason, .. } => format!("the task needs a decision: {reason}"),
            Self::Done { by_hand: false } => "the task is done".into(),
            Self::Done { by_hand: true } => "the task was completed by hand".into(),
            Self::Review { owner } => format!(
                "the results are in, for {} to close",
                owner.as_ref().map_or("the operator", Name::as_str)
            ),
            Self::ReviewRequested { reviewer } => format!("the result is in, for `{reviewer}` to review"),
            Self::Approved { commit, note, .. } => {
                let what = commit.as_deref().map_or("the result", text::short_commit);
                format!(
                    "{what} is approved{}",
                    note.as_ref().map(|note| format!(": {note}")).unwrap_or_default()
                )
            }
            Self::SentBack { result, reason, round, .. } => {
                format!("the result of run {result}, of round {round}, is sent back: {reason}")
            }
            Self::Landing { target } => format!("the task is on its way to {target}"),
            Self::LandingCheck { target, commit, tasks } if tasks.is_empty() => {
                format!("{target} itself, at {}, is being checked", text::short_commit(commit))
            }
            Self::LandingCheck { target, commit, tasks } => format!(
                "{target} with task {} is being checked, as {}",
                text::list(tasks, 20),
                text::short_commit(commit)
            ),
            Self::LandingStalled { target, detail, .. } => format!("nothing can land on {target}: {detail}"),
            Self::Landed { target, commit } => {
                format!("it has landed on {target}, as {}", text::short_commit(commit))
            }
            Self::IssueTaken { url, labelled_by, .. } => {
                format!("it comes from {url}, which {labelled_by} labelled")
            }
            Self::PullRequestOpened { url, .. } => format!("its pull request is {url}"),
            Self::PullRequestStalled { detail } => format!("its pull request cannot go on: {detail}"),
            Self::ForgeUnavailable { reason } => format!("its forge cannot be used: {reason}"),
            Self::ForgeAvailable {} => "its forge answers again".into(),
            Self::Cancelled { reason: None } => "the task is cancelled".into(),
            Self::Cancelled { reason: Some(reason) } => format!("the task is cancelled: {reason}"),
            Self::Archived {} => "the task is archived".into(),
            Self::WorkspaceRemoved { workspace } => format!("its workspace, {workspace}, is removed"),
            Self::Forgotten { tasks } => format!("the board forgets task {}", text::list(tasks, 20)),
            Self::Unblocked {} => "the block is lifted, and the failures forgotten".into(),
            Self::Retried {} => "the task is to be tried again now, its failures forgotten".into(),
            Self::Reassigned { from: Some(from), to } => format!("the task moves from {from} to {to}"),
            Self::Reassigned { from: None, to } => format!("the task goes to {to}"),
            Self::Commented { text, review: false, .. } => text.clone(),
            Self::Commented { comment, text, review: true } => format!("review note {comment}: {text}"),
            Self::NoteResolved { comment, text } => format!("review note {comment} is settled: {text}"),
            Self::OwnerChanged { from, to } => format!("the task passes from {from} to {to}"),

            Self::Claimed { title, attempt, lease, host, review } => {
                let review = if *review { "the review of " } else { "" };
                format!("{review}\"{title}\", attempt {attempt}{}, lease {lease}", on(host))
            }
            Self::Started { pid, workspace } => format!("pid {pid} in {workspace}"),
            Self::Heartbeat { note } => note.as_deref().unwrap_or("still working").into(),
            Self::Submitted { summary } => summary.as_deref().unwrap_or("finished, with no summary").into(),
            Self::Released(ending)
            | Self::Expired(ending)
            | Self::Failed(ending)
            | Self::RunCancelled(ending) => {
                let Ending { reason, detail } = ending;
                format!("{detail} [{reason}]")
            }
            Self::RunBlocked { reason } => format!("the worker cannot go on: {reason}"),
            Self::Conversation { id } => format!("the agent's conversation is {id}"),
            Self::Usage(spent) => format!("it spent {spent}"),
            Self::Committed { commit } => format!("what the worker left is committed as {commit}"),
            Self::Verifying { command } => format!("the result is being checked with: {command}"),
            Self::Verified {} => "the result passed its check".into(),
            Self::Rejected { detail } => detail.clone(),
            Self::VerifyInterrupted { detail } => {
                format!("the check was cut short, and will be repeated: {detail}")
            }
            Self::ResultDropped { detail } => format!("the result does not count: {detail}"),
            Self::Stopping { kill_grace } => {
                format!("the run is over, so its processes get SIGTERM, and SIGKILL after {kill_grace}")
            }
            Self::LeftoversStopped { processes, processes_left_out } => format!(
                "stopped what was left running: {}",
                text::partial_list(processes, 5, *processes_left_out)
            ),
            Self::GitFailed { detail } => format!("what became of the workspace is not all known: {detail}"),
            Self::NetworkDenied { host, profile } => {
                let fix = crate::Denial { host: host.clone(), profile: profile.clone() }.fix();
                format!("its sandbox refused a connection to {host}; {fix}")
            }
            Self::Survivors { pids } => {
                format!("SIGKILL has not ended pid {}; the task waits until it has", text::some_of(pids, 20))
            }
            Self::Exited { exit_code: Some(code), .. } => format!("exit code {code}; no process is left"),
            Self::Exited { signal: Some(signal), .. } => {
                format!("killed by signal {signal}; no process is left")
            }
            Self::Exited { .. } => "no exit status; no process is left".into(),
            Self::LeaseRefreshed { cause } => format!("the run gets a fresh lease, because {cause}"),

            Self::Question { question, text, to } => format!("question {question}, for {to}: {text}"),
            Self::Proposed { question, text } => format!("proposed for question {question}: {text}"),
            Self::Answered { question, text } => format!("the answer to question {question}: {text}"),
            Self::QuestionWithdrawn { question } => {
                format!("question {question} is withdrawn, since its run is over")
            }
            Self::Parked {} => "the worker left to wait for its answer, so its seat is free".into(),
            Self::Unparked {} => "the worker is started again, with what it has been told".into(),
            Self::Steered { comment } => format!("its turn is interrupted, to go on with comment {comment}"),
            Self::Locked { files, files_left_out } => {
                format!("it holds {}", text::partial_list(files, usize::MAX, *files_left_out))
            }
            Self::ScopeChanged { files, files_left_out } => {
                format!("it now also holds {}", text::partial_list(files, usize::MAX, *files_left_out))
            }
            Self::Unlocked { files, files_left_out, changed, changed_left_out } => {
                let freed = text::partial_list(files, usize::MAX, *files_left_out);
                match changed.as_deref() {
                    None => format!("freed {freed}"),
                    Some([]) => format!("freed {freed}; changed nothing"),
                    Some(all) => format!(
                        "freed {freed}; changed {}",
                        text::partial_list(all, usize::MAX, *changed_left_out)
                    ),
                }
            }
            Self::StaleLockRemoved { file, agent, expired_at } => {
                format!("removed the lock of {agent} on {file} from .agent-tasks/, stale since {expired_at}")
            }
            Self::Effect { name, state } => match state {
                EffectState::Intended => format!("\"{name}\" is about to happen"),
                EffectState::Happened => format!("\"{name}\" has happened, and will not be repeated"),
                EffectState::DidNotHappen => format!("\"{name}\" did not happen, and may be tried again"),
                EffectState::Unknown | EffectState::InDoubt => {
                    format!("\"{name}\" was cut short, and may or may not have happened")
                }
            },
            Self::MessageSent { message, to, text } => {
                format!("message {message}, to {}: {text}", to.as_ref().map_or("all agents", Name::as_str))
            }
            Self::MessageAcknowledged { message } => format!("message {message} has been read"),
            Self::MessageExpired { message, reader } => {
                format!("message {message} expired before {reader} read it")
            }
            Self::AgentEnrolled { capabilities } if capabilities.is_empty() => "the agent is enrolled".into(),
            Self::AgentEnrolled { capabilities } => {
                format!("the agent is enrolled, with {}", capabilities.join(", "))
            }
            Self::AgentRetired {} => "the agent is retired".into(),

            Self::ScheduleAdded { schedule, when, next_at } => {
                format!("schedule `{schedule}` is added: {when}, first at {next_at}")
            }
            Self::ScheduleEdited { schedule, when } => {
                format!("schedule `{schedule}` is changed, and runs {when}")
            }
            Self::SchedulePaused { schedule } => format!("schedule `{schedule}` is paused"),
            Self::ScheduleResumed { schedule } => format!("schedule `{schedule}` goes on"),
            Self::ScheduleRemoved { schedule } => format!("schedule `{schedule}` is removed"),
            Self::SlotFired { schedule, slot, tasks } => {
                format!("schedule `{schedule}` published task {} for {slot}", text::list(tasks, 10))
            }
            Self::SlotQueued { schedule, slots } => format!("schedule `{schedule}` queued {slots}"),
            Self::SlotSkipped { schedule, skip, .. } => {
                format!("schedule `{schedule}` skipped {}: {} [{}]", skip.slots, skip.detail, skip.reason)
            }

            Self::AlertUndelivered { receiver, seq, about, error } => {
                format!("receiver `{receiver}` refused the alert of event {seq} ({about}) for good: {error}")
            }

            Self::Paused { profile } => format!("{} takes no new tasks", who(profile)),
            Self::Resumed { profile } => format!("{} takes tasks again", who(profile)),
            Self::ProfileHeld { cause: crate::HoldCause::Budget, reason, until, .. } => {
                format!("{reason}; it takes no task until {until}")
            }
            Self::ProfileHeld { cause: crate::HoldCause::MissingSecret, reason, .. } => reason.clone(),
            Self::ProfileHeld { reason, until, .. } => format!("{reason}; one task will probe it at {until}"),
            Self::HoldLifted { reason } => reason.clone(),
            Self::Idle { code, message } => format!("{message} [{code}]"),
            Self::HostJoined { host } => format!("host {host} joins the fleet"),
            Self::HostLeft { host } => format!("host {host} has left in good order"),
            Self::HostLost { host, seen_at, runs } => format!(
                "host {host} is lost, with {}: it was last heard from at {seen_at}",
                text::count(runs, "run")
            ),
            Self::HostDraining { host } => format!("host {host} takes no new task"),
            Self::HostResumed { host } => format!("host {host} takes tasks again"),
            Self::HostForgotten { host } => format!("host {host} is forgotten, with its profiles"),
            Self::DaemonStarted { pid, died_after: None, host } => {
                format!("the daemon{} is up, as pid {pid}", on(host))
            }
            Self::DaemonStarted { pid, died_after: Some(at), host } => format!(
                "the daemon{} is up, as pid {pid}; the one before it died, and last ticked at {at}",
                on(host)
            ),
            Self::DaemonStopped { left_running, host } => format!(
                "the daemon{} stopped, leaving {} running",
                on(host),
                text::count(left_running, "worker")
            ),
        }
    }
}
