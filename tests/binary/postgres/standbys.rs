//! Choosing among the URL's servers, and the other options of libpq.

use drover_tests::postgres::{PASSWORD, PgBouncer, Server, USER};

use super::connection::{assert_turned_away, home_on, write_private};
use crate::dispatch::assert_says;

fn either(first: u16, second: u16, options: &str) -> String {
    format!("postgres://{USER}:{PASSWORD}@127.0.0.1:{first},127.0.0.1:{second}/{USER}?{options}")
}

#[test]
fn standby_is_known_by_its_own_word_whatever_a_pooler_remembers() {
    let Some((one, other)) = Server::start().zip(Server::start()) else { return };
    let Some(pooler) = PgBouncer::before(&one, "pool_mode = session") else { return };
    assert_eq!(home_on(&pooler.url()).add(&["--", "true"]), "1");
    one.stop();
    std::fs::write(one.folder().join("data/standby.signal"), "").unwrap();
    one.start_again();
    let both = home_on(&either(pooler.port(), other.port(), ""));
    assert_eq!(both.add(&["--", "true"]), "1");
    assert_eq!(other.sql("SELECT count(*) FROM drover.tasks"), "1");
    assert_turned_away(&home_on(&pooler.url()), 1, "board_unavailable", "standby");

    // This one first hears from a standby, and goes on saying so.
    let Some(pooler) = PgBouncer::before(&one, "pool_mode = session") else { return };
    let home = home_on(&pooler.url());
    assert_says(&home.refused(&["list"], 1, "board_unavailable"), &["standby"]);
    assert_eq!(one.admin("SELECT pg_promote()"), "t");
    assert_eq!(home.add(&["--", "true"]), "2");
}

#[test]
fn target_session_attrs_passes_over_a_server_that_was_made_read_only() {
    let Some((fenced, primary)) = Server::start().zip(Server::start()) else { return };
    home_on(&fenced.url()).add(&["--", "true"]);
    fenced.admin(&format!("ALTER DATABASE {USER} SET default_transaction_read_only = on"));
    let home =
        |attrs| home_on(&either(fenced.port(), primary.port(), &format!("target_session_attrs={attrs}")));
    assert_eq!(home("read-write").add(&["--", "true"]), "1");
    assert_eq!(primary.sql("SELECT count(*) FROM drover.tasks"), "1");
    for attrs in ["any", "primary", "prefer-standby"] {
        assert_says(&home(attrs).refused(&["add", "--", "true"], 1, "board_unavailable"), &["read-only"]);
    }
    for attrs in ["standby", "read-only"] {
        assert_turned_away(&home(attrs), 2, "invalid_settings", "target_session_attrs");
    }
}

#[test]
fn url_with_libpqs_other_options_works_and_its_passfile_is_read() {
    let Some(server) = Server::start() else { return };
    let options = "passfile=list&keepalives=1&keepalives_count=3&client_encoding=LATIN1&gssencmode=disable&sslsni=1\
                   &fallback_application_name=x&load_balance_hosts=random&sslpassword=unused&require_auth=scram-sha-256";
    let home = home_on(&format!("{}?{options}", server.url().replace(&format!(":{PASSWORD}"), "")));
    assert_says(&home.refused(&["list"], 1, "board_unavailable"), &["asks for a password"]);
    write_private(&home, "home/list", &format!("*:*:*:{USER}:{PASSWORD}\n"));
    assert_eq!(home.show(&home.add(&["Žluťoučký", "--", "true"]))["title"], "Žluťoučký");
}
