//! Whose leaves are damaged. A leaf that is gone names no device, but each device's sealed records count its leaves.

use std::collections::{BTreeMap, HashMap};

use sealtrail_protocol::DeviceId;

use crate::store::dossiers::Dossier;
use crate::store::summaries::Summary;

/// By device number, or under `None` for the ledger as a whole: the first leaf that is known to be affected.
pub type Mismatches = BTreeMap<Option<i32>, Option<u64>>;

struct Account {
    number: i32,
    /// The leaves that its records count and the pass has not met. `None` if no seal vouches for that count.
    owed: Option<i64>,
    is_indexed: bool,
}

#[derive(Default)]
pub struct Census {
    accounts: HashMap<DeviceId, Account>,
    damaged: i64,
    first_damaged: Option<u64>,
    tree_is_damaged: bool,
}

impl Census {
    pub fn expect(&mut self, id: DeviceId, dossier: &Dossier, summary: &Summary) {
        // One more for its registration.
        let owed = (dossier.is_sound && summary.is_sound).then(|| summary.leaves + dossier.leaves.len() as i64 + 1);
        self.accounts.insert(id, Account { number: summary.device, owed, is_indexed: dossier.is_indexed });
    }

    pub fn intact(&mut self, device: DeviceId, leaf: u64) {
        match self.accounts.get_mut(&device) {
            Some(account) => account.owed = account.owed.map(|owed| owed - 1),
            None => self.damaged(leaf),
        }
    }

    pub fn damaged(&mut self, leaf: u64) {
        self.damaged += 1;
        self.first_damaged.get_or_insert(leaf);
    }

    pub fn damaged_tree(&mut self, leaf: Option<u64>) {
        self.tree_is_damaged = true;
        self.first_damaged = self.first_damaged.or(leaf);
    }

    /// No sealed count is ever too high. So if the devices' losses add up to the damage, no other device has any.
    pub fn mismatches(&self) -> Mismatches {
        let loss = |account: &Account| account.owed.unwrap_or(0).max(0);
        let mut mismatches = Mismatches::new();
        for account in self.accounts.values() {
            if loss(account) > 0 || account.owed.is_none() || !account.is_indexed {
                mismatches.insert(Some(account.number), self.first_damaged.filter(|_| loss(account) == self.damaged));
            }
        }
        if self.tree_is_damaged || self.accounts.values().map(loss).sum::<i64>() != self.damaged {
            mismatches.insert(None, self.first_damaged);
        }
        mismatches
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Device 1 has leaves 0 to 2 and device 2 has leaves 3 to 5. Device 1's summary counts `entries`.
    fn mismatches(entries: i64, is_sound: bool, damaged: &[u64]) -> Vec<(Option<i32>, Option<u64>)> {
        let mut census = Census::default();
        let dossier = Dossier { is_sound: true, is_indexed: true, ..Dossier::default() };
        census.expect(DeviceId([1; 16]), &dossier, &Summary { leaves: entries, is_sound, ..Summary::new(1) });
        census.expect(DeviceId([2; 16]), &dossier, &Summary { leaves: 2, ..Summary::new(2) });
        for leaf in 0..6 {
            if damaged.contains(&leaf) {
                census.damaged(leaf)
            } else {
                census.intact(DeviceId([1 + leaf as u8 / 3; 16]), leaf)
            }
        }
        census.mismatches().into_iter().collect()
    }

    #[test]
    fn losses_name_their_devices_and_no_other() {
        assert_eq!(mismatches(2, true, &[]), []);
        assert_eq!(mismatches(2, true, &[1, 2]), [(Some(1), Some(1))]);
        assert_eq!(mismatches(2, true, &[2, 5]), [(Some(1), None), (Some(2), None)]);
    }

    #[test]
    fn a_loss_that_no_sealed_count_owns_is_the_fleets() {
        assert_eq!(mismatches(1, true, &[2]), [(None, Some(2))]);
        assert_eq!(mismatches(1, false, &[2]), [(None, Some(2)), (Some(1), None)]);
    }
}
