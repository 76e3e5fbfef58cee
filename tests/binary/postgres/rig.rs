//! The server and the proxy that the other tests rely on.

use std::process::Stdio;
use std::time::{Duration, Instant};

use drover_tests::postgres::{PASSWORD, Server};
use drover_tests::proxy::{Break, Proxy};
use drover_tests::{Sandbox, processes};

#[test]
fn the_tests_server_keeps_commits_through_restarts_and_leaves_nothing() {
    let Some(server) = Server::start() else { return };
    server.sql("CREATE TABLE kept AS SELECT 1 AS n");
    for end in [Server::stop, Server::crash] {
        server.sql("UPDATE kept SET n = n + 1");
        end(&server);
        assert_eq!(processes::under(server.folder()), [0; 0]);
        server.start_again();
    }
    assert_eq!(server.sql("SELECT n FROM kept"), "3");
    assert_eq!(server.log().matches("automatic recovery in progress").count(), 1);
    assert_eq!(server.sql_at(&server.database(), "SELECT to_regclass('kept') IS NULL"), "t");
    let refused = server.psql(&server.url().replace(PASSWORD, "wrong")).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("password authentication failed"));

    let folder = server.folder().to_owned();
    assert!(processes::under(&folder).len() > 2);
    drop(server);
    assert_eq!((processes::under(&folder), folder.exists()), (vec![], false));
}

#[test]
fn the_tests_proxy_delays_cuts_refuses_and_breaks_commits() {
    let Some(server) = Server::start() else { return };
    let (proxy, sandbox) = (Proxy::to(&server), Sandbox::with_own_board());
    let psql = |sql| server.psql(&proxy.url()).args(["-c", sql]).stderr(Stdio::null()).spawn().unwrap();
    let works = |sql| psql(sql).wait().unwrap().success();
    let rows = || server.sql("SELECT count(*) FROM sent");
    let insert = "BEGIN; INSERT INTO sent DEFAULT VALUES; COMMIT";

    proxy.delay(Duration::from_millis(50));
    let began = Instant::now();
    assert!(works("CREATE TABLE sent ()"));
    assert!(proxy.round_trips() >= 4 && began.elapsed() >= Duration::from_millis(200));
    proxy.delay(Duration::ZERO);

    for (when, committed) in [(Break::BeforeCommit, "0"), (Break::AfterCommit, "1")] {
        proxy.break_at_commit(when);
        assert!(works("BEGIN READ ONLY; COMMIT") && proxy.is_armed());
        assert!(!works(insert) && !proxy.is_armed());
        assert_eq!(rows(), committed);
    }

    proxy.reset();
    assert!(!works(insert));
    proxy.mend();
    proxy.cut();
    let before = proxy.connections();
    let mut held = psql(insert);
    sandbox.until("it has connected", || proxy.connections() > before);
    assert_eq!((rows(), held.try_wait().unwrap()), ("1".into(), None));
    proxy.mend();
    assert!(held.wait().unwrap().success());
    assert_eq!(rows(), "2");
}
