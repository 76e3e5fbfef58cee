//! Usage from the files of JSON Lines that an agent keeps its conversations in.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use keeper::agent::LineSplitter;
use serde_json::Value;

const DEEPEST: usize = 6;

pub struct Files {
    folder: PathBuf,
    /// How far each has been read, and the line that it then ended in.
    read: BTreeMap<PathBuf, (u64, LineSplitter)>,
}

impl Files {
    /// What they hold already is of earlier launches.
    pub fn new(folder: PathBuf) -> Self {
        let read = sizes(&folder, DEEPEST)
            .into_iter()
            .map(|(path, size)| (path, (size, LineSplitter::default())))
            .collect();
        Self { folder, read }
    }

    /// Passes on each record that has been added since the last time.
    pub fn read(&mut self, mut each: impl FnMut(&Value)) {
        for (path, size) in sizes(&self.folder, DEEPEST) {
            let (offset, lines) = self.read.entry(path.clone()).or_default();
            if size > *offset {
                // One that cannot be read now is tried again.
                let _ = read_on(&path, offset, size, |piece| {
                    lines.push(piece, false, |line| line.event().iter().for_each(&mut each));
                });
            }
        }
    }
}

fn read_on(path: &Path, offset: &mut u64, size: u64, mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 64 << 10]);
    file.seek(SeekFrom::Start(*offset))?;
    while *offset < size
        && let length @ 1.. = file.read(&mut buffer)?
    {
        each(&buffer[..length]);
        *offset += length as u64;
    }
    Ok(())
}

fn sizes(folder: &Path, depth: usize) -> Vec<(PathBuf, u64)> {
    let below = |path: PathBuf| match path.symlink_metadata() {
        Ok(found) if found.is_dir() && depth > 0 => sizes(&path, depth - 1),
        Ok(found) if found.is_file() && path.extension().is_some_and(|it| it == "jsonl") => {
            vec![(path, found.len())]
        }
        Ok(_) | Err(_) => Vec::new(),
    };
    sys::paths_in(folder).flat_map(below).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(50))]

        #[test]
        fn each_new_record_is_read_once_however_the_writes_are_cut(count in 0..20_u64, length in 1..40_usize) {
            let folder = tempfile::tempdir().unwrap();
            std::fs::create_dir(folder.path().join("day")).unwrap();
            let mut file = File::create(folder.path().join("day/a.jsonl")).unwrap();
            file.write_all(b"{\"n\":99}\n").unwrap();
            let (mut files, mut seen) = (Files::new(folder.path().into()), Vec::new());
            let text: String = (0..count).map(|n| format!("{{\"n\":{n},\"é\":1}}\nnoise\n")).collect();
            for piece in text.as_bytes().chunks(length) {
                file.write_all(piece).unwrap();
                files.read(|record| seen.extend(record["n"].as_u64()));
            }
            prop_assert_eq!(seen, (0..count).collect::<Vec<_>>());
        }
    }
}
