use sealtrail_protocol::{Parameters, Suite};
use sealtrail_signer::Factory;
use sealtrail_signer::device::Mode;
use sealtrail_signer::image::{ImageArgs, Medium, intel_hex};
use sealtrail_testkit::{Audit, Device, World};

use crate::board::{Flash, KEYS};

/// The options with which `sealtrail provision` writes the micro:bit's key.
pub fn image_args(storage_mode: Mode) -> ImageArgs {
    let base_address = Some(KEYS);
    let erase_size = Some(1024);
    ImageArgs { medium: Medium::Flash, storage_mode, base_address, erase_size, ..ImageArgs::default() }
}

/// A new device's key, with the ComCs and the verifier that judge what it signs.
pub struct Key {
    pub factory: Factory,
    world: World,
    device: Device,
}

impl Key {
    pub fn new(suite: Suite, epoch_length: u32) -> Self {
        let parameters = Parameters { suite, epoch_length, index_limit: epoch_length << 16, ..Parameters::default() };
        let mut world = World::new(1);
        let device = world.provision("board", parameters);
        let factory = Factory {
            device_id: device.id().0,
            scheme: parameters.scheme as u8,
            suite: suite as u8,
            epoch_length,
            index_limit: parameters.index_limit,
            seeds: device.seeds(),
            fixed_key: device.secrets.fixed_key.as_deref().copied(),
        };
        Self { factory, world, device }
    }

    pub fn flash(&self, mode: Mode) -> Flash {
        Flash::Provisioned(intel_hex(&self.factory, &image_args(mode)).expect("a valid layout").to_string())
    }

    pub fn audit(&mut self, frames: &[u8]) -> Audit {
        self.world.audit(&self.device, frames)
    }

    pub fn audit_entries(&mut self, entries: &[Vec<u8>]) -> Audit {
        self.world.audit_entries(&self.device, entries)
    }
}
