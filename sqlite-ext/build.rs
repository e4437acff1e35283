fn main() {
    // SQLite unloads the library with its last connection. Staying mapped keeps the parsed bundled
    // packs, which would otherwise leak at every unload and be parsed again at every load.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }
}
