//! Properties of what reads `secrets.env`.

use drover_profiles::SecretsFile;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn quoted_value_is_taken_as_it_stands(value in r#"[a-c${}#=" \\\né]{0,12}z"#, end in "(| | # note)(|\n|\r\n)") {
        let file = SecretsFile::parse(&format!("a=other\nKEY='{value}'{end}"));
        prop_assert_eq!(file.get("KEY"), Some(value.as_str()), "{:?}", file.error);
    }

    #[test]
    fn any_text_is_read_or_refused_by_line_without_being_quoted(text in r#"(Q=|export |[Qé$#='" \\\n\r\x00]){0,12}"#) {
        let error = SecretsFile::parse(&text).error;
        let discreet = |error: &String| error.starts_with("secrets.env: line ") && !error.contains(['Q', 'é']);
        prop_assert!(error.as_ref().is_none_or(discreet), "{:?}", error);
    }
}

#[test]
fn bare_value_that_a_shell_would_alter_is_refused() {
    assert!(
        SecretsFile::parse("A='x\nB=y\nz'\nB=ab'cd'ef\n").error.is_some_and(|error| error.contains("line 4"))
    );
    for value in [r#"{"a":"b"}"#, "pa'ss'word", r"ab\ncd"] {
        let error = SecretsFile::parse(&format!("A=1 # it's fine\nexport KEY={value}\n")).error;
        assert!(error.is_some_and(|error| error.contains("line 2: put a value that has quotes")), "{value}");
    }
}
