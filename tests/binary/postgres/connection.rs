//! Finding the board, logging in to it, and sitting out its absence.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use drover_tests::Sandbox;
use drover_tests::postgres::{PASSWORD, Server};
use drover_tests::proxy::{Break, Proxy};
use drover_tests::web::Web;

use serde_json::{Value, json};

use crate::onlooker::Background;

const WAYS_IN: [&[&str]; 4] = [&["add", "--", "true"], &["list"], &["daemon", "--until-idle"], &["start"]];

pub(super) fn home_on(url: &str) -> Sandbox {
    let sandbox = Sandbox::with_own_board();
    sandbox.settings(&format!("board = '{url}'\n"));
    sandbox
}

fn home_with(variables: &[(&str, &str)]) -> Sandbox {
    let mut sandbox = Sandbox::with_own_board();
    sandbox.env.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    sandbox
}

fn without_password(url: &str) -> String {
    url.replace(&format!(":{PASSWORD}"), "")
}

pub(super) fn write_private(sandbox: &Sandbox, path: &str, text: &str) -> PathBuf {
    let path = sandbox.write(path, text);
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    path
}

/// The files below `folder` that hold the password.
fn keepers_of_the_password(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let holds = |path: &Path| fs::read(path).is_ok_and(|it| String::from_utf8_lossy(&it).contains(PASSWORD));
    let search = |path: PathBuf| match path.symlink_metadata() {
        Ok(found) if found.is_dir() => keepers_of_the_password(&path),
        Ok(found) if found.is_file() && holds(&path) => vec![path],
        _ => Vec::new(),
    };
    paths.flat_map(search).collect()
}

/// Every way in gets the same error, which says `why`, and the home is left without a board or an identity.
#[track_caller]
pub(super) fn assert_turned_away(sandbox: &Sandbox, exit: i32, code: &str, why: &str) {
    for arguments in WAYS_IN {
        let said = sandbox.refused(arguments, exit, code);
        assert!(said.contains(why) && !said.contains("Hush"), "{arguments:?}: {said}");
    }
    for name in ["board.db", "host.id", "state/board"] {
        assert!(!sandbox.home.join(name).exists(), "{name} was made");
    }
    assert!(!sandbox.read("home/logs/daemon.log").contains("Hush"));
    sandbox.until("no process is left", || sandbox.processes().is_empty());
}

#[test]
fn url_that_cannot_be_read_gets_one_error_and_no_board() {
    for (url, why) in [
        ("mysql://ann:Hush@127.0.0.1/work", "does not start with postgres://"),
        ("postgres://ann:a@Hush@127.0.0.1/work", "%40"),
        ("postgres://ann:1/Hush#@127.0.0.1/work", "%2F"),
        ("postgres://ann:Hush/work", "invalid `port`"),
        ("postgres://127.0.0.1/work?password=a&Hush=b", "%26"),
        ("postgres://ann:Hush@127.0.0.1/work?sslmode=on", "`sslmode` must be"),
    ] {
        assert_turned_away(&home_on(url), 2, "invalid_settings", why);
        assert_turned_away(&home_with(&[("DROVER_BOARD", url)]), 2, "invalid_settings", why);
    }
}

#[test]
fn broken_settings_that_name_a_board_are_not_quoted_and_make_no_sqlite_board() {
    for settings in [
        "board = 'URL'\nmax_workers = 0",
        "board = 'URL",
        "board = URL",
        "board 'URL'",
        "board: URL",
        "board =\n'URL'",
        "bord = 'URL'",
        "host_name = 'URL'",
        "[pools]\nboard = 'URL'",
        "[board]\nurl = 'URL'",
        "board = 'URL'\nhost_lease = '10ms'",
    ] {
        let sandbox = Sandbox::with_own_board();
        sandbox.settings(&settings.replace("URL", "postgres://ann:a `Hush\" Hush@127.0.0.1/work"));
        assert_turned_away(&sandbox, 2, "invalid_settings", "drover.toml: line ");
    }
}

#[test]
fn last_good_settings_keep_naming_the_board() {
    let Some(server) = Server::start() else { return };
    let sandbox = home_on(&server.url());
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.settings("max_workers = [");
    let task = sandbox.add(&["--", "true"]);
    assert_eq!(home_on(&server.url()).show(&task)["state"], "ready");
    assert!(!sandbox.home.join("board.db").exists());
}

#[test]
fn server_that_refuses_or_is_absent_gets_one_error_and_changes_nothing() {
    let Some(server) = Server::start() else { return };
    let (url, closed) = (server.url(), Proxy::to(&server));
    closed.reset();
    for (url, why) in [
        (url.replace(PASSWORD, "Hush-wrong"), "password authentication failed".into()),
        (without_password(&url), "the server asks for a password".into()),
        (format!("{url}_gone"), "make it with `createdb --owner drover drover_gone`".into()),
        (closed.url(), format!("postgres://drover@127.0.0.1:{}/drover: Connection refused", closed.port())),
    ] {
        assert_turned_away(&home_on(&url), 1, "board_unavailable", &why);
        assert_turned_away(&home_with(&[("DROVER_BOARD", &url)]), 1, "board_unavailable", &why);
    }
    assert_eq!(server.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'drover'"), "0");
}

#[test]
fn server_that_says_nothing_is_given_up_on() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    proxy.cut();
    let said =
        home_on(&format!("{}?connect_timeout=1", proxy.url())).refused(&["list"], 1, "board_unavailable");
    assert!(said.contains("does not answer"), "{said}");
}

#[test]
fn newer_schema_gets_one_error_and_is_left_alone() {
    let Some(server) = Server::start() else { return };
    home_on(&server.url()).add(&["--", "true"]);
    server.sql("UPDATE drover.board_format SET version = 99");
    let state =
        || server.sql("SELECT version, (SELECT count(*) FROM drover.events) FROM drover.board_format");
    let before = state();
    assert_turned_away(&home_on(&server.url()), 1, "board_too_new", "upgrade drover");
    assert_eq!(state(), before);
}

#[test]
fn later_hosts_and_unix_sockets_are_reached() {
    let Some(server) = Server::start() else { return };
    let closed = Proxy::to(&server);
    closed.reset();
    let second = server.url().replace('@', &format!("@127.0.0.1:{},", closed.port()));
    let task = home_on(&second).add(&["--", "true"]);
    let by_socket = format!("{}?host={}&sslmode=require", server.url(), server.folder().display());
    assert_eq!(home_on(&by_socket).show(&task)["state"], "ready");
}

#[test]
fn password_from_each_source_reaches_workers_and_is_never_shown() {
    let Some(server) = Server::start() else { return };
    let list = format!("other:*:*:*:wrong\n127.0.0.1:{}:*:drover:{PASSWORD}\n", server.port());
    for source in ["url", "option", "DROVER_BOARD_PASSWORD", "PGPASSWORD", "file", "PGPASSFILE", "pgpass"] {
        let url = server.database();
        let mut sandbox = home_on(&without_password(&url));
        match source {
            "url" => sandbox.settings(&format!("board = '{url}'")),
            "option" => {
                sandbox.settings(&format!("board = '{}?password={PASSWORD}'", without_password(&url)))
            }
            "file" => {
                write_private(&sandbox, "home/secret", &format!("{PASSWORD}\n"));
                sandbox.settings(&format!(
                    "board = '{}'\nboard_password_file = 'secret'",
                    without_password(&url)
                ));
            }
            "PGPASSFILE" => {
                write_private(&sandbox, "list", &list);
                sandbox.env.push((source.into(), "list".into()));
            }
            "pgpass" => _ = write_private(&sandbox, ".pgpass", &list),
            _ => sandbox.env.push((source.into(), PASSWORD.into())),
        }
        // Its own PGPASSWORD and HOME are for its own work.
        sandbox.worker("w", "env; PGPASSWORD=other HOME=/nowhere drover submit reached", "");
        let task = sandbox.add(&["--profile", "w", "work"]);
        let mut shown = format!("{:?}", sandbox.run(&["daemon", "--until-idle"]));
        let done = sandbox.show(&task);
        assert!(done["state"] == "done" && done.to_string().contains("reached"), "{source}: {done} {shown}");
        for command in
            ["status", "why", "events", "profiles", "service", "logs 1", "logs --daemon", "host list"]
        {
            shown += &format!("{:?}", sandbox.run(&command.split(' ').collect::<Vec<_>>()));
        }
        assert!(!shown.contains(PASSWORD), "{source}: {shown}");
        let mut copies = keepers_of_the_password(&sandbox.home);
        copies.retain(|path| !path.ends_with("drover.toml") && !path.ends_with("secret"));
        assert_eq!(copies, [] as [PathBuf; 0], "{source}");
    }
}

#[test]
fn password_files_that_others_can_read_are_not_used() {
    let Some(server) = Server::start() else { return };
    let url = without_password(&server.url());
    let sandbox = home_on(&url);
    let open_to_all = |path| fs::set_permissions(path, Permissions::from_mode(0o644)).unwrap();
    open_to_all(sandbox.write(".pgpass", format!("*:*:*:*:{PASSWORD}")));
    assert_turned_away(&sandbox, 1, "board_unavailable", "a private ~/.pgpass");
    sandbox.settings(&format!("board = '{url}'\nboard_password_file = 'secret'"));
    assert_turned_away(&sandbox, 2, "invalid_settings", "board_password_file: cannot read");
    open_to_all(sandbox.write("home/secret", PASSWORD));
    assert_turned_away(&sandbox, 2, "invalid_settings", "chmod 600");
}

#[test]
fn worker_reaches_a_board_that_only_its_dead_daemon_was_told_of() {
    let Some(server) = Server::start() else { return };
    let mut sandbox = home_with(&[("DROVER_BOARD", &server.url())]);
    sandbox.worker(
        "w",
        "echo >~/began; await go; drover heartbeat && drover submit reached; echo $? >~/code",
        "",
    );
    let daemon = sandbox.start();
    let told = std::mem::take(&mut sandbox.env);
    let task = sandbox.add(&["--profile", "w", "work"]);
    sandbox.until_written("began");
    let note = sandbox.home.join("state/board");
    assert_eq!(note.metadata().unwrap().mode() & 0o777, 0o600);
    sandbox.kill(daemon);

    sandbox.env = vec![("DROVER_BOARD".into(), format!("{}_typo", server.url()))];
    sandbox.refused(&["start"], 1, "board_unavailable");
    sandbox.write("go", "");
    assert_eq!(sandbox.until_written("code"), "0");

    sandbox.env = told;
    sandbox.start();
    sandbox.env.clear();
    assert!(sandbox.until_state(&task, "done").to_string().contains("reached"));
    let lingering = sandbox.add(&["--", "sleep", "60"]);
    sandbox.until_state(&lingering, "running");
    sandbox.ok(&["stop"]);
    assert!(note.exists());
    sandbox.ok(&["stop", "--kill"]);
    assert!(!note.exists() && !sandbox.home.join("board.db").exists());
}

#[test]
fn sqlite_board_that_is_passed_over_is_pointed_out() {
    let Some(server) = Server::start() else { return };
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--", "true"]);
    sandbox.settings(&format!("board = '{}'", server.url()));
    assert!(sandbox.json(&["status"])["problems"][0].as_str().unwrap().contains("`drover move`"));
}

#[test]
fn demo_keeps_to_its_own_board() {
    let Some(server) = Server::start() else { return };
    let sandbox = home_with(&[("DROVER_BOARD", &server.url())]);
    let end: Value = serde_json::from_str(sandbox.ok(&["demo", "--json"]).lines().last().unwrap()).unwrap();
    assert_eq!(sandbox.json(&["--home", end["home"].as_str().unwrap(), "show", "1"])["state"], "done");
    assert_eq!(server.sql("SELECT count(*) FROM pg_namespace WHERE nspname = 'drover'"), "0");
}

#[test]
fn commit_whose_answer_is_lost_gives_exactly_one_task() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let sandbox = home_on(&proxy.url());
    let mut added = vec![sandbox.add(&["--", "true"])];
    for when in [Break::AfterCommit, Break::BeforeCommit] {
        proxy.break_at_commit(when);
        added.push(sandbox.add(&["--", "true"]));
        assert!(!proxy.is_armed());
        let created = sandbox.events().into_iter().filter(|event| event["kind"] == "created");
        assert_eq!(created.map(|event| event["task"].to_string()).collect::<Vec<_>>(), added, "{when:?}");
    }
}

#[test]
fn worker_waits_for_a_database_that_is_down_and_an_operator_does_not() {
    let Some(server) = Server::start() else { return };
    let proxy = Proxy::to(&server);
    let sandbox = home_on(&proxy.url());
    sandbox.worker("w", "echo >~/began; await go; drover submit reached; echo $? >~/code", "");
    let (task, daemon) = (sandbox.add(&["--profile", "w", "work"]), sandbox.start());
    sandbox.until_written("began");
    // From here on, every connection is the worker's.
    sandbox.kill(daemon);
    server.stop();
    sandbox.refused(&["list"], 1, "board_unavailable");
    let before = proxy.connections();
    sandbox.write("go", "");
    sandbox.until("the worker has tried again", || proxy.connections() > before + 2);
    server.start_again();
    assert_eq!(sandbox.until_written("code"), "0");
    sandbox.start();
    assert_eq!(sandbox.until_state(&task, "done")["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn followers_and_the_web_server_survive_a_restart() {
    let Some(server) = Server::start() else { return };
    let sandbox = home_on(&server.url());
    let task = sandbox.add(&["--", "true"]);
    let into = |name: &str| File::create(sandbox.root.join(name)).unwrap();
    let _follower =
        Background::start(sandbox.command(&["events", "--follow", "--json"]).stdout(into("followed")));
    let mut waiter =
        sandbox.command(&["wait", &task]).stdout(into("waited")).stderr(into("noted")).spawn().unwrap();
    sandbox.until_written("followed");
    let sessions =
        || server.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'drover%'");
    sandbox.until("both are connected", || sessions() == "2");
    let web = Web::start(&sandbox);

    for end in [Server::stop, Server::crash] {
        web.get("/status");
        end(&server);
        server.start_again();
        web.post(&format!("/tasks/{task}/comments"), json!({ "text": "after a restart" }));
    }
    let opened = || {
        server.sql("SELECT max(backend_start) FROM pg_stat_activity WHERE application_name LIKE 'drover%'")
    };
    sandbox.until("the server has a connection that it keeps", || {
        let before = opened();
        (0..10).for_each(|_| _ = web.get("/status"));
        opened() == before
    });
    sandbox.ok(&["daemon", "--until-idle"]);
    assert!(
        sandbox.find("`wait` has ended", || waiter.try_wait().unwrap()).success(),
        "{}",
        sandbox.read("noted")
    );
    let all = sandbox.ok(&["events", "--json"]);
    sandbox.until("every event has been followed, once", || sandbox.read("followed") == all);
}

#[test]
fn daemon_keeps_its_board_and_listens_again_after_a_restart() {
    let Some(server) = Server::start() else { return };
    let sandbox = home_on(&server.url());
    sandbox.worker("w", "true", "");
    sandbox.start();
    let listening =
        || server.sql("SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN drover'") == "1";
    sandbox.until("it listens", listening);
    sandbox.settings(&format!("board = '{}'", server.database()));
    sandbox.until("it has noticed", || sandbox.read("home/logs/daemon.log").contains("restart the daemon"));
    server.crash();
    server.start_again();
    sandbox.until("it listens again", listening);
    let other = home_on(&server.url());
    other.until_state(&other.add(&["--profile", "w", "work"]), "done");
}

#[test]
fn full_server_is_waited_for() {
    let Some(server) = Server::start() else { return };
    let sandbox = home_on(&server.url());
    server.admin("ALTER ROLE drover CONNECTION LIMIT 0");
    assert!(sandbox.refused(&["list"], 1, "board_unavailable").contains("too many connections"));
    assert!(server.log().matches("too many connections").count() > 1);
}

#[test]
fn password_that_a_worker_prints_is_masked() {
    let Some(server) = Server::start() else { return };
    let sandbox = home_with(&[]);
    sandbox.settings(&format!("board = '{}'", server.url()));
    let script = r#"set -e; said=$(cat "$DROVER_HOME/drover.toml"); drover heartbeat "$said"; drover comment "$said"; echo "$said""#;
    let task = sandbox.add(&["--sh", script]);
    sandbox.ok(&["daemon", "--until-idle"]);
    for shown in [
        sandbox.ok(&["logs", &task]),
        sandbox.show(&task).to_string(),
        sandbox.ok(&["logs", "--worker", "shell"]),
    ] {
        assert!(shown.contains("board = 'postgres://") && !shown.contains(PASSWORD), "{shown}");
    }
}

#[test]
fn artifact_arrives_though_the_connection_breaks_while_it_is_sent() {
    let Some(server) = Server::start() else { return };
    let (proxy, sandbox) = (Proxy::to(&server), home_with(&[]));
    sandbox.settings(&format!("board = '{}'", proxy.url()));
    sandbox.ok(&["agent", "enroll", "maker"]);
    sandbox.add(&["make"]);
    sandbox.ok(&["claim", "--as", "maker"]);
    sandbox.write("made", "content");
    proxy.break_at_commit(Break::BeforeCommit);
    sandbox.ok(&["submit", "--as", "maker", "--artifact", "made"]);
    assert!(!proxy.is_armed());
    fs::remove_dir_all(sandbox.home.join("artifacts")).unwrap();
    assert_eq!(sandbox.ok(&["artifact", "1", "made"]), "content");
}

#[test]
fn home_that_has_used_a_shared_board_makes_no_sqlite_board_unasked() {
    let Some(server) = Server::start() else { return };
    let mut sandbox = home_with(&[("DROVER_BOARD", &server.url())]);
    sandbox.add(&["--", "true"]);
    sandbox.env.clear();
    assert!(sandbox.refused(&["add", "--", "true"], 2, "invalid_settings").contains("host.id"));
    assert!(!sandbox.home.join("board.db").exists());
    fs::remove_file(sandbox.home.join("host.id")).unwrap();
    assert_eq!(sandbox.add(&["--", "true"]), "1");
}
