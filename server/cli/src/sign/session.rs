//! One run of `sealtrail sign`.
use super::{
    SignArgs,
    lines::{Line, Lines},
    progress::{Progress, warn},
    source::{Input, Rest, Source},
};
use anyhow::{Context, Result, bail};
use sealtrail_protocol::content::{LossCause, source_name};
use sealtrail_signer::{Error, MAX_PAYLOAD, Signer};
use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

/// The longest that a signal goes unnoticed.
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// The longest that signed lines stay buffered while input keeps coming.
const LONGEST_UNFLUSHED: Duration = Duration::from_secs(1);

pub struct Session<'a, W: Write> {
    signer: Signer<W>,
    source: &'a mut dyn Source,
    args: &'a SignArgs,
    lines: Lines,
    progress: Progress,
    /// Lines of the current file that have been dealt with.
    number: u64,
    signed: u64,
    bytes: u64,
    skipped: u64,
    first_skipped: u64,
    last_entry: Instant,
    unflushed_since: Option<Instant>,
}

impl<'a, W: Write> Session<'a, W> {
    pub fn new(signer: Signer<W>, source: &'a mut dyn Source, args: &'a SignArgs) -> Self {
        let total = source.metadata().filter(|_| source.rest() == Rest::Unsigned).map(|file| file.len());
        Self {
            signer,
            source,
            args,
            lines: Lines::default(),
            progress: Progress::new(total),
            number: 0,
            signed: 0,
            bytes: 0,
            skipped: 0,
            first_skipped: 0,
            last_entry: Instant::now(),
            unflushed_since: None,
        }
    }

    pub fn run(mut self, stop: &AtomicBool) -> Result<()> {
        let outcome = self.sign_input(stop).and_then(|complete| self.conclude(complete));
        // A close cannot be undone, so it needs a run in which all went well.
        if self.args.close && outcome.is_ok() {
            return match self.signer.close() {
                Err(error @ Error::Exhausted(_)) => Err(error).context("every line is signed, but the close is not"),
                result => Ok(result?),
            };
        }
        let stopped = self.signer.stop();
        if self.args.close { outcome.context("the key was not closed") } else { outcome }?;
        Ok(stopped?)
    }

    /// Returns whether the input has ended, as against a signal having come.
    fn sign_input(&mut self, stop: &AtomicBool) -> Result<bool> {
        let mut buffer = vec![0; 1 << 16];
        (self.lines, self.number) = self.source.resume()?;
        while !stop.load(Ordering::Relaxed) {
            let wait = self.wait();
            match self.source.read(&mut buffer, wait)? {
                Input::Bytes(count) => self.take(&buffer[..count])?,
                Input::FirstBytes(count) => {
                    (self.number, self.bytes) = (0, 0);
                    self.take(&buffer[..count])?;
                }
                Input::Idle if self.source.take_change() => self.release()?,
                Input::Idle => self.flush()?,
                Input::LineEnd => self.end_file()?,
                Input::Lost(cause, source) => self.sign_loss(cause, &source_name(&source))?,
                Input::End => return self.end_file().map(|()| true),
            }
            self.keep_time()?;
        }
        if self.source.rest() == Rest::Gone {
            self.complete_line()?;
        }
        Ok(false)
    }

    fn wait(&self) -> Duration {
        match (self.unflushed_since, self.args.heartbeat) {
            (Some(_), _) => Duration::ZERO,
            (None, Some(period)) => period.saturating_sub(self.last_entry.elapsed()).min(LONGEST_WAIT),
            (None, None) => LONGEST_WAIT,
        }
    }

    fn keep_time(&mut self) -> Result<()> {
        if self.args.heartbeat.is_some_and(|period| self.last_entry.elapsed() >= period) {
            self.signer.heartbeat()?;
            self.note_entry();
        }
        if self.unflushed_since.is_some_and(|since| since.elapsed() >= LONGEST_UNFLUSHED) {
            self.flush()?;
        }
        self.progress.update(self.signed, self.bytes);
        Ok(())
    }

    fn take(&mut self, mut bytes: &[u8]) -> Result<()> {
        let is_start = self.bytes == 0 && self.number == 0 && !self.args.length_prefixed;
        if is_start && matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            self.warn(
                "the input is UTF-16. Its bytes are signed as they are and cut at each 0x0a, even inside a character. \
                 Convert it with iconv, or use `sealtrail agent`, which decodes it",
            );
        }
        self.bytes += bytes.len() as u64;
        let push = if self.args.length_prefixed { Lines::push_record } else { Lines::push_line };
        while !bytes.is_empty() {
            let (count, is_complete) = push(&mut self.lines, bytes);
            bytes = &bytes[count..];
            if is_complete {
                self.sign_line()?;
            }
        }
        Ok(())
    }

    fn end_file(&mut self) -> Result<()> {
        if self.lines.pending() > 0 && self.args.length_prefixed {
            self.signer.dropped(1)?;
            bail!("the input ends inside record {}, which is signed as dropped", self.number + 1);
        }
        if self.lines.pending() > 0 { self.sign_line() } else { Ok(()) }
    }

    /// The line that was begun will never end, and its start alone is no line.
    fn sign_loss(&mut self, cause: LossCause, source: &str) -> Result<()> {
        let what = match cause {
            LossCause::Gone => "the file last read is gone or was truncated, and may have had more lines",
            other => other.meaning(),
        };
        self.warn(&format!("{source}: {what}. That is signed, and an audit will show it"));
        self.lines.clear();
        self.signer.lost(cause as u8, source)?;
        self.release()
    }

    /// After a signal, reads the rest of a line that has been begun, and not a byte of the next.
    fn complete_line(&mut self) -> Result<()> {
        let mut byte = [0];
        while (1..=MAX_PAYLOAD as u64).contains(&self.lines.pending()) {
            match self.source.read(&mut byte, Duration::ZERO)? {
                Input::Bytes(_) => self.take(&byte)?,
                _ if self.args.length_prefixed => break,
                _ => {
                    self.warn(&format!("line {} has no end yet; it is signed as far as it came", self.number + 1));
                    break;
                }
            }
        }
        self.end_file()
    }

    fn sign_line(&mut self) -> Result<()> {
        let number = self.number + 1;
        let result = match self.lines.line() {
            Line::Whole(payload) => self.signer.log(self.args.severity, payload).map(|()| self.signed += 1),
            Line::TooLong { length } => {
                self.warn(&format!("line {number} has {length} bytes, over the limit of {MAX_PAYLOAD}; it is skipped"));
                self.first_skipped = if self.skipped == 0 { number } else { self.first_skipped };
                self.skipped += 1;
                self.signer.dropped(1)
            }
        };
        result.with_context(|| format!("stopped at line {number}"))?;
        self.number = number;
        self.lines.clear();
        self.note_entry();
        Ok(())
    }

    fn note_entry(&mut self) {
        self.last_entry = Instant::now();
        self.unflushed_since.get_or_insert(self.last_entry);
    }

    fn flush(&mut self) -> Result<()> {
        if self.unflushed_since.is_some() { self.release() } else { Ok(()) }
    }

    /// A crash between these two steps signs some lines twice on the next run, and loses none.
    fn release(&mut self) -> Result<()> {
        self.unflushed_since = None;
        self.signer.flush()?;
        self.source.released(&self.lines, self.number)
    }

    fn conclude(&mut self, complete: bool) -> Result<()> {
        self.flush()?;
        match self.skipped {
            0 => {}
            1 => bail!("line {} is over {MAX_PAYLOAD} bytes and was not signed; the others were", self.first_skipped),
            count => bail!(
                "{count} lines, from line {}, are over {MAX_PAYLOAD} bytes and were not signed; the others were",
                self.first_skipped
            ),
        }
        if !complete && (self.args.close || self.source.rest() == Rest::Unsigned) {
            bail!("stopped by a signal after line {}; the rest is not signed", self.number);
        }
        Ok(())
    }

    fn warn(&mut self, message: &str) {
        self.progress.clear();
        warn(message);
    }
}
