//! `drover demo`

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use ops::api::Access;
use ops::board::{Code, Error, Event, EventData, Request, Result, Time, limits, text};
use ops::client::Poller;

use crate::input::task_file;
use crate::input::text_input::TextInput;
use crate::session::Session;
use crate::session::events::Events;

macro_rules! sample {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../demo/", $name)))),*]
    };
}

const FILES: [(&str, &str); 7] = sample!(
    "plan.toml",
    "profiles/counter.toml",
    "profiles/crasher.toml",
    "profiles/publisher.toml",
    "profiles/sleeper.toml",
    "profiles/writer.toml",
    "profiles/merger.toml"
);

/// The part that needs git. The first is added to the plan.
const LANDING: [(&str, &str); 3] =
    sample!("landing.toml", "profiles/documenter.toml", "profiles/reviewer.toml");

#[derive(clap::Args)]
pub struct Demo {
    /// Show it on the dashboard, and keep the daemon running until Ctrl-C
    #[arg(long)]
    web: bool,
    /// Where the dashboard listens [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "ADDR", requires = "web")]
    listen: Option<String>,
}

impl Demo {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let failed = |error| Error::io("set up the demo", error);
        let home = tempfile::Builder::new().prefix("drover-demo-").tempdir().map_err(failed)?.keep();
        write_files(&home).map_err(failed)?;
        session.move_to(home.clone());
        session.home()?.keep_board_private().map_err(failed)?;
        let plan = home.join("plan.toml");
        let drafts = task_file::read(
            &plan,
            TextInput::default(),
            &Default::default(),
            limits::TASKS_AT_ONCE,
            &mut session.out,
        )?;
        let tasks = drafts.len();
        session
            .with_client(|client| client.write(Access::Writes, &Request::Publish { drafts, origin: None }))?;
        // The demo is more than this write, and can still fail.
        session.out.receipt = None;
        let listen = self.listen.as_deref().unwrap_or("127.0.0.1:0");
        let server = self.web.then(|| super::web::announce(session, listen, Vec::new())).transpose()?;
        let server = server.map(|server| std::thread::spawn(|| server.serve()));
        if !session.out.json {
            session.out.line(format_args!(
                "Script workers share {tasks} tasks, under the real daemon, in {}.",
                home.display()
            ))?;
            session.out.line("They count the requests in three web logs. One will crash, one will hang, and one will ask.\n")?;
        }

        session.out.flush()?;
        let program = std::env::current_exe().map_err(failed)?;
        let mut daemon = Command::new(&program);
        daemon.arg("daemon").args((!self.web).then_some("--until-idle")).arg("--home").arg(&home);
        daemon.env_remove("DROVER_TOKEN").env_remove("DROVER_RUN").env_remove("DROVER_AS");
        let mut daemon = daemon.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map_err(failed)?;
        if let Some(server) = server {
            return show_on_the_web(session, server, daemon);
        }
        let (mut events, mut poller, began) =
            (Events { after: 0, task: None }, Poller::new(None), Time::now());
        loop {
            let gone = daemon.try_wait().map_err(failed)?.is_some();
            events.read(session, |session, event| narrate(session, &event, began))?;
            if gone {
                break;
            }
            poller.wait();
        }
        let Ok(report) = std::fs::read_to_string(home.join("site/report.txt")) else {
            let see = format!("see `drover --home {} logs --daemon`", home.display());
            return Code::DaemonFailed.fail(format!("the demo did not finish; {see}"));
        };
        let view = serde_json::json!({ "home": home, "report": report });
        session.out.either(&view, closing_text(&home, &program, &report))
    }
}

/// Leaves the story to the dashboard, and stops the fleet when the server stops.
fn show_on_the_web(session: &mut Session, server: JoinHandle<Result<()>>, mut daemon: Child) -> Result<()> {
    let home = session.home()?;
    session.out.note("open the address above to watch them, and to answer; Ctrl-C ends the demo");
    let served = server.join().unwrap_or_else(|_| Code::Io.fail("the server stopped unexpectedly"));
    // A daemon that has only just been started may not be listening yet.
    let mut poller = Poller::new(None);
    while daemon.try_wait().is_ok_and(|exit| exit.is_none()) {
        let _ = ops::home::DaemonCommand::Kill.send(&home);
        poller.wait();
    }
    session.out.note(format_args!("`rm -r {}` removes the demo's board", home.path().display()));
    served
}

fn write_files(home: &Path) -> std::io::Result<()> {
    ["profiles", "site"].iter().try_for_each(|folder| std::fs::create_dir(home.join(folder)))?;
    FILES.iter().try_for_each(|(name, content)| std::fs::write(home.join(name), content))?;
    if !make_repository(&home.join("repository")) {
        return Ok(());
    }
    std::fs::write(home.join("plan.toml"), [FILES[0].1, LANDING[0].1].concat())?;
    LANDING[1..].iter().try_for_each(|(name, content)| std::fs::write(home.join(name), content))
}

/// Returns false if there is no git that can land anything.
fn make_repository(dir: &Path) -> bool {
    let script = "git init -q -b main \"$0\" && cd \"$0\" && git config user.name Demo && git config user.email demo@example.com \
        && git config commit.gpgsign false && git config core.hooksPath .git/hooks && git commit -q --allow-empty -m Start";
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).arg(dir).env_clear().envs(ops::sys::clean_environment());
    shell.output().is_ok_and(|output| output.status.success())
        && ops::workspaces::git::require_merge_tree(dir).is_ok()
}

fn narrate(session: &mut Session, event: &Event, began: Time) -> Result<()> {
    if session.out.json {
        return session.out.value(event);
    }
    let (Some(task), Some(worker)) = (event.task, &event.worker) else { return Ok(()) };
    let sentence = match &event.data {
        EventData::Started { .. }
        | EventData::Exited { .. }
        | EventData::Done { .. }
        | EventData::RunBlocked { .. }
        | EventData::Ready { retry_at: None, .. } => return Ok(()),
        EventData::Ready { retry_at: Some(at), .. } => {
            format!("it will be tried again in {}", at.since(event.at).rounded())
        }
        _ => event.sentence(),
    };
    let seconds = event.at.since(began).millis() as f64 / 1000.0;
    let kind = event.data.kind();
    session.out.line(format_args!("{seconds:5.1}s  {worker:<10}  task {task:<2} {kind:<9}  {sentence}"))
}

fn closing_text(home: &Path, program: &Path, report: &str) -> String {
    let quoted = |path: &Path| text::command_line(&[path.to_string_lossy().into_owned()]);
    format!(
        "
The report that they made, site/report.txt:

  {report}

One task still waits for a decision, and the daemon has exited. To look around, and to decide:

  export DROVER_HOME={home}
  alias drover={program}
  drover why                       # why nothing is running
  drover logs --worker sleeper     # the hang, and the reclaim
  drover brief 5                   # what the crashed task's retry was told
  drover unblock 8 --note 'Publish it' && drover daemon --until-idle

`rm -r {home}` removes it all.",
        report = crate::print::output::indent(report, 2),
        home = quoted(home),
        program = quoted(program),
    )
}
