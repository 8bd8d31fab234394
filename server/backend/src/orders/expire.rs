//! Carrying out an expiry, in one commit.

use std::ops::RangeInclusive;

use sealtrail_api::orders::Executed;
use sealtrail_verifier::order::{Expiry, Indexes};
use sealtrail_verifier::{Detail, Finding};

use super::execute::Work;
use super::{Error, Result, refuse_if};
use crate::ledger::Commit;
use crate::store::findings::StoredFinding;
use crate::store::log::Mark;
use crate::store::orders::{Expired, Moment};
use crate::store::{Span, dossiers, findings, purges, queue, summaries};

const OVERTAKEN: &str = "More has come below the cut since the officer's audit. Run the command again.";

/// The verdicts below a cut.
#[derive(Default)]
struct Below {
    leaves: i64,
    erased: i64,
    tampered: i64,
    numbers: Option<RangeInclusive<i64>>,
    has_broken_seal: bool,
}

impl Below {
    fn add(&mut self, mark: Mark) {
        self.has_broken_seal |= !mark.is_sound;
        let Some(leaf) = mark.leaf else { return self.tampered += 1 };
        let (first, last) = self.numbers.take().map_or((leaf, leaf), RangeInclusive::into_inner);
        self.numbers = Some(first.min(leaf)..=last.max(leaf));
        self.leaves += 1;
        self.erased += i64::from(mark.is_erased);
    }
}

pub async fn carry_out(work: &Work<'_>, expiry: &Expiry) -> Result<Executed> {
    let Work { state, device, order, .. } = *work;
    let span = Span { device: device.number, first: 0, last: expiry.below - 1 };
    let mut db = state.store.begin_destroying().await?;
    state.log(&mut db).stop_closing(device.number).await?;
    let open_before = state.log(&mut db).open_verdicts(device.number, expiry.below).await?;
    let mut below = Below::default();
    state.log(&mut db).marks(device, span, |mark| below.add(mark)).await?;
    refuse_if(below.has_broken_seal, "Rows below the cut were changed in the database.")?;
    state.log(&mut db).expire_blocks(device.number, order.leaf).await?;

    // From here on no entry comes and none is decided. The new turn makes every backend look for the cut.
    state.log(&mut db).take_turn(getrandom::u64()? as i64).await?;
    let mut commit = Commit::within(state, db).await?;
    let (mut file, mut summary) = work.confirm(&mut commit).await?;
    if expiry.below <= file.dossier.cut() {
        return Ok(Executed::default());
    }
    let is_pending =
        queue::waiting(&mut commit.db, &[device.number]).await?.iter().any(|it| it.first <= span.last.into());
    if is_pending || commit.log().open_verdicts(device.number, expiry.below).await? != open_before {
        return Err(Error::NotYet("Entries below the cut are still pending."));
    }
    let is_late = below.numbers.as_ref().is_some_and(|numbers| *numbers.end() as u64 >= order.order.audited.size);
    refuse_if(is_late || !carries_the_findings(&mut commit, span, expiry).await?, OVERTAKEN)?;
    refuse_if(
        (summary.expired + below.leaves) as u64 != expiry.count(),
        "The order counts other entries than are stored.",
    )?;

    commit.log().expire_the_rest(device.number, order.leaf, expiry).await?;
    summary.verified -= below.leaves - below.erased;
    summary.erased -= below.erased;
    summary.expired += below.leaves;
    summary.tampered = (summary.tampered - below.tampered).max(0);
    summaries::update(&mut commit.db, state.seal(), &[summary]).await?;
    let moment = Moment { position: commit.position(), time: commit.now };
    file.dossier.expired = Some(Expired { order: order.leaf, moment, expiry: expiry.clone() });
    dossiers::update(&mut commit.db, state.seal(), device, &file.dossier).await?;
    purges::add(&mut commit.db, below.numbers).await?;
    work.record(&mut commit, &format!("expired {} below index {}", below.leaves, expiry.below)).await?;
    commit.finish().await?;
    Ok(Executed { destroyed: (below.leaves + below.tampered) as u64, next: None })
}

/// Junk has no leaf, so only its finding shows that it came after the officer's audit.
async fn carries_the_findings(commit: &mut Commit<'_>, span: Span, expiry: &Expiry) -> Result<bool> {
    let open = findings::open_near(&mut commit.db, commit.state.seal(), &[span]).await?;
    let is_tampered = |finding: &Finding| matches!(finding.detail, Detail::Tampered { .. });
    let carried: Indexes =
        expiry.findings.iter().filter(|it| is_tampered(it)).map(|it| it.first_index..=it.last_index).collect();
    let stored =
        open.iter().filter(|stored| stored.is_sound).filter_map(|it| it.finding.clipped(span.first, span.last));
    let stored: Indexes = stored.filter(is_tampered).map(|it| it.first_index..=it.last_index).collect();
    let is_reopened = |it: &StoredFinding| {
        let is_it = |explained: &Finding| is_tampered(explained) && explained.overlaps(&it.finding);
        it.explanation.is_none() && is_tampered(&it.finding) && expiry.explained.iter().any(is_it)
    };
    Ok(stored.without(&carried).is_empty() && !open.iter().any(is_reopened))
}
