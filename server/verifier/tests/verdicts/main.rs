//! The verifier, with in-process ComCs.

mod entries;
mod formats;
mod gaps;
mod heads;
mod keys;
mod ledger;
mod pulse;
mod replicas;
mod restores;
mod rules;
mod stored;

use sealtrail_protocol::Parameters;
use sealtrail_testkit::{Device, World};

/// A device whose epochs are 16 entries long.
fn world() -> (World, Device) {
    let mut world = World::new(7);
    let device = world.provision("pump", Parameters { epoch_length: 16, ..Parameters::default() });
    (world, device)
}

/// The entry with one bit of its payload flipped.
fn altered(entry: &[u8]) -> Vec<u8> {
    let mut altered = entry.to_vec();
    altered[12] ^= 1;
    altered
}
