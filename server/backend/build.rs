fn main() {
    // Both are embedded in the binary.
    println!("cargo::rerun-if-changed=../../migrations");
    let console = "../../web/dist";
    // Cargo takes a missing folder for a changed one, which would compile every debug build again.
    if std::env::var("PROFILE").as_deref() == Ok("release") || std::path::Path::new(console).exists() {
        println!("cargo::rerun-if-changed={console}");
    }
}
