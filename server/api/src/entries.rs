//! What the signer's own records say, so that no client need read them again.

use sealtrail_protocol::Entry;
use sealtrail_protocol::entry::EpochCause;
use sealtrail_verifier::Verdict;
use sealtrail_verifier::continuity::never_used;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct EpochView {
    /// 0 first start, 1 roll-over, 2 restart, 3 restart whose last index may be one too high.
    pub cause: u8,
    /// The cause as a word: `first_start`, `roll_over`, `restart`, `uncertain_restart` or `unknown`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub meaning: Option<EpochCause>,
    /// Whether the device started again here, sure of its last index or not.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub is_restart: bool,
    /// The last index released before it, if the device knew.
    pub last_index: Option<u32>,
    /// For a verified restart: it skipped the indexes from this one up to its own. A finding there outranks this.
    pub never_used_from: Option<u32>,
}

impl EpochView {
    /// `None` if the entry is no epoch record.
    pub fn of(entry: &Entry, verdict: Verdict, epoch_length: u32) -> Option<Self> {
        let record = entry.epoch_record()?;
        let skipped = never_used(record, entry.header.index, epoch_length);
        Some(Self {
            cause: record.cause,
            meaning: Some(record.meaning()),
            is_restart: record.is_restart(),
            last_index: record.last_index,
            never_used_from: (verdict == Verdict::Verified && !skipped.is_empty()).then_some(skipped.start),
        })
    }
}

#[cfg(test)]
mod tests {
    use sealtrail_protocol::entry::{EpochRecord, Header};

    use super::*;

    fn never_used_from(index: u32, cause: u8, last_index: Option<u32>, verdict: Verdict) -> Option<u32> {
        let payload = EpochRecord { cause, last_index }.encode();
        let entry =
            Entry { header: Header { flags: 1 << 4, index, time: 0 }, payload: &payload, x: [0; 16], s: [0; 32] };
        EpochView::of(&entry, verdict, 256).unwrap().never_used_from
    }

    #[test]
    fn a_restart_skips_the_indexes_past_its_last_and_within_the_epoch_before_it() {
        assert_eq!(never_used_from(256, 2, Some(5), Verdict::Verified), Some(6));
        assert_eq!(never_used_from(256, 3, Some(5), Verdict::Verified), Some(6));
        assert_eq!(never_used_from(512, 2, Some(5), Verdict::Verified), Some(257));
        assert_eq!(never_used_from(256, 2, Some(255), Verdict::Verified), None);
    }

    #[test]
    fn nothing_is_skipped_but_by_a_verified_restart_that_starts_an_epoch_and_knows_its_last_index() {
        for verdict in [Verdict::Pending, Verdict::Tampered, Verdict::AfterCompromise] {
            assert_eq!(never_used_from(256, 2, Some(5), verdict), None);
        }
        for cause in [0, 1, 4] {
            assert_eq!(never_used_from(256, cause, Some(5), Verdict::Verified), None);
        }
        assert_eq!(never_used_from(200, 2, Some(5), Verdict::Verified), None);
        assert_eq!(never_used_from(256, 2, None, Verdict::Verified), None);
    }
}
