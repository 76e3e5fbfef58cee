//! The manual's commands are run, a page at a time in one shell, and must print what the page says.
//!
//! `page` says how a page marks what is to be run, and `likeness` what may differ from run to run.

mod likeness;
mod page;

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use drover_tests::postgres::Server;
use drover_tests::{Port, Sandbox, repository, skip};

use page::{Page, Step};

/// Ends each step's output, followed by its exit code.
const END: &str = "\n\u{1e}";
/// What the manual shows in place of what the test has.
const USUAL_PORT: &str = "127.0.0.1:7878";
const USUAL_DATABASE: &str = "postgres://drover@db.example.com/drover";
const USUAL_HOME: &str = "/home/me";

/// For `parse` steps, `drover` gets a home that cannot exist, so that it stops once it has read its arguments.
const PRELUDE: &str = r#"
await() { until eval "$1" >/dev/null 2>&1; do sleep 0.02; done; }
parse() (
    drover() { command drover --json --home /dev/null/home "$@" 2>&1 >/dev/null | grep '"code":"usage"' >&3; true; }
    exec 3>&1 >/dev/null 2>&1
    eval "$1"
)
"#;

fn follow(file: &str) {
    let page = Page::read(&fs::read_to_string(repository().join(file)).unwrap());
    let mut sandbox = Sandbox::with_own_board();
    sandbox.home = sandbox.root.join(".drover");
    let (port, mut server) = (Port::reserve(), None);
    for need in &page.needs {
        let present = match need.as_str() {
            "postgres" => server.insert(Server::start()).is_some(),
            program => sandbox.program(program).arg("--version").output().is_ok(),
        };
        if !present {
            return skip(file, &format!("its commands need {need}"));
        }
    }
    let database = server.as_ref().and_then(Option::as_ref).map(Server::url);
    let steps = page.steps.iter().map(|step| format!("{}\nprintf '{END}%s\\n' $?\n", step.script()));
    let script = (PRELUDE.to_owned() + &steps.collect::<String>())
        .replace(USUAL_PORT, &format!("127.0.0.1:{}", port.number))
        .replace(USUAL_DATABASE, database.as_deref().unwrap_or(USUAL_DATABASE));

    let printed = run(&sandbox, &script).replace(sandbox.root.to_str().unwrap(), USUAL_HOME);
    let mut rest = printed.as_str();
    for step in &page.steps {
        let (output, after) =
            rest.split_once(END).unwrap_or_else(|| panic!("{file}: {step:?} printed {rest}"));
        let (code, after) = after.split_once('\n').unwrap();
        judge(file, step, output.trim_end(), code.parse().unwrap());
        rest = after;
    }
}

/// All that `script` prints, on both streams. They go to a file, which a process left running cannot hold open.
fn run(sandbox: &Sandbox, script: &str) -> String {
    let (bin, printed) = (sandbox.root.join(".bin"), sandbox.root.join(".printed"));
    fs::create_dir(&bin).unwrap();
    symlink(&sandbox.binary, bin.join("drover")).unwrap();
    let file = File::create(&printed).unwrap();
    let mut shell = sandbox.program("bash");
    shell.arg(sandbox.write(".script", script)).stdout(file.try_clone().unwrap()).stderr(file);
    shell.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", bin.display()));
    let mut shell = shell.env("REPOSITORY", repository()).spawn().unwrap();
    let _last_words = LastWords(sandbox);
    sandbox.until("the page's commands have ended", || shell.try_wait().unwrap().is_some());
    sandbox.read(printed)
}

/// Shows how far a page got, if it hangs.
struct LastWords<'a>(&'a Sandbox);

impl Drop for LastWords<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- printed\n{}", self.0.read(".printed"));
        }
    }
}

fn judge(file: &str, step: &Step, output: &str, code: i32) {
    let as_said = match step {
        Step::Given(_) => code == 0,
        Step::Parse(_) => output.is_empty(),
        Step::Run { command, shown } => {
            let refused = shown
                .iter()
                .flatten()
                .any(|line| line.starts_with("error: ") || line.starts_with("{\"error\":"));
            let promised = command.split_once("# exits with ").map(|(_, rest)| rest[..1].parse().unwrap());
            promised.map_or((code != 0) == refused, |promised: i32| code == promised)
                && shown
                    .as_ref()
                    .is_none_or(|shown| likeness::pages(shown, &output.lines().collect::<Vec<_>>()))
        }
    };
    assert!(as_said, "{file}: {step:#?}\nexited with {code}, and printed:\n{output}\n");
}

macro_rules! pages {
    ($($test:ident: $file:literal,)*) => {
        const PAGES: &[&str] = &[$($file),*];
        $(
            #[test]
            fn $test() {
                follow($file);
            }
        )*
    };
}

pages! {
    readme: "README.md",
    agents: "docs/agents.md",
    alerts: "docs/alerts.md",
    coordination: "docs/coordination.md",
    dashboard: "docs/dashboard.md",
    data: "docs/data.md",
    forges: "docs/forges.md",
    hosts: "docs/hosts.md",
    http: "docs/http.md",
    install: "docs/install.md",
    landing: "docs/landing.md",
    limits: "docs/limits.md",
    macos: "docs/macos.md",
    mcp: "docs/mcp.md",
    postgres: "docs/postgres.md",
    profiles: "docs/profiles.md",
    recipes: "docs/recipes.md",
    reference: "docs/reference.md",
    review: "docs/review.md",
    sandbox: "docs/sandbox.md",
    schedules: "docs/schedules.md",
    service: "docs/service.md",
    services: "docs/services.md",
    sweeps: "docs/sweeps.md",
    report: "docs/report.md",
    trackers: "docs/trackers.md",
    task_files: "docs/task-files.md",
    tasks: "docs/tasks.md",
    troubleshooting: "docs/troubleshooting.md",
    tutorial: "docs/tutorial.md",
    workers: "docs/workers.md",
    workspaces: "docs/workspaces.md",
}

#[test]
fn no_page_with_a_command_is_left_out() {
    let names = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let files = names.map(|name| format!("docs/{}", name.display())).filter(|file| file.ends_with(".md"));
    let has_steps =
        |file: &String| !Page::read(&fs::read_to_string(repository().join(file)).unwrap()).steps.is_empty();
    let (listed, left_out): (Vec<String>, Vec<String>) =
        files.filter(has_steps).partition(|file| PAGES.contains(&file.as_str()));
    assert_eq!((left_out, listed.len()), (Vec::new(), PAGES.len() - 1));
}
