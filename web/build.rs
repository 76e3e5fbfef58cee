//! Lists the dashboard's files, so that each one in `assets/` is built into the binary.

use std::path::{Path, PathBuf};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=assets");
    let (mut folders, mut rows) = (vec![PathBuf::new()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in Path::new("assets").join(&folder).read_dir().into_iter().flatten() {
            let entry = entry?;
            let name = folder.join(entry.file_name());
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.path().is_dir() {
                folders.push(name);
            } else {
                rows.push(format!(
                    "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/assets/\", {name:?}))),\n"
                ));
            }
        }
    }
    rows.sort();
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    std::fs::write(out.join("assets.rs"), format!("&[{}]", rows.concat()))
}
