//! sqlite-loadable's bindings carry an old SQLite of their own, under the same symbols. Linking all
//! of the current one first leaves the linker no choice between them.

use std::env::var;
use std::path::Path;

fn main() {
    let theirs = var("DEP_SQLITE3_LIB_DIR").unwrap();
    let ours = var("OUT_DIR").unwrap();
    std::fs::copy(Path::new(&theirs).join("libsqlite3.a"), Path::new(&ours).join("libbuiltin_sqlite.a"))
        .unwrap();
    println!("cargo::rustc-link-search=native={ours}");
    println!("cargo::rustc-link-lib=static:+whole-archive=builtin_sqlite");
    println!("cargo::rerun-if-changed=build.rs");
}
