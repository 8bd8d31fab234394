//! Writing a bundle.

mod disclosure;
mod files;
mod prepare;
mod prove;
mod range;
mod redact;
mod select;

use std::io::{Seek, Write};

use anyhow::{Context, anyhow};
use ed25519_dalek::SigningKey;
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::caveat::Caveat;
use sealtrail_verifier::{Detail, Report, Trust};
use serde::Serialize;

pub use self::disclosure::Disclosure;
use self::files::Files;
use self::select::Selection;
use crate::bag::read::SMALL_BYTES;
use crate::bag::write::BagWriter;
use crate::bag::{CHECKPOINT, HEADS, Layout, MOST_DEVICES, PROOFS, Part, STATEMENT};
use crate::examine::Examined;
use crate::fault::Stop;
use crate::head::Head;
use crate::report;
use crate::request::Bounds;
use crate::statement::to_json;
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
    #[error(
        "entries of this log were erased or have expired under an officer's order, and a bundle of version 1 would show \
         them as missing. Export version 2, with a later release of `sealtrail`"
    )]
    NeedsOrders,
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// What a finished bundle holds of its first device.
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
    /// Of every device.
    #[serde(skip)]
    pub disclosures: Vec<Disclosure>,
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Failed(stop.into_error().context("the stored log does not make a sound bundle"))
    }
}

/// What all parts of one export share.
struct Case<'a> {
    request: &'a Request,
    bounds: Bounds,
    trust: &'a Trust,
    exporter: &'a str,
    now: u64,
    devices: Vec<DeviceId>,
}

impl<'a> Case<'a> {
    fn new(
        sources: &mut [&mut dyn Source],
        request: &'a Request,
        trust: &'a Trust,
        exporter: &'a str,
        now: u64,
    ) -> Result<Self, Error> {
        let bounds = request.bounds().map_err(Error::BadRequest)?;
        let most = if request.version() == 1 { 1 } else { MOST_DEVICES };
        if !(1..=most).contains(&sources.len()) {
            return Err(Error::BadRequest(format!("such a bundle holds 1 to {most} devices, predecessors included")));
        }
        let devices = sources.iter_mut().map(|source| Ok(source.registration()?.0.record().id()));
        Ok(Self { request, bounds, trust, exporter, now, devices: devices.collect::<Result<_, Error>>()? })
    }

    fn mismatch(&self, source: &mut dyn Source) -> Result<Option<Mismatch>, Error> {
        match source.ledger_mismatch()? {
            Some(_) if !self.request.despite_mismatch => Err(Error::LedgerMismatch),
            mismatch => Ok(mismatch),
        }
    }
}

/// What [`export`] would disclose of each device just now. It chooses the rows in the same way, and writes nothing.
pub fn preview(
    sources: &mut [&mut dyn Source],
    request: &Request,
    trust: &Trust,
    now: u64,
) -> Result<Vec<Disclosure>, Error> {
    let case = Case::new(sources, request, trust, "", now)?;
    let mut disclosures = Vec::new();
    for source in sources {
        case.mismatch(*source)?;
        let (head, _) = prepare::prepare(*source, &case)?;
        let mut disclosure = Disclosure::new(&head);
        Selection::new(*source, trust, &head, &request.withhold)?.walk(*source, |records| {
            disclosure.add(&head, records);
            Ok(())
        })?;
        disclosures.push(disclosure);
    }
    Ok(disclosures)
}

/// Writes a zipped bundle of these distinct devices to `out`. `now` is in Unix milliseconds. `progress` gets the number
/// of entries so far.
///
/// A device's large files wait in the system's temporary folder, compressed, until they are whole. After an error,
/// what `out` holds is no bundle.
#[allow(clippy::too_many_arguments, reason = "each is of its own type")]
pub fn export(
    sources: &mut [&mut dyn Source],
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
    let case = Case::new(sources, request, trust, exporter, now)?;
    let layout = Layout::new(request.version(), case.devices[1..].iter().copied());

    let mut bag = BagWriter::new(out, now);
    let mut parts = Vec::new();
    let mut disclosures = Vec::new();
    let mut done = 0;
    for (position, source) in sources.iter_mut().enumerate() {
        let part = if position == 0 { Part::First } else { Part::Other(case.devices[position]) };
        let (head, examined, disclosure) =
            write_part(&mut bag, part, *source, &case, |entries| progress(done + entries))?;
        done += examined.tally.entries;
        parts.push((head, examined));
        disclosures.push(disclosure);
    }
    if parts.iter().all(|(head, examined)| is_empty(head, examined)) {
        return Err(Error::BadRequest(format!("the device has no entry at {}", parts[0].0.statement.indexes)));
    }
    let has_lost_input = parts[0].1.stated.findings.iter().any(|it| matches!(it.detail, Detail::LostInput { .. }));
    if has_lost_input && request.version() == 1 {
        return Err(Error::BadRequest(
            "the device has signed that it lost input, and a bundle of version 1 would not show that. Export version 2"
                .into(),
        ));
    }

    let finish = || {
        for (name, page) in report::bundled(&layout, &layout.evidence_id(&bag.digests), &parts) {
            bag.add(name, page.as_bytes())?;
        }
        bag.sign(&parts[0].0.statement, &layout, key)
    };
    let digest = hex::encode(finish().context("cannot write the bundle")?);
    let (head, Examined { stated, tally, .. }) = parts.swap_remove(0);
    Ok(Summary {
        indexes: head.statement.indexes,
        entries: tally.entries,
        withheld: tally.withheld,
        ledger_size: head.checkpoint.size(),
        digest,
        report: stated,
        disclosures,
    })
}

/// Whether indexes past the log's end were asked for. That nothing arrived at some times is worth a bundle, and so is
/// a range that a restore may have emptied.
fn is_empty(head: &Head, examined: &Examined) -> bool {
    let indexes = head.statement.indexes;
    examined.tally.entries == 0
        && examined.stated.all_findings().next().is_none()
        && !examined.stated.caveats.contains(&Caveat::PartMeetsLoss)
        && examined.stated.orders.iter().all(|order| order.entries.and(order.below) <= Some(indexes.first))
        && indexes.first > 0
        && indexes != IndexRange::NONE
}

fn write_part(
    bag: &mut BagWriter<impl Write + Seek>,
    part: Part,
    source: &mut dyn Source,
    case: &Case,
    mut progress: impl FnMut(u64),
) -> Result<(Head, Examined, Disclosure), Error> {
    let mismatch = case.mismatch(source)?;
    let (mut head, proofs) = prepare::prepare(source, case)?;
    let heads = head.heads.encode();
    if heads.len() as u64 > SMALL_BYTES {
        return Err(Error::BadRequest("a bundle holds at most 200 million entries of a device: choose a range".into()));
    }
    let mut files = Files::new(part, case.now)?;
    let (mut examined, mut disclosure) = files.fill(source, case, &head, mismatch, &mut progress)?;
    if examined.stated.is_forked() {
        // A fork changes the verdicts before it too, so the tables are written again.
        (head.statement.forked, files) = (true, Files::new(part, case.now)?);
        (examined, disclosure) = files.fill(source, case, &head, mismatch, progress)?;
        if !examined.stated.is_forked() {
            return Err(anyhow!("the evidence of the device's fork went away during the export; try again").into());
        }
    }

    let write = || {
        if let Some(particulars) = &mut head.statement.particulars {
            particulars.completeness = examined.stated.completeness.basis;
            bag.add(&part.path(HEADS), &heads)?;
        }
        bag.add(&part.path(STATEMENT), &to_json(&head.statement))?;
        bag.add(&part.path(PROOFS), &to_json(&proofs))?;
        bag.add(&part.path(CHECKPOINT), head.checkpoint.note().as_bytes())?;
        files.into_spools().into_iter().try_for_each(|spool| bag.add_spool(spool))
    };
    write().context("cannot write the bundle")?;
    Ok((head, examined, disclosure))
}
