//! Checking a bundle with nothing but a trust file.

mod keys;
mod signed;
mod stream;
mod table;

use std::io::BufRead;

use anyhow::{Result, anyhow, ensure};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::{Detail, Finding, Report, Trust};
use serde::Serialize;

use self::signed::SignedBag;
use self::stream::Reading;
use self::table::Table;
use crate::IndexRange;
use crate::bag::read::Bag;
use crate::bag::{CHECKPOINT, CSV, EVIDENCE, INFO, NDJSON, PROOFS, REPORT, SIGNATURE, STATEMENT, TOKEN, info};
use crate::evidence::{self, Record};
use crate::examine::{Examined, Examiner, as_stated};
use crate::fault::{Fault, Stop};
use crate::head::Head;
use crate::report::html;
use crate::report::tables::CSV_HEADER;
use crate::statement::from_json;
use crate::timestamp::{self, Stamp};

/// Evidence is checked in batches of about this size, which bounds the memory used.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug, Serialize)]
pub struct Outcome {
    /// Files that were changed, or that say something false.
    pub faults: Vec<Fault>,
    /// `None` when the files are too damaged to judge any entry by.
    #[serde(flatten)]
    pub report: Option<Report>,
    #[serde(rename = "bundle", skip_serializing_if = "Option::is_none")]
    pub contents: Option<Contents>,
}

/// What a bundle says of itself, under its signature. Times are Unix milliseconds.
#[derive(Debug, Serialize)]
pub struct Contents {
    /// The SHA-256 of the tag manifest, in hexadecimal.
    pub digest: String,
    pub exporter: String,
    pub exported_at: u64,
    pub indexes: IndexRange,
    /// The window of arrival times that was asked for.
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// The device whose history this one continues. The bundle holds none of that.
    pub replaces: Option<DeviceId>,
    pub entries: u64,
    pub withheld: u64,
    pub entries_in_ledger: u64,
    /// Entries whose signatures hold, and which the checkpoint does not cover, as when they came during the export.
    pub genuine_outside_ledger: u64,
    pub entries_before: u64,
    pub entries_after: u64,
    /// The log is said to go on, and no verified entry shows how the range ends.
    pub open_end: bool,
    /// False commitments whose link to these entries is the operator's claim: their certificates name no device.
    pub operators_claims: Vec<Finding>,
    pub ledger_origin: String,
    pub ledger_size: u64,
    /// The size of the checker's own checkpoint, once it is linked to the bundle's.
    pub linked_size: Option<u64>,
    pub timestamp: Option<Stamp>,
    pub checkpoint_timestamp: Option<Stamp>,
    /// The checker's trust file gives other results than the exporter's, which the bundle's own files show.
    pub differs_from_report: bool,
}

impl Contents {
    /// Whether it was asked for less than the whole of its device's log.
    pub fn is_partial(&self) -> bool {
        self.indexes != IndexRange::ALL || self.since.or(self.until).is_some()
    }
}

impl Outcome {
    /// 0 clean, 1 findings or faults, 3 still pending. A notice counts as a finding only when `strict`.
    pub fn exit_status(&self, strict: bool) -> u8 {
        match self.report.as_ref().filter(|_| self.faults.is_empty()).map(|report| report.exit_status(strict)) {
            Some(0) if self.contents.as_ref().is_some_and(|contents| contents.open_end) => 3,
            status => status.unwrap_or(1),
        }
    }
}

/// Checks the zip or folder at `path`. An error means that nothing can be said of it, good or bad.
#[cfg(feature = "os")]
pub fn verify(path: &std::path::Path, trust: &Trust, held: Option<&Checkpoint>) -> Result<Outcome> {
    verify_bag(&Bag::open(path)?, Reading::OwnThread, trust, held)
}

/// Checks a zip that is whole in memory, as a browser has it. An error means that nothing can be said of it.
pub fn verify_in_memory(zip: &[u8], trust: &Trust, held: Option<&Checkpoint>) -> Result<Outcome> {
    verify_bag(&Bag::in_memory(zip)?, Reading::ThisThread, trust, held)
}

fn verify_bag(bag: &Bag, reading: Reading, trust: &Trust, held: Option<&Checkpoint>) -> Result<Outcome> {
    let mut faults = Vec::new();
    let Some(signed) = SignedBag::open(bag, &mut faults)? else {
        return Ok(Outcome { faults, report: None, contents: None });
    };
    let key = signed.key;
    let checked = Checker { bag, reading, signed, trust, held, damaged: &mut faults, untrue: Vec::new() }.run()?;
    if trust.export_keys.iter().all(|trusted| trusted.key != key) {
        // A bundle that is sound in all else cannot be told from one that was made after a change of keys.
        ensure!(
            !faults.is_empty(),
            "wrong trust file, or one older than a change of keys: it does not list the export key {key}. If the \
             current trust file does not list it either, somebody else signed this bundle"
        );
        let problem = format_args!("the key {key} signed it, and the trust file lists no such export key");
        faults.insert(0, Fault::new(SIGNATURE, problem));
        return Ok(Outcome { faults, report: None, contents: None });
    }
    let (report, contents) = checked.unzip();
    Ok(Outcome { faults, report, contents })
}

struct Checker<'a> {
    bag: &'a Bag<'a>,
    reading: Reading,
    signed: SignedBag,
    trust: &'a Trust,
    held: Option<&'a Checkpoint>,
    /// Files that are not what the exporter signed. They explain every other failure, so they alone are reported.
    damaged: &'a mut Vec<Fault>,
    /// Signed files that the evidence does not bear out.
    untrue: Vec<Fault>,
}

impl Checker<'_> {
    fn run(mut self) -> Result<Option<(Report, Contents)>> {
        let result = self.check();
        if !self.damaged.is_empty() {
            return Ok(None);
        }
        self.damaged.append(&mut self.untrue);
        match result {
            Ok(checked) => Ok(checked),
            Err(Stop::Unusable(error)) => Err(error),
            Err(Stop::Fault(fault)) => {
                self.damaged.push(fault);
                Ok(None)
            }
        }
    }

    fn check(&mut self) -> Result<Option<(Report, Contents)>, Stop> {
        let small = [STATEMENT, PROOFS, CHECKPOINT, REPORT].map(|name| self.signed.read(self.bag, name, self.damaged));
        let ([Some(statement), Some(proofs), Some(note), Some(page)], true) = (small, self.damaged.is_empty()) else {
            self.stream(|_| ());
            return Ok(None);
        };
        let head = Head::check(from_json(STATEMENT, &statement)?, &from_json(PROOFS, &proofs)?, &note, self.trust)?;
        let is_forked = self.held.map(|held| link(held, &head)).transpose()? == Some(Link::Forked);
        let held = self.held.filter(|_| !is_forked);
        let about_keys = keys::check(self.trust, &head, self.signed.key, held)?;

        let stated = as_stated(self.trust, &head);
        // That a share is burnt can only weaken a verdict, so the exporter's word for it is enough.
        let mut own = self.trust.clone();
        own.burnt_shares.extend(&stated.burnt_shares);
        let mut examiner = Examiner::new(&head, &stated)?;
        examiner.also_under(&own, held)?;
        self.untrue = self.stream(|streams| examine(&head, &mut examiner, streams))?;
        let examined = examiner.finish();
        self.compare(&head, &examined, &page)?;

        let contents = self.contents(&head, &examined, held.map(Checkpoint::size));
        let mut report = examined.own.unwrap_or(examined.stated);
        report.caveats.extend(examined.caveats.into_iter().chain(about_keys));
        report.findings.extend(is_forked.then(|| Finding::new(Detail::LedgerMismatch { leaf: None }, 0, 0)));
        Ok(Some((report, contents)))
    }

    /// Gives the three large files to `use_them`, and holds each against its signed digest.
    fn stream<T>(&mut self, use_them: impl FnOnce([&mut dyn BufRead; 3]) -> T) -> T {
        let Self { bag, reading, .. } = *self;
        let (((result, of_ndjson), of_csv), of_evidence) = reading.stream(bag, EVIDENCE, |evidence| {
            reading.stream(bag, CSV, |csv| reading.stream(bag, NDJSON, |ndjson| use_them([evidence, csv, ndjson])))
        });
        for (name, digest) in [(EVIDENCE, of_evidence), (CSV, of_csv), (NDJSON, of_ndjson)] {
            self.damaged.extend(self.signed.fault(name, digest));
        }
        result
    }

    /// Holds the report and the exporter's statement against the evidence.
    fn compare(&mut self, head: &Head, examined: &Examined, page: &[u8]) -> Result<(), Stop> {
        let mut report = Table::new(REPORT, page);
        report.expect(html::render(head, examined).as_bytes());
        self.untrue.extend(report.finish());
        let unknown = head.statement.basis.comcs.iter().find(|comc| self.trust.comc(**comc).is_none());
        if let Some(comc) = unknown.filter(|_| !self.untrue.is_empty() && examined.stated.verdicts.pending > 0) {
            let error = anyhow!(
                "wrong trust file, or one older than a change of ComCs: it does not list the ComC {comc}, on which the \
                 exporter relied"
            );
            return Err(Stop::Unusable(error));
        }

        let statement = &head.statement;
        let tally = &examined.tally;
        if tally.proven_before > statement.entries_before || tally.proven_after > statement.entries_after {
            self.untrue.push(Fault::new(STATEMENT, "it counts fewer entries outside the range than the bundle proves"));
        }
        if statement.forked != examined.stated.is_forked() {
            self.untrue.push(Fault::new(STATEMENT, "what it says of a fork is not what the evidence shows"));
        }
        if examined.has_open_end(head) && !tally.has_row_after {
            let problem =
                "it counts entries after the range, and the bundle shows none: the range's end may be cut off";
            self.untrue.push(Fault::new(STATEMENT, problem));
        }
        if self.signed.info != info(statement, self.signed.payload_bytes).as_bytes() {
            self.untrue.push(Fault::new(INFO, "it does not describe this bundle"));
        }
        Ok(())
    }

    fn contents(&mut self, head: &Head, examined: &Examined, linked_size: Option<u64>) -> Contents {
        let statement = &head.statement;
        let tally = &examined.tally;
        let stated = &examined.stated;
        let stamp = |token| timestamp::verify(token, &self.signed.digest, &self.trust.timestamp_roots);
        let timestamp = self.signed.token.as_deref().map(stamp).transpose().unwrap_or_else(|error| {
            self.untrue.push(Fault::new(TOKEN, error));
            None
        });
        let differs = |own: &Report| {
            (own.verdicts, &own.findings, own.unburnt_shares)
                != (stated.verdicts, &stated.findings, stated.unburnt_shares)
        };
        Contents {
            digest: hex::encode(self.signed.digest),
            exporter: statement.exporter.clone(),
            exported_at: statement.exported_at,
            indexes: statement.indexes,
            since: statement.since,
            until: statement.until,
            replaces: head.registration.profile().replaces,
            entries: tally.entries,
            withheld: tally.withheld,
            entries_in_ledger: tally.in_ledger,
            genuine_outside_ledger: tally.genuine_outside_ledger,
            entries_before: statement.entries_before,
            entries_after: statement.entries_after,
            open_end: examined.has_open_end(head),
            operators_claims: tally.operators_claims.clone(),
            ledger_origin: head.checkpoint.origin().into(),
            ledger_size: head.checkpoint.size(),
            linked_size,
            timestamp,
            checkpoint_timestamp: head.stamped.as_ref().map(|(_, stamp)| stamp.clone()),
            differs_from_report: examined.own.as_ref().is_some_and(differs)
                || stated.comc_mode != statement.basis.comc_mode,
        }
    }
}

/// Runs the evidence through the examiner, and gives the faults of the two tables.
fn examine(
    head: &Head,
    examiner: &mut Examiner,
    [mut input, csv, ndjson]: [&mut dyn BufRead; 3],
) -> Result<Vec<Fault>, Stop> {
    let malformed = |error| Stop::format(EVIDENCE, error);
    let mut csv = Table::new(CSV, csv);
    let mut ndjson = Table::new(NDJSON, ndjson);
    csv.expect(CSV_HEADER.as_bytes());
    evidence::read_version(&mut input).map_err(malformed)?;
    loop {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(body) = evidence::read_body(&mut input).map_err(malformed)?
        {
            bytes += body.len() + size_of::<Record>();
            batch.push(Record::decode(head.statement.device, &body).map_err(malformed)?);
        }
        if batch.is_empty() {
            return Ok(csv.finish().into_iter().chain(ndjson.finish()).collect());
        }
        for lines in examiner.examine(&batch)? {
            csv.expect(&lines.csv);
            ndjson.expect(&lines.ndjson);
        }
    }
}

#[derive(PartialEq)]
enum Link {
    Proven,
    /// The ledger's key signed two trees of one size.
    Forked,
}

fn link(held: &Checkpoint, head: &Head) -> Result<Link, Stop> {
    let same_size = |ours: &&Checkpoint| (ours.origin(), ours.size()) == (held.origin(), held.size());
    match head.checkpoints().find(same_size) {
        Some(ours) if ours.root() == held.root() => Ok(Link::Proven),
        Some(_) => Ok(Link::Forked),
        None if held.size() == 0 && held.is_extended_by(&head.checkpoint, &[]) => Ok(Link::Proven),
        None => Err(Stop::Unusable(anyhow!(
            "cannot link your checkpoint ({} at size {}) to the bundle's ({} at size {}). Give yours to the exporter, \
             and ask for a new export with --checkpoint",
            held.origin(),
            held.size(),
            head.checkpoint.origin(),
            head.checkpoint.size()
        ))),
    }
}
