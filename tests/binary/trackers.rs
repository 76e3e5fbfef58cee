//! Files whose columns are another program's. The manual's recipes cover the usual exports.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{fields, get, refused};
use crate::dispatch::each;

const EXPORT: &str = "Name;Ref;State;Rank;Tag;Tag;Priority\nOne;K-1;Open;Urgent;a;b;#REF!\nTwo;K-2;Shut;Low;;;\nThree;K-3;new;No priority;;c;\n";

#[test]
fn mapped_columns_are_read_repeated_ones_joined_and_the_rest_ignored() {
    let sandbox = Sandbox::new();
    sandbox.write("export.csv", EXPORT);
    let line = "add --from export.csv --map title=name --map key=Ref --map priority=Rank --map labels=Tag --where State=Open --where state=New";
    let tasks = get(&sandbox, line);
    assert_eq!(fields(&tasks[0], "title priority labels"), json!(["One", 2, ["a", "b"]]));
    assert_eq!(fields(&tasks[1], "title priority labels"), json!(["Three", 0, ["c"]]));
    assert_eq!(each(&get(&sandbox, line), "id"), json!([1, 2]));

    sandbox.write("plain.csv", "title,Labels,Labels,Done\nFour,a,b,no\nFive,,,yes\n");
    assert_eq!(each(&get(&sandbox, "add --from plain.csv --where Done=no"), "labels"), json!([["a", "b"]]));
    sandbox.write("rows.jsonl", r#"{"n": "Six", "tags": ["x, y"], "p": "High"} {"n": "Seven", "p": null}"#);
    let tasks = get(&sandbox, "add --from rows.jsonl --map title=n --map labels=tags --map priority=p");
    assert_eq!(fields(&tasks[0], "title labels priority"), json!(["Six", ["x, y"], 1]));
}

#[test]
fn mapping_that_does_not_fit_its_file_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("export.csv", EXPORT);
    sandbox.write("short.csv", "Name,State\nOne\n");
    sandbox.write("board.json", r#"{"name": "Board", "cards": [{"name": "Card"}]}"#);
    sandbox.write("beads.jsonl", r#"{"title": "Urgent", "priority": 0, "issue_type": "task"}"#);
    for (options, part) in [
        ("export.csv", "--map"),
        ("board.json", "--map"),
        ("export.csv --map title=Nmae", "did you mean `Name`"),
        ("export.csv --map title=Name --where State=Todo", "`State=Open`, `State=Shut`"),
        ("export.csv --map title=Tag", "row 2: column `Tag`: another column gives `title` too"),
        ("short.csv --map title=Name --where State=Open", "row 2: it has 1 cell"),
        ("board.json --map title=name", "jq '.cards'"),
        ("beads.jsonl --map title=title --map priority=priority", "0 is the most urgent"),
    ] {
        refused(&sandbox, &format!("add --from {options}"), 2, "invalid_input", &[part]);
    }
}
