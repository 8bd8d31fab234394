//! What keeps refused frames from filling a spool, without losing any that were acknowledged.
//!
//! Once they take half of it, the spool is crowded. It then vouches only for devices whose frames the backend has
//! taken. Other devices' frames are still offered to the backend, once, so a newcomer gets through.

use std::collections::HashSet;

use sealtrail_client::ingest::frames;
use sealtrail_protocol::{DeviceId, frame};

#[derive(Default)]
pub struct Crowding {
    /// While the spool is crowded: the first waiting file that was begun since.
    pub since_file: Option<u64>,
    /// The devices of which the backend took all that was last offered, while the spool was crowded.
    welcome: HashSet<DeviceId>,
    pub discarded_frames: u64,
}

impl Crowding {
    pub fn vouches_for(&self, frame: &[u8]) -> bool {
        self.since_file.is_none() || device_of(frame).is_some_and(|device| self.welcome.contains(&device))
    }

    pub fn learn(&mut self, offered: &[u8], refused: &[u8]) {
        if self.since_file.is_some() {
            self.welcome.extend(frames(offered).filter_map(device_of));
            for device in frames(refused).filter_map(device_of) {
                self.welcome.remove(&device);
            }
        }
    }

    /// Whether the refused frames of this waiting file may go.
    pub fn may_discard(&self, file: u64) -> bool {
        self.since_file.is_some_and(|since| file >= since)
    }
}

fn device_of(encoded: &[u8]) -> Option<DeviceId> {
    frame::unwrap(&mut encoded.to_vec()).ok().map(|(device, _)| device)
}
