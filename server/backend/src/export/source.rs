//! The database as the source of an export.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result};
use sealtrail_api::findings::Explanation;
use sealtrail_bundle::{FalseCommitment, Mismatch, Node, Source, StampedCheckpoint};
use sealtrail_protocol::{Registration, Request};
use sealtrail_verifier::head::{Proof, Scope, SignedHead};
use sealtrail_verifier::ledger::{Hash, Leaf};
use sealtrail_verifier::{Comcs, Detail, Finding, Reply, Segment, TrustedComc, UnsignedExplanation};
use tokio::runtime::Handle;

use crate::facts::Facts;
use crate::heads::OwnHead;
use crate::ledger::proofs;
use crate::orders;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::leaves::LeafRow;
use crate::store::log::Mark;
use crate::store::{Db, Span, checkpoints, commitments, findings, tree};
use crate::verify::segments;

/// A checker reads a statement whole.
const MOST_EXPLANATIONS: usize = 1000;

/// Its calls block, so it belongs on a thread of its own.
pub struct DeviceSource {
    state: Arc<State>,
    device: Arc<Device>,
    runtime: Handle,
    witnessed: Vec<SignedHead>,
    own_head: Option<OwnHead>,
}

impl DeviceSource {
    /// `heads` may be about other devices too.
    pub fn new(state: Arc<State>, device: Arc<Device>, runtime: Handle, heads: &[SignedHead]) -> Self {
        let witnessed = heads.iter().filter(|head| head.device == device.id()).cloned().collect();
        Self { state, device, runtime, witnessed, own_head: None }
    }

    fn with_db<T>(&self, read: impl AsyncFnOnce(&mut Db) -> Result<T>) -> Result<T> {
        self.runtime.block_on(async { read(&mut *self.state.store.acquire().await?).await })
    }

    fn facts(&self) -> Result<Facts> {
        self.with_db(async |db| Ok(Facts::of(&self.state, db, &self.device).await?))
    }

    /// The device's own finding comes before the fleet's.
    fn open_mismatch(&self) -> Result<Option<Mismatch>> {
        let seal = self.state.seal();
        let open = self.with_db(async |db| Ok(findings::open_of_kind(db, seal, "ledger_mismatch", None).await?))?;
        let on = |device| open.iter().find(|stored| stored.device == device);
        Ok(on(Some(self.device.number)).or(on(None)).map(|stored| Mismatch {
            index: stored.finding.first_index,
            leaf: if let Detail::LedgerMismatch { leaf: Some(leaf) } = stored.finding.detail { leaf } else { 0 },
        }))
    }

    /// Whether the rows contradict the sealed facts, which the scrub may not have found yet.
    async fn rows_were_changed(&self, db: &mut Db) -> Result<bool> {
        let number = self.device.number;
        // The facts first: rows that come meanwhile only add to the count.
        let facts = Facts::of(&self.state, db, &self.device).await?;
        let leaves =
            facts.summary.expired + self.state.log(db).count_leaves(&self.device, 0..=i64::MAX, i64::MAX).await?;
        let has_expired_fork = facts.dossier.expiry().is_some_and(|it| it.findings.iter().any(Finding::gives_key_away));
        let lacks_its_fork =
            facts.summary.forked && !has_expired_fork && self.state.log(db).first_fork(&self.device).await?.is_none();
        Ok(self.state.damage.may_touch(number) || !facts.are_sound() || leaves < facts.summary.leaves || lacks_its_fork)
    }

    /// By the sealed times. A verdict whose seal does not hold may have had any time, and so counts as inside.
    async fn span_received(&self, db: &mut Db, times: Range<i64>) -> Result<Option<Span>> {
        // The undecided first, so that an entry that is decided meanwhile is met at least once.
        let mut span = self.state.log(db).undecided_between(self.device.number, &times).await?;
        let widen = |mark: Mark| {
            if !mark.is_sound || times.contains(&mark.received) {
                span.get_or_insert(Span::at(self.device.number, mark.index)).include(mark.index);
            }
        };
        self.state.log(db).marks(&self.device, Span::whole(self.device.number), widen).await?;
        Ok(span)
    }
}

impl Comcs for DeviceSource {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        (&*self.state.network()).ask(request, comcs)
    }
}

impl Source for DeviceSource {
    fn registration(&mut self) -> Result<(Registration, u64)> {
        let leaf = self.facts()?.dossier.registration_leaf.context("the device's registration is not in the ledger")?;
        Ok((self.device.registration.clone(), leaf as u64))
    }

    fn checkpoint(&mut self) -> Result<String> {
        self.with_db(async |db| Ok(proofs::latest_checkpoint(&self.state, db).await?.note().into()))
    }

    fn witnessed_heads(&mut self) -> Result<Vec<SignedHead>> {
        Ok(self.witnessed.clone())
    }

    fn sign_head(&mut self) -> Result<Option<String>> {
        self.own_head = self.runtime.block_on(OwnHead::sign(&self.state, &self.device))?;
        Ok(self.own_head.as_ref().map(|own| own.head.checkpoint.note().into()))
    }

    fn prove(&mut self, scope: &Scope, cuts: &[u64]) -> Result<Option<Proof>> {
        let prove = |own: &OwnHead| self.runtime.block_on(own.prove(&self.state, &self.device, scope, cuts));
        self.own_head.as_ref().map(prove).transpose()
    }

    fn stamped_checkpoint(&mut self) -> Result<Option<StampedCheckpoint>> {
        let newest = self.with_db(async |db| Ok(checkpoints::newest_with_timestamp(db).await?))?;
        Ok(newest.and_then(|row| Some(StampedCheckpoint { note: row.note, token: row.timestamp_token? })))
    }

    fn segment(&mut self, index: u32) -> Result<Option<Segment>> {
        self.runtime.block_on(segments::segment(&self.state, &self.device, index))
    }

    fn comcs(&mut self) -> &mut dyn Comcs {
        self
    }

    fn nodes(&mut self, nodes: &[Node]) -> Result<Vec<Hash>> {
        let nodes: Vec<_> = nodes.iter().map(|&Node { height, position }| tree::Node { height, position }).collect();
        self.with_db(async |db| proofs::known_hashes(db, &nodes).await)
    }

    fn device_leaves(&mut self) -> Result<Vec<(u64, Leaf)>> {
        let dossier = self.facts()?.dossier;
        let orders = self.with_db(async |db| Ok(orders::leaves(db, &self.device, &dossier).await?))?;
        Ok(dossier.decoded_leaves().chain(orders.iter().flatten().filter_map(LeafRow::decode)).collect())
    }

    fn expired_by(&mut self) -> Result<Option<u64>> {
        Ok(self.facts()?.dossier.expired.map(|expired| expired.order))
    }

    fn unsigned_explanations(&mut self, indexes: RangeInclusive<u32>) -> Result<Vec<UnsignedExplanation>> {
        let open = self.with_db(async |db| Ok(findings::open_on(db, self.state.seal(), self.device.number).await?))?;
        let unsigned = open.into_iter().filter(|stored| stored.is_sound).filter_map(|stored| {
            let Explanation { person, reason, .. } = stored.explanation.filter(|it| it.order.is_none())?;
            let finding = stored.finding.clipped(*indexes.start(), *indexes.end())?;
            Some(UnsignedExplanation { finding, person, reason })
        });
        Ok(unsigned.take(MOST_EXPLANATIONS).collect())
    }

    fn false_commitments(&mut self) -> Result<Vec<FalseCommitment>> {
        let stored = self.with_db(async |db| Ok(commitments::false_answers(db, self.device.number).await?))?;
        let commitments = stored.into_iter().map(|(finding, answer)| FalseCommitment {
            first_index: finding.first_index,
            last_index: finding.last_index,
            answer,
        });
        Ok(commitments.collect())
    }

    fn ledger_mismatch(&mut self) -> Result<Option<Mismatch>> {
        if let Some(open) = self.open_mismatch()? {
            return Ok(Some(open));
        }
        Ok(self.with_db(async |db| self.rows_were_changed(db).await)?.then_some(Mismatch { index: 0, leaf: 0 }))
    }

    fn first_fork(&mut self) -> Result<Option<u32>> {
        self.with_db(async |db| self.state.log(db).first_fork(&self.device).await)
    }

    fn indexes_received(&mut self, times: Range<u64>) -> Result<Option<RangeInclusive<u32>>> {
        let span = self.with_db(async |db| self.span_received(db, times.start as i64..times.end as i64).await)?;
        Ok(span.map(|span| span.first..=span.last))
    }

    fn neighbours(&mut self, indexes: RangeInclusive<u32>) -> Result<(Option<u32>, Option<u32>)> {
        let span = Span { device: self.device.number, first: *indexes.start(), last: *indexes.end() };
        let mut found =
            self.with_db(async |db| Ok(self.state.log(db).neighbours(&[(span, Some(i64::MAX))]).await?))?;
        Ok(found.pop().unwrap_or_default())
    }

    fn count_outside(&mut self, indexes: RangeInclusive<u32>, size: u64) -> Result<(u64, u64)> {
        let below = 0..=i64::from(*indexes.start()) - 1;
        let above = i64::from(*indexes.end()) + 1..=i64::MAX;
        self.with_db(async |db| {
            let before = self.state.log(db).count_leaves(&self.device, below, size as i64).await?;
            let after = self.state.log(db).count_leaves(&self.device, above, size as i64).await?;
            Ok((before as u64, after as u64))
        })
    }
}
