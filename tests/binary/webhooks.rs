//! Alerts to URLs, against servers of the test's own on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use drover_tests::Sandbox;
use serde_json::Value;

use crate::alerts::{block_one, until_failing};
use crate::onlooker::{Background, sh};

struct Server(TcpListener);

struct Post {
    head: String,
    body: Value,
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
        let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
        Post { head, body, connection }
    }
}

impl Post {
    /// Like many an error page, the answer repeats the path.
    fn answer(mut self, status: &str) -> Value {
        write!(self.connection, "HTTP/1.1 {status}\r\ncontent-length: 7\r\n\r\n/SECRET").unwrap();
        self.body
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
    assert_eq!(
        alert["text"],
        "task 1 (&lt;!channel&gt; &amp; &lt;@\u{200b}U1&gt; @\u{200b}here): the task needs a decision: \
         a decision is needed (by operator)\nnext: drover unblock 1"
    );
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
