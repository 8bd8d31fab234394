//! A whole log, or a stretch of it, in a bounded number of cells.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use futures_util::TryStreamExt;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::continuity::never_used;
use sealtrail_verifier::{Detail, Finding, Verdict};
use serde::Serialize;
use utoipa::ToSchema;

use crate::facts::Facts;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{Db, Span, findings, index, queue};

#[derive(Serialize, ToSchema)]
pub struct Strip {
    first_index: u32,
    last_index: u32,
    /// Cell n starts at `first_index + n * cell_width`.
    cell_width: u32,
    highest_verified: Option<u32>,
    /// Without `to_index`: the first finding too far past the log's end to be drawn.
    beyond: Option<u32>,
    /// The cells that hold anything but verified entries. Every other cell up to `highest_verified` holds only those.
    cells: Vec<Cell>,
}

#[derive(Serialize, ToSchema)]
struct Cell {
    number: u32,
    /// The first index in the cell of each thing that it holds: a kind of finding, `pending`, `after_compromise`,
    /// `restart`, or `unused` for the indexes that a restart skipped.
    marks: BTreeMap<String, u32>,
}

/// One thing, and the indexes that it holds for.
type Run = (&'static str, RangeInclusive<u32>);

/// From `first` to `last`, or else to the log's end, in at most `count` cells.
pub async fn draw(state: &State, device: &Device, first: u32, last: Option<u32>, count: u32) -> anyhow::Result<Strip> {
    let mut db = state.store.acquire().await?;
    let waiting = queue::waiting(&mut db, &[device.number]).await?;
    let facts = Facts::of(state, &mut db, device).await?;
    let highest_verified = facts.summary.highest_verified.map(index);
    let highest = waiting.iter().map(|pack| index(pack.last)).chain(highest_verified).max().unwrap_or(0);
    let open = findings::open_on(&mut db, state.seal(), device.number).await?;
    let has_place =
        |finding: &Finding| !matches!(finding.detail, Detail::Silent { .. } | Detail::LedgerMismatch { .. });
    let placed: Vec<_> = open.iter().map(|stored| stored.finding).filter(has_place).collect();
    let (end, beyond) = end_of(highest, &placed);
    let span = Span { device: device.number, first, last: last.unwrap_or(end).max(first) };

    let mut runs: Vec<Run> = waiting.iter().map(|pack| ("pending", index(pack.first)..=index(pack.last))).collect();
    runs.extend(highest_verified.filter(|_| facts.others_can_sign).map(|highest| ("pending", 0..=highest)));
    let tainted = state.log(&mut db).affected(device, facts.taint, Taint::default()).await?;
    if let Some((first, last)) = tainted.first_index.zip(tainted.last_index).filter(|_| !facts.others_can_sign) {
        runs.push(("after_compromise", index(first)..=index(last)));
    }
    runs.extend(placed.iter().map(|finding| (finding.detail.kind(), finding.first_index..=finding.last_index)));
    runs.extend(restarts(state, &mut db, device, &facts, span).await?);

    let cell_width = ((span.last - span.first) / count).saturating_add(1);
    let cells = cells(&runs, span, cell_width);
    Ok(Strip {
        first_index: span.first,
        last_index: span.last,
        cell_width,
        highest_verified,
        beyond: beyond.filter(|_| last.is_none()),
        cells,
    })
}

/// The log ends with its last entry or finding. Junk can stand at any index, and must not squeeze the log into one
/// cell, so the first finding far past the end is given apart.
fn end_of(highest: u32, findings: &[Finding]) -> (u32, Option<u32>) {
    let farthest = highest.saturating_mul(2).saturating_add(1024);
    let (near, far): (Vec<&Finding>, Vec<_>) = findings.iter().partition(|finding| finding.first_index <= farthest);
    let end = near.iter().map(|finding| finding.last_index.min(farthest)).fold(highest, u32::max);
    (end, far.iter().map(|finding| finding.first_index).min())
}

/// The verified restart records that bear on the span, and the indexes that each skipped.
async fn restarts(state: &State, db: &mut Db, device: &Device, facts: &Facts, span: Span) -> anyhow::Result<Vec<Run>> {
    let epoch_length = device.parameters().epoch_length;
    let places = state.log(db).possible_restarts(Span { last: span.last.saturating_add(epoch_length), ..span }).await?;
    let mut runs = Vec::new();
    let mut rows = state.log(db).rows_in(&places);
    while let Some((_, row)) = rows.try_next().await? {
        let at = row.key.index;
        let entry = row.check(device, state.seal()).entry;
        let Some(verified) = entry.filter(|entry| facts.verdict(entry) == Verdict::Verified) else { continue };
        let Some(record) = verified.entry.view().epoch_record().filter(|record| record.is_restart()) else { continue };
        runs.push(("restart", at..=at));
        let unused = never_used(record, at, epoch_length);
        if !unused.is_empty() {
            runs.push(("unused", unused.start..=unused.end - 1));
        }
    }
    Ok(runs)
}

fn cells(runs: &[Run], span: Span, cell_width: u32) -> Vec<Cell> {
    let mut cells = BTreeMap::<u32, BTreeMap<String, u32>>::new();
    for (mark, indexes) in runs {
        let from = span.first.max(*indexes.start());
        let to = span.last.min(*indexes.end());
        if from > to {
            continue;
        }
        for number in (from - span.first) / cell_width..=(to - span.first) / cell_width {
            let at = from.max(span.first + number * cell_width);
            let first = cells.entry(number).or_default().entry((*mark).into()).or_insert(at);
            *first = at.min(*first);
        }
    }
    cells.into_iter().map(|(number, marks)| Cell { number, marks }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strip_ends_with_the_last_finding_unless_that_is_junk_far_away() {
        let tampered =
            |first, last| Finding::new(Detail::Tampered { cross_checked: true, genuine_present: false }, first, last);
        assert_eq!(end_of(48, &[tampered(3, 3), tampered(49, 50)]), (50, None));
        assert_eq!(end_of(48, &[tampered(900_000, 900_000)]), (48, Some(900_000)));
    }

    #[test]
    fn a_run_marks_its_first_index_in_each_cell_that_it_reaches_within_the_span() {
        let runs = [("missing", 117..=118), ("missing", 0..=112), ("fork", 139..=u32::MAX), ("restart", 140..=140)];
        let cells = cells(&runs, Span { device: 1, first: 100, last: 139 }, 10);
        let marks: Vec<_> = cells.iter().map(|cell| (cell.number, serde_json::json!(cell.marks).to_string())).collect();
        let expected = [(0, r#"{"missing":100}"#), (1, r#"{"missing":110}"#), (3, r#"{"fork":139}"#)];
        assert_eq!(marks, expected.map(|(number, marks)| (number, marks.to_owned())));
    }
}
