//! Running programs, and waiting for things.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::kill;
use nix::unistd::Pid;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3).expect("this crate lies three folders deep").into()
}

pub fn binary() -> PathBuf {
    let beside_us = || {
        let exe = std::env::current_exe().expect("a program has a path");
        exe.ancestors().skip(1).take(2).map(|folder| folder.join("sealtrail")).find(|path| path.is_file())
    };
    std::env::var_os("SEALTRAIL_BIN")
        .map(PathBuf::from)
        .or_else(beside_us)
        .expect("run `cargo build -p sealtrail` first")
}

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.text(), self.stderr);
        self
    }

    /// Asserts an error that names its cause.
    #[track_caller]
    pub fn expect_error(self, cause: &str) -> Self {
        assert!(
            self.status == 2 && self.stderr.contains(cause),
            "wanted {cause:?}, got {}: {}",
            self.status,
            self.stderr
        );
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
    let mut stdin = child.stdin.take().expect("it was piped");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || _ = stdin.write_all(input));
        child.wait_with_output().expect("a child can be awaited")
    });
    Ran {
        status: output.status.code().unwrap_or(-1),
        stdout: output.stdout,
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// `name` as in `SIGTERM`. A process that has gone is no error.
pub fn signal(pid: u32, name: &str) {
    _ = kill(Pid::from_raw(pid as i32), name.parse::<nix::sys::signal::Signal>().expect("a signal's name"));
}

/// A program that gets SIGTERM when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn stop(&mut self) -> Option<i32> {
        if matches!(self.0.try_wait(), Ok(None)) {
            signal(self.0.id(), "SIGTERM");
            signal(self.0.id(), "SIGCONT");
        }
        self.0.wait().ok()?.code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Polls for a minute at most.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 5).clamp(Duration::from_millis(10), Duration::from_millis(250)));
    }
}
