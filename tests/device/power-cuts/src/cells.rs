//! Raw storage, down to the bit that a cut has left half programmed.
use rand::{RngExt, rngs::SmallRng};
use sealtrail_signer::device::Geometry;
use std::ops::Range;

/// What a cut does to the operation that it interrupts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tear {
    /// It had not begun.
    Lost,
    /// It was complete, but the signer never learnt that.
    Saved,
    /// It got part of the way; where it stopped, each bit is changed, unchanged or weak.
    Partial,
    /// Every bit of a write's last block, or of an erase, is weak.
    Weak,
}

/// Bits count as 1 when programmed, whatever the erase value. A weak bit may read either way, and is decided anew at
/// each boot, until it is programmed or erased in full.
#[derive(Clone)]
pub struct Cells {
    pub geometry: Geometry,
    programmed: Vec<u8>,
    weak: Vec<u8>,
    /// Which bytes lie in a block that has been written since its erase.
    written: Vec<bool>,
    /// A count for each erase unit.
    pub erases: Vec<u32>,
}

impl Cells {
    pub fn blank(geometry: Geometry) -> Self {
        let Geometry { size, erase_size, .. } = geometry;
        let programmed = vec![0; size];
        let weak = vec![0; size];
        let written = vec![false; size];
        Self { geometry, programmed, weak, written, erases: vec![0; size / erase_size] }
    }

    pub fn holding(geometry: Geometry, image: &[u8]) -> Self {
        Self { programmed: image.iter().map(|byte| byte ^ geometry.erase_value).collect(), ..Self::blank(geometry) }
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), String> {
        bytes.copy_from_slice(&self.programmed[self.span(offset, bytes.len(), 1)?]);
        if self.geometry.erase_value != 0 {
            bytes.iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(())
    }

    /// What a laboratory would read: every bit that has not been erased in full.
    pub fn forensic(&self) -> Vec<u8> {
        self.programmed.iter().zip(&self.weak).map(|(bits, weak)| (bits | weak) ^ self.geometry.erase_value).collect()
    }

    pub fn program(&mut self, offset: usize, bytes: &[u8], tear: Tear, rng: &mut SmallRng) -> Result<(), String> {
        let block = usize::from(self.geometry.write_size);
        let span = self.span(offset, bytes.len(), block)?;
        if !self.geometry.bit_programmable && span.clone().any(|at| self.written[at] || self.programmed[at] != 0) {
            return Err(format!("a block in {span:?} is programmed twice"));
        }
        let done = match tear {
            Tear::Lost => return Ok(()),
            Tear::Saved => bytes.len(),
            Tear::Partial => rng.random_range(0..bytes.len() / block) * block,
            Tear::Weak => bytes.len() - block,
        };
        for (position, at) in span.enumerate().take(done + block) {
            let bits = bytes[position] ^ self.geometry.erase_value;
            let (full, begun) = if position < done { (bits, bits) } else { torn(bits, tear, rng) };
            let strong = (self.programmed[at] & !self.weak[at]) | full;
            self.weak[at] = (self.weak[at] | begun) & !strong;
            self.programmed[at] |= full;
            self.written[at] |= position < done;
        }
        Ok(())
    }

    /// EEPROM erases byte by byte; flash erases all the bits of a unit at once.
    pub fn erase(&mut self, offset: usize, length: usize, tear: Tear, rng: &mut SmallRng) -> Result<(), String> {
        let unit = self.geometry.erase_size;
        let span = self.span(offset, length, unit)?;
        let step = if self.geometry.bit_programmable { 1 } else { unit };
        let (done, touched) = match tear {
            Tear::Lost => return Ok(()),
            Tear::Saved => (length, length),
            Tear::Partial => {
                let done = rng.random_range(0..length / step) * step;
                (done, done + step)
            }
            Tear::Weak => (0, length),
        };
        self.erases[offset / unit..span.end / unit].iter_mut().for_each(|count| *count += 1);
        self.programmed[offset..offset + done].fill(0);
        self.weak[offset..offset + done].fill(0);
        self.written[offset..offset + touched].fill(false);
        for at in offset + done..offset + touched {
            let (full, begun) = torn(self.programmed[at] | self.weak[at], tear, rng);
            self.weak[at] = (self.weak[at] | begun) & !full;
            self.programmed[at] &= !full;
        }
        Ok(())
    }

    /// Weak bits drift together, as with temperature, or each on its own.
    pub fn boot(&mut self, rng: &mut SmallRng) {
        let drift = [Some(0x00), Some(0xff), None][rng.random_range(0..3)];
        for (bits, weak) in self.programmed.iter_mut().zip(&self.weak).filter(|(_, weak)| **weak != 0) {
            *bits = (*bits & !weak) | (weak & drift.unwrap_or_else(|| rng.random()));
        }
    }

    fn span(&self, offset: usize, length: usize, alignment: usize) -> Result<Range<usize>, String> {
        let fits = offset + length <= self.geometry.size;
        if fits && offset.is_multiple_of(alignment) && length.is_multiple_of(alignment) {
            Ok(offset..offset + length)
        } else {
            Err(format!("{length} bytes at {offset} are out of bounds, or not aligned to {alignment}"))
        }
    }
}

/// Of the bits that were to change: those that changed in full, and those whose change began.
fn torn(bits: u8, tear: Tear, rng: &mut SmallRng) -> (u8, u8) {
    let (full, begun): (u8, u8) = if tear == Tear::Weak { (0, 0xff) } else { rng.random() };
    (bits & full, bits & (full | begun))
}
