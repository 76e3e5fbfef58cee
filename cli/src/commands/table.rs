//! Every command, with its summary and its example, in the order of `--help`.

use ops::board::Result;

use crate::session::{Globals, Session};

macro_rules! commands {
    ($([$heading:literal] $($(#[$attribute:meta])* $word:literal => $module:ident :: $name:ident, $about:literal, $example:literal;)*)*) => {
        /// The headings of `--help`, each with its commands.
        pub const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$($word),*])),*];

        #[derive(clap::Subcommand)]
        // Only the command that is run has its options built.
        #[command(defer = true)]
        pub enum Command {
            $($(
                #[command(name = $word, about = $about, after_help = concat!("Example:\n  ", $example))]
                $(#[$attribute])*
                $name(super::$module::$name),
            )*)*
        }

        impl Command {
            /// Parses a line that starts with the command `name`, without building every other
            /// command's parser first. Help and errors are left to the whole parser.
            pub fn parse_alone(name: &str, arguments: &[std::ffi::OsString]) -> Option<(Self, Globals)> {
                match name {
                    $($($word => parse_as($word, arguments).map(|(command, globals)| (Self::$name(command), globals)),)*)*
                    _ => None,
                }
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $($(Self::$name(_) => $word,)*)*
                }
            }

            pub fn run(self, session: &mut Session) -> Result<()> {
                match self {
                    $($(Self::$name(command) => command.run(session),)*)*
                }
            }
        }
    };
}

commands! {
    ["Every day"]
    "add" => add::Add, "Publish a task, or a file of them, and print the ids",
        "drover add -- make test\n  drover add 'Review the parser' --profile reviewer --after 1 --body-file notes.md\n  drover add --from plan.toml --label spring\n  drover add --each photos.txt -- convert {} out/{}.png\n  drover add --restart always -- ./server";
    "run" => foreground::Foreground, "Publish a task, pass its output through, and exit with its code", "drover run --timeout 10m -- make test";
    #[command(visible_alias = "ls")]
    "list" => tasks::List, "List tasks", "drover list --state blocked";
    "show" => show::Show, "Show a task with its runs and its thread", "drover show 7";
    "logs" => logs::Logs, "Print a run's output, a worker's daemon log, or the daemon's own",
        "drover logs 7 --follow\n  drover logs --label sweep --stdout\n  drover logs --worker builder --since 8h";
    "wait" => wait::Wait, "Wait until tasks are finished, or need a person", "drover wait 7 8 --timeout 10m";
    "status" => status::Status, "Show the fleet at a glance", "drover status --check || echo 'the daemon needs attention'";
    "why" => tasks::Why, "Say why a task, or anything, is not running, and what would change that", "drover why 7";
    "report" => report::Report, "Sum up the night: what landed, what failed, and what needs you", "drover report --since 12h";
    "inbox" => messages::Inbox, "Show everything that waits for you, with the command that settles each", "drover inbox --as lead";
    "retry" => bulk::Retry, "Try blocked or backing-off tasks again now", "drover retry 7\n  drover retry --label sweep --state failed";
    "cancel" => bulk::Cancel, "Cancel tasks for good", "drover cancel 7 --force --cascade";
    "schedule" => schedule::Schedule, "Publish tasks by a cron expression, or at an interval",
        "drover schedule add backup --cron '30 2 * * *' -- ./backup.sh\n  drover schedule list";
    "start" => daemon::Start, "Start the daemon in the background", "drover start";
    "stop" => stop::Stop, "Stop the daemon. Its workers carry on unless you say otherwise", "drover stop --drain";

    ["Deciding about tasks"]
    "answer" => messages::Answer, "Answer a run's question", "drover answer 4 'Report the apt package'\n  drover answer 4 --accept --as lead";
    #[command(override_usage = "drover comment [OPTIONS] <ID> <TEXT>\n       drover comment [OPTIONS] <TEXT>    (in a run)")]
    "comment" => messages::Comment, "Add to a task's thread, which later runs read", "drover comment 7 'Use the staging database'";
    "steer" => messages::Steer, "Interrupt a working agent, and have it go on with your text", "drover steer 7 'Leave the lexer alone'";
    "edit" => bulk::Edit, "Change a task that is not finished", "drover edit 7 --priority 10 --timeout 2h";
    #[command(override_usage = "drover block [OPTIONS] <ID>... <REASON>\n       drover block [OPTIONS] <REASON>    (in a run)")]
    "block" => bulk::Block, "Set a task aside until somebody decides, ending its run", "drover block 7 'Wait for the release'";
    "unblock" => bulk::Unblock, "Let a blocked task go on", "drover unblock 7 --note 'Yes, drop the old column'";
    #[command(override_usage = "drover reassign [OPTIONS] [ID]... <PROFILE>")]
    "reassign" => bulk::Reassign, "Give a task to another profile, stopping its worker", "drover reassign 7 senior";
    "reclaim" => decisions::Reclaim, "Stop a task's worker, and make the task ready again", "drover reclaim 7";
    "kill" => bulk::Kill, "Cancel tasks and stop their workers, as `cancel --force` does", "drover kill 7";
    "complete" => decisions::Complete, "Finish a task by hand", "drover complete 7 'Restored the table myself'";
    "effect" => decisions::Effect, "Say whether an effect that was cut short happened", "drover effect 7 send-invoice --happened";
    "archive" => bulk::Archive, "Hide finished tasks from `list` and `status`", "drover archive 7 10-20";

    ["Review and landing"]
    "diff" => reviews::Diff, "Show all that a task would bring to its target",
        "drover diff 7 --stat";
    #[command(visible_alias = "approve", override_usage = "drover close [OPTIONS] [ID]... [TEXT]")]
    "close" => bulk::Close, "Approve the result of a task that is in review",
        "drover close 7";
    #[command(override_usage = "drover reject [OPTIONS] <ID> <REASON>\n       drover reject [OPTIONS] <REASON>    (in a reviewer's run)")]
    "reject" => reviews::Reject, "Send a result back to its author, to be reworked",
        "drover reject 7 'The empty list is not handled'";
    "land" => reviews::Land, "Put finished or repaired tasks in the merge queue",
        "drover land 7 8 --method squash";
    "resolve" => messages::Resolve, "Say what was done about a review note", "drover resolve 3 'Fixed in task 9'";
    "artifact" => artifact::Artifact, "List the files that a task's results came with, or print one",
        "drover artifact 7\n  drover artifact 7 report.pdf -o report.pdf";

    ["The fleet"]
    "init" => init::Init, "Write a drover.toml and first profiles, unless they are there", "drover init\n  drover init --agent claude --verify 'make test'";
    "demo" => demo::Demo, "Run a small sample fleet, for real, on a temporary board", "drover demo";
    "doctor" => doctor::Doctor, "Check the settings, programs, board, machine and processes, and give each remedy", "drover doctor";
    "profiles" => fleet::Profiles, "List the profiles, and the errors in their files", "drover profiles --check";
    "preset" => fleet::Preset, "List the presets for coding agents, or print one as a profile",
        "drover preset codex > ~/.drover/profiles/coder.toml";
    "sandbox" => sandbox::Sandbox, "Run a command or a shell under a profile's sandbox, to try its rules",
        "drover sandbox coder -- curl https://example.com";
    "pause" => fleet::Pause, "Start no new runs, in the fleet or on one profile", "drover pause builder";
    "resume" => fleet::Resume, "End a pause, and with a name lift that profile's holds", "drover resume builder";
    "web" => web::Web, "Serve the dashboard, the HTTP API and metrics", "drover web --listen 127.0.0.1:8080";
    "notify" => notify::Notify, "List the receivers of alerts, or send them a test", "drover notify test";
    "stats" => stats::Stats, "Sum up the runs by profile and period: outcomes, times, retries, CPU and memory", "drover stats --since 30d --by week";
    "events" => tasks::Events, "Print the audit trail", "drover events --task 7";
    "brief" => tasks::Brief, "Print what a task's worker is told", "drover brief 7";
    "host" => host::Host, "List, drain and forget the hosts of a shared board", "drover host drain build-2";
    "daemon" => daemon::Daemon, "Run the daemon in the foreground", "drover daemon --until-idle";
    "service" => service::Service, "Print a systemd unit or a launchd agent for the daemon",
        "drover service > ~/.config/systemd/user/drover.service\n  systemctl --user enable --now drover";

    ["Upkeep"]
    "gc" => gc::Gc, "Remove old workspaces that hold nobody's work, and old finished tasks", "drover gc --dry-run\n  drover gc --workspaces 0 --tasks 90d";
    "backup" => copies::Backup, "Copy the board and its artifacts to one SQLite file, even while work runs", "drover backup monday.db";
    "restore" => copies::Restore, "Put a backup in the place of the board, which is kept", "drover stop --kill\n  drover restore monday.db";
    "export" => copies::Export, "Print the whole board as JSON Lines", "drover export > board.jsonl";
    "import" => import::Import, "Fill an empty board from an export, or add the tasks of a Hermes board",
        "drover import board.jsonl --home ~/new-home\n  drover import --hermes ~/.hermes/kanban.db --dry-run";
    "move" => moving::Move, "Move this home's SQLite board to PostgreSQL, whole",
        "drover stop --drain\n  drover move postgres://drover@db.example.com/drover";
    "completions" => manuals::Completions, "Print the completion script for a shell",
        "drover completions bash > ~/.local/share/bash-completion/completions/drover";
    "man" => manuals::Man, "Write a man page for every command into a folder", "drover man ~/.local/share/man/man1";

    ["For members: people and programs that take tasks themselves"]
    "agent" => agents::Agent, "Enrol, list and retire agents", "drover agent enroll reviewer --capability rust";
    "claim" => agents::Claim, "As an agent: take a task, and print its run's token", "drover claim --wait --json --as reviewer";
    "open" => agents::Open, "As an agent: announce your own task, and lock its files", "drover open 'Rename the parser' --file src/parse.rs src/lib.rs --as editor";
    "adopt" => decisions::Adopt, "Take over a task whose owner is retired or stale", "drover adopt 7 --as deputy";
    #[command(override_usage = "drover send [OPTIONS] <NAME> <TEXT>\n       drover send [OPTIONS] --all <TEXT>")]
    "send" => messages::Send, "Send a message to one actor, or to all agents", "drover send --all 'The schema changes at noon' --ttl 4h";
    "ack" => messages::Ack, "Acknowledge a message", "drover ack 2 --as lead";
    "locks" => agents::Locks, "List the files that are locked", "drover locks";
    "guard" => agents::Guard, "Exit with 4 if somebody else holds one of these files", "drover guard --staged --as editor";
    "mcp" => agents::Mcp, "Serve the board's tools to a model over MCP, as one run or one agent",
        "drover mcp --as lead\n  drover mcp --token-file \"$DROVER_AUTH_FILE\"";
    "skill" => manuals::Skill, "Print a SKILL.md that teaches an interactive agent the board and the file locks",
        "mkdir -p .claude/skills/drover && drover skill > .claude/skills/drover/SKILL.md";

    ["For a worker, inside its run"]
    #[command(visible_alias = "checkpoint")]
    "heartbeat" => runs::Heartbeat, "In a run: renew the lease, with a note of progress", "drover heartbeat '3 of 10 files done'";
    "submit" => runs::Submit, "In a run: hand in the result", "drover submit 'Fixed the parser; all tests pass'";
    "fail" => runs::Fail, "In a run: say that the work has failed", "drover fail 'The tests still fail on ARM'";
    "release" => runs::Release, "In a run: give the task back, to be tried again later", "drover release 'The database is in maintenance'";
    "ask" => runs::Ask, "In a run: ask the task's owner, and print the answer", "method=$(drover ask 'apt or pip?')";
    "lock" => runs::Lock, "In a run: add files to those that the task holds", "drover lock src/lexer.rs";
    "once" => once::Once, "In a run: cause a side effect at most once for the task", "drover once send-invoice -- ./send.sh invoice.pdf";
    "usage" => runs::Usage, "In a run: report tokens and dollars spent, against the profile's budget", "drover usage --tokens 12000 --cost 0.04";
}

fn parse_as<C: clap::Args>(name: &'static str, arguments: &[std::ffi::OsString]) -> Option<(C, Globals)> {
    use clap::{Args, FromArgMatches};
    let parser = Globals::augment_args(clap::Command::new("drover"))
        .subcommand(C::augment_args(clap::Command::new(name)));
    let matches = parser.try_get_matches_from(arguments).ok()?;
    Some((
        C::from_arg_matches(matches.subcommand_matches(name)?).ok()?,
        Globals::from_arg_matches(&matches).ok()?,
    ))
}
