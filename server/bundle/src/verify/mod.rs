//! Checking a bundle with nothing but a trust file.

mod keys;
mod outcome;
mod part;
mod signed;
mod stream;
mod table;

use anyhow::{Result, ensure};
use sealtrail_protocol::Registration;
use sealtrail_verifier::head::{KeptHeads, Proof};
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::{Report, Trust};

pub use self::outcome::{Contents, OtherDevice, Outcome};
use self::signed::SignedBag;
use self::stream::Reading;
use self::table::Table;
use crate::bag::read::Bag;
use crate::bag::{INFO, Part, SIGNATURE, STATEMENT, TOKEN, info};
use crate::examine::Examined;
use crate::fault::{Fault, Stop};
use crate::head::Head;
use crate::report::{self, EDITION};
use crate::timestamp::{self, Stamp};

/// What a checker brings beside the trust file.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// A checkpoint that the bundle's must extend.
    pub held: Option<&'a Checkpoint>,
    /// Heads that its devices' logs must extend.
    pub kept: Option<&'a KeptHeads>,
    /// Each log must be complete as of this time or later, in Unix milliseconds.
    pub not_before: Option<u64>,
    /// The lack of a fresh quorum of witnesses is only a warning.
    pub allow_unwitnessed: bool,
    /// Gets the number of entries so far.
    pub progress: Option<&'a dyn Fn(u64)>,
}

/// Checks the zip or folder at `path`. An error means that nothing can be said of it, good or bad.
#[cfg(feature = "os")]
pub fn verify(path: &std::path::Path, trust: &Trust, options: Options) -> Result<Outcome> {
    verify_bag(&Bag::open(path)?, Reading::OwnThread, trust, options)
}

/// Checks a zip that is whole in memory, as a browser has it. An error means that nothing can be said of it.
pub fn verify_in_memory(zip: &[u8], trust: &Trust, options: Options) -> Result<Outcome> {
    verify_bag(&Bag::in_memory(zip)?, Reading::ThisThread, trust, options)
}

fn verify_bag(bag: &Bag, reading: Reading, trust: &Trust, options: Options) -> Result<Outcome> {
    let mut damaged = Vec::new();
    let Some(signed) = SignedBag::open(bag, &mut damaged)? else {
        return Ok(Outcome { faults: damaged, ..Outcome::default() });
    };
    let key = signed.key;
    let outcome = Checker { bag, reading, signed, trust, options, entries: 0, damaged, untrue: Vec::new() }.run()?;
    if trust.export_keys.iter().any(|trusted| trusted.key == key) {
        return Ok(outcome);
    }
    // A bundle that is sound in all else cannot be told from one that was made after a change of keys.
    ensure!(
        !outcome.faults.is_empty(),
        "wrong trust file, or one older than a change of keys: it does not list the export key {key}. If the \
         current trust file does not list it either, somebody else signed this bundle"
    );
    let problem = format_args!("the key {key} signed it, and the trust file lists no such export key");
    Ok(Outcome { faults: [vec![Fault::new(SIGNATURE, problem)], outcome.faults].concat(), ..Outcome::default() })
}

struct Checker<'a> {
    bag: &'a Bag<'a>,
    reading: Reading,
    signed: SignedBag,
    trust: &'a Trust,
    options: Options<'a>,
    /// Of the devices that are done.
    entries: u64,
    /// Files that are not what the exporter signed. They explain every other failure, so they alone are reported.
    damaged: Vec<Fault>,
    /// Signed files that the evidence does not bear out.
    untrue: Vec<Fault>,
}

impl Checker<'_> {
    fn run(mut self) -> Result<Outcome> {
        let result = self.check();
        if !self.damaged.is_empty() {
            return Ok(Outcome { faults: self.damaged, ..Outcome::default() });
        }
        match result {
            Ok(outcome) => Ok(outcome),
            Err(Stop::Unusable(error)) => Err(error),
            Err(Stop::Fault(fault)) => {
                Ok(Outcome { faults: [self.untrue, vec![fault]].concat(), ..Outcome::default() })
            }
        }
    }

    fn check(&mut self) -> Result<Outcome, Stop> {
        let parts = self.signed.layout.parts.clone();
        let files: Vec<_> = parts.iter().filter_map(|part| self.read_small_files(*part)).collect();
        let pages = self.signed.layout.pages().iter();
        let pages: Vec<_> = pages.filter_map(|name| self.signed.read(self.bag, name, &mut self.damaged)).collect();
        if !self.damaged.is_empty() {
            parts.iter().for_each(|part| self.stream(*part, |_| ()));
            return Ok(Outcome::default());
        }

        let heads = parts.iter().zip(&files).map(|(part, files)| self.head(*part, files).map_err(within(*part)));
        let heads = heads.collect::<Result<Vec<_>, _>>()?;
        let devices = one_case(&heads)?;
        let mut examined = Vec::new();
        let mut linked_size = None;
        for (part, head) in parts.into_iter().zip(heads) {
            let (found, linked) = self.examine(part, &head, &devices).map_err(within(part))?;
            linked_size = linked;
            examined.push((head, found));
        }
        let unchecked = self.compare_pages(&examined, &pages)?;
        if self.signed.info != info(&examined[0].0.statement, &self.signed.layout, self.signed.payload_bytes).as_bytes()
        {
            self.untrue.push(Fault::new(INFO, "it does not describe this bundle"));
        }
        Ok(self.outcome(&examined, linked_size, unchecked))
    }

    fn evidence_id(&self) -> String {
        self.signed.layout.evidence_id(&self.signed.digests)
    }

    /// Holds the bundle's own pages against the evidence, and names those that it cannot.
    fn compare_pages(&mut self, parts: &[(Head, Examined)], pages: &[Vec<u8>]) -> Result<Vec<String>, Stop> {
        let layout = &self.signed.layout;
        let is_known = parts[0].0.statement.particulars.as_ref().is_none_or(|it| it.edition == EDITION);
        let expected = if is_known { report::bundled(layout, &self.evidence_id(), parts) } else { Vec::new() };
        let is_true_but_for_pages = self.untrue.is_empty();
        for ((name, expected), page) in expected.iter().zip(pages) {
            let mut table = Table::new(name, &page[..]);
            table.expect(expected.as_bytes());
            self.untrue.extend(table.finish());
        }
        if !self.untrue.is_empty() {
            self.require_comcs(parts).map_err(Stop::Unusable)?;
            if is_true_but_for_pages {
                self.require_provisioners(parts).map_err(Stop::Unusable)?;
            }
        }
        Ok(layout.pages().iter().filter(|_| !is_known).map(ToString::to_string).collect())
    }

    /// An entry that only an unlisted ComC decided is pending here, so the exporter's tables would seem false.
    fn require_comcs(&self, parts: &[(Head, Examined)]) -> Result<()> {
        let undecided = parts.iter().filter(|(_, examined)| examined.stated.verdicts.pending > 0);
        for comc in undecided.flat_map(|(head, _)| &head.statement.basis.comcs) {
            ensure!(
                self.trust.comc(*comc).is_some(),
                "wrong trust file, or one older than a change of ComCs: it does not list the ComC {comc}, on which the \
                 exporter relied"
            );
        }
        Ok(())
    }

    /// The pages name the other units of a name, as far as the exporter knew their provisioners.
    fn require_provisioners(&self, parts: &[(Head, Examined)]) -> Result<()> {
        let related = parts.iter().flat_map(|(head, _)| &head.heads.proof).flat_map(Proof::registrations);
        for key in related.map(|(_, registration)| registration.provisioner()) {
            ensure!(
                self.trust.provisioners.iter().any(|trusted| trusted.key == key),
                "wrong trust file, or one older than a change of keys: it does not list the provisioner {key}, who \
                 registered another unit of this name"
            );
        }
        Ok(())
    }

    fn outcome(&mut self, parts: &[(Head, Examined)], linked_size: Option<u64>, unchecked: Vec<String>) -> Outcome {
        let stamp = |token| timestamp::verify(token, &self.signed.digest, &self.trust.timestamp_roots);
        let timestamp = self.signed.token.as_deref().map(stamp).transpose().unwrap_or_else(|error| {
            self.untrue.push(Fault::new(TOKEN, error));
            None
        });
        let mut devices = parts.iter().map(|(head, examined)| OtherDevice {
            report: examined.own_report().clone(),
            contents: self.contents(head, examined, linked_size, timestamp.clone()),
        });
        let (report, contents) = devices.next().map(|first| (first.report, first.contents)).unzip();
        let other_devices = devices.collect();
        let mut outcome =
            Outcome { faults: self.untrue.clone(), report, contents, other_devices, unchecked, page: None };
        outcome.page = Some(report::checked(&self.evidence_id(), parts, self.trust, &outcome));
        outcome
    }

    fn contents(
        &self,
        head: &Head,
        examined: &Examined,
        linked_size: Option<u64>,
        timestamp: Option<Stamp>,
    ) -> Contents {
        let statement = &head.statement;
        let particulars = statement.particulars.as_ref();
        let tally = &examined.tally;
        let stated = &examined.stated;
        Contents {
            digest: hex::encode(self.signed.digest),
            version: statement.version,
            evidence_id: self.evidence_id(),
            exporter: statement.exporter.clone(),
            exported_at: statement.exported_at,
            indexes: statement.indexes,
            since: statement.since,
            until: statement.until,
            device_since: particulars.and_then(|it| it.device_since),
            device_until: particulars.and_then(|it| it.device_until),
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
            differs_from_report: differ(examined.own_report(), stated) || stated.comc_mode != statement.basis.comc_mode,
        }
    }
}

fn differ(own: &Report, stated: &Report) -> bool {
    (own.verdicts, &own.findings, own.unburnt_shares, &own.completeness, &own.orders)
        != (stated.verdicts, &stated.findings, stated.unburnt_shares, &stated.completeness, &stated.orders)
}

/// Faults name a file as the first device has it.
fn within(part: Part) -> impl Fn(Stop) -> Stop {
    move |stop| match stop {
        Stop::Fault(fault) => Stop::Fault(Fault { file: part.path(&fault.file), ..fault }),
        unusable => unusable,
    }
}

/// The devices, if they are distinct and were exported together.
fn one_case(heads: &[Head]) -> Result<Vec<Registration>, Stop> {
    let first = &heads[0].statement;
    for other in heads[1..].iter().map(|head| &head.statement) {
        if other.device == first.device || (&other.exporter, other.exported_at) != (&first.exporter, first.exported_at)
        {
            let path = Part::Other(other.device).path(STATEMENT);
            return Err(Stop::fault(&path, "it repeats the first device, or names another exporter or date"));
        }
    }
    Ok(heads.iter().map(|head| head.registration.clone()).collect())
}
