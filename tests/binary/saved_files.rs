//! Files as people and spreadsheets save them give the same tasks as clean ones, or are refused by their row.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::add::{LINES, TOML, assert_reads, assert_refuses};
use crate::dispatch::{assert_says, each};

const CSV: &str = "name,title,command,after,labels,priority\n,Café,\"[\"\"echo\"\",\"\"hi\"\"]\",b,x,\nb,Second,echo b,,,5\n";

fn windows_1252(text: &str) -> Vec<u8> {
    text.chars().map(|c| if c == '€' { 0x80 } else { u8::try_from(c).unwrap() }).collect()
}

/// The tasks of a file.
#[track_caller]
fn tasks(sandbox: &Sandbox, content: &str) -> Value {
    sandbox.write("plan", content);
    sandbox.json(&["add", "--from", "plan"])
}

#[test]
fn csv_gives_the_same_tasks_however_it_was_saved() {
    let parted_by =
        |separator: &str| CSV.replace(',', separator).replace(&format!("\"\"{separator}\"\""), "\"\",\"\"");
    for name in ["plan.csv", "plan.txt", "plan", "-"] {
        assert_reads(name, CSV);
    }
    for variant in [
        parted_by(";"),
        parted_by("\t"),
        parted_by("; "),
        format!("sep=|\n{}", parted_by("|")),
        CSV.replace('\n', "\r\n"),
        CSV.replace('\n', "\r"),
        CSV.replace('\n', ",,\n"),
        CSV.replace('\n', "\n\n,,,,,\n"),
        CSV.replace("name,title,command", " Name ,TITLE,Sh").replace(",5", ",5.0"),
        format!("Plan for week 3,,,,,\nExported:,today,,,,\n\n{CSV}"),
        format!("Jobs, by Ann\n{}", parted_by(";")),
        format!("\u{feff}{}", CSV.trim_end()),
    ] {
        assert_reads("plan", variant);
    }
    assert_reads(
        "plan",
        format!("\u{feff}{}", parted_by("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
}

#[test]
fn json_may_be_wrapped_and_may_spell_whole_numbers_with_a_point() {
    assert_reads("plan", format!(r#"{{"tasks": [{}]}}"#, LINES.replacen('\n', ",", 1)));
    assert_reads("plan", LINES.replace(":5", ":5.0"));
    assert_refuses(&LINES.replace(":5", ":5.5"), 2, "invalid_input", &["line 2", "priority", "5.5"]);
}

#[test]
fn toml_is_not_cut_at_a_header_inside_a_string() {
    let read = tasks(
        &Sandbox::new(),
        "[[task]]\nbody = '''\n[[task]]\nx'''\n[task.env]\nA = '1'\n  [[task]]\ntitle = 'b'\n",
    );
    assert_eq!(each(&read, "body"), json!(["[[task]]\nx", ""]));
    assert_eq!(read[0]["env"], json!({"A": "1"}));
    assert_refuses(&format!("{TOML}\n[[task]]\ntitle = ' '"), 2, "invalid_input", &["line 13", "title"]);
}

#[test]
fn every_command_that_reads_text_takes_its_encoding_and_guesses_none() {
    let sandbox = Sandbox::new();
    sandbox.worker("asker", "drover ask --no-wait which", "");
    sandbox.add(&["asks", "--profile", "asker"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.add(&["held", "--hold"]);
    sandbox.ok(&["--as", "ann", "open", "by hand"]);
    // In Windows-1252 these bytes would pass for `èísel`.
    let saved =
        |around: &str| around.split('@').map(str::as_bytes).collect::<Vec<_>>().join(&b"\xe8\xedsel"[..]);
    for (command, around, line) in [
        ("add --from -", "title\rplain\r@", 3),
        ("add --from -", "{\"title\":\n\"@\"}", 2),
        ("add --from -", "[[task]]\r\ntitle = '@'", 2),
        ("add --body-file -", "@", 1),
        ("edit 2 --body-file -", "@", 1),
        ("schedule add a --every 1h --from -", "title\n@", 2),
        ("schedule add b --every 1h --body-file -", "@", 1),
        ("schedule import -", "0 0 1 1 * echo @", 1),
        ("comment 2 -", "@", 1),
        ("answer 1 -", "@", 1),
        ("complete 2 -", "@", 1),
        ("--as ann submit -", "@", 1),
    ] {
        let command: Vec<&str> = ["--json"].into_iter().chain(command.split(' ')).collect();
        let refused = sandbox.feed(&command, &saved(around));
        assert_eq!(refused.code, 2, "{command:?}: {refused:?}");
        assert_says(&refused.stderr, &[&format!("stdin: line {line}:"), "--encoding"]);
        let read = sandbox.feed(&[&command[..], &["--encoding", "cp1250"]].concat(), &saved(around));
        assert_eq!(read.code, 0, "{command:?}: {read:?}");
        let told = sandbox.events().into_iter().rev().take(3).map(|event| event.to_string());
        assert_says(&told.chain([read.stdout]).collect::<String>(), &["čísel"]);
    }
}

#[test]
fn byte_order_mark_wins_over_the_option_and_an_unknown_name_is_refused() {
    let sandbox = Sandbox::new();
    let title = |content: &[u8], encoding: &str| {
        sandbox.write("plan", content);
        sandbox.json(&["add", "--from", "plan", "--encoding", encoding])[0]["title"].clone()
    };
    assert_eq!(title("\u{feff}title\nCafé".as_bytes(), "koi8-r"), "Café");
    assert_eq!(title(&windows_1252("title\n5 €"), "latin1"), "5 €");
    assert_eq!(title(b"t\0i\0t\0l\0e\0\n\0\xe9\0", "UTF-16LE"), "é");
    assert_eq!(title(b"title\n\x95\x5c", "shift_jis"), "表");
    sandbox.write("plan", b"title\n\x95");
    let add = |encoding| ["add", "--from", "plan", "--encoding", encoding];
    assert_says(&sandbox.refused(&add("shift_jis"), 2, "invalid_input"), &["line 2", "not Shift_JIS"]);
    assert_says(&sandbox.refused(&add("ansi"), 2, "usage"), &["`ansi`", "windows-1252"]);
}

#[test]
fn settings_in_a_code_page_are_refused_by_their_line() {
    for (file, text) in
        [("profiles/p.toml", "command = 'true'\r\ndescription = 'Café'"), ("drover.toml", "\n# Größe")]
    {
        let sandbox = Sandbox::new();
        sandbox.write(sandbox.home.join(file), windows_1252(text));
        let said = sandbox.refused(&["profiles", "--check"], 2, "invalid_settings");
        assert_says(&said, &[file, "line 2", "save it as UTF-8"]);
        assert!(!said.contains("--encoding"), "{said}");
    }
}

#[test]
fn damaged_or_foreign_text_is_refused_and_not_garbled() {
    let sandbox = Sandbox::new();
    for (content, cause) in [
        (&b"title\nCaf\xc3\xa9\nTh\xc3\n"[..], "line 3: the text is not UTF-8"),
        (b"\xef\xbb\xbftitle\nCaf\xe9\n", "line 2: the text is damaged"),
        (b"title\n\xcf\xf0\xee\xe2\xe5\xf0\xe8\xf2\xfc \xee\xf2\xf7\xb8\xf2\n", "save it as UTF-8"),
        (b"t\0i\0t\0l\0e\0\n\0", "--encoding utf-16le"),
        (b"PK\x03\x04\x14\0\0\0", "workbook as CSV"),
    ] {
        sandbox.write("plan", content);
        assert_says(&sandbox.refused(&["add", "--from", "plan"], 2, "invalid_input"), &[cause]);
    }
}

#[test]
fn pasted_look_alike_in_a_profile_is_named() {
    let sandbox = Sandbox::new();
    for (line, cause) in [("command =\u{a0}'true'", "no-break space"), ("command = “true”", "curly quote")]
    {
        sandbox.profile("p", line);
        assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &["line 1", cause]);
    }
}

#[test]
fn each_kind_of_cell_has_its_value() {
    let sandbox = Sandbox::new();
    sandbox.add(&["first"]);
    for (column, cell, field, value) in [
        ("labels", "a, b;c\nd", "labels", json!(["a", "b", "c", "d"])),
        ("labels", r#"["a, b", "c"]"#, "labels", json!(["a, b", "c"])),
        ("labels", "[wip]", "labels", json!(["[wip]"])),
        ("needs", "gpu; big", "needs", json!(["big", "gpu"])),
        ("after", "1.0", "after", json!([1])),
        ("after", "[1]", "after", json!([1])),
        ("command", "cd /\r\npwd", "command", json!(["/bin/sh", "-c", "cd /\npwd"])),
        ("command", r#"[ "$A" ]"#, "command", json!(["/bin/sh", "-c", r#"[ "$A" ]"#])),
        ("env", "A=1; B=two words\nC=", "env", json!({"A": "1", "B": "two words", "C": ""})),
        ("env", r#"{"A": "x; y"}"#, "env", json!({"A": "x; y"})),
        ("hold", "TRUE", "state", json!("blocked")),
        ("hold", "No", "state", json!("ready")),
        ("own", "yes", "owner", json!("operator")),
        ("priority", "-3,00", "priority", json!(-3)),
        ("timeout", "1:30:00", "timeout", json!("1h30m")),
        ("body", "  a\n  b", "body", json!("  a\n  b")),
    ] {
        let read = tasks(&sandbox, &format!("title,{column}\nt,\"{}\"\n", cell.replace('"', "\"\"")));
        assert_eq!(read[0][field], value, "{column}: {cell}");
    }
    let files = tasks(&sandbox, "title,files\nt,a.rs; b.rs")[0]["files"].clone();
    assert_eq!(files, sandbox.json(&["add", "t", "--file", "a.rs", "--file", "b.rs"])["files"]);
}

#[test]
fn doubtful_row_is_refused_by_its_number_in_the_sheet() {
    let top = "sep=,\r\nPlan\r\n\r\ntitle,command,priority,env,\r\n\"two\r\nlines\",true,,,\r\n\r\n";
    for (row, cause) in [
        ("t,echo a,b,,,", "it has 6 cells, and the header has 5"),
        ("t,true", "it has 2 cells"),
        ("t,true,,\"A=1\nu,true,,", "never closed"),
        ("t,\"echo a,,\nu,\"echo b\",,", "never closed"),
        ("t,\"$HOME/x\" -v,,", "double each quote"),
        ("t, \"echo a, b\",,", "space before the quote"),
        ("t,true,,,stray", "column 5, which has no name"),
        ("t,true,1.000,,", "column `priority`: `1.000` could be"),
        ("t,true,1.5,,", "not a whole number"),
        ("t,#NAME?,,,", "formula"),
        ("t,\"['a', 'b']\",,,", "JSON"),
        ("t,true,,A=1 B=2,", "put `;` between"),
        ("t,true,,DROVER_RUN=1,", "DROVER_"),
        ("Total,,7,,", "total"),
    ] {
        assert_refuses(&format!("{top}{row}"), 2, "invalid_input", &["plan: row 6: ", cause]);
    }
    for (content, cause) in [
        (
            "title,priorty\nt,1",
            "row 1: unknown column `priorty`; rename or delete it (did you mean `priority`?)",
        ),
        ("titel,comand\nt,true", "did you mean `title`"),
        ("title;sh;Command\nt;a;b", "row 1: column `Command` repeats `sh`"),
        ("a,true\ntitle,command\nz,true", "row 1: this looks like a task"),
        ("title,hold\nt,maybe", "row 2: column `hold`"),
        ("title,command\n", "no tasks"),
    ] {
        assert_refuses(content, 2, "invalid_input", &[cause]);
    }
}

/// A task at each time, in each of the four formats.
fn in_every_format(times: &[&str]) -> [String; 4] {
    let objects: Vec<Value> = times.iter().map(|at| json!({"title": "t", "at": at})).collect();
    [
        times.iter().fold("title;at\n".to_owned(), |text, at| text + "t;" + at + "\n"),
        objects.iter().map(|object| format!("{object}\n")).collect(),
        json!(objects).to_string(),
        times.iter().map(|at| format!("[[task]]\ntitle = 't'\nat = '{at}'\n")).collect(),
    ]
}

#[test]
fn every_unambiguous_spelling_of_a_time_is_the_same_instant() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("TZ".into(), "EST5".into()));
    let times = [
        "2099-01-31 14:00",
        "2099/1/31 14:00:00",
        "31.01.2099 14:00",
        "31/01/2099 14:00:00.000",
        "1/31/2099 2:00 PM",
        "1/31/2099, 2:00:00\u{202f}PM",
        "31-Jan-2099 2pm",
        "Saturday, January 31st, 2099 at 2 p.m.",
        "Sat, 31 Jan 2099 19:00:00 GMT",
        "Sat Jan 31 19:00:00 UTC 2099",
        "2099-01-31T19:00:00 UTC",
        "2099-01-31 20:00:00 +0100",
        "31 January 2099 20:00+01:00",
        "2099-01-31 20:00 UTC+1",
        "2099-01-31 20:00 Europe/Berlin",
        "2099-01-31T20:00[Europe/Berlin]",
    ];
    let native = ["2099-01-31T19:00:00Z", "2099-01-31 14:00:00"]
        .map(|at| format!("[[task]]\ntitle = 't'\nat = {at}\n"));
    for content in in_every_format(&times).iter().chain(&native) {
        for task in tasks(&sandbox, content).as_array().unwrap() {
            assert_eq!(task["not_before"], "2099-01-31T19:00:00.000Z", "task {} of {content}", task["id"]);
        }
    }
    let days = tasks(&sandbox, "title,at\nt,01.02.2099\nt,2/2/2099\nt,3 Sept 2099");
    assert_eq!(
        each(&days, "not_before"),
        json!(["02-01", "02-02", "09-03"].map(|day| format!("2099-{day}T05:00:00.000Z")))
    );
    assert_eq!(
        sandbox.ok(&[
            "schedule",
            "next",
            "@hourly",
            "--tz",
            "UTC",
            "--from",
            "31 Jan 2099 2pm",
            "--count",
            "1"
        ]),
        "2099-01-31T15:00:00+00:00\n"
    );
}

#[test]
fn time_with_two_readings_is_refused_with_its_row_and_the_fix() {
    for (at, fix) in
        [("01/02/2027", "write 2027-02-01 or 2027-01-02"), ("46419.375", "format the cell as a date")]
    {
        for (content, place) in in_every_format(&[at]).iter().zip(["row 2", "line 1", "line 1", "line 3"]) {
            assert_refuses(content, 2, "invalid_input", &[place, at, fix]);
        }
    }
    let sandbox = Sandbox::new();
    for (at, cause) in [
        ("31-Jan-27", "four digits"),
        ("2027-01-31 09:00 CST", "zone"),
        ("Monday 31 January 2027", "is a Sunday"),
        ("31/02/2027", "not a time"),
        ("2027-01-31 13:00 pm", "not a time"),
        ("25:00", "not a time"),
    ] {
        assert_says(&sandbox.refused(&["add", "t", "--at", at], 2, "usage"), &[cause]);
    }
}

#[test]
fn failed_formula_in_any_language_and_a_mere_comment_are_not_commands() {
    let sandbox = Sandbox::new();
    let refused = |column: &str, cell: &str| {
        sandbox.write("plan", format!("Name;{column};Body\nb;\"{cell}\";x\n"));
        sandbox.refused(&["add", "--from", "plan"], 2, "invalid_input")
    };
    for cell in
        "#BEZUG! #WERT! #NV #N/A #VALEUR! #¡REF! #¿NOMBRE? #ЗНАЧ! #SPILL! #DIV/0! ######## Err:502".split(' ')
    {
        for column in ["Command", "Title"] {
            assert_says(&refused(column, cell), &["row 2", cell, "formula"]);
        }
    }
    assert_says(&refused("Dir", "#YOK"), &["formula"]);
    assert_says(&refused("Command", "Fehler:502"), &["formula"]);
    for column in ["Command", "Verify"] {
        assert_says(&refused(column, "# later\n\n  # rm x"), &["only a comment"]);
    }
    assert_says(&refused("Dir", "#名称?"), &["formula that failed"]);
    let titles = ["#12", "#urgent", "#URGENT", "#1!", "Bug:512", "#CI/CD", "#前端/后端", "#紧急!"];
    let rows: String = titles.iter().map(|title| format!("{title},\"# first\ntrue\"\n")).collect();
    assert_eq!(each(&tasks(&sandbox, &format!("title,command\n{rows}")), "title"), json!(titles));
}

#[test]
fn joined_files_give_their_tasks_only_if_their_headers_agree() {
    let (sandbox, first) = (Sandbox::new(), "\u{feff}Title,Command\r\na,true\r\n");
    for header in [
        "\u{feff}Title,Command",
        "\u{feff}\"Title\",\"Command\"",
        " title , SH,",
        "\u{feff}sep=,\ntitle,command",
    ] {
        let read = tasks(&sandbox, &format!("{first}{header}\r\nenv,env\r\nTitle,\r\n"));
        assert_eq!(each(&read, "title"), json!(["a", "env", "Title"]), "{header}");
    }
    for header in ["Command,Title", "\u{feff}command,title", "Title,Body", "\u{feff}Week 2,"] {
        assert_refuses(&format!("{first}{header}\ntrue,b\n"), 2, "invalid_input", &["row 3: another file"]);
    }
}

#[test]
fn row_of_a_single_column_is_dropped_only_if_it_spells_the_header() {
    assert_eq!(each(&tasks(&Sandbox::new(), "title\na\nTitle\nb\n"), "title"), json!(["a", "b"]));
    assert_refuses("command\n./a\nsh\n./b\n", 2, "invalid_input", &["row 3", "if it is a task"]);
}

#[test]
fn error_in_a_tasks_variables_shows_no_value() {
    let sandbox = Sandbox::new();
    for cell in [r#"{"K":"918273",}"#, "K: 918273", "A=1; K=\"918273"] {
        sandbox.write("plan", format!("command,env\ntrue,\"{}\"\n", cell.replace('"', "\"\"")));
        let said = sandbox.refused(&["add", "--from", "plan"], 2, "invalid_input");
        assert!(said.contains("row 2: column `env`") && !said.contains("918273"), "{said}");
    }
    for cells in [r#""{"K":"918273"}""#, r#" "K=918273"#, "A=1,K=918273"] {
        sandbox.write("plan", format!("command,env,\ntrue,{cells}\n"));
        let said = sandbox.refused(&["add", "--from", "plan"], 2, "invalid_input");
        assert!(said.contains("row 2") && said.contains("in column") && !said.contains("918273"), "{said}");
    }
    let said = sandbox.refused(&["add", "t", "--env", "A=1", "K=918273\u{1}4"], 2, "usage");
    assert!(said.contains("'K=…'") && !said.contains("918273"), "{said}");
    let said = sandbox.refused(&["add", "t", "--env", "A=1", "--env", "K: 918273"], 2, "usage");
    assert!(said.contains("--env number 2") && !said.contains("918273"), "{said}");
}

#[test]
fn each_row_above_the_header_is_named() {
    let added =
        Sandbox::new().feed(&["add", "--from", "-"], b"#1 fix,echo a\n\na task,\ntitle,command\nb,true\n");
    assert_eq!(added.stdout, "1\n");
    assert_says(&added.stderr, &["row 1 is ignored", "`#1 fix, echo a`", "row 3 is ignored", "`a task`"]);
    assert_eq!(added.stderr.matches("is ignored").count(), 2);
}

#[test]
fn tilde_is_the_users_home_in_a_file_and_in_an_option() {
    let mut sandbox = Sandbox::new();
    let home = sandbox.root.join("ann").display().to_string();
    sandbox.env.push(("HOME".into(), home.clone()));
    let read = tasks(&sandbox, "title,dir,files\na,~/m,~/m/f\nb,~,\nc,~m,");
    assert_eq!(each(&read, "dir"), json!([format!("{home}/m"), home, sandbox.root.join("~m")]));
    let given = sandbox.json(&["add", "t", "--dir=~/m", "--file=~/m/f"]);
    for task in [&read[0], &given] {
        assert_eq!(
            (&task["dir"], &task["files"]),
            (&json!(format!("{home}/m")), &json!([format!("{home}/m/f")]))
        );
    }
}

#[test]
fn dry_run_shows_the_tasks_and_leaves_no_task_id_or_key() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--key", "old", "--sh", "true"]);
    let events = sandbox.events();
    sandbox.write(
        "plan",
        "name,key,command,after,at\n,old,true,,\na,k,echo a,b; 1,\nb,,echo b,,2099-01-31T09:00Z\n",
    );
    let shown = sandbox.ok(&["add", "--from", "plan", "--dry-run"]);
    assert_says(
        &shown,
        &["task 1, row 4", "2099-01-31 09:00", "echo b", "2 tasks would be added, 1 already there"],
    );
    let shown = sandbox.json(&["add", "--from", "plan", "--dry-run", "--key", "whole"]);
    assert_eq!(
        json!(["row", "present", "after", "after_rows"].map(|field| each(&shown["tasks"], field))),
        json!([[2, 3, 4], [1, null, null], [[], [1], []], [[], [4], []]])
    );
    assert_says(
        &sandbox.run(&["add", "t", "--needs", "gpu", "--dry-run"]).stderr,
        &["no profile would take row 1"],
    );
    assert_says(
        &sandbox.ok(&["add", "--key", "k", "--dry-run", "--", "ls"]),
        &["shell", "1 task would be added"],
    );
    sandbox.refused(&["add", "t", "--after", "9", "--dry-run"], 3, "no_such_task");
    assert_eq!(sandbox.events(), events);
    assert_eq!([sandbox.add(&["other", "--key", "k"]), sandbox.add(&["more", "--key", "whole"])], ["2", "3"]);
}

#[test]
fn error_in_a_profile_or_the_settings_shows_no_secret() {
    let assert_discreet = |sandbox: &Sandbox, text: &str| {
        for command in [&["doctor"][..], &["profiles", "--check"]] {
            let outcome = sandbox.run(command);
            let said = outcome.stdout + &outcome.stderr;
            assert!(said.contains(".toml: line ") && !said.contains("918273"), "{text}: {said}");
        }
    };
    let sandbox = Sandbox::new();
    for text in [
        "[env]\nK = 918273645546",
        "[env]\nK = 918273645546918273645546",
        "[env]\nK = 918273.5",
        "[env]\nK = sk-918273",
        "[env]\nK: sk-918273",
        "[env]\nK sk-918273=",
        "[env]\nsk-918273",
        "[env]\nK = \"\"\"\nsk-918273= \\q\n\"\"\"",
        "[agent.env]\nK = 918273",
        "env = 'K=sk, expected 918273'",
        "secrets = 'K=sk-918273'",
        "secrets = ['K=sk-918273']",
        "pass_env = [\n918273,\n]",
    ] {
        sandbox.profile("w", &format!("command = 'true'\n{text}"));
        assert_discreet(&sandbox, text);
    }
    let sandbox = Sandbox::with_own_board();
    for text in [
        "board = 918273",
        "board = 'password=918273'",
        "board = postgres://a:918273@localhost/b",
        "notify = 'hook --key 918273'",
        "[[notify]]\nurl = 918273",
        "[[notify]]\nurl localhost/918273",
        "[[notify]]\ncommand = [\n'hook',\n'918273' 'b']",
        "[[notify]]\ncommand = 'true'\npass_env = ['K=918273']",
    ] {
        sandbox.write(sandbox.home.join("drover.toml"), text);
        assert_discreet(&sandbox, text);
    }
}
