//! Entries beside their verdicts. Everything that shows an entry gets it in this form, and checks it as it does.

use sealtrail_protocol::entry::{Header, MAX_PAYLOAD_BYTES};
use sealtrail_protocol::{Claim, Entry};
use sealtrail_verifier::Decision;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::continuity::{Marker, Sighting};
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::{Decided, Key, Stored};
use crate::store::devices::Device;
use crate::store::seal::Seal;
use crate::store::{Result, fixed};

/// The columns that [`Unchecked::read`] wants beside the key, from `entries n` and `verdicts v`.
macro_rules! row_columns {
    () => {
        concat!(
            "n.flags, n.device_time, n.received AS entry_received, n.x, n.s AS entry_s, n.payload, ",
            $crate::store::log::verdicts::verdict_columns!()
        )
    };
}
pub(super) use row_columns;

pub struct StoredEntry {
    header: Header,
    payload: Vec<u8>,
    x: [u8; 16],
    s: [u8; 32],
    /// No seal covers it.
    received: i64,
}

impl StoredEntry {
    /// `None` where an outer join found no entry.
    fn read(row: &PgRow, index: u32) -> Result<Option<Self>> {
        let Some(flags) = row.try_get::<Option<i16>, _>("flags")? else { return Ok(None) };
        let time: i64 = row.try_get("device_time")?;
        let payload: &[u8] = row.try_get("payload")?;
        let is_well_formed =
            (0..256).contains(&flags) && (0..1 << 48).contains(&time) && payload.len() <= MAX_PAYLOAD_BYTES;
        Ok(Some(Self {
            header: Header { flags: flags as u8, index, time: time as u64 & ((1 << 48) - 1) },
            payload: payload[..payload.len().min(MAX_PAYLOAD_BYTES)].to_vec(),
            x: fixed(row.try_get("x")?),
            // No frame gives such a row, so it was edited, and must not verify once it is cut to size.
            s: fixed(if is_well_formed { row.try_get("entry_s")? } else { &[] }),
            received: row.try_get("entry_received")?,
        }))
    }

    pub fn view(&self) -> Entry<'_> {
        Entry { header: self.header, payload: &self.payload, x: self.x, s: self.s }
    }
}

/// An entry, a verdict, or both, under one key.
pub struct Unchecked {
    pub key: Key,
    entry: Option<StoredEntry>,
    pub verdict: Option<Stored>,
}

impl Unchecked {
    pub(super) fn read(row: &PgRow) -> Result<Self> {
        let key = Key::read(row)?;
        Ok(Self { key, entry: StoredEntry::read(row, key.index)?, verdict: Stored::read(row, key)? })
    }

    pub fn payload_bytes(&self) -> usize {
        self.entry.as_ref().map_or(0, |entry| entry.payload.len())
    }

    /// Hashes the entry again, and believes the verdict only if its seal holds and it is about these very bytes.
    pub fn check(self, device: &Device, seal: &Seal) -> Checked {
        let sealed = self.verdict.as_ref().and_then(|verdict| verdict.open(device.id(), seal));
        let entry = self.entry.map(|entry| CheckedEntry::new(entry, device, sealed));
        let is_here = |decided: &Decided| entry.as_ref().is_some_and(|entry| entry.claim == decided.claim);
        Checked {
            key: self.key,
            sealed,
            unsealed: self.verdict.filter(|_| sealed.is_none()).map(|verdict| verdict.unchecked(device.id())),
            lost: sealed.filter(|decided| decided.is_verified() && !is_here(decided)),
            entry,
        }
    }
}

pub struct CheckedEntry {
    pub entry: StoredEntry,
    pub claim: Claim,
    pub decision: Decision,
    /// It is sealed unless the entry is pending.
    pub received: i64,
    pub leaf: Option<i64>,
}

impl CheckedEntry {
    fn new(entry: StoredEntry, device: &Device, sealed: Option<Decided>) -> Self {
        let claim = entry.view().claim(device.record());
        match sealed {
            Some(Decided { claim: decided, decision, received, leaf, .. }) if decided == claim => {
                Self { entry, claim, decision, received, leaf }
            }
            // The row stands where a verified one stood, and is not that one.
            Some(Decided { decision: Decision::Verified, received, .. }) => {
                Self { entry, claim, decision: Decision::Tampered { cross_checked: true }, received, leaf: None }
            }
            _ => Self { received: entry.received, entry, claim, decision: Decision::Pending, leaf: None },
        }
    }

    pub fn marker(&self) -> Marker {
        Marker::of(&self.entry.view())
    }

    fn sighting(&self, taint: &Taint) -> Sighting {
        match self.decision {
            Decision::Verified => Sighting::Verified {
                e: self.claim.e,
                marker: self.marker(),
                tainted: taint.declares(self.claim.index, self.leaf.map(|leaf| leaf as u64)),
            },
            Decision::Tampered { cross_checked } => Sighting::Tampered { cross_checked },
            Decision::Pending => Sighting::Pending,
        }
    }
}

pub struct Checked {
    pub key: Key,
    pub entry: Option<CheckedEntry>,
    /// The verdict under this key, if its seal holds.
    pub sealed: Option<Decided>,
    /// What a verdict claims whose seal does not hold.
    pub unsealed: Option<Decided>,
    /// A leaf of the ledger whose entry is no longer here.
    pub lost: Option<Decided>,
}

impl Checked {
    pub fn sightings(&self, taint: &Taint) -> impl Iterator<Item = Sighting> + use<> {
        let of_entry = self.entry.as_ref().map(|entry| entry.sighting(taint));
        of_entry.into_iter().chain(self.lost.map(|_| Sighting::Lost))
    }
}
