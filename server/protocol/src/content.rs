//! What the payloads of messages, parts, lost input and boots say.

use serde::{Deserialize, Serialize};

use crate::entry::{Entry, Kind};

pub const MAX_SOURCE_BYTES: usize = 255;
/// Stands between a source and its message.
pub const SOURCE_END: u8 = b'\t';
/// `first`, `number` and `flags`.
pub const PART_HEAD_BYTES: usize = 7;
pub const PART_LAST: u8 = 1;
pub const PART_SOURCED: u8 = 2;

/// What was logged, or a piece of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Message<'a> {
    pub source: Option<&'a str>,
    pub part: Option<Part>,
    pub text: &'a [u8],
}

/// A piece's place in its message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The index of the message's first part, which names the message.
    pub first_index: u32,
    /// From 0, modulo 65,536.
    pub number: u16,
    pub is_last: bool,
}

impl<'a> Message<'a> {
    /// `None` for other kinds, and for a payload that does not fit its kind's layout.
    pub fn decode(kind: Kind, payload: &'a [u8]) -> Option<Self> {
        match kind {
            Kind::Log => Some(Self { source: None, part: None, text: payload }),
            Kind::Sourced => {
                let end = payload.iter().take(MAX_SOURCE_BYTES + 1).position(|byte| *byte == SOURCE_END)?;
                let source = str::from_utf8(&payload[..end]).ok().filter(|source| is_source(source))?;
                Some(Self { source: Some(source), part: None, text: &payload[end + 1..] })
            }
            Kind::Part => {
                let (&[a, b, c, d, low, high, flags], piece) = payload.split_first_chunk::<PART_HEAD_BYTES>()?;
                let part = Part {
                    first_index: u32::from_le_bytes([a, b, c, d]),
                    number: u16::from_le_bytes([low, high]),
                    is_last: flags & PART_LAST != 0,
                };
                let kind = if flags & PART_SOURCED == 0 { Kind::Log } else { Kind::Sourced };
                Some(Self { part: Some(part), ..Self::decode(kind, piece)? })
            }
            _ => None,
        }
    }
}

/// The pieces of one message, as far as they have been read.
#[derive(Debug, Default)]
pub struct Joined {
    pub text: Vec<u8>,
    pub has_ended: bool,
    next_number: u16,
    has_hole: bool,
}

impl Joined {
    /// Takes the parts in index order.
    pub fn add(&mut self, message: &Message) {
        let Some(part) = message.part else { return };
        self.has_hole |= part.number != self.next_number;
        (self.next_number, self.has_ended) = (part.number.wrapping_add(1), part.is_last);
        self.text.extend_from_slice(message.text);
    }

    pub fn is_whole(&self) -> bool {
        self.has_ended && !self.has_hole
    }
}

fn is_source(name: &str) -> bool {
    (1..=MAX_SOURCE_BYTES).contains(&name.len()) && !name.contains(char::is_control)
}

/// The nearest valid name of a source. A long one keeps its end, which in a path says most.
pub fn source_name(name: &str) -> String {
    const CUT: &str = "…";
    let name = name.replace(char::is_control, "\u{fffd}");
    match name.len() {
        0 => "-".into(),
        1..=MAX_SOURCE_BYTES => name,
        length => format!("{CUT}{}", &name[name.ceil_char_boundary(length + CUT.len() - MAX_SOURCE_BYTES)..]),
    }
}

/// Why input never reached the signer, or may not have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossCause {
    Stopped = 1,
    Halted = 2,
    Filtered = 3,
    Backlog = 4,
    Gone = 5,
    Place = 6,
    Unreadable = 7,
    Overrun = 8,
    /// A cause from a later release.
    #[serde(other)]
    Unknown = 0,
}

impl LossCause {
    pub fn from_number(number: u8) -> Self {
        use LossCause::*;
        let known = [Stopped, Halted, Filtered, Backlog, Gone, Place, Unreadable, Overrun];
        known.into_iter().find(|cause| *cause as u8 == number).unwrap_or(Unknown)
    }

    /// In plain words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Stopped => "messages were still queued at a stop or a reboot",
            Self::Halted => "logging was switched off",
            Self::Filtered => "a filter was changed, and keeps messages out",
            Self::Backlog => "the messages kept across a crash did not survive it",
            Self::Gone => "a file or a journal went before its end was known to be read",
            Self::Place => "the reader is not sure of its place, so lines may be left out or repeated",
            Self::Unreadable => "input could not be read",
            Self::Overrun => "messages came faster than they could be taken",
            Self::Unknown => "this release does not know the cause",
        }
    }
}

/// The payload of a record of lost input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub cause: LossCause,
    /// How many messages, if that is known.
    pub count: Option<u32>,
    pub source: Option<String>,
}

impl Loss {
    /// Any payload says that input was lost, so one that is too short has an unknown cause.
    pub fn decode(payload: &[u8]) -> Self {
        let Some((&[cause, a, b, c, d], source)) = payload.split_first_chunk() else {
            return Self { cause: LossCause::Unknown, count: None, source: None };
        };
        Self {
            cause: LossCause::from_number(cause),
            count: Some(u32::from_le_bytes([a, b, c, d])).filter(|count| *count > 0),
            source: (!source.is_empty()).then(|| source_name(&String::from_utf8_lossy(source))),
        }
    }
}

/// The payload of a boot entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Boot<'a> {
    /// Bits, which [`Boot::reset_cause_names`] reads.
    pub reset_causes: u32,
    pub firmware_hash: &'a [u8],
    pub firmware_version: &'a str,
}

impl<'a> Boot<'a> {
    const MAX_FIELD_BYTES: usize = 64;

    pub fn decode(payload: &'a [u8]) -> Option<Self> {
        let (&[a, b, c, d, length], rest) = payload.split_first_chunk()?;
        let (firmware_hash, version) = rest.split_at_checked(length.into())?;
        let firmware_version = str::from_utf8(version).ok()?;
        let boot = Self { reset_causes: u32::from_le_bytes([a, b, c, d]), firmware_hash, firmware_version };
        (firmware_hash.len().max(version.len()) <= Self::MAX_FIELD_BYTES).then_some(boot)
    }

    /// A bit that has no name reads `bit_N`.
    pub fn reset_cause_names(&self) -> Vec<String> {
        const NAMES: [&str; 15] = [
            "pin",
            "software",
            "brownout",
            "power_on",
            "watchdog",
            "debug",
            "security",
            "low_power_wake",
            "cpu_lockup",
            "parity",
            "pll",
            "clock",
            "hardware",
            "user",
            "temperature",
        ];
        let name = |bit: usize| NAMES.get(bit).map_or_else(|| format!("bit_{bit}"), |name| (*name).into());
        (0..32).filter(|bit| self.reset_causes >> bit & 1 == 1).map(name).collect()
    }
}

impl<'a> Entry<'a> {
    pub fn message(&self) -> Option<Message<'a>> {
        Message::decode(self.header.kind(), self.payload)
    }

    pub fn loss(&self) -> Option<Loss> {
        (self.header.kind() == Kind::Lost).then(|| Loss::decode(self.payload))
    }

    pub fn boot(&self) -> Option<Boot<'a>> {
        (self.header.kind() == Kind::Boot).then(|| Boot::decode(self.payload))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_its_own_tabs() {
        let message = Message::decode(Kind::Sourced, b"app\ta\tb").unwrap();
        assert_eq!((message.source, message.text), (Some("app"), &b"a\tb"[..]));
    }

    #[test]
    fn a_payload_that_does_not_fit_its_layout_is_no_message() {
        let too_long = [&[b'x'; 256][..], b"\ttext"].concat();
        for payload in [&b"no tab"[..], b"\tno source", b"a\nb\ttext", b"\xff\ttext", &too_long] {
            assert_eq!(Message::decode(Kind::Sourced, payload), None);
        }
        assert_eq!(Message::decode(Kind::Part, &[1; 6]), None);
        assert_eq!(Message::decode(Kind::Part, b"\x01\0\0\0\0\0\x02no tab"), None);
    }

    #[test]
    fn any_text_becomes_a_valid_source() {
        for name in ["", "a\tb\n", &"é".repeat(200), &"x".repeat(256), &"\n".repeat(255)] {
            assert!(is_source(&source_name(name)), "{name:?}");
        }
        assert!(source_name(&format!("{}/app.log", "x".repeat(300))).ends_with("x/app.log"));
    }

    #[test]
    fn a_loss_of_any_payload_is_still_a_loss() {
        assert_eq!(Loss::decode(&[]).cause, LossCause::Unknown);
        assert_eq!(Loss::decode(&[99, 2, 0, 0, 0]), Loss { cause: LossCause::Unknown, count: Some(2), source: None });
    }
}
