//! What `[forge]` may say, and who gets its token.

use super::fleet::{until_why, with_forge};
use crate::delivery::{add_remote, author, with_author, work, write};
use crate::dispatch::assert_says;

#[test]
fn faulty_forge_is_refused_with_its_cause() {
    let sandbox = with_author("");
    let pr = "land = 'pr'\nremote = 'origin'\n";
    for (settings, said) in [
        (pr.into(), "needs a [forge]"),
        ("land = 'pr'\n[forge]\ntoken = 'T'".into(), "needs the `remote`"),
        ("[forge]\ntoken = 'T'".into(), "is for land = \"pr\""),
        (format!("{pr}[forge]\ntoken = 'ghp_pasted'"), "the name of a secret"),
        (format!("{pr}secrets = ['T']\n[forge]\ntoken = 'T'"), "which no worker gets"),
        (format!("{pr}[forge]\ntoken = 'T'\npoll = 0"), "`poll` must be from"),
        (format!("{pr}[forge]\ntoken = 'T'\nrepository = '../x'"), "OWNER/NAME"),
        (format!("{pr}[forge]\ntoken = 'T'\nissues = 'a,b'"), "one label"),
        (format!("{pr}[forge]\ntoken = 'T'\nkind = 'gitlab'"), "gitea"),
        (format!("{pr}[forge]\ntoken = 'T'\nurl = 'https://me:ghp_pasted@localhost'"), "with no login"),
    ] {
        author(&sandbox, &settings);
        let why = sandbox.ok(&["why"]);
        assert_says(&why, &["profiles/author.toml", said]);
        assert!(!why.contains("ghp_pasted"), "{why}");
    }
}

#[test]
fn no_other_profile_can_give_its_workers_the_token() {
    let sandbox = with_author("");
    add_remote(&sandbox);
    with_forge(&sandbox, "the-forges-token", "", "");
    sandbox.worker("passes", "echo \"[$FORGE_TOKEN]\" > ~/passed", "pass_env = ['FORGE_TOKEN']");
    sandbox.worker("lists", "true", "secrets = ['FORGE_TOKEN']");
    let [_, held] = ["passes", "lists"].map(|profile| sandbox.add(&["Look", "--profile", profile]));
    sandbox.start();
    assert_eq!(sandbox.until_written("passed"), "[]");
    until_why(&sandbox, &[&held], "is a forge's token, which no worker gets");
    until_why(&sandbox, &[], "the remote's URL names no forge; give `url` and `repository`");
}

#[test]
fn task_cannot_be_sent_to_a_forge_that_its_profile_lacks() {
    let sandbox = with_author("");
    let task = write(&sandbox, "echo new > new", "", &[]);
    work(&sandbox);
    assert_says(
        &sandbox.refused(&["land", &task, "--method", "pr"], 2, "invalid_input"),
        &["has no [forge]"],
    );
}
