//! Keeping the ComCs' answers behind a judgement, the false ones too.

use std::collections::BTreeMap;

use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::{Detail, FalseAnswer, Finding, Judgement};

use crate::findings::{Cause, Turn, reconcile};
use crate::ledger::Commit;
use crate::store::log::Key;
use crate::store::queue::Task;
use crate::store::{Result, Span, commitments, findings};

/// Keeps the commitments that decided entries one by one. A batch's receipt is of no use without the whole batch.
pub async fn keep_answers(commit: &mut Commit<'_>, tasks: &[Task], judgement: &Judgement) -> Result<()> {
    let mut answers = Vec::new();
    for run in &judgement.commitments {
        let device = tasks[run.claims[0]].key.device;
        answers.extend(run.answers.iter().map(|answer| (device, &answer[..])));
    }
    commitments::insert(&mut commit.db, &answers).await
}

/// Opens or widens a `false_commitment` on each device that a false answer covered, and keeps the answer. `key` gives
/// the key of the claim at a place in the judgement.
pub async fn note_false_answers(
    commit: &mut Commit<'_>,
    judgement: &Judgement,
    key: impl Fn(usize) -> Key,
) -> anyhow::Result<()> {
    for (answer, covered) in &judgement.false_answers {
        let mut spans = BTreeMap::new();
        for key in covered.iter().map(|place| key(*place)) {
            spans.entry(key.device).or_insert(key.span()).include(key.index);
        }
        for span in spans.into_values() {
            note_false_answer(commit, answer, span).await?;
        }
    }
    Ok(())
}

async fn note_false_answer(commit: &mut Commit<'_>, answer: &FalseAnswer, span: Span) -> anyhow::Result<()> {
    let finding = Finding::new(Detail::FalseCommitment(answer.accusation), span.first, span.last);
    let mut old = findings::open_near(&mut commit.db, commit.state.seal(), &[span]).await?;
    old.retain(|stored| stored.is_sound && stored.finding.continues(&finding));
    if old.iter().any(|stored| stored.finding.clipped(span.first, span.last) == Some(finding)) {
        return Ok(());
    }
    commitments::insert_false_answer(&mut commit.db, span, answer).await?;
    let new = coalesce(old.iter().map(|stored| stored.finding).chain([finding]).collect());
    let device = commit.state.devices.by_number(&mut commit.db, span.device).await?;
    Ok(reconcile(commit, Turn { device: Some(&device), old, new }, Cause::Entries).await?)
}
