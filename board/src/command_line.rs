//! Remedies, worded for the command line. Apart from briefs, nothing else in the board or the dispatcher names a command.
//!
//! This wording is here, and not with a front end, because alerts, logs and stored errors use it too.

use std::fmt;

use crate::{Advice, Name, Remedy, TaskId, id_ranges, text};

impl Remedy {
    /// This remedy, where it is `actor` that has to take it.
    pub fn by(self, actor: &Name) -> Advice {
        if *actor == Name::operator() {
            return self.into();
        }
        let act_as = Self::ActAs { agent: actor.to_string() };
        Advice { text: format!("{PROGRAM} {act_as} {}", self.arguments()), remedies: vec![act_as, self] }
    }

    fn arguments(&self) -> String {
        match self {
            Self::Add => "add -- COMMAND".into(),
            Self::AddLike { task, profile, base } => {
                format!("add --like {task}{}{}", after(" --profile ", profile), after(" --base ", base))
            }
            Self::Edit => "edit".into(),
            Self::StartNow { task } => format!("edit {task} --at +0"),
            Self::Block { task: None } => "block".into(),
            Self::Block { task: Some(task) } => format!("block {task} REASON"),
            Self::Unblock { task, with_note: false } => format!("unblock {task}"),
            Self::Unblock { task, with_note: true } => format!("unblock {task} --note 'your decision'"),
            Self::Retry { task } => format!("retry {task}"),
            Self::Reclaim { task } => format!("reclaim {task}"),
            Self::Reassign { task, profile } => {
                format!("reassign {} {}", or(task, "ID"), or(profile, "PROFILE"))
            }
            Self::Complete { task } => format!("complete {task} SUMMARY"),
            Self::Close { task } => format!("close {task}"),
            Self::Approve { task } => format!("approve{}", after(" ", task)),
            Self::Reject { task } => format!("reject{} REASON", after(" ", task)),
            Self::Diff { task } => format!("diff {task}"),
            Self::Land { task } => format!("land {task}"),
            Self::SetBase { task } => format!("edit {task} --base REF"),
            Self::DropPrerequisites { task, prerequisites } => {
                format!("edit {task} --no-after {}", text::list(prerequisites, usize::MAX).replace(", ", ","))
            }
            Self::Adopt { task } => format!("adopt {task}"),
            Self::Cancel { task, cascade: false } => format!("cancel {task}"),
            Self::Cancel { task, cascade: true } => format!("cancel {task} --cascade"),
            Self::SettleEffect { task, name } => {
                format!("effect {task} {} --happened   # or --did-not-happen", quoted(name))
            }
            Self::Comment { task } => format!("comment {task} TEXT"),
            Self::Resolve { comment: None } => "resolve COMMENT TEXT".into(),
            Self::Resolve { comment: Some(id) } => format!("resolve {id} 'what was done about it'"),
            Self::Answer { question } => format!("answer {question} 'your answer'"),
            Self::AdoptAndAnswer { question } => format!("answer {question} --adopt 'your answer'"),
            Self::AcceptProposal { question } => format!("answer {question} --accept"),
            Self::Ack { message } => format!("ack {message}"),
            Self::Claim { task } => format!("claim{}", after(" ", task)),
            Self::Open => "open".into(),
            Self::Ask => "ask".into(),
            Self::Lock => "lock".into(),
            Self::Submit => "submit".into(),
            Self::Why { task } => format!("why {}", or(task, "ID")),
            Self::ShowTask => "show TASK".into(),
            Self::ListTasks { state } => format!("list --all{}", after(" --state ", state)),
            Self::ListScheduledTasks { schedule } => format!("list --schedule {schedule}"),
            Self::ReadLog { task, follow: false } => format!("logs {task}"),
            Self::ReadLog { task, follow: true } => format!("logs {task} --follow"),
            Self::ReadProfileLog { profile } => format!("logs --worker {profile}"),
            Self::ReadDaemonLog { .. } => "logs --daemon".into(),
            Self::ReadLandingLog => "logs --landing".into(),
            Self::ReadInbox => "inbox".into(),
            Self::ReadEvents => "events".into(),
            Self::ReadStatus => "status".into(),
            Self::ListLocks => "locks".into(),
            Self::Pause => "pause".into(),
            Self::Resume { profile } => format!("resume{}", after(" ", profile)),
            Self::StartDaemon { .. } => "start".into(),
            Self::StopDaemon { .. } => "stop".into(),
            Self::Restore => "restore FILE".into(),
            Self::TestReceiver { receiver } => format!("notify test {receiver}"),
            Self::ListHosts => "host list".into(),
            Self::ResumeHost { host } => format!("host resume {}", quoted(host)),
            Self::ForgetHost { host } => format!("host forget {host}"),
            Self::Enroll { agent } => format!("agent enroll {}", or(agent, "NAME")),
            Self::GrantCapability { agent } => format!("agent enroll {agent} --capability"),
            Self::Retire { agent } => format!("agent retire {agent}"),
            Self::Attend => "agent heartbeat".into(),
            Self::AddSchedule => "schedule add".into(),
            Self::ListSchedules => "schedule list".into(),
            Self::EditSchedule { schedule } => format!("schedule edit {schedule}"),
            Self::RemoveSchedule { schedule } => format!("schedule remove {schedule}"),
            Self::ResumeSchedule { schedule } => format!("schedule resume {schedule}"),
            Self::TriggerSchedule { schedule } => format!("schedule trigger {schedule}"),
            Self::ActAs { agent } => format!("--as {agent}"),
            Self::NameAgent => "say which with --as NAME, or set DROVER_AS".into(),
            Self::NameRun => "set DROVER_TOKEN, or pass --token or --as".into(),
            Self::CheckToken => "check DROVER_TOKEN and DROVER_HOME".into(),
            Self::OmitToken => "a token outranks --as".into(),
            Self::GiveCommand => "give one after `--`, or with --sh".into(),
            Self::Give { option } => format!("--{option}"),
        }
    }
}

/// A command is too long to read, and to copy from a chat, beyond this.
const LONGEST_IDS: usize = 300;

/// The one command that does what each of `steps` does, if they are all of a kind that takes many tasks.
pub(crate) fn for_many(steps: &[Remedy]) -> Option<String> {
    let split = |step: &Remedy| match *step {
        Remedy::Retry { task } => Some(("retry", TaskId(task))),
        Remedy::Unblock { task, with_note: false } => Some(("unblock", TaskId(task))),
        Remedy::Close { task } | Remedy::Approve { task: Some(task) } => Some(("close", TaskId(task))),
        Remedy::Land { task } => Some(("land", TaskId(task))),
        _ => None,
    };
    if let [only] = steps {
        return Some(only.to_string());
    }
    let (verbs, ids): (Vec<&str>, Vec<TaskId>) = steps.iter().map(split).collect::<Option<_>>()?;
    let verb = verbs.first().filter(|first| verbs.iter().all(|verb| verb == *first))?;
    let listed = id_ranges(&ids).join(" ");
    (listed.len() <= LONGEST_IDS).then(|| format!("{PROGRAM} {verb} {listed}"))
}

/// The command that retries the failed tasks from `first` to `last`, perhaps of one schedule or with one label.
pub(crate) fn retry_failed(
    first: TaskId,
    last: TaskId,
    schedule: &Option<Name>,
    label: Option<&String>,
) -> String {
    let (schedule, label) =
        (after(" --schedule ", schedule), after(" --label=", &label.map(|label| quoted(label))));
    format!("{PROGRAM} retry {first}-{last} --state failed{schedule}{label}")
}

const PROGRAM: &str = "drover";

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // These change the command that was refused, and are no command of their own.
        let amends = matches!(self, Self::ActAs { .. } | Self::NameAgent | Self::NameRun | Self::CheckToken)
            || matches!(self, Self::OmitToken | Self::GiveCommand | Self::Give { .. });
        if amends { f.write_str(&self.arguments()) } else { write!(f, "{PROGRAM} {}", self.arguments()) }
    }
}

fn after(prefix: &str, value: &Option<impl fmt::Display>) -> String {
    value.as_ref().map(|value| format!("{prefix}{value}")).unwrap_or_default()
}

fn or(value: &Option<impl ToString>, placeholder: &str) -> String {
    value.as_ref().map_or(placeholder.into(), ToString::to_string)
}

fn quoted(word: &str) -> String {
    text::command_line(&[word.into()])
}
