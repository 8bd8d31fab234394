//! The gateway as a real process, and the far ends of its links.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};
use sealtrail_protocol::frame::acknowledgement;
use tempfile::NamedTempFile;

use crate::support::{Process, TOKEN, wait_until};

const BINARY: &str = env!("CARGO_BIN_EXE_sealtrail-gateway");
pub const TCP: &str = "--tcp 127.0.0.1:0";

/// Dropping it is a `kill -9`.
pub struct Gateway {
    process: Process,
    log: NamedTempFile,
}

impl Gateway {
    /// Its spool is `folder/spool`, and it runs in `folder`.
    pub fn start(folder: &Path, backend: &str, arguments: &str) -> Self {
        Self::start_under(&[], folder, backend, arguments)
    }

    pub fn start_under(wrapper: &[&str], folder: &Path, backend: &str, arguments: &str) -> Self {
        let log = NamedTempFile::new().unwrap();
        let words = [wrapper, &[BINARY, "--spool", "spool"]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(arguments.split_whitespace()).current_dir(folder).stderr(log.reopen().unwrap());
        command.env("SEALTRAIL_URL", backend).env("SEALTRAIL_TOKEN", TOKEN).env_remove("SEALTRAIL_CA");
        Self { process: Process(command.spawn().unwrap()), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str, times: usize) {
        wait_until(text, || self.log().matches(text).count() >= times);
    }

    /// That of its first listener.
    pub fn address(&self) -> String {
        self.await_log(": listening", 1);
        self.log().split(": listening").next().unwrap().rsplit(' ').next().unwrap().to_owned()
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(self.address()).unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
        socket
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        wait_until("the gateway exits", || self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.await_exit()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// The files in `waiting` or `refused`, oldest first.
pub fn spool_files(folder: &Path, part: &str) -> Vec<PathBuf> {
    let files = folder.join("spool").join(part).read_dir().into_iter().flatten();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn spooled(folder: &Path, part: &str) -> Vec<u8> {
    spool_files(folder, part).iter().flat_map(|path| fs::read(path).unwrap_or_default()).collect()
}

pub fn acknowledgements(frames: &[Vec<u8>]) -> Vec<u8> {
    frames.iter().flat_map(|frame| acknowledgement(frame).unwrap()).collect()
}

/// What a link that does not block for long holds now.
pub fn available(link: &mut impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = link.read_to_end(&mut bytes);
    bytes
}

/// Checks that exactly these frames are acknowledged next.
#[track_caller]
pub fn expect_acknowledged(link: &mut impl Read, frames: &[Vec<u8>]) {
    let expected = acknowledgements(frames);
    let mut got = Vec::new();
    wait_until("the frames are acknowledged", || {
        got.extend(available(link));
        got.len() >= expected.len()
    });
    assert!(got == expected, "other acknowledgements came");
}

/// A serial port: a pseudo-terminal behind a link of a fixed name, as in /dev/serial/by-id. Dropping it unplugs it.
pub struct Cable {
    pub far_end: File,
    link: PathBuf,
}

impl Cable {
    pub fn plug(link: &Path) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        rustix::fs::fcntl_setfl(&master, rustix::fs::OFlags::NONBLOCK).unwrap();
        std::os::unix::fs::symlink(pty::ptsname(&master, []).unwrap().to_str().unwrap(), link).unwrap();
        Self { far_end: master.into(), link: link.to_owned() }
    }

    pub fn baud(&self) -> u32 {
        termios::tcgetattr(&self.far_end).unwrap().output_speed()
    }

    /// Loses what the port has buffered, as a real one does while nobody has it open.
    pub fn discard_input(&self) {
        termios::tcsetattr(&self.far_end, OptionalActions::Flush, &termios::tcgetattr(&self.far_end).unwrap()).unwrap();
    }

    pub fn send(&mut self, mut bytes: &[u8]) {
        wait_until("the port takes the bytes", || {
            match self.far_end.write(bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
            }
            bytes.is_empty()
        });
    }
}

impl Drop for Cable {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.link);
    }
}
