//! The claims of many entries at once, which is several times faster than one by one in the Ascon suite.

use sealtrail_protocol::{Claim, Entry, Record, Suite};

/// What each entry claims, if it came from the device beside it. Each result equals [`Entry::claim`].
pub fn claims(entries: &[(Entry, &Record)]) -> Vec<Claim> {
    let is_ascon = |record: &Record| record.parameters().suite == Suite::Ascon;
    let ascon = || entries.iter().filter(|(_, record)| is_ascon(record)).map(|(entry, _)| entry);
    let headers: Vec<_> = ascon().map(|entry| entry.header.encode()).collect();
    let messages: Vec<_> =
        ascon().zip(&headers).map(|(entry, header)| [&entry.x, &header[..], entry.payload]).collect();

    let mut digests = sealtrail_batch_hash::digests(&messages).into_iter();
    let claim = |(entry, record): &(Entry, &Record)| match is_ascon(record) {
        true => entry.claim_from_digest(record, digests.next().expect("one digest for each message")),
        false => entry.claim(record),
    };
    entries.iter().map(claim).collect()
}
