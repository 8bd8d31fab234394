//! A folder with a key, in which `sign` runs as a process and appends its frames to one stream.
use sealtrail_power_cuts::judge::{Judge, entries};
use sealtrail_testkit::Audit;
use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    rc::Rc,
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

pub struct Site {
    pub judge: Judge,
    folder: TempDir,
}

/// A process that a failed test does not leave behind.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.0.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the child has not been reaped, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.0.id() as i32, signal) }, 0);
    }

    /// Waits, with standard input still open, for the exit status and standard error.
    pub fn end(mut self) -> (Option<i32>, String) {
        let _input = self.0.stdin.take();
        let errors = std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        (self.0.wait().unwrap().code(), errors)
    }
}

impl Site {
    pub fn new(judge: Judge) -> Self {
        let site = Self { judge, folder: TempDir::new().unwrap() };
        fs::write(site.path("key"), &*site.judge.factory.key_file().unwrap()).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_default()
    }

    pub fn appender(&self, name: &str) -> File {
        File::options().create(true).append(true).open(self.path(name)).unwrap()
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.appender(name).write_all(bytes.as_ref()).unwrap();
    }

    pub fn program(&self, path: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(path.into());
        command.current_dir(&self.folder).stdin(Stdio::piped()).stdout(self.appender("stream")).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_sealtrail"));
        command.args(["sign", "--key", "key"]).args(arguments.split_whitespace());
        command
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Signs a file that holds `input`.
    pub fn sign(&self, arguments: &str, input: &[u8]) -> (Option<i32>, String) {
        fs::write(self.path("input"), input).unwrap();
        self.start(&format!("{arguments} input")).end()
    }

    pub fn wait_for(&self, what: impl Fn(&[Vec<u8>]) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while !what(&entries(&self.read("stream"))) {
            assert!(Instant::now() < deadline, "the entries never came");
            thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn wait_for_line(&self, text: &str) {
        self.wait_for(|entries| entries.iter().any(|entry| &entry[12..entry.len() - 48] == text.as_bytes()));
    }

    /// An audit with no finding but notices.
    pub fn audit(&mut self) -> Rc<Audit> {
        let stream = self.read("stream");
        self.judge.check_audit(&stream).unwrap()
    }

    pub fn lines(&mut self) -> Vec<String> {
        self.audit().lines.iter().map(|line| String::from_utf8_lossy(line).into_owned()).collect()
    }
}
