//! Gathering a log's bytes into lines, and lines into entries, in bounded memory.

use std::time::{Duration, Instant};

use anyhow::Result;
use encoding_rs::Encoding;
use sealtrail_protocol::content::LossCause;
use serde::{Deserialize, Serialize};

use super::rule::{Rule, Utf16};
use crate::follow::{FileStart, Step, Trail};
use crate::input::pen::{Begun, Heading, Pen};

/// A line is taken up in pieces from this length on. Patterns see its first piece.
const LONG_BYTES: usize = 1 << 15;
/// How long an entry waits for a further line, where lines are joined.
const JOIN_WAIT: Duration = Duration::from_secs(1);

/// All that has been read and not signed. It is saved with the trail, which has moved past it.
#[derive(Default, Serialize, Deserialize)]
pub struct Lines {
    /// The line being read, as it is in the file, less its end.
    #[serde(with = "crate::stored::bytes")]
    line: Vec<u8>,
    is_line_whole: bool,
    /// The start of that line is in the entry already.
    is_line_begun: bool,
    entry: Option<Entry>,
    utf16: Option<Utf16>,
    loss: Option<LossCause>,
    #[serde(skip)]
    idle_since: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    heading: Heading,
    #[serde(with = "crate::stored::bytes")]
    text: Vec<u8>,
    begun: Begun,
    is_whole: bool,
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.line.is_empty() && self.entry.is_none() && self.loss.is_none()
    }

    pub fn sign_next(
        &mut self,
        trail: &mut Trail,
        rule: &Rule,
        source: &str,
        pen: &mut Pen,
        now: Instant,
    ) -> Result<bool> {
        loop {
            if let Some(entry) = self.entry.as_mut().filter(|it| it.is_whole || it.text.len() > Pen::room(source)) {
                let signed = pen.write(source, entry.heading, &mut entry.begun, &entry.text)?;
                entry.text.drain(..signed);
                self.entry.take_if(|entry| entry.text.is_empty());
                return Ok(true);
            }
            if let Some(cause) = self.loss.take() {
                return pen.lost(source, cause).map(|()| true);
            }
            if self.is_line_whole || self.line.len() >= LONG_BYTES {
                self.add_to_entry(rule);
                continue;
            }
            match trail.poll(self.is_line_begun || !self.line.is_empty(), now) {
                Step::Bytes(start) => self.read(trail, start, rule),
                Step::LineEnd => self.is_line_whole = true,
                Step::Lost(cause) => self.lose(cause),
                Step::Idle if self.end_idle_entry(now) => {}
                Step::Idle => return Ok(false),
            }
        }
    }

    fn read(&mut self, trail: &mut Trail, start: Option<FileStart>, rule: &Rule) {
        self.idle_since = None;
        if let Some(start) = start.filter(|_| self.line.is_empty() && !self.is_line_begun) {
            let marked = Encoding::for_bom(trail.bytes()).and_then(|(found, length)| Some((Utf16::of(found)?, length)));
            let unmarked = self.utf16.filter(|_| start == FileStart::Truncated).or(rule.utf16);
            self.utf16 = marked.map(|(order, _)| order).or(unmarked);
            trail.consume(marked.map_or(0, |(_, length)| length));
        }
        let count = match self.utf16 {
            Some(order) => self.read_units(trail.bytes(), order),
            None => self.read_bytes(trail.bytes()),
        };
        trail.consume(count);
    }

    fn read_bytes(&mut self, bytes: &[u8]) -> usize {
        let end = memchr::memchr(b'\n', bytes);
        self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
        self.is_line_whole = end.is_some();
        end.map_or(bytes.len(), |end| end + 1)
    }

    fn read_units(&mut self, bytes: &[u8], order: Utf16) -> usize {
        for (at, byte) in bytes.iter().enumerate() {
            self.line.push(*byte);
            if self.line.len().is_multiple_of(2) && self.line.last_chunk().is_some_and(|it| order.unit(*it) == 0x0a) {
                self.line.truncate(self.line.len() - 2);
                self.is_line_whole = true;
                return at + 1;
            }
        }
        bytes.len()
    }

    /// Adds the line to the entry, or ends the entry if the line is not its own.
    fn add_to_entry(&mut self, rule: &Rule) {
        let raw = &self.line[..self.whole_characters()];
        let decoded = self.utf16.map(|order| order.encoding().decode_without_bom_handling(raw).0);
        let text = decoded.as_ref().map_or(raw, |decoded| decoded.as_bytes());
        let entry = match &mut self.entry {
            Some(entry) if self.is_line_begun => entry,
            Some(entry) if rule.continues(text) => {
                entry.text.push(b'\n');
                entry
            }
            Some(entry) => return entry.is_whole = true,
            none => none.insert(Entry { heading: rule.heading(text), text: Vec::new(), begun: None, is_whole: false }),
        };
        entry.text.extend_from_slice(text);
        entry.is_whole = self.is_line_whole && !rule.joins_lines();
        self.line.drain(..raw.len());
        self.is_line_begun = !std::mem::take(&mut self.is_line_whole);
    }

    /// How much of the line can be decoded without cutting a character in two.
    fn whole_characters(&self) -> usize {
        let Some(order) = self.utf16.filter(|_| !self.is_line_whole) else { return self.line.len() };
        let even = self.line.len() & !1;
        let is_half = self.line[..even].last_chunk().is_some_and(|unit| (0xd800..0xdc00).contains(&order.unit(*unit)));
        if is_half { even - 2 } else { even }
    }

    /// The line that was begun will never end, and its start alone is no line.
    fn lose(&mut self, cause: LossCause) {
        self.line.clear();
        if std::mem::take(&mut self.is_line_begun) {
            self.entry = None;
        }
        self.entry.iter_mut().for_each(|entry| entry.is_whole = true);
        self.loss = Some(cause);
    }

    fn end_idle_entry(&mut self, now: Instant) -> bool {
        let Some(entry) = self.entry.as_mut().filter(|_| !self.is_line_begun) else { return false };
        entry.is_whole = now.saturating_duration_since(*self.idle_since.get_or_insert(now)) >= JOIN_WAIT;
        entry.is_whole
    }
}
