//! Checking a device's log, and those of its predecessors, as the backend serves them.

use std::borrow::Cow;
use std::sync::mpsc::sync_channel;

use anyhow::{Result, ensure};
use sealtrail_client::Client;
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::head::{Demands, Evidence, HeadCheck, KeptHead, Rows, Scope};
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::log_check::Checked;
use sealtrail_verifier::order::Orders;
use sealtrail_verifier::segment::Content;
use sealtrail_verifier::{Caveat, Detail, LogCheck, Present, Report, Segment, Standing, Trust};

use super::heads::{self, Plan, Witnessed};
use super::ledger::{self, HeldLedger};
use super::relay::Relay;
use super::{Inputs, names, orders, state, word};
use crate::devices::Listed;
use crate::resolve::Resolver;
use crate::settings::now;
use crate::terminal;

/// How much a check reads again of what the kept heads and the kept checkpoint cover.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    WhatIsNew,
    WholeLog,
    /// Also the whole ledger under a kept checkpoint, whatever the witnesses say.
    WholeLedger,
}

pub struct Checker<'a> {
    inputs: &'a Inputs<'a>,
    client: &'a Client,
    /// It has no pins: they were applied when the name was resolved.
    trust: Trust,
    history: &'a [Listed],
    /// One for each of those.
    plans: Vec<Plan<'a>>,
    started: u64,
    ledger: Option<HeldLedger>,
    /// The device that the ledger shows for the name, if the backend showed another.
    displaced: Option<DeviceId>,
    pub shows_progress: bool,
    /// The caller asks the backend about the whole fleet at once, and checks again those that it accuses.
    pub skips_the_spotless: bool,
}

impl<'a> Checker<'a> {
    /// `history` is what `typed` resolved to. The witnesses get `wait_ms` to catch up.
    pub fn new(inputs: &'a Inputs, typed: &str, history: &'a [Listed], depth: Depth, wait_ms: u32) -> Result<Self> {
        Self::with_heads(inputs, typed, history, depth, &Witnessed::ask(inputs, history, wait_ms)?)
    }

    /// The same, with heads that were fetched for many devices at once.
    pub fn with_heads(
        inputs: &'a Inputs,
        typed: &str,
        history: &'a [Listed],
        depth: Depth,
        witnessed: &Witnessed,
    ) -> Result<Self> {
        let Inputs { client, held, .. } = inputs;
        let mut trust = inputs.trust.clone();
        trust.pins.clear();
        let started = witnessed.asked;
        let plan = |device: &Listed| {
            let mut plan = Plan::new(device, &trust, &witnessed.heads, inputs.kept.devices.get(&device.id()));
            if depth == Depth::WhatIsNew && device.view.unburnt_shares > 0 && device.view.compromised_from.is_none() {
                plan.try_to_resume(&inputs.trust);
            }
            plan.prove(client, device, held.as_ref()).map(|()| plan)
        };
        let plans = history.iter().map(plan).collect::<Result<_>>()?;
        let mut checker = Self {
            inputs,
            client,
            trust,
            history,
            plans,
            started,
            ledger: None,
            displaced: None,
            shows_progress: true,
            skips_the_spotless: false,
        };
        if depth == Depth::WholeLedger || !checker.can_rely_on_witnesses(typed) {
            checker.read_ledger()?;
        }
        checker.displaced = checker.find_displaced(typed)?;
        Ok(checker)
    }

    /// Whether heads can stand in for the ledger under the kept checkpoint. They cannot where keys are in doubt, since
    /// that checkpoint then decides verdicts, nor where what was typed could be another device's id.
    fn can_rely_on_witnesses(&self, typed: &str) -> bool {
        let trust = &self.trust;
        let has_doubts = !trust.burnt_shares.is_empty()
            || !trust.declarations.is_empty()
            || trust.standings().any(|(_, standing)| matches!(standing, Standing::RetiredAfter(_)))
            || self.history.iter().any(|device| device.view.unburnt_shares == 0);
        let may_shadow = typed.parse().is_ok_and(|id: DeviceId| self.history.iter().all(|device| device.id() != id));
        let is_witnessed = |held| self.history.iter().all(|device| self.head_check(device).is_witnessed_under(held));
        !has_doubts && !may_shadow && self.inputs.held.as_ref().is_some_and(is_witnessed)
    }

    /// Each leaf under the kept checkpoint then wants its row, so no log is resumed.
    fn read_ledger(&mut self) -> Result<()> {
        let Some(held) = &self.inputs.held else { return Ok(()) };
        self.ledger = Some(ledger::read(self.client, &self.trust, held, self.history)?);
        for (plan, device) in self.plans.iter_mut().zip(self.history) {
            if plan.resume.take().is_some() {
                plan.prove(self.client, device, Some(held))?;
            }
        }
        Ok(())
    }

    fn find_displaced(&self, typed: &str) -> Result<Option<DeviceId>> {
        let resolver = Resolver { client: self.client, trust: Some(&self.inputs.trust) };
        let held = self.ledger.as_ref().map(|ledger| ledger.registered(&self.trust)).unwrap_or_default();
        if let Some(other) = names::displaced(&resolver, &held, typed, self.history)? {
            return Ok(Some(other));
        }
        let other = names::displaced(&resolver, &self.registered_under_heads(), typed, self.history)?;
        // The heads are later than the history, so a device may have been replaced in between.
        let last = self.history.last().expect("a history holds its device");
        ensure!(
            other.is_none() || resolver.find(typed)?.id() == last.id(),
            "the name {typed:?} passed to another device just now: run the command again"
        );
        Ok(other)
    }

    fn registered_under_heads(&self) -> Vec<Registration> {
        let proofs = self.plans.iter().filter_map(|plan| plan.evidence.proof.as_ref());
        let mut all: Vec<_> = proofs.flat_map(|proof| proof.registrations()).collect();
        all.retain(|(leaf, registration)| self.trust.counted_at(*leaf, registration));
        all.sort_by_key(|(leaf, _)| *leaf);
        all.into_iter().map(|(_, registration)| registration).collect()
    }

    fn plan(&self, device: &Listed) -> &Plan<'a> {
        &self.plans[self.history.iter().position(|known| known.id() == device.id()).expect("it is of the history")]
    }

    pub fn evidence(&self, device: &Listed) -> &Evidence {
        &self.plan(device).evidence
    }

    /// Those under its head and under the kept checkpoint. Without a head, the backend's list must do.
    pub fn orders(&self, device: &Listed) -> Result<Orders> {
        let proof = self.evidence(device).proof.as_ref();
        let listed = if proof.is_none() { heads::if_served(orders::listed(self.client, device))? } else { None };
        let others = listed.iter().flatten().chain(self.ledger.iter().flat_map(|ledger| &ledger.orders));
        let signed =
            proof.into_iter().flat_map(|proof| proof.orders()).chain(others.map(|(leaf, order)| (*leaf, order)));
        Ok(Orders::new(&self.trust, device.id(), signed).expired_by(device.view.expired_by))
    }

    fn head_check<'c>(&'c self, device: &'c Listed) -> HeadCheck<'c> {
        let plan = self.plan(device);
        let allow_unwitnessed = self.inputs.allow_unwitnessed;
        let demands = Demands { now: self.started, not_before: None, kept: Some(&self.inputs.kept), allow_unwitnessed };
        let scope = Scope::of(plan.first_index()..=u32::MAX);
        HeadCheck::new(&self.trust, &device.registration, &plan.evidence, scope, demands)
    }

    /// `each` gets every distinct entry that is read, with its verdict, in index order. It also gives the head to keep.
    pub fn check(
        &self,
        device: &Listed,
        each: impl FnMut(&Checked) -> std::io::Result<()>,
    ) -> Result<(Report, Option<KeptHead>)> {
        let checked = self.read(device, each);
        let needs_a_second_look = match &checked {
            Ok((report, _)) => report.exit_status(false) != 0,
            Err(error) => error.downcast_ref().and_then(sealtrail_client::Error::status) == Some(410),
        };
        if needs_a_second_look {
            orders::check_undisturbed(self.client, device)?;
        }
        checked
    }

    fn read(
        &self,
        device: &Listed,
        mut each: impl FnMut(&Checked) -> std::io::Result<()>,
    ) -> Result<(Report, Option<KeptHead>)> {
        let plan = self.plan(device);
        let head = plan.evidence.proof.as_ref().map(|proof| &proof.head);
        let trust = self.trust_for(device);
        let mut check = self.begin(&trust, device)?;
        let mut heads = self.head_check(device);
        let orders = self.orders(device)?;
        let last_expired = orders.expiry().and_then(|(_, expiry)| expiry.last).map(|last| last.index);
        let duty = orders.duty();
        heads.obey(&orders);
        check.obey(orders);
        let not_read =
            plan.resume.and(plan.kept).and_then(|kept| kept.head.holdings.entries).map_or(0, |root| root.count - 1);
        let total = (device.view.verdicts.total() + device.view.erased).saturating_sub(not_read);
        let bar =
            if self.shows_progress { terminal::progress("Verifying", total) } else { indicatif::ProgressBar::hidden() };
        let mut relay = Relay::new(self.client, &trust, device);
        let mut last_seen = plan.first_index().checked_sub(1).max(last_expired);
        let mut dropped_under_head = plan.resume.map_or(0, |(_, read)| read.dropped);
        self.for_each_segment(device, plan.first_index(), |segment| {
            let opened = check.open(&segment)?;
            heads.see(&Rows::new(&segment.rows, opened.claims()));
            let checked = check.judge(opened, &mut relay)?;
            relay.result()?;
            bar.inc(checked.len() as u64);
            let indexes = checked.iter().map(|checked| checked.claim.index);
            last_seen = indexes.filter(|index| Some(*index) <= device.view.highest_index).max().or(last_seen);
            let below =
                checked.iter().filter(|it| Some(it.claim.index) < head.and_then(|head| head.holdings.highest_index()));
            dropped_under_head += below.filter_map(|checked| checked.entry?.dropped()).map(u64::from).sum::<u64>();
            Ok(checked.iter().try_for_each(&mut each)?)
        })?;
        // Reading the segments may have brought one to light.
        self.note_false_commitments(&mut check, &trust, device)?;
        let mut report = self.finish(check, device);
        let unsigned =
            if self.asks_about(device) { word::add_findings(&mut report, self.client, device)? } else { Vec::new() };
        word::add_counts(&mut report, device, last_seen, not_read);
        heads.finish(&mut report, &Vec::from_iter(self.history.iter().map(Listed::id)));
        report.note_unsigned(&unsigned);
        word::add_state(&mut report, device, duty);
        // A provisioner can replace a silent device, and must not thereby end the watch on its name unseen.
        let is_unwatched = duty.service.is_none() && report.highest_index.is_none() && !self.is_retired(device);
        if is_unwatched && device.replaces().is_some() {
            report.caution(Caveat::AwaitsReplacement);
        }
        report.caveats.extend(heads.about_ledger_keys());
        report.completeness.not_read = not_read;
        let keep =
            head.and_then(|head| state::to_keep(&report, head, &self.inputs.trust, self.started, dropped_under_head));
        Ok((report, keep))
    }

    fn asks_about(&self, device: &Listed) -> bool {
        !(self.skips_the_spotless && word::is_spotless(device))
    }

    fn note_false_commitments(&self, check: &mut LogCheck, trust: &Trust, device: &Listed) -> Result<()> {
        if self.asks_about(device) {
            word::false_commitments(self.client, trust, device)?.into_iter().for_each(|finding| check.note(finding));
        }
        Ok(())
    }

    /// Where the trust file lists officers, it takes an order to end the wait, unless a provisioner has replaced it.
    fn is_retired(&self, device: &Listed) -> bool {
        let Some(proof) = &self.plan(device).evidence.proof else {
            return device.view.retired.is_some()
                && (self.trust.officers.is_empty() || device.view.replaced_by.is_some());
        };
        let mut counted =
            proof.registrations().filter(|(leaf, registration)| self.trust.counted_at(*leaf, registration));
        let has_leaf = proof.records.iter().any(|record| matches!(record.leaf, Leaf::Retirement { .. }));
        has_leaf && self.trust.officers.is_empty() || counted.any(|(_, it)| it.profile().replaces == Some(device.id()))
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
        let plan = self.plan(device);
        let mut declarations =
            if self.asks_about(device) { word::declarations(self.client, device)? } else { Vec::new() };
        let under_head = plan.evidence.proof.as_ref().map(|proof| proof.declarations());
        let recorded = self.ledger.iter().map(|ledger| &ledger.declarations).chain(&under_head);
        declarations.extend(recorded.flat_map(|all| all.in_force()).map(|declared| declared.declaration.clone()));
        let mut check = LogCheck::new(trust, &device.registration, &declarations)?;
        check.limit_to(plan.first_index()..=u32::MAX);
        match (&self.ledger, &self.inputs.held) {
            (Some(ledger), _) => {
                ledger.leaves_of(device.id()).into_iter().for_each(|leaves| check.expect_leaves(leaves, ledger.size))
            }
            (None, Some(held)) => check.hold_leaves_below(held.size()),
            (None, None) => {}
        }
        self.note_false_commitments(&mut check, trust, device)?;
        Ok(check)
    }

    fn finish(&self, check: LogCheck, device: &Listed) -> Report {
        let plan = self.plan(device);
        let is_replaced = self.history.iter().any(|later| later.replaces() == Some(device.id()));

        let present = Present {
            backend_clock: device.now.try_into().unwrap_or(0),
            own_clock: now(),
            listening_since: device.listening_since.try_into().unwrap_or(0),
        };
        let mut report = check.finish((!is_replaced && !self.is_retired(device)).then_some(present));
        if let Some((_, read)) = plan.resume {
            report.findings = coalesce([&read.notices[..], &report.findings].concat());
            report.dropped += read.dropped;
        }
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
            report.findings.push(report.past_the_end(mismatch));
        }
        report
    }

    /// Fetches each segment while the one before it is checked.
    fn for_each_segment(&self, device: &Listed, first: u32, mut each: impl FnMut(Segment) -> Result<()>) -> Result<()> {
        let client = self.client;
        let fetch = |from: u32| -> Result<Segment> {
            let from_index = from.to_string();
            let mut query = vec![("from_index", &from_index[..])];
            // An earlier backend refuses the word.
            query.extend((device.view.orders > 0).then_some(("with_orders", "true")));
            let bytes = client.get_bytes(&device.path("segment"), &query)?;
            let segment = Segment::decode(device.id(), &bytes)?;
            // Only a bundle may withhold. Here it would drop a line and leave no gap.
            let withholds = segment.rows.iter().any(|row| matches!(row.content, Content::Withheld(_)));
            ensure!(!withholds, "the backend withholds the content of an entry");
            ensure!(segment.next.is_none_or(|next| next > from), "the backend's segments do not move on");
            Ok(segment)
        };
        std::thread::scope(|scope| {
            let (sender, segments) = sync_channel(0);
            scope.spawn(move || {
                let mut from = Some(first);
                while let Some(fetched) = from.map(fetch) {
                    from = fetched.as_ref().ok().and_then(|segment| segment.next);
                    from = sender.send(fetched).ok().and(from);
                }
            });
            segments.into_iter().try_for_each(|segment| each(segment?))
        })
    }
}
