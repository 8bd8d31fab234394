use crate::{
    Error, Status,
    device::{Geometry, Mode, Region, Storage, with_medium},
    ffi, key_file,
};
use std::{io, ptr};
use zeroize::{Zeroize, ZeroizeOnDrop, Zeroizing};

const FLRSHA: u8 = 1;
pub(crate) const ESEM2: u8 = 4;

/// A new device's key. The seeds and y are secret, and are wiped on drop.
#[derive(Zeroize, ZeroizeOnDrop)]
pub struct Factory {
    pub device_id: [u8; 16],
    pub scheme: u8,
    pub suite: u8,
    pub epoch_length: u32,
    pub index_limit: u32,
    pub seeds: Vec<[u8; 16]>,
    /// y, which every scheme has but FLRSHA.
    pub fixed_key: Option<[u8; 32]>,
}

impl Factory {
    /// The bytes of a key file for [`crate::Signer`].
    pub fn key_file(&self) -> Result<Zeroizing<Vec<u8>>, Error> {
        self.region(Mode::Pipe, key_file::GEOMETRY)
    }

    /// The bytes of a whole key region, as the C code formats it.
    pub fn region(&self, mode: Mode, geometry: Geometry) -> Result<Zeroizing<Vec<u8>>, Error> {
        self.slot_size(mode, geometry)?;
        let mut bytes = Zeroizing::new(vec![0; geometry.size]);
        let ram = Ram { bytes: &mut bytes, erase_value: geometry.erase_value };
        // SAFETY: both arguments outlive the call.
        Status::check(with_medium(ram, geometry, |medium| unsafe { ffi::sealtrail_format(medium, &self.raw(mode)) }))?;
        Ok(bytes)
    }

    /// The bytes that one slot takes, or why this key does not go on that medium.
    pub fn slot_size(&self, mode: Mode, geometry: Geometry) -> Result<usize, Error> {
        self.check().map_err(Error::Settings)?;
        let ram = Ram { bytes: &mut [], erase_value: geometry.erase_value };
        // SAFETY: both arguments outlive the call.
        let size = with_medium(ram, geometry, |medium| unsafe { ffi::sealtrail_slot_size(medium, &self.raw(mode)) });
        let Geometry { size: region, erase_size, write_size, .. } = geometry;
        match size as usize {
            0 => Err(Error::Settings(format!(
                "the write size ({write_size}) must be a power of two up to 32, the erase size ({erase_size}) a \
                 multiple of it, the region's size ({region}) a multiple of that, and the erase value 0xff or 0"
            ))),
            size if size > region / 2 => Err(Error::Settings(format!(
                "a region of {region} bytes cannot hold two slots of {size}; enlarge it{}",
                if mode == Mode::Tally { ", or shorten the epoch, which each slot must tally" } else { "" }
            ))),
            size => Ok(size),
        }
    }

    /// One entry of an ESEM table, for a factory that has passed `check`. Shares count from 1.
    pub(crate) fn table_entry(&self, share: u8, position: u16) -> Zeroizing<[u8; 32]> {
        assert!((1..=self.seeds.len()).contains(&share.into()));
        let raw = self.raw(Mode::Pipe);
        let mut entry = Zeroizing::new([0; 32]);
        // SAFETY: the entry has 32 bytes, and the share's seed is there.
        unsafe { ffi::st_esem_table_entry(entry.as_mut_ptr(), raw.seeds, &raw, share, position) };
        entry
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { scheme, suite, epoch_length, index_limit, .. } = *self;
        if !(FLRSHA..=ESEM2).contains(&scheme) || !(1..=2).contains(&suite) {
            Err(format!("this signer has no scheme {scheme} with suite {suite}"))
        } else if self.fixed_key.is_some() == (scheme == FLRSHA) {
            Err("every scheme needs a fixed key but FLRSHA, which takes none".into())
        } else if self.fixed_key.as_ref().is_some_and(|y| y[31] > 0x0f) {
            Err("the fixed key must be below 2^252".into())
        } else if !(2..=8).contains(&self.seeds.len()) {
            Err(format!("a key has 2 to 8 shares, not {}", self.seeds.len()))
        } else if !epoch_length.is_power_of_two() || !(2..=65_536).contains(&epoch_length) {
            Err(format!("the epoch length must be a power of two from 2 to 65536, not {epoch_length}"))
        } else if index_limit == 0 || index_limit % epoch_length != 0 {
            Err(format!("the index limit ({index_limit}) must be a multiple of the epoch length ({epoch_length})"))
        } else {
            Ok(())
        }
    }

    /// For a factory that has passed `check`.
    fn raw(&self, mode: Mode) -> ffi::Factory {
        ffi::Factory {
            device_id: self.device_id,
            scheme: self.scheme,
            suite: self.suite,
            shares: self.seeds.len() as u8,
            mode: mode as u8,
            epoch_length: self.epoch_length,
            index_limit: self.index_limit,
            seeds: self.seeds.as_flattened().as_ptr(),
            fixed_key: self.fixed_key.as_ref().map_or(ptr::null(), |y| y.as_ptr()),
        }
    }
}

struct Ram<'a> {
    bytes: &'a mut [u8],
    erase_value: u8,
}

impl Ram<'_> {
    fn range(&mut self, offset: usize, length: usize) -> io::Result<&mut [u8]> {
        self.bytes.get_mut(offset..offset + length).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

impl Storage for Ram<'_> {
    fn read(&mut self, _: Region, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
        self.range(offset, bytes.len()).map(|range| bytes.copy_from_slice(range))
    }

    fn program(&mut self, _: Region, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.range(offset, bytes.len()).map(|range| range.copy_from_slice(bytes))
    }

    fn erase(&mut self, _: Region, offset: usize, length: usize) -> io::Result<()> {
        let value = self.erase_value;
        self.range(offset, length).map(|range| range.fill(value))
    }
}
