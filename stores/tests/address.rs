//! A board's URL means what it means to libpq, and its password is never shown.

use board::Code;
use drover_stores::postgres::Address;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn url_is_read_as_libpq_reads_it() {
    for (url, shown, password) in [
        ("postgres://ann:a%40b%2F#c@db.example/work", "ann@db.example:5432/work", Some("a@b/#c")),
        (" postgresql://ann@[::1]:6000\n", "ann@[::1]:6000/ann", None),
        ("postgres://ann:@a:1,b/work?sslmode=verify-full", "ann@a:1,b:5432/work", None),
        ("postgres://a/work?user=ann&password=x%26y&port=7", "ann@a:7/work", Some("x&y")),
        ("postgres://ann@a:7/work?host=/run/pg", "ann@/run/pg:7/work", None),
        ("postgres://ann@%2Frun%2Fpg/work", "ann@/run/pg:5432/work", None),
        ("postgres://ann@/work?hostaddr=127.0.0.1&sslrootcert=system", "ann@127.0.0.1:5432/work", None),
    ] {
        let address = Address::parse(url).unwrap();
        assert_eq!(address.to_string(), format!("postgres://{shown}"));
        assert_eq!(address.reveal_password().as_deref(), password);
        let filled = address.or_password(Some("other".into())).reveal_password();
        assert_eq!(filled.as_deref(), password.or(Some("other")));
    }
}

#[test]
fn url_that_cannot_be_read_says_why() {
    for (url, why) in [
        ("mysql://a/b", "does not start with postgres://"),
        ("postgres://u:a@b@h/d", "%40"),
        ("postgres://u:a/b@h/d", "%2F"),
        ("postgres://h:port/d", "invalid `port`"),
        ("postgres:///d", "names no host"),
        ("postgres://h/d?sslmod=require", "unknown option `sslmod`"),
        ("postgres://h/d?sslmode=yes", "`sslmode` must be"),
        ("postgres://h/d?sslmode=verify-ca", "needs `sslrootcert`"),
        ("postgres://h/d?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://h/d?sslcert=a", "go together"),
        ("postgres://a,b,c/d?port=1,2", "one port"),
        ("postgres://h/d?sslcrl=revoked.pem", "cannot honour `sslcrl`"),
        ("postgres://h/d?sslcrldir=revoked", "cannot honour `sslcrldir`"),
        ("postgres://h/d?requirepeer=postgres", "cannot honour `requirepeer`"),
        ("postgres://h/d?gssencmode=require", "cannot honour `gssencmode`"),
        ("postgres://h/d?service=work", "cannot honour `service`"),
        ("postgres://h/d?sslcertmode=require", "`sslcertmode` must be"),
        ("postgres://h/d?require_auth=md5,!none", "`require_auth` must list"),
        ("postgres://h/d?ssl%6Dode=verify-ca", "needs `sslrootcert`"),
    ] {
        let error = Address::parse(url).unwrap_err();
        assert_eq!(error.code, Code::InvalidSettings);
        assert!(error.message.contains(why), "{url}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Every piece of the password holds a Z, which nothing else does.
    #[test]
    fn no_piece_of_a_password_is_shown(
        password in r#"([0-9]{0,2}[@/#?&=:%,\[\] '"\\]{0,2}Z[a-zé]{0,2}){1,4}[@/#?&=:%]?"#,
        form in prop::sample::select(vec![
            "postgres://ann:{}@db/work",
            "postgres://ann:{}@db:5432/work?sslmode=require",
            "postgres://:{}@db",
            "postgres://db/work?password={}",
            "postgres://db?password={}&user=ann",
            "postgres://db?sslpassword={}&user=ann",
            "postgres://ann@db:1/work?sslmode=disable&password={}",
            "postgres://ann@db/work&password={}",
            "postgres://db/work&password={}",
            "postgres://db password={}",
            "postgres://db/work?user=ann?password={}",
            "postgres:/ann:{}@db/work",
            "host=db password={}",
        ]),
    ) {
        let shown = match Address::parse(&form.replace("{}", &password)) {
            Ok(address) => format!("{address} {address:?}"),
            Err(error) => format!("{error} {error:?}"),
        };
        prop_assert!(!shown.contains('Z'), "{shown}");
    }

    #[test]
    fn any_text_is_read_or_refused(rest in r"[a-z0-9é@/#?&=:%,\[\]]{0,24}") {
        if let Err(error) = Address::parse(&format!("postgres://{rest}")) {
            prop_assert_eq!(error.code, Code::InvalidSettings);
        }
    }
}
