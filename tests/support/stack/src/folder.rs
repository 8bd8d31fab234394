//! Temporary folders for stacks.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::Stack;
use crate::process::run;

/// A tar file of what a first `up` leaves. Making its ComCs' keys and its cluster takes longer than most tests do.
static FIRST_RUN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = empty();
    assert_eq!(Stack::start_in(folder.path(), &["--port", "0"], &[]).stop(), Some(0));
    if cfg!(debug_assertions) {
        lighten(&folder.path().join("postgres"));
    }
    run(tar(&folder).args(["--create", "--exclude=./*.log", "."]), b"").expect(0).stdout
});

/// Spares a test SCRAM's 4,096 rounds at each connection of `up`'s own roles, and large buffers. Benchmarks keep both.
fn lighten(cluster: &Path) {
    let write = |name: &str, text: &str| fs::write(cluster.join(name), text).expect("up has made a cluster");
    write(
        "pg_hba.conf",
        "host all postgres,sealtrail_backend 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
    );
    write("postgresql.auto.conf", "shared_buffers = 32MB\n");
}

pub fn empty() -> TempDir {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().expect("a temporary folder")
}

/// A copy of a folder in which `up` has run once, and nothing else has.
pub fn prepared() -> TempDir {
    let folder = empty();
    run(tar(&folder).args(["--extract", "--same-permissions"]), &FIRST_RUN).expect(0);
    folder
}

fn tar(folder: &TempDir) -> Command {
    let mut command = Command::new("tar");
    command.arg("--file=-").arg("--directory").arg(folder.path());
    command
}
