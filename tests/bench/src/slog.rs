//! syslog-ng's secure logging, as a baseline.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Turns the folder's `lines.txt` into `lines.slog` under a new key, and gives the time that `slogencrypt` took.
pub fn encrypt(folder: &Path) -> Result<Duration> {
    for file in ["master.key", "host.key", "later.key", "later.mac", "lines.slog"] {
        _ = fs::remove_file(folder.join(file));
    }
    fs::write(folder.join("first.mac"), "")?;
    let run = |program: &str, arguments: &str| {
        let start = Instant::now();
        let output = Command::new(program).args(arguments.split(' ')).current_dir(folder).output();
        output.map(|_| start.elapsed()).with_context(|| format!("cannot run {program}"))
    };
    run("slogkey", "-m master.key")?;
    run("slogkey", "-d master.key 00:00:00:00:00:01 1 host.key")?;
    // It fails for want of an earlier MAC, and writes its files all the same. The caller judges them.
    run("slogencrypt", "-k host.key -m first.mac later.key later.mac lines.txt lines.slog")
}
