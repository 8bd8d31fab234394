//! What this process last saw of damage to the ledger. The database's owner can refuse or delete a finding, but not this.

use std::collections::HashSet;
use std::sync::RwLock;

/// Device numbers, and `None` for damage that may be any device's.
#[derive(Default)]
pub struct Damage(RwLock<HashSet<Option<i32>>>);

impl Damage {
    pub fn replace(&self, subjects: impl IntoIterator<Item = Option<i32>>) {
        *self.0.write().expect("no holder panics") = subjects.into_iter().collect();
    }

    pub fn may_touch(&self, device: i32) -> bool {
        let subjects = self.0.read().expect("no holder panics");
        subjects.contains(&Some(device)) || subjects.contains(&None)
    }
}
