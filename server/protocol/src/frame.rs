//! Frames: `COBS(device id | entry | CRC-32) | 0x00`, the same on a UART, in a file and in an HTTP body.

use crate::codec::FormatError;
use crate::entry::{self, Entry};
use crate::record::DeviceId;

/// The longest frame, without its closing zero.
pub const MAX_BYTES: usize = cobs::max_encoding_length(16 + entry::MAX_BYTES + 4) + 1;

/// Why a frame gives no entry.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    /// Noise, a torn frame or a failed checksum. It says nothing of any device.
    #[error("the frame was damaged in transit")]
    Damaged,
    /// The frame arrived whole, and what it holds cannot be read.
    #[error(transparent)]
    Unreadable(#[from] FormatError),
}

/// Appends a frame, with its closing zero.
pub fn encode(device: DeviceId, entry: &[u8], out: &mut Vec<u8>) {
    let mut body = [&device.0, entry].concat();
    body.extend(crc32fast::hash(&body).to_le_bytes());
    out.extend(cobs::encode_vec(&body));
    out.push(0);
}

/// Decodes, in place, the bytes between two zeros, checks their checksum, and gives what they carry.
pub fn unwrap(frame: &mut [u8]) -> Result<(DeviceId, &[u8]), FrameError> {
    let length = cobs::decode_in_place(frame).map_err(|_| FrameError::Damaged)?;
    let (body, checksum) = frame[..length].split_last_chunk().ok_or(FrameError::Damaged)?;
    match body.split_first_chunk() {
        Some((device, entry)) if crc32fast::hash(body) == u32::from_le_bytes(*checksum) => {
            Ok((DeviceId(*device), entry))
        }
        _ => Err(FrameError::Damaged),
    }
}

/// The bytes with which a gateway tells a device's outbox that it may forget a frame, or `None` for a damaged frame.
///
/// `frame` is as it came from the link, with or without its closing zero. Send this only once the frame is durable.
pub fn acknowledgement(frame: &[u8]) -> Option<Vec<u8>> {
    /// Where the index stands in a decoded frame: after the device id, the version and the flags.
    const INDEX: std::ops::Range<usize> = 18..22;
    const SHORTEST_FRAME: usize = 16 + 60 + 4;

    let frame = frame.strip_suffix(&[0]).unwrap_or(frame);
    let decoded = cobs::decode_vec(frame).ok().filter(|bytes| bytes.len() >= SHORTEST_FRAME)?;
    let (checked, crc) = decoded.split_last_chunk::<4>()?;
    if crc32fast::hash(checked) != u32::from_le_bytes(*crc) {
        return None;
    }
    let mut message = [b"A\x01", &decoded[INDEX], crc].concat();
    message.extend(crc32fast::hash(&message).to_le_bytes());
    let mut encoded = cobs::encode_vec(&message);
    encoded.push(0);
    Some(encoded)
}

/// Decodes, in place, the bytes between two zeros.
pub fn decode(frame: &mut [u8]) -> Result<(DeviceId, Entry<'_>), FrameError> {
    let (device, entry) = unwrap(frame)?;
    Ok((device, Entry::decode(entry)?))
}

/// Decodes, in place, each frame of a stream that is whole in memory.
pub fn decode_all(stream: &mut [u8]) -> impl Iterator<Item = Result<(DeviceId, Entry<'_>), FrameError>> {
    stream.split_mut(|byte| *byte == 0).filter(|frame| !frame.is_empty()).map(decode)
}

/// Cuts a stream that comes in pieces into frames, in bounded memory.
#[derive(Default)]
pub struct Splitter {
    partial: Vec<u8>,
    overlong: bool,
}

impl Splitter {
    /// Calls `each` with every frame that `bytes` completes, still encoded and without its zero, or with
    /// [`FrameError::Damaged`] for a run too long to be one.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(Result<&[u8], FrameError>)) {
        for piece in bytes.split_inclusive(|byte| *byte == 0) {
            let ended = piece.strip_suffix(&[0]);
            let content = ended.unwrap_or(piece);
            self.overlong |= self.partial.len() + content.len() > MAX_BYTES;
            if !self.overlong {
                self.partial.extend_from_slice(content);
            }
            if ended.is_some() {
                self.finish(&mut each);
            }
        }
    }

    /// Ends the stream. A last frame that lacks only its zero is still whole, so what is left goes to `each`.
    pub fn finish(&mut self, mut each: impl FnMut(Result<&[u8], FrameError>)) {
        if std::mem::take(&mut self.overlong) {
            each(Err(FrameError::Damaged));
        } else if !self.partial.is_empty() {
            each(Ok(&self.partial));
        }
        self.partial.clear();
    }
}
