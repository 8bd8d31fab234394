//! A place in a file, with a checksum of all that comes before it. That is what identifies the file.

use std::io;

use serde::{Deserialize, Serialize};

use super::content::{CHUNK_BYTES, Content};

/// The start of a file has a checksum of its own, which rules most other files out at once.
pub const HEAD_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    head_length: u64,
    head_crc: u32,
    /// `None` in a cursor of version 1, until its file is found.
    crc: Option<u32>,
}

#[derive(PartialEq, Eq)]
pub enum Fit {
    /// The file starts with all that was read.
    Whole,
    /// It has the same head, and ends before the place.
    Shorter,
    Other,
}

impl Position {
    pub const START: Self = Self { offset: 0, head_length: 0, head_crc: 0, crc: Some(0) };

    pub fn of_version_1(offset: u64, head_length: u64, head_crc: u32) -> Option<Self> {
        let is_valid = (offset.min(HEAD_BYTES)..=HEAD_BYTES).contains(&head_length);
        is_valid.then_some(Self { offset, head_length, head_crc, crc: None })
    }

    pub fn end_of(content: &mut Content) -> io::Result<Self> {
        Self::after(content, u64::MAX)
    }

    /// The place after so many bytes, or at the end if that comes first.
    fn after(content: &mut Content, length: u64) -> io::Result<Self> {
        let mut position = Self::START;
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let wanted = (length - position.offset).min(CHUNK_BYTES as u64) as usize;
            match content.read_at(position.offset, &mut buffer[..wanted])? {
                0 => return Ok(position),
                count => position.advance(&buffer[..count]),
            }
        }
    }

    pub fn is_of_version_1(&self) -> bool {
        self.crc.is_none()
    }

    /// Moves past bytes that were read at the offset.
    pub fn advance(&mut self, bytes: &[u8]) {
        let end = self.offset + bytes.len() as u64;
        let head_end = end.min(HEAD_BYTES);
        if self.head_length < head_end {
            let new = (self.head_length - self.offset) as usize..(head_end - self.offset) as usize;
            (self.head_crc, self.head_length) = (extend(self.head_crc, &bytes[new]), head_end);
        }
        self.crc = self.crc.map(|crc| extend(crc, bytes));
        self.offset = end;
    }

    pub fn has_head_of(&self, content: &mut Content) -> io::Result<bool> {
        let head = Self::after(content, self.head_length)?;
        Ok((head.head_length, head.head_crc) == (self.head_length, self.head_crc))
    }

    /// Reads the content as far as the place.
    pub fn fit(&mut self, content: &mut Content) -> io::Result<Fit> {
        if !self.has_head_of(content)? {
            return Ok(Fit::Other);
        }
        let found = Self::after(content, self.offset)?;
        if found.offset < self.offset {
            return Ok(Fit::Shorter);
        }
        if self.crc.is_some() && self.crc != found.crc {
            return Ok(Fit::Other);
        }
        *self = found;
        Ok(Fit::Whole)
    }
}

fn extend(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}
