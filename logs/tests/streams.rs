//! Properties of what handles a worker's output: how it was split into pieces must never matter.

use drover_logs::{
    LinePage, MaskedStream, Place, RunReader, RunWriter, Secrets, Shown, Source, Tail, Window,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Writes `pieces` to a log of at most `limit` bytes. Returns what is read back, and the size on disk.
fn round_trip(pieces: &[Vec<u8>], limit: u64, window: Window) -> (Vec<u8>, u64) {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = RunWriter::new(folder.path().into(), limit);
    pieces.iter().zip(0..).for_each(|(piece, nth)| writer.write(piece, drover_logs::Stream::Stdout, nth * 7));
    writer.finish();
    let mut read = Vec::new();
    RunReader::open(Source::Folder(folder.path().to_owned()), window, false)
        .unwrap()
        .copy_to(&mut read)
        .unwrap();
    (read, folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn stream_is_masked_as_its_whole_text_would_be(
        values in vec(r"[abé]{1,4}\n?", 0..4),
        text in r"[abé\n]{0,40}",
        lengths in vec(0..6_usize, 0..40),
    ) {
        let secrets = Secrets::new(values.clone());
        let (mut stream, mut masked, mut rest) = (MaskedStream::default(), Vec::new(), text.as_bytes());
        for length in lengths {
            let piece = rest.split_off(..length.min(rest.len())).unwrap();
            stream.push(&secrets, piece, false, |safe| masked.extend_from_slice(safe));
        }
        stream.push(&secrets, rest, true, |safe| masked.extend_from_slice(safe));
        let masked = String::from_utf8(masked).unwrap();
        prop_assert_eq!(&masked, &secrets.mask(&text));
        prop_assert!(values.iter().all(|value| !masked.contains(value.trim())));
    }

    #[test]
    fn tail_is_the_last_whole_characters_that_fit(text in "[aé€😀]{0,20}", most in 4..40_usize, length in 1..50_usize) {
        let mut tail = Tail::new(most);
        text.as_bytes().chunks(length).for_each(|piece| tail.push(piece));
        let start = text.ceil_char_boundary(text.len().saturating_sub(most));
        prop_assert_eq!(tail.text(), format!("{}{}", if start > 0 { "…" } else { "" }, &text[start..]));
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn pieces_of_a_screen_join_up_from_either_end(lines in prop::collection::vec(("[a-z€]{0,9}", 1..3000_usize), 1..40)) {
        let folder = tempfile::tempdir().unwrap();
        let output: String = lines.iter().map(|(word, times)| format!("\x1b[31m{word}\x1b[m\n").repeat(*times)).collect();
        let shown: String = lines.iter().map(|(word, times)| format!("{word}\n").repeat(*times)).collect();
        let mut log = RunWriter::new(folder.path().into(), 64 << 20);
        log.write(output.as_bytes(), drover_logs::Stream::Stdout, 0);
        log.finish();
        let read = |place| Shown::read(&Source::Folder(folder.path().into()), place, false, &Secrets::default()).unwrap();
        let forwards: Vec<Shown> = std::iter::successors(Some(read(Place::From(0))), |last| (!last.open).then(|| read(Place::From(last.next)))).collect();
        let mut backwards: Vec<Shown> = std::iter::successors(Some(read(Place::End)), |last| (last.from > 0).then(|| read(Place::Before(last.from)))).collect();
        backwards.reverse();
        for pieces in [forwards, backwards] {
            prop_assert!(pieces.iter().flat_map(|piece| &piece.spans).map(|span| &*span.text).collect::<String>() == shown);
        }
    }

    #[test]
    fn pages_of_a_line_log_have_each_wanted_line_once(lengths in prop::collection::vec(0..9000_usize, 0..40), count in 1..9_usize) {
        let folder = tempfile::tempdir().unwrap();
        let (path, lines) = (folder.path().join("log"), lengths.iter().map(|&length| "é".repeat(length) + "\n").collect::<Vec<_>>());
        let (older, newer) = lines.split_at(lines.len() / 2);
        std::fs::write(path.with_extension("1"), older.concat()).unwrap();
        std::fs::write(&path, newer.concat() + "half a line").unwrap();
        let wanted = |line: &str| !line.len().is_multiple_of(3);
        let read = |before| LinePage::read(&path, before, count, 1 << 20, wanted).unwrap();
        let pages: Vec<LinePage> = std::iter::successors(Some(read(None)), |page| page.earlier.map(|before| read(Some(before)))).collect();
        let found: Vec<String> = pages.into_iter().rev().flat_map(|page| page.lines).collect();
        prop_assert!(found.iter().eq(lines.iter().map(|line| line.trim_end()).filter(|line| wanted(line))));
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn log_with_room_gives_back_every_byte_or_the_last_lines(
        pieces in vec(vec(prop_oneof![Just(b'\n'), any::<u8>()], 0..20), 0..20),
        last_lines in prop::option::of(0..30_usize),
    ) {
        let whole = pieces.concat();
        let lines: Vec<&[u8]> = whole.split_inclusive(|&byte| byte == b'\n').collect();
        let expected = lines[last_lines.map_or(0, |last| lines.len().saturating_sub(last))..].concat();
        prop_assert_eq!(round_trip(&pieces, 4096, Window { last_lines, since: None }).0, expected);
    }

    #[test]
    fn log_keeps_both_ends_within_its_limit_and_counts_what_it_cut(
        pieces in vec(vec(b'a'..=b'z', 0..400), 0..30),
        limit in 1024..4096_u64,
    ) {
        let whole = String::from_utf8(pieces.concat()).unwrap();
        let (read, on_disk) = round_trip(&pieces, limit, Window::default());
        let read = String::from_utf8(read).unwrap();
        prop_assert!(on_disk <= limit);
        if let [start, notice, end] = read.split('\n').collect::<Vec<_>>()[..] {
            prop_assert!(whole.starts_with(start) && whole.ends_with(end));
            prop_assert!(start.len().min(end.len()) as u64 >= limit / 8);
            let count = format!("[drover: {} bytes were cut here", whole.len() - start.len() - end.len());
            prop_assert!(notice.starts_with(&count), "{}", notice);
        } else {
            prop_assert_eq!(read, whole);
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_stream_is_read_back_alone_from_the_log_and_from_its_end(
        pieces in prop::collection::vec((any::<bool>(), "[ab\n]{1,9}"), 1..40),
        last_lines in prop::option::of(0..5_usize),
    ) {
        use drover_logs::{End, Stream};
        let (folder, stream) = (tempfile::tempdir().unwrap(), |out| if out { Stream::Stdout } else { Stream::Stderr });
        let mut writer = RunWriter::new(folder.path().into(), 1 << 20);
        pieces.iter().for_each(|(out, piece)| writer.write(piece.as_bytes(), stream(*out), 5));
        for wanted in [true, false] {
            let whole: String = pieces.iter().filter(|(out, _)| *out == wanted).map(|(_, piece)| piece.as_str()).collect();
            let lines: Vec<&str> = whole.split_inclusive('\n').collect();
            let expected = lines[lines.len().saturating_sub(last_lines.unwrap_or(usize::MAX))..].concat();
            for source in [Source::Folder(folder.path().into()), Source::End(End::read(folder.path(), 1 << 20).unwrap().unwrap())] {
                let (mut read, window) = (Vec::new(), Window { last_lines, since: None });
                RunReader::of_stream(source, window, false, Some(stream(wanted))).unwrap().copy_to(&mut read).unwrap();
                prop_assert_eq!(String::from_utf8(read).unwrap(), expected.clone());
            }
        }
    }
}

#[test]
fn bar_that_is_redrawn_for_longer_than_a_piece_is_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let bar: String = (1..=30_000).map(|step| format!("\r\x1b[32m{:>90}\x1b[0m", step)).collect();
    let mut log = RunWriter::new(folder.path().into(), 64 << 20);
    log.write(format!("Collecting\n{bar}\nInstalled\n").as_bytes(), drover_logs::Stream::Stdout, 0);
    log.finish();
    let read = |place| {
        Shown::read(&Source::Folder(folder.path().into()), place, false, &Secrets::default()).unwrap()
    };
    let forwards: Vec<Shown> = std::iter::successors(Some(read(Place::From(0))), |last| {
        (!last.open).then(|| read(Place::From(last.next)))
    })
    .collect();
    let mut backwards: Vec<Shown> = std::iter::successors(Some(read(Place::End)), |last| {
        (last.from > 0).then(|| read(Place::Before(last.from)))
    })
    .collect();
    backwards.reverse();
    for pieces in [forwards, backwards] {
        let shown: String = pieces.iter().flat_map(|piece| &piece.spans).map(|span| &*span.text).collect();
        assert_eq!(shown, format!("Collecting\n{:>90}\nInstalled\n", 30_000));
    }
}
