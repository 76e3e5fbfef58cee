//! Alerts to URLs, against servers of the test's own on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::{Duration, Instant};

use board::Time;
use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::alerts::{block_one, until_failing};
use crate::dispatch::assert_says;
use crate::onlooker::{Background, sh};

struct Server(TcpListener);

struct Post {
    head: String,
    text: String,
    connection: TcpStream,
}

impl Server {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn site(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    #[track_caller]
    fn next(&self, sandbox: &Sandbox) -> Post {
        let (connection, _) = sandbox.find("a request comes", || self.0.accept().ok());
        let (mut reader, mut head) = (BufReader::new(&connection), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut head).unwrap(), 0, "{head}");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let text = std::io::read_to_string(reader.take(length.parse().unwrap())).unwrap();
        Post { head, text, connection }
    }
}

impl Post {
    /// Like many an error page, the answer repeats the path.
    fn answer(mut self, status: &str) -> Value {
        write!(self.connection, "HTTP/1.1 {status}\r\ncontent-length: 7\r\n\r\n/SECRET").unwrap();
        serde_json::from_str(&self.text).unwrap_or(self.text.into())
    }
}

#[track_caller]
fn keeps_the_secret(sandbox: &Sandbox) {
    for command in
        [&["status"][..], &["why"], &["notify", "list"], &["logs", "--daemon"], &["profiles"], &["events"]]
    {
        for json in [&[][..], &["--json"]] {
            let said = format!("{:?}", sandbox.run(&[command, json].concat()));
            assert!(!said.contains("SECRET"), "{command:?}: {said}");
        }
    }
    sh(sandbox, "! grep -rq SECRET home/board.db* home/logs");
    assert!(!sandbox.database.iter().any(|database| database.dump().contains("SECRET")));
}

#[test]
fn webhook_gets_json_whose_text_cannot_ping_a_channel() {
    let (sandbox, server) = (Sandbox::new(), Server::new());
    sandbox.settings(&format!("[[notify]]\nurl = '{}/hooks/SECRET?key=1'", server.site()));
    sandbox.start();
    let title = "<!channel> & <@U1> @here";
    block_one(&sandbox, title);
    let post = server.next(&sandbox);
    assert!(post.head.starts_with("POST /hooks/SECRET?key=1 HTTP/1.1"), "{}", post.head);
    assert!(post.head.contains("content-type: application/json"), "{}", post.head);
    let alert = post.answer("200 OK");
    assert_eq!((alert["kind"].as_str(), alert["title"].as_str()), (Some("blocked"), Some(title)));
    assert_eq!(alert["mrkdwn"], false);
    assert_eq!(
        alert["text"],
        "task 1 (&lt;!channel&gt; &amp; &lt;@\u{200b}U1&gt; @\u{200b}here): the task needs a decision: \
         a decision is needed (by operator)\nnext: drover unblock 1"
    );
}

#[test]
fn each_format_has_its_services_body_with_no_mention_or_markup() {
    let said = |title: &str| {
        format!(
            "task 1 ({title}): the task needs a decision: a decision is needed (by operator)\nnext: drover unblock 1"
        )
    };
    let title = "``` *a* @everyone <users/all> é";
    let fenced = format!("```\n{}\n```", said(&title.replace("```", "`\u{200b}`\u{200b}`")));
    for (format, target, kind, body) in [
        (
            "discord",
            "/hook?thread_id=1&wait=true",
            "application/json",
            json!({"content": fenced, "allowed_mentions": {"parse": []}, "flags": 4}),
        ),
        (
            "google-chat",
            "/hook?thread_id=1",
            "application/json",
            json!({"text": fenced.replace('<', "<\u{200b}")}),
        ),
        ("text", "/hook?thread_id=1", "text/plain; charset=utf-8", json!(said(title))),
    ] {
        let (sandbox, server) = (Sandbox::new(), Server::new());
        sandbox.settings(&format!(
            "[[notify]]\nurl = '{}/hook?thread_id=1'\nformat = '{format}'",
            server.site()
        ));
        block_one(&sandbox, title);
        sandbox.start();
        let post = server.next(&sandbox);
        assert_says(&post.head, &[&format!("POST {target} HTTP"), &format!("content-type: {kind}\r")]);
        assert_eq!(post.answer("200 OK"), body);
    }
    for (table, cause) in [
        ("url = 'http://127.0.0.1:1/'\nformat = 'google_chat'", "did you mean `google-chat`"),
        ("command = 'true'\nformat = 'text'", "`format` goes with a `url`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.settings(&format!("[[notify]]\n{table}"));
        assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &[cause]);
    }
}

#[test]
fn alert_that_is_refused_for_good_is_recorded_and_holds_up_no_other() {
    let (sandbox, server, other) = (Sandbox::new(), Server::new(), Server::new());
    let receiver = |name: &str, server: &Server, on: &str| {
        format!(
            "[[notify]]\nname = '{name}'\nurl = '{}/SECRET'\ntimeout = '1h'\non = [{on}]\n",
            server.site()
        )
    };
    let on = "'alert_undelivered'";
    sandbox
        .settings(&(receiver("chat", &server, &format!("'blocked', {on}")) + &receiver("other", &other, on)));
    (0..4).for_each(|_| block_one(&sandbox, "t"));
    sandbox.start();
    let mut refused = Vec::new();
    for (task, status) in (1..).zip(["400", "413", "422"]) {
        let alert = server.next(&sandbox).answer(&format!("{status} No\r\nretry-after: 600"));
        assert_eq!(alert["task"], task);
        refused.push(alert["seq"].clone());
        // Word of this second refusal goes to nobody.
        assert_eq!(other.next(&sandbox).answer("400 No")["data"]["seq"], alert["seq"]);
    }
    assert_eq!(server.next(&sandbox).answer("200 OK")["task"], 4);
    block_one(&sandbox, "t");
    assert_eq!(server.next(&sandbox).answer("200 OK")["task"], 5);
    sandbox.ok(&["stop"]);
    let recorded = sandbox.events().into_iter().filter(|event| event["data"]["receiver"] == "chat");
    assert_eq!(recorded.map(|event| event["data"]["seq"].clone()).collect::<Vec<_>>(), refused);
    for listed in sandbox.json(&["notify", "list"]).as_array().unwrap() {
        assert_eq!((&listed["pending"], &listed["undelivered"]["count"]), (&json!(0), &json!(3)), "{listed}");
    }
    assert!(sandbox.why("").contains(&"alert_undelivered".into()));
    assert_says(&sandbox.ok(&["status"]), &["`chat` has refused 3 alerts for good", "HTTP 422"]);
    keeps_the_secret(&sandbox);
}

#[test]
fn retry_after_is_waited_out_whatever_happens_to_the_daemon() {
    let (sandbox, server) = (Sandbox::new(), Server::new());
    let settings = format!("[[notify]]\nurl = '{}/'\ntimeout = '1h'", server.site());
    sandbox.settings(&settings);
    block_one(&sandbox, "t");
    sandbox.start();
    let post = server.next(&sandbox);
    let answered = Instant::now();
    post.answer("429 Slow Down\r\nretry-after: 4");
    until_failing(&sandbox);
    sandbox.settings(&format!("# edited\n{settings}"));
    sandbox.ok(&["stop"]);
    sandbox.start();
    assert_eq!(server.next(&sandbox).answer("200 OK")["task"], 1);
    assert!(answered.elapsed() >= Duration::from_millis(3990), "{:?}", answered.elapsed());
}

#[test]
fn retry_after_may_be_a_date_on_the_servers_clock_and_is_bounded() {
    let date = "date: Sun, 06 Nov 1994 08:49:37 GMT";
    for (asked, seconds) in [
        ("120", 120),
        ("90.5", 90),
        ("Sun, 06 Nov 1994 08:59:37 GMT", 600),
        ("Sunday, 06-Nov-94 08:54:37 GMT", 300),
        ("99999999999999999999999", 3600),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 3600),
        ("Sat, 05 Nov 1994 08:49:37 GMT", 1),
        ("-5", 1),
        ("soon", 1),
    ] {
        let (sandbox, server) = (Sandbox::new(), Server::new());
        sandbox.settings(&format!("[[notify]]\nurl = '{}/'\ntimeout = '1h'", server.site()));
        block_one(&sandbox, "t");
        sandbox.start();
        server.next(&sandbox).answer(&format!("503 Later\r\n{date}\r\nretry-after: {asked}"));
        let failure = &until_failing(&sandbox)["failure"];
        let [since, retry_at] =
            ["since", "retry_at"].map(|at| failure[at].as_str().unwrap().parse::<Time>().unwrap());
        assert_eq!(retry_at.since(since).millis() / 1000, seconds, "{asked}");
    }
}

#[test]
fn error_or_redirect_is_tried_again_in_order_and_never_shows_the_url() {
    let (sandbox, server, elsewhere) = (Sandbox::new(), Server::new(), Server::new());
    let site = server.site().replace("://", "://user:SECRET@");
    sandbox.settings(&format!("[[notify]]\nurl = '{site}/SECRET'\ntimeout = '1h'"));
    block_one(&sandbox, "first");
    block_one(&sandbox, "second");
    sandbox.start();
    assert_eq!(server.next(&sandbox).answer("500 Oops")["task"], 1);
    assert_eq!(until_failing(&sandbox)["failure"]["error"], "HTTP 500 Internal Server Error");
    let moved = format!("302 Found\r\nlocation: {}/SECRET", elsewhere.site());
    assert_eq!(server.next(&sandbox).answer(&moved)["task"], 1);
    let third = server.next(&sandbox);
    assert!(sandbox.ok(&["why"]).contains("HTTP 302 Found; redirects are not followed"));
    assert!(elsewhere.0.accept().is_err());
    assert!(
        sandbox
            .processes()
            .into_iter()
            .all(|pid| !drover_tests::processes::command_line(pid).contains("SECRET"))
    );
    keeps_the_secret(&sandbox);
    assert_eq!(third.answer("204 No Content")["task"], 1);
    assert_eq!(server.next(&sandbox).answer("200 OK")["task"], 2);
}

#[test]
fn server_that_never_answers_times_out_while_tasks_run() {
    let (sandbox, server) = (Sandbox::new(), Server::new());
    sandbox.settings(&format!("[[notify]]\non = ['done']\nurl = '{}/SECRET'\ntimeout = '1s'", server.site()));
    sandbox.start();
    sandbox.ok(&["wait", &sandbox.add(&["--", "true"])]);
    assert_eq!(until_failing(&sandbox)["failure"]["error"], "it passed its timeout of 1s");
    sandbox.ok(&["wait", &sandbox.add(&["--", "true"])]);
    keeps_the_secret(&sandbox);
}

#[test]
fn https_needs_a_certificate_that_the_machine_trusts() {
    let mut sandbox = Sandbox::new();
    if sandbox.program("openssl").arg("version").output().is_err() {
        return drover_tests::skip("https_needs_a_certificate_that_the_machine_trusts", "no openssl");
    }
    sh(
        &sandbox,
        "for name in server other; do
           openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=$name -keyout $name.key \
             -out $name.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE
         done",
    );
    // It prints what it is sent, and answers with its stdin.
    let (answers, mut answer) = std::io::pipe().unwrap();
    let mut openssl = sandbox.program("openssl");
    openssl.args(["s_server", "-accept", "127.0.0.1:0", "-cert", "server.pem", "-key", "server.key"]);
    let printed = std::fs::File::create(sandbox.root.join("served")).unwrap();
    let _server = Background::start(openssl.stdin(answers).stdout(printed).stderr(Stdio::null()));
    let place = sandbox.find("it listens", || {
        Some(sandbox.read("served").split_once("ACCEPT ")?.1.split_once('\n')?.0.to_owned())
    });
    sandbox.settings(&format!("[[notify]]\nurl = 'https://{place}/SECRET'\ntimeout = '1m'"));

    sandbox.env = vec![("SSL_CERT_FILE".into(), sandbox.root.join("other.pem").display().to_string())];
    let refused = sandbox.run(&["notify", "test"]);
    assert!(refused.code == 1 && refused.stdout.contains("certificate"), "{refused:?}");
    assert!(!sandbox.read("served").contains("SECRET") && !refused.stdout.contains("SECRET"));

    sandbox.env = vec![("SSL_CERT_FILE".into(), sandbox.root.join("server.pem").display().to_string())];
    let mut test = Background::drover(&sandbox, &["notify", "test"], "said");
    sandbox.until("the alert arrives", || sandbox.read("served").contains(r#""kind":"test""#));
    answer.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    assert_eq!(test.finish(&sandbox), Some(0), "{}", sandbox.read("said"));
}
