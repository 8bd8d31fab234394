//! Turning messages into entries: whole where they fit, and in parts where they do not.

use anyhow::Result;
use sealtrail_protocol::content::{LossCause, PART_HEAD_BYTES, PART_LAST, PART_SOURCED, SOURCE_END};
use sealtrail_signer::MAX_PAYLOAD;
use sealtrail_signer::device::Parts;
use sealtrail_signer::outbox::{OutboxSigner, Record};
use sealtrail_spool::log;
use serde::{Deserialize, Serialize};

use crate::store::Store;

/// What a frame has beyond its payload.
const FRAME_BYTES: u64 = 82;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Heading {
    pub severity: u8,
    /// Unix milliseconds, if the message has a time of its own.
    pub time: Option<u64>,
}

/// How far a long message has got. `None` until its first part.
pub type Begun = Option<Started>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Started {
    #[serde(with = "hex")]
    device: [u8; 16],
    first_index: u32,
    parts: u16,
}

pub struct Pen {
    pub signer: OutboxSigner<Store>,
    payload: Vec<u8>,
    pub uncommitted_bytes: u64,
    pub messages: u64,
    pub losses: u64,
}

impl Pen {
    pub fn new(signer: OutboxSigner<Store>) -> Self {
        Self { signer, payload: Vec::new(), uncommitted_bytes: 0, messages: 0, losses: 0 }
    }

    /// The most text that one entry of this source holds.
    pub fn room(source: &str) -> usize {
        MAX_PAYLOAD - PART_HEAD_BYTES - source.len() - 1
    }

    /// Signs as much of the text as one entry holds, and returns how much that is. Unless the message ends with this
    /// text, there must be more than [`Pen::room`] of it.
    pub fn write(&mut self, source: &str, heading: Heading, begun: &mut Begun, text: &[u8]) -> Result<usize> {
        let Heading { severity, time } = heading;
        let length = piece_length(text, Self::room(source));
        let is_last = length == text.len();
        self.payload.clear();
        for bytes in [&[0; PART_HEAD_BYTES], source.as_bytes(), &[SOURCE_END], &text[..length]] {
            self.payload.extend_from_slice(bytes);
        }
        if is_last && begun.is_none() {
            self.signer.sign(Record::Sourced { severity, time, payload: &self.payload[PART_HEAD_BYTES..] })?;
        } else {
            // Under a new key the parts keep their numbers, so that a reader sees that the start is elsewhere.
            let device = self.signer.device_id();
            let first = begun.filter(|begun| begun.device == device).map_or(0, |begun| begun.first_index);
            let mut parts = Parts { first, count: begun.map_or(0, |begun| begun.parts) };
            let flags = PART_SOURCED | if is_last { PART_LAST } else { 0 };
            self.signer.sign(Record::Part { severity, time, parts: &mut parts, flags, buffer: &mut self.payload })?;
            *begun = (!is_last).then_some(Started { device, first_index: parts.first, parts: parts.count });
        }
        self.uncommitted_bytes += FRAME_BYTES + self.payload.len() as u64;
        self.messages += u64::from(is_last);
        Ok(length)
    }

    pub fn lost(&mut self, source: &str, cause: LossCause) -> Result<()> {
        log::warn(source, format_args!("{}. That is signed, and an audit will show it", cause.meaning()));
        self.signer.sign(Record::Lost { cause: cause as u8, source })?;
        self.uncommitted_bytes += FRAME_BYTES + source.len() as u64;
        self.losses += 1;
        Ok(())
    }

    pub fn heartbeat(&mut self) -> Result<()> {
        self.uncommitted_bytes += FRAME_BYTES;
        Ok(self.signer.sign(Record::Heartbeat)?)
    }
}

/// Cuts between characters where the text is UTF-8, so that each part can be read and searched alone.
fn piece_length(text: &[u8], room: usize) -> usize {
    if text.len() <= room {
        return text.len();
    }
    (room - 3..=room).rev().find(|at| text[*at] & 0xc0 != 0x80).unwrap_or(room)
}
