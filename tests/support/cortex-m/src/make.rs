use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// Brings a file under `target/` up to date, and gives its path.
pub fn built(target: &str) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let target = Path::new("target").join(target);
    let mut make = Command::new("make");
    make.args(["--silent", "--old-file=setup"]).arg(&target).current_dir(&root).env_remove("MAKEFLAGS");
    let output = make.output().expect("make runs");
    assert!(output.status.success(), "cannot build {target:?}: {}", String::from_utf8_lossy(&output.stderr));
    root.join(target)
}
