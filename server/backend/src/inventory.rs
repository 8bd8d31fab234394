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
