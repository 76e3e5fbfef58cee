//! A confined run reaches only the hosts of its rules.

use drover_tests::site::Site;
use drover_tests::{Port, Sandbox};
use serde_json::json;

use super::world::*;
use crate::delivery::told;
use crate::dispatch::assert_says;
use crate::onlooker::{Background, can_unshare};
use crate::repository::last_run;

fn site(sandbox: &Sandbox) -> Site {
    Site::serve(sandbox.write("site/page", "hello\n").with_file_name(""))
}

#[test]
fn run_has_its_own_loopback_and_only_the_forwarded_ports_of_the_machines() {
    let Some(sandbox) = with_boxed("", "") else { return };
    let (named, other, own) = (site(&sandbox), site(&sandbox), Port::reserve());
    boxed(&sandbox, SCRATCH, &format!("network = ['localhost:{}', '*']", named.port));
    let (named_port, other_port, own) = (named.port, other.port, own.number);
    let allowed = [
        format!("curl -f localhost:{named_port}/page"),
        format!("curl -f 127.0.0.1:{named_port}/page"),
        format!(
            "socat TCP-LISTEN:{own},bind=127.0.0.1 SYSTEM:'echo mine' & socat -u TCP:127.0.0.1:{own},retry=500,interval=0.1 - | grep mine"
        ),
    ];
    let refused = ["", "--noproxy ''", "--noproxy '' -p"]
        .map(|how| format!("curl -f {how} 127.0.0.1:{other_port}/page"));
    assert_only(&sandbox, &allowed.each_ref().map(String::as_str), &refused.each_ref().map(String::as_str));
    assert_eq!((named.requests().len(), other.requests().len()), (2, 0));
}

#[test]
fn name_that_leads_to_a_local_address_needs_an_exact_entry() {
    let Some(sandbox) = with_boxed(SCRATCH, "network = ['exact.test', '*.wild.test', '*']") else { return };
    sandbox.write("hosts", "127.0.0.1 localhost exact.test a.wild.test any.test\n");
    let hosts = "mount --bind hosts /etc/hosts";
    if !can_unshare(&sandbox, "name_that_leads_to_a_local_address_needs_an_exact_entry", "-rm", hosts) {
        return;
    }
    let site = site(&sandbox);
    let _daemon = Background::start(
        sandbox
            .program("unshare")
            .args(["-rm", "sh", "-ec", &format!("{hosts}; exec $0 daemon 2>/dev/null")])
            .arg(&sandbox.binary),
    );
    let port = site.port;
    let script = format!(
        "curl -s exact.test:{port}/page; curl -sp exact.test:{port}/page; curl -s a.wild.test:{port}/page any.test:{port}/page | cut -d, -f1"
    );
    let refusal = |host| format!("drover's sandbox: {host}:{port} leads to a private or local address");
    assert_eq!(
        summary(&sandbox, &add(&sandbox, &script, &[])),
        format!("hello\nhello\n{}\n{}", refusal("a.wild.test"), refusal("any.test"))
    );
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn daemons_own_proxy_carries_what_is_allowed_and_its_password_stays_outside() {
    let Some(mut sandbox) = with_boxed(SCRATCH, "network = ['api.test', '*.wild.test', 'ported.test:8443']")
    else {
        return;
    };
    let proxy = site(&sandbox);
    let url = format!("http://me:DECOY@127.0.0.1:{}", proxy.port);
    sandbox.env.extend(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name.into(), url.clone())));
    let allowed = ["curl -f api.test/page", "curl -fp A.b.wild.test./page", "curl -fp ported.test:8443/page"];
    let refused = [
        "curl -f wild.test/page",
        "curl -f notwild.test/page",
        "curl -fp api.test.invalid/page",
        "curl -fp ported.test/page",
        "cat /proc/*/environ | grep -a 'DEC[O]Y'",
    ];
    assert_only(&sandbox, &allowed, &refused);
    let asked: Vec<String> =
        proxy.requests().into_iter().filter(|head| head.contains("Basic bWU6REVDT1k=")).collect();
    let targets: Vec<&str> = asked.iter().filter_map(|head| head.split(' ').nth(1)).collect();
    assert_eq!(targets, ["http://api.test:80/page", "a.b.wild.test:80", "ported.test:8443"]);
}

#[cfg(target_os = "linux")]
#[test]
fn machines_unix_sockets_are_out_of_reach() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let name = sandbox.root.file_name().unwrap().to_str().unwrap();
    let _decoys = [
        UnixListener::bind(sandbox.root.join("agent.sock")),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()),
    ]
    .map(Result::unwrap);
    let attempts = [
        "socat -u /dev/null UNIX-CONNECT:$HOME/agent.sock",
        &format!("socat -u /dev/null ABSTRACT-CONNECT:{name}"),
    ];
    attempts.iter().for_each(|attempt| _ = crate::repository::sh(&sandbox, attempt));
    assert_only(&sandbox, &[], &attempts);
}

#[test]
fn refusal_says_why_and_is_told_once_with_the_line_to_add() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let script = "curl -s http://no.invalid/ > ~/shared/reply; curl -s https://no.invalid/; curl -s https://other.invalid:8443/; await go";
    let task = add(&sandbox, script, &[]);
    sandbox.start();
    sandbox.until("both are told", || told(&sandbox, "network_denied").len() == 2);
    let line = "add \"no.invalid\" to `network` under [sandbox] in profiles/boxed.toml";
    for said in [
        sandbox.read("shared/reply"),
        sandbox.ok(&["show", &task]),
        sandbox.ok(&["why", &task]),
        sandbox.ok(&["inbox"]),
    ] {
        assert_says(&said, &[line]);
    }
    sandbox.write("shared/go", "");
    summary(&sandbox, &task);
    assert_eq!(
        last_run(&sandbox, &task)["network_denied"],
        json!([{ "host": "no.invalid", "profile": "boxed" }, { "host": "other.invalid:8443", "profile": "boxed" }])
    );
    output_of(&sandbox, script);
    assert_eq!(
        (told(&sandbox, "network_denied").len(), sandbox.ok(&["inbox"]).matches(line).count()),
        (4, 1)
    );
}
