//! Working the findings out again around indexes at which something changed.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::{Detail, Finding};

use super::stretch::{Outcome, Stretch};
use crate::facts::{self, Facts};
use crate::findings::{Cause, Turn, note_passed_forgeries, reconcile_all};
use crate::ledger::Commit;
use crate::state::State;
use crate::store::devices::{Device, Devices};
use crate::store::summaries::{self, Summary};
use crate::store::{Db, Result, Span, findings, index};

/// Whether findings of this kind follow from the stored rows alone.
pub fn follows_from_rows(detail: &Detail) -> bool {
    !matches!(detail, Detail::FalseCommitment(_) | Detail::Silent { .. } | Detail::LedgerMismatch { .. })
}

/// Whether a finding stands even when the rows no longer show it. Removing one side of a fork undoes nothing.
pub fn outlasts_rows(detail: &Detail) -> bool {
    matches!(detail, Detail::Fork { .. })
}

/// Where findings may have changed.
#[derive(Default)]
pub struct Disturbed {
    /// In these spans, and out to the verified entries on either side.
    pub around: Vec<Span>,
    /// At these single indexes alone.
    pub at: Vec<Span>,
    pub cause: Cause,
}

impl Disturbed {
    pub fn around(spans: Vec<Span>, cause: Cause) -> Self {
        Self { around: spans, at: Vec::new(), cause }
    }
}

/// Brings the findings up to date. The devices' summaries must be up to date already.
pub async fn review(commit: &mut Commit<'_>, disturbed: Disturbed) -> anyhow::Result<()> {
    let numbers: Vec<_> = disturbed.around.iter().chain(&disturbed.at).map(|span| span.device).collect();
    if numbers.is_empty() {
        return Ok(());
    }
    let state = commit.state;
    let devices = state.devices.by_numbers(&mut commit.db, numbers).await?;
    let facts = Facts::of_all(state, &mut commit.db, &devices).await?;
    let mut windows = widen(state, &mut commit.db, &facts, &Span::join(disturbed.around)).await?;
    add_singles(&mut windows, disturbed.at);
    let mut outcomes = work_out(state, &mut commit.db, &devices, &facts, &windows).await?.into_iter();

    let mut open = HashMap::<_, Vec<_>>::new();
    for stored in findings::open_near(&mut commit.db, state.seal(), &windows).await? {
        if follows_from_rows(&stored.finding.detail) {
            open.entry(stored.device).or_default().push(stored);
        }
    }
    let has_forgery_ahead =
        open.values().flatten().any(|stored| stored.explanation.as_ref().is_some_and(|it| it.log_end.is_some()));
    let mut turns = Vec::new();
    let mut forked = Vec::new();
    let mut settled = Vec::new();
    for windows in windows.chunk_by(|a, b| a.device == b.device) {
        let device = &*devices[&windows[0].device];
        let old = open.remove(&Some(device.number)).unwrap_or_default();
        let sound = old.iter().filter(|stored| stored.is_sound).map(|stored| stored.finding);
        let mut new: Vec<_> = sound.clone().flat_map(|finding| outside(finding, windows)).collect();
        for (window, outcome) in windows.iter().zip(outcomes.by_ref()) {
            if has_forgery_ahead {
                settled.extend(outcome.settled(*window));
            }
            new.extend(outcome.leaves_open(sound.clone()));
            new.extend(outcome.findings);
        }
        let new = coalesce(new);
        forked.extend(new.iter().any(Finding::gives_key_away).then_some(device));
        turns.push(Turn { device: Some(device), old, new });
    }
    reconcile_all(commit, turns, disturbed.cause).await?;
    if has_forgery_ahead {
        note_passed_forgeries(commit, &devices, &facts, &settled).await?;
    }
    for device in forked {
        note_fork(commit, device, &facts[&device.number]).await?;
    }
    Ok(())
}

/// The findings around a device's restarts, were these its facts. Nothing is stored.
pub async fn foresee(state: &State, db: &mut Db, device: &Device, facts: Facts) -> anyhow::Result<Vec<Finding>> {
    let devices = state.devices.by_numbers(db, [device.number]).await?;
    let facts = HashMap::from([(device.number, facts)]);
    let restarts = state.log(db).possible_restarts(Span::whole(device.number)).await?;
    let windows = widen(state, db, &facts, &Span::join(restarts)).await?;
    let outcomes = work_out(state, db, &devices, &facts, &windows).await?;
    Ok(coalesce(outcomes.into_iter().flat_map(|outcome| outcome.findings).collect()))
}

/// Adds each index that no window holds as a window of its own. Joined to another, it would pass for a verified end.
fn add_singles(windows: &mut Vec<Span>, mut singles: Vec<Span>) {
    singles.retain(|single| {
        let before = &windows
            [..windows.partition_point(|window| (window.device, window.first) <= (single.device, single.first))];
        !before.last().is_some_and(|window| window.device == single.device && window.contains(single.first))
    });
    windows.extend(singles);
    windows.sort_unstable();
    windows.dedup();
}

/// Widens each span to the verified entries on either side, between which alone its findings can have changed. Above
/// a device's highest verified index there are no gaps.
async fn widen(state: &State, db: &mut Db, facts: &HashMap<i32, Facts>, spans: &[Span]) -> Result<Vec<Span>> {
    let with_highest = |span: &Span| Some((*span, facts.get(&span.device)?.summary.highest_verified));
    let spans: Vec<_> = spans.iter().filter_map(with_highest).collect();
    let neighbours = state.log(db).neighbours(&spans).await?;
    let mut windows = Vec::new();
    for ((mut span, highest), (below, above)) in spans.into_iter().zip(neighbours) {
        if let Some(highest) = highest.map(index).filter(|highest| span.first <= *highest) {
            span.include(below.unwrap_or(0));
            span.include(above.unwrap_or(highest));
        }
        windows.push(span);
    }
    Ok(Span::join(windows))
}

/// What the rows in each window amount to.
async fn work_out(
    state: &State,
    db: &mut Db,
    devices: &Devices,
    facts: &HashMap<i32, Facts>,
    windows: &[Span],
) -> anyhow::Result<Vec<Outcome>> {
    let begin = |window: &Span| Stretch::new(&devices[&window.device], &facts[&window.device], window.first);
    let mut passes: Vec<_> = windows.iter().map(begin).collect();
    let seal = state.seal();
    let mut rows = state.log(db).rows_in(windows);
    while let Some((window, row)) = rows.try_next().await? {
        let key = row.key;
        for sighting in row.check(&devices[&key.device], seal).sightings(&facts[&key.device].taint) {
            passes[window].push(key.index, sighting);
        }
    }
    Ok(passes.into_iter().map(Stretch::finish).collect())
}

async fn note_fork(commit: &mut Commit<'_>, device: &Device, facts: &Facts) -> anyhow::Result<()> {
    if facts.summary.forked {
        return Ok(());
    }
    let summary = Summary { forked: true, ..facts.summary.clone() };
    summaries::update(&mut commit.db, commit.state.seal(), &[summary]).await?;
    facts::announce_taint(commit, device, facts.taint, "a fork gave away the device's only key").await
}

/// The parts of a finding that these sorted windows have not worked out again.
fn outside(finding: Finding, windows: &[Span]) -> Vec<Finding> {
    if outlasts_rows(&finding.detail) {
        return vec![finding];
    }
    // A false restart belongs to the step up to its last index, however far back it reaches.
    if matches!(finding.detail, Detail::FalseRestart { .. }) {
        let is_redone =
            windows.iter().any(|window| window.first < finding.last_index && finding.last_index <= window.last);
        return if is_redone { Vec::new() } else { vec![finding] };
    }
    let mut parts = Vec::new();
    let mut from = Some(0);
    for window in windows {
        parts.extend(from.zip(window.first.checked_sub(1)).and_then(|(first, last)| finding.clipped(first, last)));
        from = window.last.checked_add(1);
    }
    parts.extend(from.and_then(|first| finding.clipped(first, u32::MAX)));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOWS: [Span; 2] = [Span { device: 1, first: 0, last: 4 }, Span { device: 1, first: 10, last: 12 }];

    #[test]
    fn only_what_lies_between_the_windows_is_kept() {
        let missing = |first, last| Finding::new(Detail::Missing, first, last);
        assert_eq!(outside(missing(2, 20), &WINDOWS), [missing(5, 9), missing(13, 20)]);
        assert_eq!(outside(missing(10, 12), &WINDOWS), []);
    }

    #[test]
    fn a_fork_is_kept_wherever_it_lies() {
        let fork = Finding::new(Detail::Fork { whole_device: false }, 11, 11);
        assert_eq!(outside(fork, &WINDOWS), [fork]);
    }

    #[test]
    fn a_false_restart_is_redone_only_with_the_step_up_to_its_record() {
        let up_to = |record| Finding::new(Detail::FalseRestart { record }, 3, record);
        assert_eq!(outside(up_to(10), &WINDOWS), [up_to(10)]);
        assert_eq!(outside(up_to(11), &WINDOWS), []);
    }
}
