//! Adding entries. The primary key makes a repeat harmless.

use std::collections::HashSet;

use sealtrail_protocol::Entry;
use sha2::{Digest, Sha256};

use super::copy::CopyRows;
use super::{Key, Log};
use crate::store::{Error, Result, column, fixed};

pub struct Arrival<'a> {
    pub key: Key,
    pub entry: &'a Entry<'a>,
}

/// The same as the generated column of `entries`.
pub fn fingerprint(entry: &Entry) -> [u8; 16] {
    let mut hasher = Sha256::new();
    hasher.update(i16::from(entry.header.flags).to_be_bytes());
    hasher.update(entry.header.time.to_be_bytes());
    hasher.update(entry.x);
    hasher.update(entry.s);
    hasher.update(entry.payload);
    fixed(&hasher.finalize()[..16])
}

impl Log<'_> {
    /// Twice as fast as [`Self::add`]. False if any entry was there already, and the transaction has then failed.
    pub async fn add_all_new(self, arrivals: &[Arrival<'_>], received: i64) -> Result<bool> {
        let mut copy = CopyRows::with_capacity(arrivals.iter().map(|arrival| 112 + arrival.entry.payload.len()).sum());
        for Arrival { key, entry } in arrivals {
            copy.push(&[
                Some(&key.device.to_be_bytes()),
                Some(&i64::from(key.index).to_be_bytes()),
                Some(&i16::from(entry.header.flags).to_be_bytes()),
                Some(&entry.header.time.to_be_bytes()),
                Some(&received.to_be_bytes()),
                Some(&entry.x),
                Some(&entry.s),
                Some(entry.payload),
            ]);
        }
        let statement =
            "COPY entries (device, idx, flags, device_time, received, x, s, payload) FROM STDIN (FORMAT binary)";
        match copy.send(self.db, statement).await {
            Err(Error::Database(error)) if error.is_unique_violation() => Ok(false),
            sent => sent.map(|_| true),
        }
    }

    /// Gives the keys of the entries that were new.
    pub async fn add(self, arrivals: &[Arrival<'_>], received: i64) -> Result<HashSet<Key>> {
        let query = sqlx::query(
            "INSERT INTO entries (device, idx, flags, device_time, x, s, payload, received)
             SELECT *, $8 FROM unnest($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT DO NOTHING RETURNING device, idx, fingerprint",
        )
        .bind(column(arrivals, |arrival| arrival.key.device))
        .bind(column(arrivals, |arrival| i64::from(arrival.key.index)))
        .bind(column(arrivals, |arrival| i16::from(arrival.entry.header.flags)))
        .bind(column(arrivals, |arrival| arrival.entry.header.time as i64))
        .bind(column(arrivals, |arrival| arrival.entry.x))
        .bind(column(arrivals, |arrival| arrival.entry.s))
        .bind(column(arrivals, |arrival| arrival.entry.payload))
        .bind(received);
        query.fetch_all(self.db).await?.iter().map(Key::read).collect()
    }
}
