//! Each `sslmode`, against servers with and without TLS.

use drover_tests::Sandbox;
use drover_tests::postgres::{PASSWORD, Server, USER};

use super::connection::home_on;
use crate::onlooker::{Background, can_unshare};

const ONLY_TLS: &str = "hostssl all all 127.0.0.1/32 scram-sha-256\n";

/// Two authorities, `ours` and `theirs`, and certificates from ours for `localhost` and the user `drover`.
fn certificates() -> Option<Sandbox> {
    let sandbox = Sandbox::with_own_board();
    if sandbox.program("openssl").arg("version").output().is_err() {
        drover_tests::skip(std::thread::current().name().unwrap_or("a test of TLS"), "no openssl");
        return None;
    }
    let script = r#"
        issue() {
            name=$1; shift
            openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=$name \
                -keyout $name.key -out $name.pem -addext subjectAltName=DNS:localhost "$@"
        }
        issue ours; issue theirs
        for leaf in localhost drover; do
            issue $leaf -CA ours.pem -CAkey ours.key -addext basicConstraints=CA:FALSE
        done"#;
    let made = sandbox.program("sh").args(["-ec", script]).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    Some(sandbox)
}

fn serving(files: &Sandbox, name: &str, rules: &str) -> Option<Server> {
    let (certificate, key) = (files.read(format!("{name}.pem")), files.read(format!("{name}.key")));
    let builder = Server::builder().tls(certificate, key).file("pg_hba.conf", rules);
    builder.file("ours.pem", files.read("ours.pem")).setting("ssl_ca_file", "ours.pem").start()
}

/// Each case is a host, the URL's options, and a piece of the error, or nothing if it gets in.
#[track_caller]
fn assert_outcomes(server: &Server, files: &Sandbox, cases: &[(&str, &str, &str)]) {
    for (host, options, error) in cases {
        let url = format!("{}?hostaddr=127.0.0.1&{options}", server.url().replace("127.0.0.1", host));
        let sandbox = home_on(&url);
        // The paths in the URL start at the home, which is not the working folder.
        for name in ["ours.pem", "theirs.pem", "drover.pem", "drover.key"] {
            sandbox.write(sandbox.home.join(name), files.read(name));
        }
        let trusted = files.root.join("ours.pem");
        let outcome = sandbox.command(&["list"]).env("SSL_CERT_FILE", trusted).output().unwrap();
        let said = String::from_utf8_lossy(&outcome.stderr);
        assert!(outcome.status.success() == error.is_empty() && said.contains(error), "{url}: {said}");
    }
}

#[test]
fn each_sslmode_checks_what_it_promises() {
    let Some(files) = certificates() else { return };
    let Some(server) = serving(&files, "localhost", ONLY_TLS) else { return };
    let (untrusted, misnamed) = ("not signed by a trusted authority", "not for that host");
    let cases = [
        ("127.0.0.1", "sslmode=disable", "no encryption"),
        ("127.0.0.1", "", ""),
        ("127.0.0.1", "sslmode=allow", ""),
        ("127.0.0.1", "sslmode=prefer", ""),
        ("127.0.0.1", "sslmode=require&channel_binding=require", ""),
        ("127.0.0.1", "sslmode=require&sslrootcert=ours.pem", ""),
        ("localhost", "sslmode=require&sslrootcert=theirs.pem", untrusted),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=ours.pem", ""),
        ("localhost", "sslmode=verify-ca&sslrootcert=theirs.pem", untrusted),
        ("localhost", "sslmode=verify-full&sslrootcert=ours.pem", ""),
        ("localhost", "sslmode=verify-full&sslrootcert=theirs.pem", untrusted),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ours.pem", misnamed),
        ("localhost", "sslmode=verify-full", ""),
        ("localhost", "sslrootcert=system", ""),
        ("127.0.0.1", "sslrootcert=system", misnamed),
        ("localhost", "sslmode=verify-full&sslrootcert=absent.pem", "absent.pem, cannot be used"),
        ("localhost", "sslmode=verify-full&sslrootcert=drover.key", "holds no certificate"),
    ];
    assert_outcomes(&server, &files, &cases);
}

#[test]
fn only_the_weak_sslmodes_do_without_tls() {
    let Some((files, server)) = certificates().zip(Server::start()) else { return };
    let cases = [
        ("localhost", "sslmode=disable", ""),
        ("localhost", "sslmode=allow", ""),
        ("localhost", "sslmode=prefer", ""),
        ("localhost", "sslmode=require", "does not offer TLS"),
        ("localhost", "sslmode=verify-ca&sslrootcert=ours.pem", "does not offer TLS"),
        ("localhost", "sslmode=verify-full", "does not offer TLS"),
    ];
    assert_outcomes(&server, &files, &cases);
    let Some(server) = serving(&files, "localhost", &ONLY_TLS.replace("ssl", "nossl")) else { return };
    assert_outcomes(
        &server,
        &files,
        &[("localhost", "", ""), ("localhost", "sslmode=require", "pg_hba.conf")],
    );
}

#[test]
fn self_signed_certificate_is_trusted_only_if_it_is_the_root() {
    let Some(files) = certificates() else { return };
    let Some(server) = serving(&files, "theirs", ONLY_TLS) else { return };
    let cases = [
        ("localhost", "sslmode=verify-full&sslrootcert=theirs.pem", ""),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=theirs.pem", "not for that host"),
        ("localhost", "sslmode=verify-full&sslrootcert=ours.pem", "not signed by a trusted authority"),
        ("localhost", "sslmode=verify-full", "not signed by a trusted authority"),
    ];
    assert_outcomes(&server, &files, &cases);
}

#[test]
fn certificate_that_fails_its_check_never_leads_to_a_plain_connection() {
    let Some(files) = certificates() else { return };
    let Some(server) = serving(&files, "localhost", &ONLY_TLS.replace("ssl", "")) else { return };
    let untrusted = "not signed by a trusted authority";
    let cases = [
        ("localhost", "sslrootcert=theirs.pem", untrusted),
        ("localhost", "sslmode=prefer&sslrootcert=theirs.pem", untrusted),
        ("localhost", "sslmode=allow&sslrootcert=theirs.pem", untrusted),
        ("localhost", "sslrootcert=ours.pem&ssl_min_protocol_version=TLSv1.3", ""),
    ];
    assert_outcomes(&server, &files, &cases);
}

#[test]
fn require_auth_is_honoured_with_and_without_tls() {
    let Some(files) = certificates() else { return };
    let Some(server) = serving(&files, "localhost", "host all all 127.0.0.1/32 password\n") else { return };
    let refused = "in clear, which `require_auth` does not allow";
    let cases = [
        ("localhost", "", ""),
        ("localhost", "require_auth=md5,password", ""),
        ("localhost", "require_auth=scram-sha-256", refused),
        ("localhost", "require_auth=!password&sslmode=disable", refused),
    ];
    assert_outcomes(&server, &files, &cases);
}

/// As `assert_outcomes`, from a network namespace of its own in which the server is at an address that is not loopback.
/// The namespace has no way out but a Unix socket.
#[track_caller]
fn assert_remote_outcomes(server: &Server, files: &Sandbox, cases: &[(&str, &str)]) {
    const NETWORK: &str = "PATH=$PATH:/usr/sbin; ip link set lo up; ip address add 192.0.2.1/32 dev lo";
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    if !can_unshare(files, &test, "-Urn", &format!("{NETWORK} && socat -V")) {
        return;
    }
    let relay = files.root.join(format!("relay-{}", server.port()));
    let ends = [format!("UNIX-LISTEN:{},fork", relay.display()), format!("TCP:127.0.0.1:{}", server.port())];
    let _relay = Background::start(files.program("socat").args(ends));
    files.until("the relay listens", || relay.exists());
    let script = format!(
        "{NETWORK}; socat TCP-LISTEN:5432,bind=192.0.2.1,fork UNIX:{} >/dev/null 2>&1 &
        trap \"kill $!\" EXIT; until ss -Hltn | grep -q 5432; do sleep 0.01; done; \"$0\" list",
        relay.display()
    );
    for (options, error) in cases {
        let home =
            home_on(&format!("postgres://{USER}:{PASSWORD}@localhost/{USER}?hostaddr=192.0.2.1&{options}"));
        for name in ["ours.pem", "theirs.pem"] {
            home.write(home.home.join(name), files.read(name));
        }
        let outcome =
            home.program("unshare").args(["-Urn", "sh", "-ec", &script]).arg(&home.binary).output().unwrap();
        let said = String::from_utf8_lossy(&outcome.stderr);
        assert!(outcome.status.success() == error.is_empty() && said.contains(error), "{options}: {said}");
    }
}

#[test]
fn server_on_another_machine_must_speak_tls_unless_the_url_says_otherwise() {
    let Some((files, server)) = certificates().zip(Server::start()) else { return };
    let cases = [
        ("", "sslmode=disable"),
        ("sslrootcert=ours.pem", "sslmode=disable"),
        ("sslmode=disable", ""),
        ("sslmode=prefer", ""),
    ];
    assert_remote_outcomes(&server, &files, &cases);
    // It offers TLS, and then takes only logins without.
    let Some(server) = serving(&files, "localhost", &ONLY_TLS.replace("ssl", "nossl")) else { return };
    assert_remote_outcomes(&server, &files, &[("", "pg_hba.conf")]);
}

#[test]
fn unchecked_server_on_another_machine_is_logged_in_to_only_by_scram() {
    let Some(files) = certificates() else { return };
    for (method, error) in
        [("scram-sha-256", ""), ("password", "in clear"), ("md5", "MD5"), ("trust", "no password")]
    {
        let Some(server) = serving(&files, "localhost", &format!("hostssl all all 127.0.0.1/32 {method}\n"))
        else {
            return;
        };
        if method == "md5" {
            server.sql(&format!("SET password_encryption = md5; ALTER ROLE {USER} PASSWORD '{PASSWORD}'"));
        }
        let cases = [
            ("", error),
            ("sslrootcert=ours.pem", ""),
            ("sslrootcert=theirs.pem", "not signed by a trusted authority"),
            ("sslmode=require", ""),
        ];
        assert_remote_outcomes(&server, &files, &cases);
    }
}

#[test]
fn client_certificate_logs_in() {
    let Some(files) = certificates() else { return };
    let Some(server) = serving(&files, "localhost", "hostssl all all 127.0.0.1/32 cert\n") else { return };
    let cases = [
        ("localhost", "sslmode=require&sslcert=drover.pem&sslkey=drover.key", ""),
        ("localhost", "sslmode=require", "requires a valid client certificate"),
    ];
    assert_outcomes(&server, &files, &cases);
}
