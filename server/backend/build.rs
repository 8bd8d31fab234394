use std::env;
use std::path::Path;
use std::process::Command;

const WEB: &str = "../../web";

fn main() {
    // Queries are checked against the descriptions in `.sqlx`, whatever DATABASE_URL says, unless `make queries` is
    // writing those.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE_DIR");
    if env::var_os("SQLX_OFFLINE_DIR").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }

    // Both are embedded in the binary.
    println!("cargo::rerun-if-changed=../../migrations");
    let console = Path::new(WEB).join("dist");
    let is_release = env::var("PROFILE").as_deref() == Ok("release");
    // Cargo takes a missing folder for a changed one, which would compile every debug build again.
    if is_release || console.exists() {
        println!("cargo::rerun-if-changed={}", console.display());
    }

    let is_wanted = is_release && env::var_os("SEALTRAIL_WITHOUT_CONSOLE").is_none();
    if is_wanted
        && !console.join("index.html").exists()
        && let Err(why) = build_console()
    {
        println!(
            "cargo::error=cannot build the console: {why}. Install Node.js 20.19 or later with npm, or set \
             SEALTRAIL_WITHOUT_CONSOLE=1 for a program that has no console"
        );
    }
}

/// `make` has built it already, and `cargo install` has not.
fn build_console() -> Result<(), String> {
    for arguments in [&["ci", "--include=dev", "--no-audit", "--no-fund"][..], &["run", "build"]] {
        let ran = Command::new("npm").args(arguments).current_dir(WEB).stdout(std::io::stderr()).status();
        if !ran.map_err(|error| format!("cannot run npm: {error}"))?.success() {
            return Err(format!("`npm {}` failed in the folder web", arguments.join(" ")));
        }
    }
    Ok(())
}
