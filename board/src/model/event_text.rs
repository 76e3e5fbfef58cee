//! Events in plain words, for the workers' logs and for people who follow the board.

use std::fmt;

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
        let sentence = text::line(&self.data.to_string(), SENTENCE_BYTES);
        if self.actor == Name::drover() || Some(&self.actor) == self.worker.as_ref() {
            sentence
        } else {
            format!("{sentence} (by {})", self.actor)
        }
    }
}

impl fmt::Display for EventData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = |profile: &Option<Name>| profile.as_ref().map_or("the whole fleet".into(), Name::to_string);
        let on =
            |host: &Option<String>| host.as_ref().map(|host| format!(" on host {host}")).unwrap_or_default();
        match self {
            Self::Created { title, state } => write!(f, "\"{title}\" is published, {state}"),
            Self::Imported { from, id, status } => {
                write!(f, "it comes from {from}, where it was {id}, {status}")
            }
            Self::Restored { as_of: Some(at) } => {
                write!(f, "the board is restored from a backup, to how it was at {at}")
            }
            Self::Restored { as_of: None } => {
                f.write_str("the board is restored from a backup of an empty one")
            }
            Self::Edited { fields } => write!(f, "changed {}", fields.join(", ")),
            Self::Waiting {} => f.write_str("the task waits for its prerequisites or its start time"),
            Self::Ready { retry_at: None, .. } => f.write_str("the task is ready"),
            Self::Ready { retry_at: Some(at), failures } => {
                write!(
                    f,
                    "the task will be tried again at {at} ({} so far)",
                    text::count(failures, "failure")
                )
            }
            Self::Blocked { reason, .. } => write!(f, "the task needs a decision: {reason}"),
            Self::Done { by_hand: false } => f.write_str("the task is done"),
            Self::Done { by_hand: true } => f.write_str("the task was completed by hand"),
            Self::Review { owner } => write!(
                f,
                "the results are in, for {} to close",
                owner.as_ref().map_or("the operator", Name::as_str)
            ),
            Self::Cancelled { reason: None } => f.write_str("the task is cancelled"),
            Self::Cancelled { reason: Some(reason) } => write!(f, "the task is cancelled: {reason}"),
            Self::Archived {} => f.write_str("the task is archived"),
            Self::WorkspaceRemoved { workspace } => write!(f, "its workspace, {workspace}, is removed"),
            Self::Forgotten { tasks } => write!(f, "the board forgets task {}", text::list(tasks, 20)),
            Self::Unblocked {} => f.write_str("the block is lifted, and the failures forgotten"),
            Self::Retried {} => f.write_str("the task is to be tried again now, its failures forgotten"),
            Self::Reassigned { from: Some(from), to } => write!(f, "the task moves from {from} to {to}"),
            Self::Reassigned { from: None, to } => write!(f, "the task goes to {to}"),
            Self::Commented { text, review: false, .. } => f.write_str(text),
            Self::Commented { comment, text, review: true } => write!(f, "review note {comment}: {text}"),
            Self::NoteResolved { comment, text } => write!(f, "review note {comment} is settled: {text}"),
            Self::OwnerChanged { from, to } => write!(f, "the task passes from {from} to {to}"),

            Self::Claimed { title, attempt, lease, host } => {
                write!(f, "\"{title}\", attempt {attempt}{}, lease {lease}", on(host))
            }
            Self::Started { pid, workspace } => write!(f, "pid {pid} in {workspace}"),
            Self::Heartbeat { note } => f.write_str(note.as_deref().unwrap_or("still working")),
            Self::Submitted { summary } => {
                f.write_str(summary.as_deref().unwrap_or("finished, with no summary"))
            }
            Self::Released(ending)
            | Self::Expired(ending)
            | Self::Failed(ending)
            | Self::RunCancelled(ending) => {
                let Ending { reason, detail } = ending;
                write!(f, "{detail} [{reason}]")
            }
            Self::RunBlocked { reason } => write!(f, "the worker cannot go on: {reason}"),
            Self::Conversation { id } => write!(f, "the agent's conversation is {id}"),
            Self::Usage(spent) => write!(f, "it spent {spent}"),
            Self::Committed { commit } => write!(f, "what the worker left is committed as {commit}"),
            Self::Verifying { command } => write!(f, "the result is being checked with: {command}"),
            Self::Verified {} => f.write_str("the result passed its check"),
            Self::Rejected { detail } => f.write_str(detail),
            Self::VerifyInterrupted { detail } => {
                write!(f, "the check was cut short, and will be repeated: {detail}")
            }
            Self::ResultDropped { detail } => {
                write!(f, "the result does not count: {detail}")
            }
            Self::Stopping { kill_grace } => {
                write!(f, "the run is over, so its processes get SIGTERM, and SIGKILL after {kill_grace}")
            }
            Self::LeftoversStopped { processes, processes_left_out } => {
                write!(
                    f,
                    "stopped what was left running: {}",
                    text::partial_list(processes, 5, *processes_left_out)
                )
            }
            Self::GitFailed { detail } => {
                write!(f, "what became of the workspace is not all known: {detail}")
            }
            Self::Survivors { pids } => {
                write!(
                    f,
                    "SIGKILL has not ended pid {}; the task waits until it has",
                    text::some_of(pids, 20)
                )
            }
            Self::Exited { exit_code: Some(code), .. } => write!(f, "exit code {code}; no process is left"),
            Self::Exited { signal: Some(signal), .. } => {
                write!(f, "killed by signal {signal}; no process is left")
            }
            Self::Exited { .. } => f.write_str("no exit status; no process is left"),
            Self::LeaseRefreshed { cause } => write!(f, "the run gets a fresh lease, because {cause}"),

            Self::Question { question, text, to } => write!(f, "question {question}, for {to}: {text}"),
            Self::Proposed { question, text } => write!(f, "proposed for question {question}: {text}"),
            Self::Answered { question, text } => write!(f, "the answer to question {question}: {text}"),
            Self::QuestionWithdrawn { question } => {
                write!(f, "question {question} is withdrawn, since its run is over")
            }
            Self::Parked {} => f.write_str("the worker left to wait for its answer, so its seat is free"),
            Self::Unparked {} => f.write_str("the worker is started again, with the answer in its brief"),
            Self::Locked { files, files_left_out } => {
                write!(f, "it holds {}", text::partial_list(files, usize::MAX, *files_left_out))
            }
            Self::ScopeChanged { files, files_left_out } => {
                write!(f, "it now also holds {}", text::partial_list(files, usize::MAX, *files_left_out))
            }
            Self::Unlocked { files, files_left_out, changed, changed_left_out } => {
                write!(f, "freed {}", text::partial_list(files, usize::MAX, *files_left_out))?;
                match changed.as_deref() {
                    None => Ok(()),
                    Some([]) => f.write_str("; changed nothing"),
                    Some(changed) => {
                        write!(f, "; changed {}", text::partial_list(changed, usize::MAX, *changed_left_out))
                    }
                }
            }
            Self::StaleLockRemoved { file, agent, expired_at } => {
                write!(
                    f,
                    "removed the lock of {agent} on {file} from .agent-tasks/, stale since {expired_at}"
                )
            }
            Self::Effect { name, state } => match state {
                EffectState::Intended => write!(f, "\"{name}\" is about to happen"),
                EffectState::Happened => write!(f, "\"{name}\" has happened, and will not be repeated"),
                EffectState::DidNotHappen => write!(f, "\"{name}\" did not happen, and may be tried again"),
                EffectState::Unknown | EffectState::InDoubt => {
                    write!(f, "\"{name}\" was cut short, and may or may not have happened")
                }
            },
            Self::MessageSent { message, to, text } => {
                write!(f, "message {message}, to {}: {text}", to.as_ref().map_or("all agents", Name::as_str))
            }
            Self::MessageAcknowledged { message } => write!(f, "message {message} has been read"),
            Self::MessageExpired { message, reader } => {
                write!(f, "message {message} expired before {reader} read it")
            }
            Self::AgentEnrolled { capabilities } if capabilities.is_empty() => {
                f.write_str("the agent is enrolled")
            }
            Self::AgentEnrolled { capabilities } => {
                write!(f, "the agent is enrolled, with {}", capabilities.join(", "))
            }
            Self::AgentRetired {} => f.write_str("the agent is retired"),

            Self::ScheduleAdded { schedule, when, next_at } => {
                write!(f, "schedule `{schedule}` is added: {when}, first at {next_at}")
            }
            Self::SchedulePaused { schedule } => write!(f, "schedule `{schedule}` is paused"),
            Self::ScheduleResumed { schedule } => write!(f, "schedule `{schedule}` goes on"),
            Self::ScheduleRemoved { schedule } => write!(f, "schedule `{schedule}` is removed"),
            Self::SlotFired { schedule, slot, tasks } => {
                write!(f, "schedule `{schedule}` published task {} for {slot}", text::list(tasks, 10))
            }
            Self::SlotQueued { schedule, slots } => write!(f, "schedule `{schedule}` queued {slots}"),
            Self::SlotSkipped { schedule, skip, .. } => {
                write!(f, "schedule `{schedule}` skipped {}: {} [{}]", skip.slots, skip.detail, skip.reason)
            }

            Self::AlertUndelivered { receiver, seq, about, error } => {
                write!(
                    f,
                    "receiver `{receiver}` refused the alert of event {seq} ({about}) for good: {error}"
                )
            }

            Self::Paused { profile } => write!(f, "{} takes no new tasks", who(profile)),
            Self::Resumed { profile } => write!(f, "{} takes tasks again", who(profile)),
            Self::ProfileHeld { cause: crate::HoldCause::Budget, reason, until, .. } => {
                write!(f, "{reason}; it takes no task until {until}")
            }
            Self::ProfileHeld { cause: crate::HoldCause::MissingSecret, reason, .. } => f.write_str(reason),
            Self::ProfileHeld { reason, until, .. } => {
                write!(f, "{reason}; one task will probe it at {until}")
            }
            Self::HoldLifted { reason } => f.write_str(reason),
            Self::Idle { code, message } => write!(f, "{message} [{code}]"),
            Self::HostJoined { host } => write!(f, "host {host} joins the fleet"),
            Self::HostLeft { host } => write!(f, "host {host} has left in good order"),
            Self::HostLost { host, seen_at, runs } => {
                write!(
                    f,
                    "host {host} is lost, with {}: it was last heard from at {seen_at}",
                    text::count(runs, "run")
                )
            }
            Self::HostDraining { host } => write!(f, "host {host} takes no new task"),
            Self::HostResumed { host } => write!(f, "host {host} takes tasks again"),
            Self::HostForgotten { host } => write!(f, "host {host} is forgotten, with its profiles"),
            Self::DaemonStarted { pid, died_after: None, host } => {
                write!(f, "the daemon{} is up, as pid {pid}", on(host))
            }
            Self::DaemonStarted { pid, died_after: Some(at), host } => {
                write!(
                    f,
                    "the daemon{} is up, as pid {pid}; the one before it died, and last ticked at {at}",
                    on(host)
                )
            }
            Self::DaemonStopped { left_running, host } => {
                write!(
                    f,
                    "the daemon{} stopped, leaving {} running",
                    on(host),
                    text::count(left_running, "worker")
                )
            }
        }
    }
}
