//! Which payloads a bundle gives away, and which it keeps back.

use sealtrail_protocol::{DeviceId, Entry};
use sealtrail_verifier::segment::{Content, Row};
use serde::{Deserialize, Serialize};

use crate::IndexRange;
use crate::evidence::Record;
use crate::head::Head;

const MOST_RANGES: usize = 200;

/// Of one device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Disclosure {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub device: DeviceId,
    pub device_name: String,
    /// With the signer's own records next to the range, which a bundle needs to explain its gaps.
    pub disclosed: Entries,
    /// The bundle proves that these exist, without their payloads.
    pub withheld: Entries,
    /// Their payloads were erased or are lost, so nobody can disclose them.
    pub gone: Entries,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = DisclosedEntries))]
pub struct Entries {
    /// Each copy at an index counts.
    pub count: u64,
    /// The first 200 runs of their indexes.
    pub ranges: Vec<IndexRange>,
    /// Whether there are more runs.
    pub is_cut: bool,
}

impl Entries {
    /// Indexes come in rising order.
    fn add(&mut self, index: u32) {
        self.count += 1;
        let has_room = self.ranges.len() < MOST_RANGES;
        match self.ranges.last_mut() {
            Some(run) if index <= run.last.saturating_add(1) => run.last = index,
            _ if has_room => self.ranges.push(IndexRange::at(index)),
            _ => self.is_cut = true,
        }
    }
}

impl Disclosure {
    pub(super) fn new(head: &Head) -> Self {
        Self {
            device: head.statement.device,
            device_name: head.registration.profile().name.clone(),
            disclosed: Entries::default(),
            withheld: Entries::default(),
            gone: Entries::default(),
        }
    }

    /// Counts the rows of the next records, as they go into the bundle.
    pub(super) fn add(&mut self, head: &Head, records: &[Record]) {
        for record in records {
            let Record::Segment { segment, .. } = record else { continue };
            let mut rows: Vec<_> = segment.rows.iter().filter_map(|row| Some((index_of(row)?, row))).collect();
            rows.sort_by_key(|(index, _)| *index);
            for (index, row) in rows {
                match row.content {
                    Content::Entry(_) => self.disclosed.add(index),
                    _ if !head.statement.indexes.contains(index) => {}
                    Content::Withheld(_) => self.withheld.add(index),
                    Content::Erased(_) | Content::Lost(_) => self.gone.add(index),
                }
            }
        }
    }
}

fn index_of(row: &Row) -> Option<u32> {
    match &row.content {
        Content::Entry(bytes) => Entry::decode(bytes).ok().map(|entry| entry.header.index),
        Content::Withheld(claim) | Content::Erased(claim) | Content::Lost(claim) => Some(claim.index),
    }
}
