//! The journal's export format: `NAME=value` lines, or a name, a length and any bytes, with an empty line after each entry.

use sealtrail_protocol::content::{LossCause, source_name};

use crate::input::pen::Heading;
use crate::severity;

/// What journald logs when its rate limit has dropped messages, and when it has missed some of the kernel's.
const OVERRUN_IDS: [&str; 2] = ["a596d6fe7bfa4994828e72309e95d61e", "e9bf28e6e834481bb6f48f548ad13606"];

pub struct Entry {
    pub cursor: String,
    pub source: String,
    pub heading: Heading,
    pub message: Vec<u8>,
    /// The unit that logged it, and the one of which systemd speaks in it.
    pub units: Vec<String>,
    /// What the entry itself says was lost.
    pub loss: Option<LossCause>,
}

type Field<'b> = (&'b [u8], &'b [u8]);

impl Entry {
    /// The first entry and its length, or `None` until all of it is there.
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let mut fields = Vec::new();
        let mut rest = bytes;
        loop {
            let (line, after) = rest.split_at(memchr::memchr(b'\n', rest)?);
            rest = &after[1..];
            if line.is_empty() {
                return Some((Self::of(&fields), bytes.len() - rest.len()));
            } else if let Some(equals) = memchr::memchr(b'=', line) {
                fields.push((&line[..equals], &line[equals + 1..]));
            } else {
                let (length, after) = rest.split_first_chunk()?;
                let (value, after) = after.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
                fields.push((line, value));
                rest = after.get(1..)?;
            }
        }
    }

    fn of(fields: &[Field]) -> Self {
        let all = |name: &'static str| fields.iter().filter(move |(key, _)| *key == name.as_bytes()).map(|it| it.1);
        let text = |name| all(name).next().map(|value| String::from_utf8_lossy(value).into_owned());
        let number = |name| text(name)?.parse::<u64>().ok();
        let program = text("SYSLOG_IDENTIFIER").or_else(|| text("_COMM"));
        // The unit is journald's word, and the rest is the sender's. Each has its own side of the slash.
        let program = program.map(|name| name.chars().take(48).collect::<String>());
        let source = format!("journal:{}/{}", text("_SYSTEMD_UNIT").unwrap_or_default(), program.unwrap_or_default());
        let is_overrun = text("_TRANSPORT").is_some_and(|transport| transport == "driver")
            && text("MESSAGE_ID").is_some_and(|id| OVERRUN_IDS.contains(&id.as_str()));
        Self {
            cursor: text("__CURSOR").unwrap_or_default(),
            source: source_name(&source),
            heading: Heading {
                severity: text("PRIORITY").and_then(|it| severity::parse(&it).ok()).unwrap_or(severity::INFO),
                time: number("_SOURCE_REALTIME_TIMESTAMP")
                    .or_else(|| number("__REALTIME_TIMESTAMP"))
                    .map(|it| it / 1000),
            },
            message: Vec::from_iter(all("MESSAGE")).join(&b'\n'),
            units: ["_SYSTEMD_UNIT", "UNIT", "OBJECT_SYSTEMD_UNIT"].into_iter().filter_map(text).collect(),
            loss: is_overrun.then_some(LossCause::Overrun),
        }
    }
}

fn cursor_field<'c>(cursor: &'c str, name: &str) -> Option<&'c str> {
    cursor.split(';').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
}

/// An entry keeps its boot, times and hash when it is flushed from memory to disk, and may get another number.
pub fn is_same_entry(cursor: &str, other: &str) -> bool {
    ["b", "m", "t", "x"].iter().all(|name| cursor_field(cursor, name) == cursor_field(other, name))
}

/// Whether journald gave the second entry the number after the first's.
pub fn is_next_entry(cursor: &str, next: &str) -> bool {
    let number = |cursor| u64::from_str_radix(cursor_field(cursor, "i")?, 16).ok();
    cursor_field(cursor, "s") == cursor_field(next, "s")
        && number(cursor).zip(number(next)).is_some_and(|(this, next)| this.checked_add(1) == Some(next))
}
