use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

const INTERVAL: Duration = Duration::from_millis(500);

/// A line on standard error that counts up, when that is a terminal and the work is long.
pub struct Progress {
    total_bytes: Option<u64>,
    next: Option<Instant>,
    shown: bool,
}

impl Progress {
    pub fn new(total_bytes: Option<u64>) -> Self {
        Self { total_bytes, next: io::stderr().is_terminal().then(|| Instant::now() + INTERVAL), shown: false }
    }

    pub fn update(&mut self, lines: u64, bytes: u64) {
        if self.next.is_some_and(|next| Instant::now() >= next) {
            let share = self.total_bytes.filter(|&total| total > 0).map(|total| (bytes * 100 / total).min(100));
            let share = share.map(|percent| format!(" ({percent}%)")).unwrap_or_default();
            let _ = write!(io::stderr(), "\rSigned {lines} lines{share}\x1b[K");
            self.next = Some(Instant::now() + INTERVAL);
            self.shown = true;
        }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.shown) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Unlike `eprintln!`, this does not panic, and so stop uncleanly, when standard error has been closed.
pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "sealtrail sign: {message}");
}
