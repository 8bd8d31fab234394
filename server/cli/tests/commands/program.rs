//! The `sealtrail` binary.

use std::process::{Command, Stdio};

/// The program with none of its variables set.
pub fn sealtrail() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sealtrail"));
    command.env_clear().stdin(Stdio::null());
    command
}

/// The exit status, or what the command said if that status is 2.
pub fn status_of(command: &mut Command) -> anyhow::Result<u8> {
    let output = command.output().unwrap();
    match output.status.code().expect("no signal ends it") {
        2 => anyhow::bail!("{}", String::from_utf8_lossy(&output.stderr)),
        status => Ok(status as u8),
    }
}
