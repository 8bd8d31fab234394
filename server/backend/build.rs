fn main() {
    // Queries are checked against the descriptions in `.sqlx`, whatever DATABASE_URL says, unless `make queries` is
    // writing those.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE_DIR");
    if std::env::var_os("SQLX_OFFLINE_DIR").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }

    // Both are embedded in the binary.
    println!("cargo::rerun-if-changed=../../migrations");
    let console = "../../web/dist";
    // Cargo takes a missing folder for a changed one, which would compile every debug build again.
    if std::env::var("PROFILE").as_deref() == Ok("release") || std::path::Path::new(console).exists() {
        println!("cargo::rerun-if-changed={console}");
    }
}
