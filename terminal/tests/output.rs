use drover_terminal::{Screen, is_a_control, plain};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[test]
fn output_reads_as_it_did_in_a_terminal() {
    for (output, shown) in [
        ("\x1b[1;31merror\x1b[0m: no\r\n", "error: no\n"),
        ("OK\x1b(B\x1b[m built", "OK built"),
        (" 10%\r 55%\r100%\n", "100%\n"),
        ("downloading\rdone", "doneloading"),
        ("a \x1b710%\x1b8100%", "a 100%"),
        ("a \x1b[s10%\x1b[u100%", "a 100%"),
        ("loading....\r\tx", "loading.x.."),
        ("abcdefgh\r日本語", "日本語gh"),
        ("downloading\r\x1b[Kdone", "done"),
        ("downloading\x1b[2K\x1b[1Gdone", "done"),
        ("wait |\x08/\x08-\x08ok", "wait ok"),
        ("a 1%\nb 1%\n\x1b[2A\x1b[2Ka 9%\n\x1b[2Kb 7%\n", "a 9%\nb 7%\n"),
        ("a\nb\nc\x1b[1F\x1b[Jd", "a\nd"),
        ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07\x1b[?25lend\x07", "link end"),
        ("\x1b]never closed\nnext", "\nnext"),
        ("kept\n\x1b[H\x1b[2Jcleared", "kept\ncleared"),
        ("a\tb\0c", "a\tb\u{fffd}c"),
    ] {
        assert_eq!(plain(output), shown, "{output:?}");
    }
}

#[test]
fn every_form_of_colour_becomes_a_hue() {
    for (code, words) in [
        ("1;91", "red bold"),
        ("38;5;46;4", "green underline"),
        ("38;5;244", "grey"),
        ("48;2;10;20;250;3", "on-blue italic"),
        ("38:2::250:240:0", "yellow"),
        ("38:5:5", "magenta"),
        ("58;5;1", ""),
        ("31;1;39;22", ""),
    ] {
        assert_eq!(Screen::of(&format!("\x1b[{code}mx")).spans()[0].style.words().join(" "), words, "{code}");
    }
}

fn output() -> impl Strategy<Value = String> {
    let piece = "\x1b\\[[0-9;:?]{0,8}[A-Km]|[\x00-\x1f\x7f\u{9b}]|\x1b[\\]P(]|[a-zé€ ]{1,6}";
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_control_is_shown_wherever_the_output_is_cut(output in output(), at: prop::sample::Index, most in 0..60_usize) {
        let (start, rest) = output.split_at(output.floor_char_boundary(at.index(output.len() + 1)));
        let mut screen = Screen::of(start);
        screen.write(rest);
        let whole = plain(&output);
        prop_assert_eq!(screen.text(), whole.as_ref());
        prop_assert!(!whole.contains(is_a_control));
        prop_assert_eq!(screen.spans().into_iter().map(|span| span.text).collect::<String>(), whole.as_ref());
        prop_assert_eq!(screen.keep_last(most), whole.chars().count() > most);
        prop_assert!(whole.ends_with(&screen.text()));
        prop_assert_eq!(screen.text().chars().count(), whole.chars().count().min(most));
        screen.write(&output);
    }
}
