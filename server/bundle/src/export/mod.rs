//! Writing a bundle.

mod prove;
mod redact;
mod select;

use std::io::{Seek, Write};

use anyhow::{Context, anyhow};
use ed25519_dalek::SigningKey;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::segment::INDEXES;
use sealtrail_verifier::{Report, Standing, Trust};
use serde::Serialize;

use self::select::Selection;
use crate::bag::write::{BagWriter, Spool};
use crate::bag::{self, CHECKPOINT, CSV, EVIDENCE, NDJSON, PROOFS, REPORT, STATEMENT};
use crate::evidence::{self, MAX_RECORD_BYTES, Record};
use crate::examine::{Examined, Examiner, as_stated};
use crate::fault::Stop;
use crate::head::Head;
use crate::report::html;
use crate::report::tables::CSV_HEADER;
use crate::request::Bounds;
use crate::statement::{Basis, Proofs, Statement, to_json};
use crate::{IndexRange, Mismatch, Request, Source};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's fault. The text says what to change.
    #[error("{0}")]
    BadRequest(String),
    #[error(
        "the ledger has lost or changed entries that may be this device's, so a bundle could pass for whole when it \
         is not. See the open `ledger_mismatch`. To export what is left, with that finding in the bundle, pass \
         --despite-mismatch, or `despite_mismatch` over the API"
    )]
    LedgerMismatch,
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// What a finished bundle holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub indexes: IndexRange,
    /// Distinct entries within the range, of any verdict.
    pub entries: u64,
    pub withheld: u64,
    /// The size of the bundle's checkpoint.
    pub ledger_size: u64,
    /// The SHA-256 of the tag manifest, in hexadecimal. It identifies the bundle however it is zipped.
    pub digest: String,
    pub report: Report,
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Failed(stop.into_error().context("the stored log does not make a sound bundle"))
    }
}

/// Writes a zipped bundle to `out`. `now` is in Unix milliseconds. `progress` gets the number of entries so far.
///
/// The large files wait in the system's temporary folder, compressed, and nothing reaches `out` until they are whole.
/// After an error, what `out` holds is no bundle.
#[allow(clippy::too_many_arguments, reason = "each is of its own type")]
pub fn export(
    source: &mut dyn Source,
    request: &Request,
    trust: &Trust,
    key: &SigningKey,
    exporter: &str,
    now: u64,
    out: impl Write + Seek,
    mut progress: impl FnMut(u64),
) -> Result<Summary, Error> {
    if !trust.export_keys.iter().any(|trusted| trusted.key == PublicKey::of(key) && !trusted.retired) {
        return Err(anyhow!("the trust file does not list the export key {} as current", PublicKey::of(key)).into());
    }
    let mismatch = source.ledger_mismatch()?;
    if mismatch.is_some() && !request.despite_mismatch {
        return Err(Error::LedgerMismatch);
    }
    let (mut head, proofs) = head(source, request, trust, exporter, now)?;
    let mut files = Files::new(now)?;
    let mut examined = files.fill(source, request, trust, &head, mismatch, &mut progress)?;
    if examined.stated.is_forked() {
        // A fork changes the verdicts before it too, so the tables are written again.
        (head.statement.forked, files) = (true, Files::new(now)?);
        examined = files.fill(source, request, trust, &head, mismatch, progress)?;
        if !examined.stated.is_forked() {
            return Err(anyhow!("the evidence of the device's fork went away during the export; try again").into());
        }
    }
    let indexes = head.statement.indexes;
    let tally = &examined.tally;
    if tally.entries == 0 && examined.stated.findings.is_empty() && indexes.first > 0 {
        return Err(Error::BadRequest(format!("the device has no entry at {indexes}")));
    }

    let write = || {
        let mut bag = BagWriter::new(out, now);
        bag.add(REPORT, html::render(&head, &examined).as_bytes())?;
        bag.add(STATEMENT, &to_json(&head.statement))?;
        bag.add(PROOFS, &to_json(&proofs))?;
        bag.add(CHECKPOINT, head.checkpoint.note().as_bytes())?;
        [files.evidence, files.csv, files.ndjson].into_iter().try_for_each(|spool| bag.add_spool(spool))?;
        bag.sign(&head.statement, key)
    };
    let digest = hex::encode(write().context("cannot write the bundle")?);
    let entries = tally.entries;
    let withheld = tally.withheld;
    let ledger_size = head.checkpoint.size();
    Ok(Summary { indexes, entries, withheld, ledger_size, digest, report: examined.stated })
}

/// Takes the checkpoint, after all that must lie under it.
fn head(
    source: &mut dyn Source,
    request: &Request,
    trust: &Trust,
    exporter: &str,
    now: u64,
) -> Result<(Head, Proofs), Error> {
    let bounds = request.bounds().map_err(Error::BadRequest)?;
    let indexes = resolve(source, &bounds)?;
    let registration = source.registration()?;
    let stamped = source.stamped_checkpoint()?;
    let leaves = source.device_leaves()?;
    let checkpoint = Checkpoint::verify(source.checkpoint()?.as_bytes(), trust).context("the latest checkpoint")?;

    let mut proofs = prove::device(source, &checkpoint, &registration, leaves)?;
    if let Some(note) = &request.checkpoint {
        proofs.other_party = Some(prove::other_party(source, &checkpoint, note, trust)?);
    } else if let Ok(Standing::RetiredAfter(last)) = trust.provisioner(&registration.0) {
        // This shows a checker that the registration is older than its key's retirement.
        proofs.other_party = prove::link(source, last, &checkpoint)?;
    }
    if let Some(stamped) = stamped {
        proofs.stamped = prove::stamped(source, &checkpoint, stamped, trust)?;
    }
    let (entries_before, entries_after) = source.count_outside(indexes.inclusive(), checkpoint.size())?;
    let record = registration.0.record();
    let statement = Statement {
        version: bag::VERSION,
        exporter: exporter.into(),
        exported_at: now,
        device: record.id(),
        indexes,
        since: bounds.since,
        until: bounds.until,
        entries_before,
        entries_after,
        forked: false,
        basis: basis(trust, record),
    };
    Ok((Head::check(statement, &proofs, checkpoint.note().as_bytes(), trust)?, proofs))
}

/// The indexes that a request comes to.
fn resolve(source: &mut dyn Source, bounds: &Bounds) -> Result<IndexRange, Error> {
    let Some(times) = bounds.times() else { return Ok(bounds.indexes) };
    let within = |first: u32, last: u32| IndexRange {
        first: bounds.indexes.first.max(first),
        last: bounds.indexes.last.min(last),
    };
    let received = source.indexes_received(times)?.map(|received| within(*received.start(), *received.end()));
    let Some(received) = received.filter(|range| range.first <= range.last) else {
        return Err(Error::BadRequest(format!("no entry of {} was received at those times", bounds.indexes)));
    };
    // An entry that is gone has no time, so a gap at either end may lie inside the window.
    let (before, after) = source.neighbours(received.inclusive())?;
    Ok(within(before.map_or(0, |before| before + 1), after.map_or(received.last, |after| after - 1)))
}

fn basis(trust: &Trust, record: &sealtrail_protocol::Record) -> Basis {
    let shares = record.parameters().shares;
    Basis {
        comc_mode: trust.mode(shares),
        comcs: trust.comcs.iter().filter(|comc| comc.share <= shares).map(|comc| comc.identity).collect(),
        burnt_shares: trust.burnt_shares.clone(),
        declarations: trust.declarations.iter().filter(|declared| declared.device == record.id()).cloned().collect(),
    }
}

/// The three files that grow with the log.
struct Files {
    evidence: Spool,
    csv: Spool,
    ndjson: Spool,
}

impl Files {
    fn new(now: u64) -> anyhow::Result<Self> {
        let mut evidence = Spool::new(EVIDENCE, now)?;
        let mut csv = Spool::new(CSV, now)?;
        evidence.write(&[evidence::VERSION])?;
        csv.write(CSV_HEADER.as_bytes())?;
        Ok(Self { evidence, csv, ndjson: Spool::new(NDJSON, now)? })
    }

    fn fill(
        &mut self,
        source: &mut dyn Source,
        request: &Request,
        trust: &Trust,
        head: &Head,
        mismatch: Option<Mismatch>,
        mut progress: impl FnMut(u64),
    ) -> Result<Examined, Error> {
        let stated = as_stated(trust, head);
        let mut examiner = Examiner::new(head, &stated)?;
        let mut selection = Selection::new(source, trust, head, &request.withhold)?;
        self.add(&mut examiner, &selection.false_commitments(source)?)?;
        self.add(
            &mut examiner,
            mismatch.map(|Mismatch { index, leaf }| Record::ChangedLeaf { index, leaf }).as_slice(),
        )?;
        let mut next = selection.first_wanted(0);
        while let Some(index) = next {
            let Some(segment) = source.segment(index)? else { break };
            // A `next` that does not move on must not make a loop.
            let onwards = segment.next.zip((index | (INDEXES - 1)).checked_add(1)).map(|(next, least)| next.max(least));
            next = onwards.and_then(|index| selection.first_wanted(index));
            self.add(&mut examiner, &selection.records(source, segment)?)?;
            progress(examiner.entries());
        }
        if let Some(range) = selection.unmatched_withholding() {
            let exported = head.statement.indexes;
            return Err(Error::BadRequest(format!(
                "nothing can be withheld at {range}: {exported} has no entry there"
            )));
        }
        Ok(examiner.finish())
    }

    /// The tables come from the records as a checker will meet them, with no ComC to ask.
    fn add(&mut self, examiner: &mut Examiner, records: &[Record]) -> Result<(), Error> {
        for bytes in records.iter().map(Record::encode) {
            if bytes.len() > MAX_RECORD_BYTES {
                return Err(anyhow!("{INDEXES} indexes hold over 256 MiB of entries").into());
            }
            self.evidence.write(&bytes)?;
        }
        for lines in examiner.examine(records)? {
            self.csv.write(&lines.csv)?;
            self.ndjson.write(&lines.ndjson)?;
        }
        Ok(())
    }
}
