use sealtrail_signer::MAX_PAYLOAD;
use serde::{Deserialize, Serialize};

const PREFIX_BYTES: usize = 4;

pub enum Line<'a> {
    Whole(&'a [u8]),
    TooLong { length: u64 },
}

/// Gathers bytes into lines, or into records that follow their lengths, and never holds more than one payload.
#[derive(Default, Serialize, Deserialize)]
pub struct Lines {
    #[serde(with = "sealtrail_agent::stored::bytes")]
    kept: Vec<u8>,
    length: u64,
    /// As much of a record's length as has come.
    #[serde(skip)]
    prefix: Vec<u8>,
}

impl Lines {
    /// Takes bytes up to a line's end. Returns how many, and whether the line is complete.
    pub fn push_line(&mut self, bytes: &[u8]) -> (usize, bool) {
        let end = bytes.iter().position(|byte| *byte == b'\n');
        self.keep(&bytes[..end.unwrap_or(bytes.len())]);
        (end.map_or(bytes.len(), |end| end + 1), end.is_some())
    }

    /// The same for a record after its length, a big-endian u32.
    pub fn push_record(&mut self, bytes: &[u8]) -> (usize, bool) {
        let (prefix, rest) = bytes.split_at(bytes.len().min(PREFIX_BYTES - self.prefix.len()));
        self.prefix.extend_from_slice(prefix);
        let Ok(length) = self.prefix[..].try_into().map(u32::from_be_bytes) else { return (bytes.len(), false) };
        let count = (u64::from(length) - self.length).min(rest.len() as u64) as usize;
        self.keep(&rest[..count]);
        (prefix.len() + count, self.length == u64::from(length))
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        if self.length <= MAX_PAYLOAD as u64 {
            self.kept.extend_from_slice(bytes);
        }
    }

    /// The bytes taken since the last line.
    pub fn pending(&self) -> u64 {
        self.prefix.len() as u64 + self.length
    }

    pub fn line(&self) -> Line<'_> {
        if self.length > MAX_PAYLOAD as u64 { Line::TooLong { length: self.length } } else { Line::Whole(&self.kept) }
    }

    pub fn clear(&mut self) {
        self.kept.clear();
        self.prefix.clear();
        self.length = 0;
    }
}
