//! Every device's entries, their verdicts and their archived receipts. Nothing else knows how those are laid out.

mod archives;
mod copy;
mod entries;
mod read;
mod rows;
mod search;
mod verdicts;

use sqlx::Row;
use sqlx::postgres::PgRow;

pub use self::archives::Archive;
pub use self::entries::{Arrival, fingerprint};
pub use self::read::Affected;
pub use self::rows::{Checked, CheckedEntry, Unchecked};
pub use self::search::{Search, StoredAs};
pub use self::verdicts::{Decided, Stored};
use super::{Db, Result, Span, column, fixed, index};

/// A page of rows ends early once its payloads come to this.
const PAGE_BYTES: usize = 4 << 20;

pub struct Log<'c> {
    db: &'c mut Db,
}

impl<'c> Log<'c> {
    pub fn on(db: &'c mut Db) -> Self {
        Self { db }
    }
}

/// The key of an entry and of its verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub device: i32,
    pub index: u32,
    pub fingerprint: [u8; 16],
}

/// Keys as three arrays, for `unnest`.
struct KeyColumns {
    devices: Vec<i32>,
    indexes: Vec<i64>,
    fingerprints: Vec<[u8; 16]>,
}

impl Key {
    pub fn span(self) -> Span {
        Span::at(self.device, self.index)
    }

    fn read(row: &PgRow) -> Result<Self> {
        Ok(Self {
            device: row.try_get("device")?,
            index: index(row.try_get("idx")?),
            fingerprint: fixed(row.try_get("fingerprint")?),
        })
    }

    fn columns(keys: &[Self]) -> KeyColumns {
        KeyColumns {
            devices: column(keys, |key| key.device),
            indexes: column(keys, |key| key.index.into()),
            fingerprints: column(keys, |key| key.fingerprint),
        }
    }
}
