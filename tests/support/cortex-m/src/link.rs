use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);

/// A process whose standard input and output are a device's UART. Dropping it kills the process.
pub struct Link {
    /// What to send back for each frame.
    pub answer: fn(&[u8]) -> Option<Vec<u8>>,
    child: Child,
    chunks: Receiver<Vec<u8>>,
    received: Vec<u8>,
}

impl Link {
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let mut output = child.stdout.take().expect("a pipe");
        let (sender, chunks) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            let mut piece = Vec::new();
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                for &byte in &buffer[..length] {
                    piece.push(byte);
                    if matches!(byte, 0 | b'\n') {
                        let _ = sender.send(std::mem::take(&mut piece));
                    }
                }
            }
            let _ = sender.send(piece);
        });
        Self { answer: |_| None, child, chunks, received: Vec::new() }
    }

    /// Reads until all that has come satisfies `enough` at the end of a frame or a line, or the process ends.
    pub fn read_until(&mut self, enough: impl Fn(&[u8]) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !enough(&self.received) {
            match self.chunks.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(chunk) => chunk.into_iter().for_each(|byte| self.take(byte)),
                Err(_) if Instant::now() < deadline => return,
                Err(_) => panic!("the device is stuck after {} bytes", self.received.len()),
            }
        }
    }

    pub fn read_frames(&mut self, count: usize) {
        self.read_until(|bytes| bytes.windows(2).filter(|pair| pair[0] != 0 && pair[1] == 0).count() >= count);
    }

    fn take(&mut self, byte: u8) {
        if byte == 0 {
            let frame = self.received.rsplit(|&byte| byte == 0).next().unwrap_or_default();
            if let (Some(answer), Some(input)) = ((self.answer)(frame), &mut self.child.stdin) {
                let _ = input.write_all(&answer); // The device may be gone.
            }
        }
        self.received.push(byte);
    }

    /// Waits for the process to end by itself, and gives all that it sent.
    pub fn finish(mut self) -> (ExitStatus, Vec<u8>) {
        self.read_until(|_| false);
        (self.child.wait().expect("a child"), std::mem::take(&mut self.received))
    }

    /// Sends SIGKILL, and gives all that the process sent.
    pub fn kill(mut self) -> Vec<u8> {
        self.child.kill().expect("a child");
        self.finish().1
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
