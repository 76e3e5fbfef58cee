//! Reading remotes' URLs, and making text safe to post.

use drover_forge::{Address, posts};
use profiles::ForgeKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn remote_names_its_forge_and_repository() {
    for (remote, url) in [
        ("https://github.com/acme/app.git", "https://github.com"),
        ("https://me:p%40ss@GitHub.com/acme/app/", "https://github.com"),
        ("git@github.com:acme/app.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/acme/app.git", "https://github.com"),
        ("ssh://git@git.example.com:2222/acme/app", "https://git.example.com"),
        ("ssh://git@[::1]/acme/app", "https://[::1]"),
        ("http://127.0.0.1:3000/code/acme/app.git", "http://127.0.0.1:3000/code"),
    ] {
        assert_eq!(
            Address::in_remote(remote),
            Some(Address { url: url.into(), repository: "acme/app".into() })
        );
    }
    for remote in
        ["/srv/acme/app.git", "../a:b/acme/app", "file:///acme/app", "https://host/app", "host:a/.."]
    {
        assert_eq!(Address::in_remote(remote), None, "{remote}");
    }
}

#[test]
fn api_is_where_each_kind_of_forge_has_it() {
    let api = |url: &str, kind| Address { url: url.into(), repository: "a/b".into() }.api(kind);
    assert_eq!(api("https://github.com", ForgeKind::GitHub), "https://api.github.com");
    assert_eq!(api("https://api.github.com", ForgeKind::GitHub), "https://api.github.com");
    assert_eq!(api("https://acme.ghe.com", ForgeKind::GitHub), "https://api.acme.ghe.com");
    assert_eq!(api("https://git.example.com", ForgeKind::GitHub), "https://git.example.com/api/v3");
    assert_eq!(api("https://example.com/git", ForgeKind::Gitea), "https://example.com/git/api/v1");
}

#[test]
fn only_mentions_and_references_are_touched() {
    let shown = |text| posts::inert(text).replace('\u{2060}', "^");
    assert_eq!(
        shown("@ann, (@a/b) fixes #1, a/b#2, !3, GH-4, x/issues/5"),
        "@^ann, (@^a/b) fixes #^1, a/b#^2, !^3, GH-^4, x/issues/^5"
    );
    assert_eq!(shown("ann@example.com #[test] # 1 @ é"), "ann@example.com #[test] # 1 @ é");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn login_never_reaches_the_address(login in "[a-z]{1,5}:SECRET[a-z@%]{0,5}", scheme in "https?|ssh", rest in "[a-z:/.]{0,20}") {
        let found = Address::in_remote(&format!("{scheme}://{login}@{rest}"));
        let shown = format!("{found:?}").to_uppercase();
        prop_assert!(!shown.contains("SECRET"));
    }

    #[test]
    fn any_remote_gives_a_plain_repository_or_none(remote in "(https://|ssh://|git@)?[a-c@:/.é ?#]{0,24}") {
        prop_assert!(Address::in_remote(&remote).is_none_or(|found| profiles::is_a_repository(&found.repository)));
    }

    #[test]
    fn inert_text_looks_the_same_and_refers_to_nothing(given in "([@#!1aé ]|GH-|/issues/){0,20}") {
        let safe = posts::inert(&given);
        prop_assert_eq!(safe.replace('\u{2060}', ""), given);
        prop_assert_eq!(&posts::inert(&safe), &safe);
        prop_assert!(!safe.starts_with("@a"));
        for acted_on in ["#1", "!1", "GH-1", "/issues/1", " @a", "é@a", "@@a"] {
            prop_assert!(!safe.contains(acted_on));
        }
    }

    #[test]
    fn quoted_text_cannot_leave_its_fence(given in "[`a\n\r ]{0,30}") {
        let block = posts::quoted(&given);
        let fence = block.lines().last().unwrap();
        prop_assert_eq!(block.matches(fence).count(), 2);
    }
}
