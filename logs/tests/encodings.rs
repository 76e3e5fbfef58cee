//! Properties of masking: a secret is found however a URL, JSON or base64 spells it, and nothing else is touched.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use drover_logs::{MaskedStream, Secrets};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SECRET: &str = r#"[g-k]([g-k@/+ %&"\\\n\té😀]|%41|\\n){3,40}[g-k]"#;

/// `text` masked, whole and in pieces of `length`, which must come to the same.
fn masked(secret: &str, text: &str, length: usize) -> String {
    let (secrets, mut stream, mut out) =
        (Secrets::new(vec![secret.into()]), MaskedStream::default(), Vec::new());
    for piece in text.as_bytes().chunks(length) {
        stream.push(&secrets, piece, false, |safe| out.extend_from_slice(safe));
    }
    stream.push(&secrets, &[], true, |safe| out.extend_from_slice(safe));
    assert_eq!(String::from_utf8(out).unwrap(), secrets.mask(text));
    secrets.mask(text)
}

fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// Each character as one of the many encoders would write it.
fn spelt(text: &str, styles: &[u8]) -> String {
    let spell = |(c, style): (char, &u8)| match style {
        0 => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
        1 => c.to_string().bytes().map(|byte| format!("%25{byte:02x}")).collect(),
        2 => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        3 => in_json(&c.to_string()).replace('/', "\\/"),
        4 => c.to_string().replace(' ', "+").replace('\n', "\r\n"),
        _ => c.to_string(),
    };
    text.chars().zip(styles.iter().cycle()).map(spell).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_mixture_of_escapes_is_masked(secret in SECRET, styles in vec(0..6_u8, 1..9), nested: bool, length in 1..9_usize) {
        let text = format!("<{}>", spelt(&secret, &styles));
        let text = if nested && !text.contains('\r') { in_json(&text) } else { text };
        prop_assert_eq!(masked(&secret, &text, length), "<***>");
    }

    #[test]
    fn base64_is_masked_at_any_offset_even_if_wrapped_or_escaped(
        secret in SECRET,
        before in "[x-z]{0,70}",
        after in "[x-z]{0,4}",
        (url_safe, nested, width) in (any::<bool>(), any::<bool>(), prop::sample::select(vec![60, 64, 76, 1000])),
        end in "\r?\n",
        length in 1..90_usize,
    ) {
        let encoded = if url_safe { URL_SAFE } else { STANDARD }.encode(format!("{before}{secret}{after}"));
        let lines: Vec<_> = encoded.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
        let text = if nested { in_json(&lines.join(&end)).replace('/', "\\/") } else { lines.join(&end) };
        let left = masked(&secret, &text, length).replace("\\r", "").replace("\\n", "").replace(['\r', '\n', '\\'], "");
        let (start, rest) = left.split_once("***").expect("it is masked");
        prop_assert_eq!(start, &encoded[..(before.len() * 8).div_ceil(6)]);
        prop_assert_eq!(rest, &encoded[(before.len() + secret.len()) * 8 / 6..]);
    }

    #[test]
    fn other_text_is_untouched_and_a_line_is_never_held_back(line in r"([a-zA-Z0-9%\\+é]{0,20} ?){0,2}(\r?\n)") {
        let (secrets, mut out) = (Secrets::new(vec!["p@ss/w0rd".into()]), Vec::new());
        MaskedStream::default().push(&secrets, line.as_bytes(), false, |safe| out.extend_from_slice(safe));
        prop_assert_eq!(String::from_utf8(out).unwrap(), line);
    }
}

#[test]
fn endless_escapes_are_not_held_back_for_ever() {
    let secrets = Secrets::new(vec!["hunter22".into(), "\\".repeat(40) + "!"]);
    for (start, filler) in [("A".repeat(60) + "aHVu", "\\n"), (String::new(), "\\"), (String::new(), "%25")] {
        let text = start + &filler.repeat(400);
        assert!(text.len() - secrets.undecided(text.as_bytes()) < 350, "{filler}");
    }
}

#[test]
fn progress_bar_is_not_held_back() {
    assert_eq!(Secrets::new(vec!["hunter22".into()]).undecided(b"7 of 9\r"), 7);
}

#[test]
fn lines_of_a_key_are_masked_however_they_are_parted() {
    let secrets = Secrets::new(vec![
        "-----BEGIN-----\nMIIEvQIBADANBgkq+/hk\niG9w0BAQEFAASCBKcwgg==\n-----END-----".into(),
    ]);
    assert_eq!(
        secrets.mask("-----BEGIN----- MIIEvQIBADANBgkq+/hk iG9w0BAQEFAASCBKcwgg== -----END-----"),
        "-----BEGIN----- *** *** -----END-----"
    );
}
