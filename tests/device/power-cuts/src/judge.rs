//! The promises that must hold after any cut.
use sealtrail_protocol::{Entry, Parameters, Scheme, Suite, frame, schedule::Share};
use sealtrail_signer::Factory;
use sealtrail_testkit::{Audit, Device, World};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    TwoSignatures { index: u32 },
    SeedOutlivedRelease { epoch: u32 },
    Finding { kind: &'static str, first: u32, last: u32 },
    NotVerified,
    ReleasedAndLost(String),
    Misuse(String),
    SignerFailed(String),
}

/// The entries of a stream's whole frames, in the order sent.
pub fn entries(stream: &[u8]) -> Vec<Vec<u8>> {
    let mut stream = stream.to_vec();
    let frames = stream.split_mut(|&byte| byte == 0);
    frames.filter_map(|bytes| frame::unwrap(bytes).ok().map(|(_, entry)| entry.to_vec())).collect()
}

pub fn index_of(entry: &[u8]) -> u32 {
    Entry::decode(entry).expect("a whole entry").header.index
}

/// One provisioned device, and the verifier that audits it.
pub struct Judge {
    pub factory: Factory,
    world: World,
    device: Device,
    /// The epoch of each seed E_b of each share, for the first `epochs` epochs.
    seeds: BTreeMap<[u8; 16], u32>,
    /// Which bytes those seeds start with, as a quick filter.
    starts: Vec<bool>,
    epochs: u32,
    /// Many cuts leave the same entries, and the verdict depends on nothing else.
    audits: HashMap<BTreeSet<Vec<u8>>, Rc<Audit>>,
}

impl Judge {
    pub fn new(parameters: Parameters) -> Self {
        let mut world = World::new(1);
        let device = world.provision("device", parameters);
        let factory = Factory {
            device_id: device.id().0,
            scheme: parameters.scheme as u8,
            suite: parameters.suite as u8,
            epoch_length: parameters.epoch_length,
            index_limit: parameters.index_limit,
            seeds: device.seeds(),
            fixed_key: device.secrets.fixed_key.as_deref().copied(),
        };
        let (seeds, audits) = Default::default();
        Self { factory, world, device, seeds, starts: vec![false; 1 << 16], epochs: 0, audits }
    }

    pub fn with_epoch_length(epoch_length: u32) -> Self {
        Self::new(Parameters { epoch_length, index_limit: 1 << 24, ..Parameters::default() })
    }

    pub fn with_scheme(scheme: Scheme, suite: Suite, epoch_length: u32) -> Self {
        Self::new(Parameters { scheme, suite, epoch_length, index_limit: 1 << 24, ..Parameters::default() })
    }

    /// Whether the bytes hold y or a factory seed.
    pub fn holds_factory_secret(&self, raw: &[u8]) -> bool {
        let halves = self.factory.fixed_key.iter().flat_map(|y| y.as_chunks::<16>().0);
        halves.chain(&self.factory.seeds).any(|secret| raw.windows(16).any(|bytes| bytes == secret))
    }

    pub fn audit(&mut self, stream: &[u8]) -> Rc<Audit> {
        let audit = self.audits.entry(entries(stream).into_iter().collect()).or_insert_with_key(|entries| {
            Rc::new(self.world.audit_entries(&self.device, &entries.iter().cloned().collect::<Vec<_>>()))
        });
        Rc::clone(audit)
    }

    /// Every entry verifies, and the only findings are notices.
    pub fn check_audit(&mut self, stream: &[u8]) -> Result<Rc<Audit>, Violation> {
        let audit = self.audit(stream);
        if let Some((kind, first, last)) = audit.findings().into_iter().find(|(kind, ..)| *kind != "possibly_lost") {
            return Err(Violation::Finding { kind, first, last });
        }
        let verdicts = audit.report.verdicts;
        if verdicts.verified == 0 || verdicts.pending > 0 { Err(Violation::NotVerified) } else { Ok(audit) }
    }

    /// The raw bytes hold no seed of the epoch in which this index lies, nor of one before it. Only FLRSHA
    /// promises that.
    pub fn check_seeds(&mut self, raw: &[u8], highest_released: Option<u32>) -> Result<(), Violation> {
        if self.factory.fixed_key.is_some() {
            return Ok(());
        }
        let Some(released) = highest_released.map(|index| index / self.factory.epoch_length) else { return Ok(()) };
        if self.epochs <= released {
            self.derive_seeds(2 * released + 8);
        }
        for at in 0..raw.len().saturating_sub(15) {
            if self.starts[usize::from(raw[at]) << 8 | usize::from(raw[at + 1])]
                && let Some(&epoch) = self.seeds.get(&raw[at..at + 16])
                && epoch <= released
            {
                return Err(Violation::SeedOutlivedRelease { epoch });
            }
        }
        Ok(())
    }

    fn derive_seeds(&mut self, epochs: u32) {
        for (seed, number) in self.device.seeds().into_iter().zip(1..) {
            let share = Share::new(self.device.id(), *self.device.record().parameters(), number, seed);
            let mut cursor = share.start();
            for epoch in 0..epochs {
                share.seek(&mut cursor, epoch);
                let seed = *cursor.epoch_seed();
                self.starts[usize::from(seed[0]) << 8 | usize::from(seed[1])] = true;
                self.seeds.insert(seed, epoch);
            }
        }
        self.epochs = epochs;
    }
}

pub fn check_one_signature_an_index(entries: &[Vec<u8>]) -> Result<(), Violation> {
    let mut seen = BTreeMap::new();
    for entry in entries {
        let index = index_of(entry);
        if *seen.entry(index).or_insert(entry) != entry {
            return Err(Violation::TwoSignatures { index });
        }
    }
    Ok(())
}
