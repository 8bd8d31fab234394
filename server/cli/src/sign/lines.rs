use sealtrail_signer::MAX_PAYLOAD;

pub enum Line<'a> {
    Whole(&'a [u8]),
    TooLong { length: u64 },
}

/// Gathers bytes into lines, and never holds more than one payload.
#[derive(Default)]
pub struct Lines {
    kept: Vec<u8>,
    length: u64,
}

impl Lines {
    /// Takes a piece of a line, with or without its newline. Returns whether the line is complete.
    pub fn push(&mut self, piece: &[u8]) -> bool {
        let text = piece.strip_suffix(b"\n");
        let bytes = text.unwrap_or(piece);
        self.length += bytes.len() as u64;
        if self.length <= MAX_PAYLOAD as u64 {
            self.kept.extend_from_slice(bytes);
        }
        text.is_some()
    }

    /// The bytes taken since the last line.
    pub fn pending(&self) -> u64 {
        self.length
    }

    pub fn line(&self) -> Line<'_> {
        if self.length > MAX_PAYLOAD as u64 { Line::TooLong { length: self.length } } else { Line::Whole(&self.kept) }
    }

    pub fn clear(&mut self) {
        self.kept.clear();
        self.length = 0;
    }
}
