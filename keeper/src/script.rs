//! What can be told of a shell script without running it.

/// The program that a script starts with, if nothing else in the script runs without it.
pub fn first_program(script: &str) -> Option<String> {
    const BUILT_IN: &str = ". alias break case cd command continue echo eval exit export false for getopts hash if kill local \
        printf pwd read readonly return set shift source test time times trap true type ulimit umask unalias unset until wait while";
    if script.trim().replace("&&", "").replace(">&", "").contains([';', '|', '&', '\n'])
        || script.contains("PATH=")
    {
        return None;
    }
    let moves = |command: &&str| command.trim_start().starts_with("cd ");
    let command = script.split("&&").find(|command| !moves(command))?;
    let assigns = |word: &str| word.contains('=') && !word.contains(['"', '\'', '`', '(', '\\']);
    let word = command.split_whitespace().find(|word| *word != "exec" && !assigns(word))?;
    // After a `cd`, a relative path is not where the keeper would look for it.
    let findable = word.starts_with('/') || !word.contains('/') || !moves(&script);
    let plain = word.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    (plain && findable && !BUILT_IN.split(' ').any(|built_in| built_in == word)).then(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::first_program;

    const PROGRAM: &str = "(/opt/)?agent[a-z0-9._-]{0,5}";

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(500))]

        #[test]
        fn program_is_found_behind_folders_variables_and_exec(
            before in " ?(cd [a-z]{1,4} && )?([A-C]=[a-z/]{0,3} ){0,2}(exec )?",
            program in PROGRAM,
            after in r#"( [a-z"$=-]{1,5}){0,3}( 2>&1)?( && true)?\n?"#,
        ) {
            prop_assert_eq!(first_program(&format!("{before}{program}{after}")), Some(program));
        }

        #[test]
        fn no_program_is_blamed_if_the_script_goes_on_without_it(program in PROGRAM, then in r"; | \|\| | \| | & |\n") {
            prop_assert_eq!(first_program(&format!("{program}{then}other")), None);
        }

        #[test]
        fn any_program_that_is_named_is_a_plain_word_of_the_script(script in r#"(cd |exec |&&|[aé/=$'"( ]|.){0,10}"#) {
            if let Some(program) = first_program(&script) {
                prop_assert!(script.split(|c: char| c.is_whitespace() || c == '&').any(|word| word == program));
                prop_assert_eq!(board::text::command_line(std::slice::from_ref(&program)), program);
            }
        }
    }
}
