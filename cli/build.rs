//! Links the binary at a fixed address. Relocating it would write to about 150 KiB of its pages in
//! every command and every keeper, which is most of a keeper's memory.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, there is one library less to map.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
