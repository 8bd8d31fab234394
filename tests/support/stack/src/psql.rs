//! PostgreSQL's own programs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::Running;

const END: &str = "end of script";

/// Debian's own program, since the script that stands for it on the PATH takes six times as long to start.
pub(crate) fn psql(url: &str) -> Command {
    let versions = std::fs::read_dir("/usr/lib/postgresql").expect("Debian's PostgreSQL is installed").flatten();
    let program = versions.map(|version| version.path().join("bin/psql")).filter(|path| path.exists()).max();
    let mut command = Command::new(program.expect("psql is installed"));
    command.args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]);
    command
}

/// One `psql` that stays open, where starting one for each statement would take too long.
pub struct Psql(Mutex<Running>);

impl Psql {
    pub fn connect(url: &str) -> Self {
        let mut command = psql(url);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(Mutex::new(Running(command.spawn().expect("psql starts"))))
    }

    /// Gives what the script prints. An error goes to standard error, and ends the test.
    pub fn run(&self, script: &str) -> String {
        let process = &mut self.0.lock().expect("no script has failed").0;
        writeln!(process.stdin.as_mut().expect("it was piped"), "{script};\n\\echo {END}").expect("psql runs");
        let mut printed = String::new();
        for line in BufReader::new(process.stdout.as_mut().expect("it was piped")).lines().map_while(Result::ok) {
            if line == END {
                return printed;
            }
            printed += &line;
        }
        panic!("psql failed at: {script}")
    }
}

/// PostgreSQL's programs refuse to run as root.
fn postgres_user() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("postgres").ok().flatten().expect("the user postgres"))
}

pub fn as_postgres(program: &str) -> Command {
    let mut command = Command::new(program);
    if let Some(user) = postgres_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command.current_dir("/");
    command
}

pub fn folder_for_postgres() -> TempDir {
    let folder = crate::folder::empty();
    std::os::unix::fs::chown(&folder, postgres_user().map(|user| user.uid.as_raw()), None).expect("it is our own");
    folder
}
