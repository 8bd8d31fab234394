//! All of one device's part that comes before its entries: the range, the statement, the proofs and the heads.

use anyhow::Context;
use sealtrail_protocol::Record;
use sealtrail_verifier::head::{self, Evidence, Scope};
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::{Standing, Trust};

use super::{Case, Error, prove, range};
use crate::head::Head;
use crate::report::EDITION;
use crate::statement::{Basis, Particulars, Proofs, Statement};
use crate::{IndexRange, Source};

/// Takes the checkpoint after all that must lie under it, and chooses the range after that.
pub fn prepare(source: &mut dyn Source, case: &Case) -> Result<(Head, Proofs), Error> {
    let Case { request, bounds, trust, .. } = case;
    let has_heads = request.version() > 1;
    let witnessed = if has_heads { source.witnessed_heads()? } else { Vec::new() };
    let registration = source.registration()?;
    let stamped = source.stamped_checkpoint()?;
    let expired_by = source.expired_by()?;
    let mut leaves = source.device_leaves()?;
    if !has_heads {
        leaves.retain(|(_, leaf)| leaf.order().is_none());
        expired_by.map_or(Ok(()), |_| Err(Error::NeedsOrders))?;
    }
    let signed = if has_heads { source.sign_head()? } else { None };
    let is_signed = signed.is_some();
    let note = signed.map_or_else(|| source.checkpoint(), Ok)?;
    let checkpoint = Checkpoint::verify(note.as_bytes(), trust).context("the latest checkpoint")?;
    let (asked, indexes) = resolve(source, case)?;

    let mut proofs = prove::device(source, &checkpoint, &registration, leaves)?;
    if let Some(note) = &request.checkpoint {
        proofs.other_party = Some(prove::other_party(source, &checkpoint, note, trust)?);
    }
    if has_heads {
        proofs.retirements = prove::retirements(source, &checkpoint, trust)?;
    } else if let (None, Ok(Standing::RetiredAfter(last))) = (&proofs.other_party, trust.provisioner(&registration.0)) {
        // This shows a checker that the registration is older than its key's retirement.
        proofs.other_party = prove::link(source, last, &checkpoint)?;
    }
    if let Some(stamped) = stamped {
        proofs.stamped = prove::stamped(source, &checkpoint, stamped, trust)?;
    }
    let (entries_before, entries_after) = source.count_outside(indexes.inclusive(), checkpoint.size())?;
    let explanations = source.unsigned_explanations(indexes.inclusive())?;
    let record = registration.0.record();
    let statement = Statement {
        version: request.version(),
        exporter: case.exporter.into(),
        exported_at: case.now,
        device: record.id(),
        indexes,
        since: bounds.since,
        until: bounds.until,
        entries_before,
        entries_after,
        forked: false,
        basis: basis(trust, record),
        particulars: has_heads.then(|| Particulars { explanations, ..particulars(case, asked, expired_by) }),
    };

    let cuts: Vec<_> = witnessed.iter().flat_map(|head| head.cuts()).chain(request.kept_sizes.clone()).collect();
    let counted_up_to = witnessed.iter().flat_map(|head| head.former_ends()).collect();
    let scope = Scope { counted_up_to, ..statement.scope() };
    let proof = if is_signed { source.prove(&scope, &cuts)? } else { None };
    let head = Head::check(statement, &proofs, checkpoint.note().as_bytes(), Evidence { proof, witnessed }, trust)?;
    Ok((head, proofs))
}

/// The indexes among which arrival times choose, and those that they chose.
fn resolve(source: &mut dyn Source, case: &Case) -> Result<(IndexRange, IndexRange), Error> {
    let bounds = &case.bounds;
    let or_none = |found: Option<IndexRange>, may_be_empty: bool, lack: &str| {
        let found = found.or(may_be_empty.then_some(IndexRange::NONE));
        found.ok_or_else(|| Error::BadRequest(format!("no entry of {} {lack}", bounds.indexes)))
    };
    let asked = match bounds.device_times() {
        None => bounds.indexes,
        Some(times) => or_none(
            range::by_device_clock(source, bounds.indexes, times)?,
            case.devices.len() > 1,
            "has such a time by the device's clock. A device that counts from its start has no dates",
        )?,
    };
    let Some(times) = bounds.times() else { return Ok((asked, asked)) };
    // A head proves that nothing arrived.
    let has_heads = case.request.version() > 1;
    Ok((asked, or_none(range::by_arrival(source, asked, times)?, has_heads, "was received at those times")?))
}

fn basis(trust: &Trust, record: &Record) -> Basis {
    let shares = record.parameters().shares;
    Basis {
        comc_mode: trust.mode(shares),
        comcs: trust.comcs.iter().filter(|comc| comc.share <= shares).map(|comc| comc.identity).collect(),
        burnt_shares: trust.burnt_shares.clone(),
        declarations: trust.declarations.iter().filter(|declared| declared.device == record.id()).cloned().collect(),
    }
}

fn particulars(Case { request, bounds, trust, .. }: &Case, asked: IndexRange, expired_by: Option<u64>) -> Particulars {
    let provisioners = trust.provisioners.iter().filter(|trusted| trusted.standing() == Standing::Retired);
    let ledger_keys = trust.ledger_keys.iter().filter(|trusted| trusted.retired);
    Particulars {
        asked,
        device_since: bounds.device_since,
        device_until: bounds.device_until,
        withhold_reason: request.withhold_reason.clone(),
        completeness: head::Basis::None,
        edition: EDITION,
        comc_names: trust.comcs.iter().map(|comc| (comc.identity, comc.name.clone())).collect(),
        witnesses: trust.witnesses.clone(),
        witness_quorum: trust.witness_quorum,
        max_head_age_seconds: trust.max_head_age_seconds,
        officers: trust.officers.clone(),
        retired_keys: provisioners.map(|it| it.key.to_string()).chain(ledger_keys.map(|it| it.key.clone())).collect(),
        expired_by,
        explanations: Vec::new(),
    }
}
