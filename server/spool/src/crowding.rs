//! What keeps refused frames from filling a spool, without losing any that were acknowledged.
//!
//! Once they take half of it, the spool is crowded. It then vouches only for devices whose frames the backend has
//! taken. Other devices' frames are still offered to the backend, once, so a newcomer gets through.

use std::collections::HashSet;
use std::sync::Arc;

use sealtrail_client::ingest::frames;
use sealtrail_protocol::{DeviceId, frame};

#[derive(Default)]
pub struct Crowding {
    /// While the spool is crowded: the first waiting file that was begun since.
    pub since_file: Option<u64>,
    /// The devices of which the backend took all that was last offered, while the spool was crowded.
    welcome: Arc<HashSet<DeviceId>>,
    pub discarded_frames: u64,
}

/// Which frames of one append stay until the backend has them. Only those may be acknowledged. It is fixed as they are
/// written: a moment later they may have been discarded, and the spool be crowded no more.
#[derive(Clone, Default)]
pub struct Promise {
    only_for: Option<Arc<HashSet<DeviceId>>>,
}

impl Promise {
    pub fn covers(&self, frame: &[u8]) -> bool {
        self.only_for.as_ref().is_none_or(|devices| device_of(frame).is_some_and(|device| devices.contains(&device)))
    }
}

impl Crowding {
    pub fn promise(&self) -> Promise {
        Promise { only_for: self.since_file.map(|_| self.welcome.clone()) }
    }

    pub fn learn(&mut self, offered: &[u8], refused: &[u8]) {
        if self.since_file.is_some() {
            let welcome = Arc::make_mut(&mut self.welcome);
            welcome.extend(frames(offered).filter_map(device_of));
            for device in frames(refused).filter_map(device_of) {
                welcome.remove(&device);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_promise_does_not_grow_when_a_device_is_welcomed_or_the_crowding_ends() {
        let mut offered = Vec::new();
        frame::encode(DeviceId([1; 16]), &[1; 70], &mut offered);
        let newcomer = frames(&offered).next().unwrap();
        let mut crowding = Crowding { since_file: Some(0), ..Crowding::default() };
        let promise = crowding.promise();

        crowding.learn(&offered, &[]);
        assert_eq!([promise.covers(newcomer), crowding.promise().covers(newcomer)], [false, true]);
        crowding.learn(&offered, &offered);
        crowding.since_file = None;
        assert_eq!([promise.covers(newcomer), crowding.promise().covers(newcomer)], [false, true]);
    }
}
