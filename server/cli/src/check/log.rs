//! Checking a device's log, and those of its predecessors, as the backend serves them.

use std::borrow::Cow;
use std::sync::mpsc::sync_channel;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use sealtrail_client::Client;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::log_check::Checked;
use sealtrail_verifier::segment::Content;
use sealtrail_verifier::{Caveat, Detail, LogCheck, Present, Report, Segment, Trust};

use super::ledger::{self, HeldLedger};
use super::relay::Relay;
use super::{names, word};
use crate::devices::Listed;
use crate::resolve::Resolver;
use crate::terminal;

pub struct Checker<'a> {
    client: &'a Client,
    /// It has no pins: they were applied when the name was resolved.
    trust: Trust,
    history: &'a [Listed],
    ledger: Option<HeldLedger>,
    /// The device that the kept checkpoint shows for the name, if the backend showed another.
    displaced: Option<DeviceId>,
    pub shows_progress: bool,
}

impl<'a> Checker<'a> {
    /// `history` is what `typed` resolved to. With a `kept` checkpoint, this reads the whole ledger under it.
    pub fn new(
        client: &'a Client,
        trust: &Trust,
        typed: &str,
        history: &'a [Listed],
        kept: Option<&Checkpoint>,
    ) -> Result<Self> {
        let ledger = kept.map(|kept| ledger::read(client, kept, history)).transpose()?;
        let resolver = Resolver { client, trust: Some(trust) };
        let displaced = match &ledger {
            Some(ledger) => names::displaced(&resolver, &ledger.registered(trust), typed, history)?,
            None => None,
        };
        let mut trust = trust.clone();
        trust.pins.clear();
        Ok(Self { client, trust, history, ledger, displaced, shows_progress: true })
    }

    /// `each` gets every distinct entry with its verdict, in index order.
    pub fn check(&self, device: &Listed, mut each: impl FnMut(&Checked) -> std::io::Result<()>) -> Result<Report> {
        let trust = self.trust_for(device);
        let mut check = self.begin(&trust, device)?;
        let total = device.view.verdicts.total();
        let bar =
            if self.shows_progress { terminal::progress("Verifying", total) } else { indicatif::ProgressBar::hidden() };
        let mut relay = Relay::new(self.client, &trust, device);
        let mut last_seen = None;
        self.for_each_segment(device, |segment| {
            let checked = check.segment(&segment, &mut relay)?;
            relay.result()?;
            bar.inc(checked.len() as u64);
            let indexes = checked.iter().map(|checked| checked.claim.index);
            last_seen = indexes.filter(|index| Some(*index) <= device.view.highest_index).max().or(last_seen);
            Ok(checked.iter().try_for_each(&mut each)?)
        })?;
        // Reading the segments may have brought one to light.
        word::false_commitments(self.client, &trust, device)?.into_iter().for_each(|finding| check.note(finding));

        let mut report = self.finish(check, device);
        word::add_to(&mut report, self.client, device, last_seen)?;
        Ok(report)
    }

    /// The trust file, with every share burnt if the backend's has them so.
    fn trust_for(&self, device: &Listed) -> Cow<'_, Trust> {
        let mut trust = Cow::Borrowed(&self.trust);
        if device.view.unburnt_shares == 0 {
            trust.to_mut().burnt_shares.extend(1..=device.registration.record().parameters().shares);
        }
        trust
    }

    fn begin<'c>(&self, trust: &'c Trust, device: &'c Listed) -> Result<LogCheck<'c>> {
        let mut declarations = word::declarations(self.client, device)?;
        let held = self.ledger.iter().flat_map(|ledger| ledger.declarations.in_force());
        declarations.extend(held.map(|declared| declared.declaration.clone()));
        let mut check = LogCheck::new(trust, &device.registration, &declarations)?;
        if let Some(ledger) = &self.ledger
            && let Some(leaves) = ledger.leaves_of(device.id())
        {
            check.expect_leaves(leaves, ledger.size);
        }
        word::false_commitments(self.client, trust, device)?.into_iter().for_each(|finding| check.note(finding));
        Ok(check)
    }

    fn finish(&self, check: LogCheck, device: &Listed) -> Report {
        let is_replaced = self.history.iter().any(|later| later.replaces() == Some(device.id()));
        let present = Present {
            backend_clock: device.now.try_into().unwrap_or(0),
            own_clock: UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64),
            listening_since: device.listening_since.try_into().unwrap_or(0),
        };
        let mut report = check.finish((!is_replaced && device.view.retired.is_none()).then_some(present));
        if is_replaced {
            // A unit that was dead on arrival is no fault of its successor's.
            report.caveats.retain(|caveat| *caveat != Caveat::NeverHeard);
        }
        let mut mismatch = self.ledger.as_ref().and_then(|ledger| ledger.mismatch);
        if let Some(registered) = self.displaced.filter(|_| !is_replaced) {
            mismatch = Some(Detail::LedgerMismatch { leaf: None });
            report.caution(Caveat::OtherDevice { registered });
        }
        if let Some(mismatch) = mismatch {
            report.findings.push(word::past_the_end(&report, mismatch));
        }
        report
    }

    /// Fetches each segment while the one before it is checked.
    fn for_each_segment(&self, device: &Listed, mut each: impl FnMut(Segment) -> Result<()>) -> Result<()> {
        let fetch = |from: u32| -> Result<Segment> {
            let bytes = self.client.get_bytes(&device.path("segment"), &[("from_index", &from.to_string())])?;
            let segment = Segment::decode(device.id(), &bytes)?;
            // Only a bundle may withhold. Here it would drop a line and leave no gap.
            let withholds = segment.rows.iter().any(|row| matches!(row.content, Content::Withheld(_)));
            anyhow::ensure!(!withholds, "the backend withholds the content of an entry");
            anyhow::ensure!(segment.next.is_none_or(|next| next > from), "the backend's segments do not move on");
            Ok(segment)
        };
        std::thread::scope(|scope| {
            let (sender, segments) = sync_channel(0);
            scope.spawn(move || {
                let mut from = Some(0);
                while let Some(fetched) = from.map(fetch) {
                    from = fetched.as_ref().ok().and_then(|segment| segment.next);
                    from = sender.send(fetched).ok().and(from);
                }
            });
            segments.into_iter().try_for_each(|segment| each(segment?))
        })
    }
}
