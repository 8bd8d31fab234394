//! Writing one device's evidence, and the tables that follow from it.

use anyhow::anyhow;
use sealtrail_verifier::segment::INDEXES;

use super::select::Selection;
use super::{Case, Disclosure, Error};
use crate::bag::write::Spool;
use crate::bag::{CSV, EVIDENCE, NDJSON, Part};
use crate::evidence::{self, MAX_RECORD_BYTES, Record};
use crate::examine::{Examined, Examiner, as_stated};
use crate::head::Head;
use crate::report::tables::CSV_HEADER;
use crate::{Mismatch, Source};

/// The three files that grow with the log.
pub struct Files {
    evidence: Spool,
    csv: Spool,
    ndjson: Spool,
}

impl Files {
    pub fn new(part: Part, now: u64) -> anyhow::Result<Self> {
        let mut evidence = Spool::new(part.path(EVIDENCE), now)?;
        let mut csv = Spool::new(part.path(CSV), now)?;
        evidence.write(&[evidence::VERSION])?;
        csv.write(CSV_HEADER.as_bytes())?;
        Ok(Self { evidence, csv, ndjson: Spool::new(part.path(NDJSON), now)? })
    }

    pub fn into_spools(self) -> [Spool; 3] {
        [self.evidence, self.csv, self.ndjson]
    }

    pub fn fill(
        &mut self,
        source: &mut dyn Source,
        Case { request, trust, devices, .. }: &Case,
        head: &Head,
        mismatch: Option<Mismatch>,
        mut progress: impl FnMut(u64),
    ) -> Result<(Examined, Disclosure), Error> {
        let stated = as_stated(trust, head);
        let mut examiner = Examiner::new(head, &stated)?;
        let mut selection = Selection::new(source, trust, head, &request.withhold)?;
        self.add(&mut examiner, &selection.false_commitments(source)?)?;
        self.add(
            &mut examiner,
            mismatch.map(|Mismatch { index, leaf }| Record::ChangedLeaf { index, leaf }).as_slice(),
        )?;
        let mut disclosure = Disclosure::new(head);
        selection.walk(source, |records| {
            disclosure.add(head, records);
            self.add(&mut examiner, records)?;
            progress(examiner.entries());
            Ok(())
        })?;
        Ok((examiner.finish(devices), disclosure))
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
