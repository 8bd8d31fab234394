//! Which registered devices one replica lacks, as after a restore of its folder from an older copy.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use sealtrail_protocol::DeviceId;

const WHILE_WHOLE: Duration = Duration::from_secs(600);
const WHILE_LACKING: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Inventory {
    pub lacking: HashSet<DeviceId>,
    /// Why it would not take a parcel.
    pub refusal: Option<String>,
    /// When it was last asked about every device, and how many it said that it held.
    taken: Option<(Instant, u32)>,
}

impl Inventory {
    /// `held` is how many devices it says that it holds now. That counts unused seeds too, so it proves nothing.
    pub fn is_due(&self, held: u32) -> bool {
        match self.taken {
            None => true,
            Some((when, then)) if self.lacking.is_empty() => held < then || when.elapsed() > WHILE_WHOLE,
            Some((when, then)) => held != then || when.elapsed() > WHILE_LACKING,
        }
    }

    /// False too while nobody knows, as after it was away.
    pub fn holds(&self, device: DeviceId) -> bool {
        self.taken.is_some() && !self.lacking.contains(&device)
    }

    /// It went away, and may come back as an older copy.
    pub fn doubt(&mut self) {
        self.taken = None;
    }

    pub fn record(&mut self, held: u32, lacking: Vec<DeviceId>, is_complete: bool) {
        if is_complete {
            self.lacking.clear();
        }
        self.lacking.extend(lacking);
        self.taken = Some((Instant::now(), held));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_was_away_holds_nothing_until_it_has_been_asked_again() {
        let devices = [DeviceId([1; 16]), DeviceId([2; 16])];
        let mut inventory = Inventory::default();
        inventory.record(2, Vec::new(), true);
        inventory.doubt();
        assert_eq!(devices.map(|device| inventory.holds(device)), [false, false]);
        inventory.record(1, vec![devices[1]], true);
        assert_eq!(devices.map(|device| inventory.holds(device)), [true, false]);
    }
}
