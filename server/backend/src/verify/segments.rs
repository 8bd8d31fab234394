//! A device's log in segments, with the answers that let somebody else check it.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sealtrail_verifier::Decision;
use sealtrail_verifier::segment::{Content, Row, Segment};

use super::archive;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::log::{Archive, Checked, Decided, check_all};
use crate::store::{Db, Span, commitments};

/// Junk can stand at one index without end, so only this much of what has not verified is held in memory.
const MOST_UNVERIFIED_BYTES: usize = 80 << 20;

/// A segment's rows, checked.
pub struct Loaded {
    pub span: Span,
    pub rows: Vec<Checked>,
    pub omitted: u32,
    pub next: Option<u32>,
}

impl Loaded {
    /// Its receipt, which is fetched first if the stored one does not cover it.
    pub async fn archive(&self, state: &State, device: &Arc<Device>) -> anyhow::Result<Archive> {
        let verified = |row: &Checked| Some((row.key, row.sealed.filter(Decided::is_verified)?));
        archive::current(state, device, self.span, &Vec::from_iter(self.rows.iter().filter_map(verified))).await
    }
}

/// The first segment that holds anything from the segment of `from` on.
pub async fn load(state: &State, device: &Device, from: u32) -> anyhow::Result<Option<Loaded>> {
    let mut db = state.store.begin_by_key().await?;
    let start = Span::segment_around(device.number, from).first;
    let mut found = state.log(&mut db).next_index(device.number, start.into()).await?;
    while let Some(index) = found {
        let span = Span::segment_around(device.number, index);
        // Before the rows: a segment that was read while it grew must not lead on to the next, or it shows a gap.
        found = state.log(&mut db).next_index(device.number, i64::from(span.last) + 1).await?;
        let loaded = read(state, &mut db, device, Loaded { span, rows: Vec::new(), omitted: 0, next: found }).await?;
        // Nothing may be left of a segment that was damaged.
        if !loaded.rows.is_empty() {
            return Ok(Some(loaded));
        }
    }
    Ok(None)
}

async fn read(state: &State, db: &mut Db, device: &Device, mut loaded: Loaded) -> anyhow::Result<Loaded> {
    let mut unverified_bytes = 0;
    let mut chunks = state.log(db).rows_in(&[loaded.span]).map_ok(|(_, row)| row).try_chunks(128);
    while let Some(rows) = chunks.try_next().await.map_err(|failed| failed.1)? {
        for row in check_all(rows, |_| Some(device), state.seal()) {
            if !row.sealed.is_some_and(|decided| decided.is_verified()) {
                let bytes = 300 + row.entry.as_ref().map_or(0, |checked| checked.entry.view().payload.len());
                if unverified_bytes + bytes > MOST_UNVERIFIED_BYTES {
                    loaded.omitted += 1;
                    continue;
                }
                unverified_bytes += bytes;
            }
            loaded.rows.push(row);
        }
    }
    Ok(loaded)
}

/// Like [`load`], in the form that `audit`, `cat` and exports check.
pub async fn segment(state: &State, device: &Arc<Device>, from: u32) -> anyhow::Result<Option<Segment>> {
    let Some(loaded) = load(state, device, from).await? else { return Ok(None) };
    let archive = loaded.archive(state, device).await?;
    let Loaded { rows: checked, omitted, next, .. } = loaded;
    let mut rows = Vec::with_capacity(checked.len());
    let mut uncovered = Vec::new();
    let mut push = |content, received: i64, leaf: Option<i64>, has_claim: bool| {
        rows.push(Row {
            content,
            received: received as u64,
            leaf: leaf.map(|leaf| leaf as u64),
            in_receipt: has_claim && archive.covers(leaf),
        });
    };
    for row in checked {
        if let Some(lost) = row.lost {
            push(Content::Lost(lost.claim), lost.received, lost.leaf, !row.is_unreadable);
        }
        if let Some(erased) = row.erased() {
            let is_covered = archive.covers_verdict(&erased);
            push(Content::Erased(erased.claim), erased.received, erased.leaf, is_covered);
            uncovered.extend((!is_covered).then_some(row.key.span()));
        }
        if let Some(entry) = row.entry {
            push(Content::Entry(entry.entry.view().encode()), entry.received, entry.leaf, true);
            if entry.decision != Decision::Verified || !archive.covers(entry.leaf) {
                uncovered.push(row.key.span());
            }
        }
    }
    let mut answers = archive.answers;
    answers.extend(commitments::covering(&mut *state.store.acquire().await?, &Span::join(uncovered)).await?);
    Ok(Some(Segment { rows, answers, omitted, next }))
}
