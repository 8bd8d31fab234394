//! A device's storage, link and clock, whose power fails on cue.
use crate::cells::{Cells, Tear};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use sealtrail_signer::{
    Factory,
    device::{Device, Layout, Port, Region, Storage, Time},
};
use std::{collections::VecDeque, io};

/// The power fails in this operation, counted from 0 since the last cut. Programs, erases and flushes count, as does
/// the send that ends a frame.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub operation: usize,
    pub tear: Tear,
}

/// A way to build the signer wrongly, which the harness must catch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// Writes are held back until the frames that follow them have been flushed.
    ReleasesBeforeStoring,
    /// Erased slots stay on the raw medium, as in a store that appends.
    KeepsOldSlots,
    /// A flush returns before the bytes have left.
    NeverFlushes,
    /// The outbox is a cache, which a cut empties.
    ForgetsOutbox,
}

/// What an intruder finds just after a cut.
pub struct Remains {
    pub keys: Vec<u8>,
    pub outbox: Vec<u8>,
    /// How much of [`Board::handed`] there was.
    pub handed: usize,
}

pub struct Board {
    /// The keys, and the outbox if there is one.
    pub regions: Vec<Cells>,
    pub time: Time,
    pub link_is_down: bool,
    pub defect: Option<Defect>,
    pub cuts: VecDeque<Cut>,
    pub operations: usize,
    pub powered: bool,
    /// Every byte that the signer has handed to the link.
    pub handed: Vec<u8>,
    /// Those that arrived.
    pub wire: Vec<u8>,
    pub remains: Vec<Remains>,
    /// Uses of the medium that its rules forbid.
    pub misuse: Vec<String>,
    buffer: Vec<u8>,
    /// For the defects: the regions as last made durable, and what was erased in name only.
    durable: Vec<Cells>,
    hidden: Vec<u8>,
    rng: SmallRng,
}

impl Board {
    /// A board fresh from the factory, with its signer not yet started.
    pub fn device(factory: &Factory, layout: Layout, seed: u64) -> Device<Self> {
        let image = factory.region(layout.mode, layout.keys).expect("a key that fits its region");
        let keys = Cells::holding(layout.keys, &image);
        Self::device_with([keys].into_iter().chain(layout.outbox.map(Cells::blank)).collect(), layout, seed)
    }

    pub fn device_with(regions: Vec<Cells>, layout: Layout, seed: u64) -> Device<Self> {
        let board = Self {
            durable: regions.clone(),
            regions,
            time: Time { milliseconds: 0, is_unix: false },
            link_is_down: false,
            defect: None,
            cuts: VecDeque::new(),
            operations: 0,
            powered: true,
            handed: Vec::new(),
            wire: Vec::new(),
            remains: Vec::new(),
            misuse: Vec::new(),
            buffer: Vec::new(),
            hidden: Vec::new(),
            rng: SmallRng::seed_from_u64(seed),
        };
        Device::new(board, layout)
    }

    /// The clock moves on, so that an index signed again gets another signature.
    pub fn power_on(&mut self) {
        self.powered = true;
        self.time.milliseconds += 1;
        self.regions.iter_mut().for_each(|cells| cells.boot(&mut self.rng));
    }

    /// Lets the link's buffer drain, as it does while the power stays on.
    pub fn drain(&mut self) {
        self.wire.append(&mut self.buffer);
    }

    pub fn inspect(&mut self) {
        let keys = [self.regions[0].forensic(), self.hidden.clone()].concat();
        let outbox = self.regions.get(1).map(Cells::forensic).unwrap_or_default();
        self.remains.push(Remains { keys, outbox, handed: self.handed.len() });
    }

    /// Runs one operation, whole or torn. Once the power is off, nothing happens at all.
    fn operate(&mut self, operation: impl FnOnce(&mut Self, Tear) -> Result<(), String>) -> io::Result<()> {
        if !self.powered {
            return Err(io::ErrorKind::NotConnected.into());
        }
        let number = self.operations;
        let cut = self.cuts.pop_front_if(|cut| cut.operation == number);
        self.operations += 1;
        let outcome = operation(self, cut.map_or(Tear::Saved, |cut| cut.tear));
        self.misuse.extend(outcome.err());
        match cut {
            Some(cut) => Err(self.power_off(cut.tear)),
            None => Ok(()),
        }
    }

    fn power_off(&mut self, tear: Tear) -> io::Error {
        let arrived = match tear {
            Tear::Lost => 0,
            Tear::Saved => self.buffer.len(),
            Tear::Partial | Tear::Weak => self.rng.random_range(0..=self.buffer.len()),
        };
        self.buffer.truncate(arrived);
        self.drain();
        match self.defect {
            Some(Defect::ReleasesBeforeStoring) => self.regions = self.durable.clone(),
            Some(Defect::ForgetsOutbox) => self.regions[1] = Cells::blank(self.regions[1].geometry),
            _ => {}
        }
        (self.powered, self.operations) = (false, 0);
        self.inspect();
        self.handed.push(0);
        io::ErrorKind::NotConnected.into()
    }
}

impl Storage for Board {
    fn read(&mut self, region: Region, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
        self.misuse.extend(self.regions[region as usize].read(offset, bytes).err());
        Ok(())
    }

    fn program(&mut self, region: Region, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.operate(|board, tear| board.regions[region as usize].program(offset, bytes, tear, &mut board.rng))
    }

    fn erase(&mut self, region: Region, offset: usize, length: usize) -> io::Result<()> {
        if self.defect == Some(Defect::KeepsOldSlots) {
            self.hidden.extend(self.regions[0].forensic());
        }
        self.operate(|board, tear| board.regions[region as usize].erase(offset, length, tear, &mut board.rng))
    }
}

impl Port for Board {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.link_is_down || !self.powered {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.handed.extend_from_slice(bytes);
        self.buffer.extend_from_slice(bytes);
        if bytes == [0] { self.operate(|_, _| Ok(())) } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.operate(|_, _| Ok(()))?;
        if self.defect != Some(Defect::NeverFlushes) {
            self.drain();
        }
        if self.defect == Some(Defect::ReleasesBeforeStoring) {
            self.durable = self.regions.clone();
        }
        Ok(())
    }

    fn now(&mut self) -> Time {
        self.time
    }
}
