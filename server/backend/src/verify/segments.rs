//! A device's log in segments, with the answers that let somebody else check it.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sealtrail_verifier::Decision;
use sealtrail_verifier::segment::{Content, Row, Segment};

use super::archive::{self, segment_around};
use crate::state::State;
use crate::store::devices::Device;
use crate::store::log::{Archive, Checked, Log};
use crate::store::{Span, commitments};

/// Junk can stand at one index without end, so only this much of what has not verified is held in memory.
const MOST_UNVERIFIED_BYTES: usize = 80 << 20;

/// A segment's rows, checked.
#[derive(Default)]
pub struct Loaded {
    pub rows: Vec<Checked>,
    pub omitted: u32,
    pub archive: Archive,
    pub next: Option<u32>,
}

/// The first segment that holds anything from the segment of `from` on.
pub async fn load(state: &State, device: &Arc<Device>, from: u32) -> anyhow::Result<Option<Loaded>> {
    let mut db = state.store.acquire().await?;
    let start = segment_around(device.number, from).first;
    let Some(found) = Log::on(&mut db).next_index(device.number, start.into()).await? else { return Ok(None) };
    let span = segment_around(device.number, found);
    // Before the rows: a segment that was read while it still grew must not lead on to the next, or it would show a gap.
    let next = Log::on(&mut db).next_index(device.number, i64::from(span.last) + 1).await?;

    let mut loaded = Loaded { next, ..Loaded::default() };
    let mut verified = Vec::new();
    let mut unverified_bytes = 0;
    let mut stream = Log::on(&mut db).rows_in(&[span]);
    while let Some((_, row)) = stream.try_next().await? {
        let bytes = 300 + row.payload_bytes();
        let row = row.check(device, state.seal());
        match row.sealed.filter(|decided| decided.is_verified()) {
            Some(decided) => verified.push((row.key, decided)),
            None if unverified_bytes + bytes > MOST_UNVERIFIED_BYTES => {
                loaded.omitted += 1;
                continue;
            }
            None => unverified_bytes += bytes,
        }
        loaded.rows.push(row);
    }
    drop(stream);
    drop(db);

    loaded.archive = archive::current(state, device, span, &verified).await?;
    Ok(Some(loaded))
}

/// Like [`load`], in the form that `audit`, `cat` and exports check.
pub async fn segment(state: &State, device: &Arc<Device>, from: u32) -> anyhow::Result<Option<Segment>> {
    let Some(Loaded { rows: checked, omitted, archive, next }) = load(state, device, from).await? else {
        return Ok(None);
    };
    let mut rows = Vec::with_capacity(checked.len());
    let mut uncovered = Vec::new();
    let mut push = |content, received: i64, leaf: Option<i64>| {
        rows.push(Row {
            content,
            received: received as u64,
            leaf: leaf.map(|leaf| leaf as u64),
            in_receipt: archive.covers(leaf),
        });
    };
    for row in checked {
        if let Some(lost) = row.lost {
            push(Content::Lost(lost.claim), lost.received, lost.leaf);
        }
        if let Some(entry) = row.entry {
            push(Content::Entry(entry.entry.view().encode()), entry.received, entry.leaf);
            if entry.decision != Decision::Verified || !archive.covers(entry.leaf) {
                uncovered.push(row.key.span());
            }
        }
    }
    let mut answers = archive.answers;
    answers.extend(commitments::covering(&mut *state.store.acquire().await?, &Span::join(uncovered)).await?);
    Ok(Some(Segment { rows, answers, omitted, next }))
}
