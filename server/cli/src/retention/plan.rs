//! From a finished audit to the orders that an officer would sign.

use anyhow::{Context, Result, bail, ensure};
use sealtrail_client::Client;
use sealtrail_verifier::caveat::Effect;
use sealtrail_verifier::head::{Basis, EntryTree, Evidence, Proof, Scope};
use sealtrail_verifier::order::{Action, Audited, Expiry, Filed, Indexes, LastEntry, Order, OrderView, Orders, Placed};
use sealtrail_verifier::{Caveat, Detail, Finding, Report};

use super::survey::{Erase, Expire, Goal, Survey};
use crate::check::heads;
use crate::check::orders::Overtaken;
use crate::devices::Listed;

const TOO_NEW: &str = "some of those entries are newer than the head that was audited: run the command again";

/// One order, to be signed or found in the ledger already.
pub struct Step {
    pub action: Action,
    /// The same was signed before, and a crash or a refusal kept it from being carried out.
    pub signed: Option<Order>,
    /// How many payloads or entries it takes.
    pub count: u64,
}

pub struct Plan {
    pub device: Listed,
    pub reason: String,
    pub audited: Audited,
    pub steps: Vec<Step>,
    /// The orders under which some of what was asked for is gone already.
    pub earlier: Vec<OrderView>,
    /// What the officer should know, in sentences.
    pub notes: Vec<String>,
    pub samples: Vec<String>,
}

/// What an audit of a whole log came to.
pub struct Audit<'a> {
    pub device: &'a Listed,
    pub report: Report,
    pub evidence: &'a Evidence,
    pub orders: Orders,
    pub survey: Survey,
    pub despite_restore: bool,
}

impl Audit<'_> {
    pub fn plan(self, client: &Client, goal: &Goal) -> Result<Plan> {
        let (proof, audited) = self.head()?;
        let mut plan = Plan {
            device: self.device.clone(),
            reason: goal.reason.clone(),
            audited,
            steps: Vec::new(),
            earlier: Vec::new(),
            notes: Vec::new(),
            samples: self.survey.samples.clone(),
        };

        let cut = goal.expire.map(|expire| self.cut(expire, &mut plan)).transpose()?.unwrap_or(0);
        if cut > self.orders.cut() {
            self.add_expiry(client, proof, cut, &mut plan)?;
        }
        if let Some(erase) = &goal.erase {
            self.add_erasure(erase, cut, &mut plan)?;
        }
        Ok(plan)
    }

    /// An officer signs only for a log that is proven complete. What else is wrong with it stays on show.
    fn head(&self) -> Result<(&Proof, Audited)> {
        let report = &self.report;
        if let Some(mismatch) = report.findings.iter().find(|it| matches!(it.detail, Detail::LedgerMismatch { .. })) {
            ensure!(self.has_lost_in_a_restore(), "its log is evidence of a `ledger_mismatch`. {}", mismatch.summary());
            ensure!(
                self.despite_restore,
                "a restore lost records of it, perhaps a legal hold. Place any such hold again, and add --despite-restore"
            );
        }
        let is_about_the_head = |caveat: &&Caveat| {
            caveat.effect() == Effect::Undecided
                && !matches!(caveat, Caveat::BackendWasAway | Caveat::UndecidedGap { .. })
        };
        if let Some(caveat) = report.caveats.iter().find(is_about_the_head) {
            bail!("its audit is undecided (`{}`): see `sealtrail audit`", caveat.kind());
        }
        let proof = self.evidence.proof.as_ref().filter(|_| report.completeness.basis != Basis::None);
        let proof = proof.context("no head shows that its log is complete: see `sealtrail audit`")?;

        let mut witnessed = self.evidence.witnessed.iter().map(|head| &head.checkpoint);
        let of_quorum = witnessed.find(|it| Some(it.size()) == report.completeness.ledger_size && proof.extends(it));
        Ok((proof, of_quorum.unwrap_or(&proof.head.checkpoint).into()))
    }

    /// The witnesses then keep its mismatch on show, whatever expires.
    fn has_lost_in_a_restore(&self) -> bool {
        self.report.caveats.iter().any(|caveat| {
matches!(caveat, Caveat::Restored { has_lost_entries, has_lost_records, .. } if *has_lost_entries || *has_lost_records)
})
    }

    fn cut(&self, expire: Expire, plan: &mut Plan) -> Result<u32> {
        let step = Expiry::step(self.device.registration.record().parameters());
        let end = self.report.highest_index.map_or(0, |highest| highest + 1);
        // Frames below a cut are thrown away, so it passes the log's end only where no more are expected.
        let has_ended = self.report.closed || self.device.view.retired.is_some();
        let most = if has_ended { end.checked_next_multiple_of(step).unwrap_or(end) } else { end } / step * step;

        let below = match expire {
            Expire::Below(below) => below,
            Expire::Before(time) => {
                let mut segments = self.survey.segments.iter();
                let young = segments.find(|(_, notes)| notes.latest >= time || notes.pending.is_some());
                return Ok(young.map_or(most, |(first, _)| most.min(first / step * step)));
            }
        };
        let cut = below / step * step;
        ensure!(cut > 0, "nothing would expire: a cut is a multiple of {step}, and {below} rounds down to 0");
        ensure!(
            cut <= most || cut <= self.orders.cut(),
            "its log holds nothing from index {end} on, so the cut can be at most {most}{}",
            if has_ended { "" } else { ". To expire all of a device that logs no more, retire it first" }
        );
        if cut != below {
            plan.notes.push(format!("The cut is rounded down from {below} to {cut}, a multiple of {step}."));
        }
        if let Some((filed, expiry)) = self.orders.expiry().filter(|(_, expiry)| cut <= expiry.below) {
            plan.notes.push(format!("Everything below index {} has expired already.", expiry.below));
            plan.earlier.push(self.orders.view(filed));
        }
        Ok(cut)
    }

    fn add_expiry(&self, client: &Client, proof: &Proof, cut: u32, plan: &mut Plan) -> Result<()> {
        let before = self.orders.expiry().map(|(_, expiry)| expiry.clone()).unwrap_or_default();
        let segments = || self.survey.segments.range(..cut).map(|(_, notes)| notes);
        if let Some(index) = segments().find_map(|notes| notes.pending) {
            bail!("the entry at index {index} is still pending, and only what is decided can expire");
        }
        if segments().next().is_none() {
            return Ok(());
        }

        let last = segments().filter_map(|notes| notes.last).next_back().or(before.last);
        let expiry = Expiry {
            below: cut,
            subtrees: self.subtrees_below(client, proof, cut, plan.audited)?,
            last,
            dropped: before.dropped + segments().map(|notes| notes.dropped).sum::<u64>(),
            findings: findings_below(self.report.all_findings(), cut, last),
            explained: findings_below(self.report.explained.iter().map(|it| &it.finding), cut, last),
        };
        let highest = expiry.subtrees.iter().map(|placed| placed.subtree.highest_index).max();
        ensure!(highest == last.map(|last| last.index), TOO_NEW);
        let count = self.report.findings.iter().filter(|it| it.first_index < cut && is_about_entries(it)).count();
        if count > 0 {
            plan.notes.push(format!(
                "Findings below the cut ({count}) stay for good. Their evidence goes, and no late frame fills a gap."
            ));
        }

        let count = expiry.count() - before.count() + segments().map(|notes| notes.tampered).sum::<u64>();
        let action = Action::Expire(expiry);
        let signed = self.signed_before(&plan.reason, |filed| filed.order.action == action);
        plan.steps.push(Step { action, signed, count });
        Ok(())
    }

    /// The audit's proof is not opened at the cut, so another is fetched, and held against it.
    fn subtrees_below(&self, client: &Client, proof: &Proof, cut: u32, audited: Audited) -> Result<Vec<Placed>> {
        let size = proof.head.size();
        let mut parts = heads::proof(client, self.device, cut, [size])?.ok_or(Overtaken)?.subtrees;
        parts.retain(|part| part.first_leaf < size);
        if EntryTree::of(&parts).and_then(|tree| tree.root()) != proof.head.holdings.entries {
            return Err(Overtaken.into());
        }

        let mut position = 0;
        let mut below = Vec::new();
        for subtree in Scope::of(cut..=u32::MAX).prune(parts, &[]) {
            if subtree.lowest_index < cut {
                ensure!(subtree.highest_index < cut, "the backend's proof is not opened at the cut");
                ensure!(subtree.last_leaf < audited.size, TOO_NEW);
                below.push(Placed { position, subtree });
            }
            position += subtree.count;
        }
        Ok(below)
    }

    fn add_erasure(&self, erase: &Erase, cut: u32, plan: &mut Plan) -> Result<()> {
        let survey = &self.survey;
        let asked: Indexes = match erase {
            Erase::At { indexes, .. } => {
                self.check_named(indexes, plan)?;
                indexes.runs().iter().chain(survey.met.runs()).cloned().collect()
            }
            // Junk may stand far ahead, and the indexes on the way there are yet to be used.
            Erase::Before(_) => {
                let used = self.report.highest_index.map(|highest| 0..=highest);
                used.into_iter().chain(survey.targets.runs().iter().cloned()).collect()
            }
        };
        let expiring = Indexes::from_iter(cut.checked_sub(1).map(|last| 0..=last));
        let targets = survey.targets.without(&expiring).without(&survey.spared);
        let Some((first, last)) = targets.next_from(0).zip(targets.last()) else { return Ok(()) };

        let segments = || survey.segments.range(cut..).map(|(_, notes)| notes);
        let last_leaf = segments().filter_map(|notes| notes.last_target_leaf).max();
        ensure!(last_leaf < Some(plan.audited.size), TOO_NEW);

        // What was destroyed without an order must not come under this one.
        let missing = self.report.all_findings().filter(|finding| finding.detail == Detail::Missing);
        let missing = missing.map(|finding| finding.first_index..=finding.last_index).collect();
        let beyond = Indexes::from_iter([0..=u32::MAX]).without(&Indexes::from_iter([first..=last]));
        let indexes = asked.without(&beyond).without(&survey.spared).without(&missing);
        ensure!(
            !indexes.is_empty(),
            "entries are missing at those indexes, and what is left there is evidence of that"
        );

        let does_the_same = |filed: &Filed| match &filed.order.action {
            Action::Erase(listed) => {
                targets.without(listed).is_empty()
                    && listed.without(&asked).is_empty()
                    && listed.last() <= Some(last)
                    && last_leaf < Some(filed.order.audited.size)
            }
            _ => false,
        };
        let signed = self.signed_before(&plan.reason, does_the_same);
        plan.earlier.retain(|view| signed.as_ref().is_none_or(|order| order.id() != view.id));
        plan.steps.push(Step {
            action: Action::Erase(indexes),
            signed,
            count: segments().map(|notes| notes.targets).sum(),
        });
        Ok(())
    }

    /// A slip of the finger must not pass for an erasure that was done.
    fn check_named(&self, asked: &Indexes, plan: &mut Plan) -> Result<()> {
        let survey = &self.survey;
        if let Some(index) = survey.pending {
            bail!("the entry at index {index} is still pending, and only what is decided can be erased");
        }
        let cut = self.orders.cut();
        if let Some(empty) = asked.runs().iter().find(|run| *run.start() >= cut && !survey.met.touches(run)) {
            bail!("it has no entry at {}", Indexes::from_iter([empty.clone()]));
        }

        let covers_some = |filed: &&Filed| match &filed.order.action {
            Action::Erase(listed) => survey.erased_before > 0 && asked.runs().iter().any(|run| listed.touches(run)),
            _ => self.orders.expiry().is_some_and(|(last, _)| last.id == filed.id) && asked.next_from(0) < Some(cut),
        };
        let earlier = self.orders.all().iter().filter(|filed| filed.void.is_none()).filter(covers_some);
        plan.earlier.extend(earlier.map(|filed| self.orders.view(filed)));
        ensure!(
            !survey.targets.without(&survey.spared).is_empty() || !plan.earlier.is_empty(),
            "only records of an epoch, of dropped entries, of lost input or of a close stand there, and those are never erased"
        );

        let strays = survey.stray_copies();
        let parts = survey.remaining_parts();
        let stuck = survey.targets.without(&survey.targets.without(&survey.spared));
        let notes = [
            (survey.protected > 0).then(|| {
                format!(
                    "Records of an epoch, of dropped entries, of lost input or of a close stay: {}.",
                    survey.protected
                )
            }),
            (survey.erased_before > 0).then(|| format!("Erased before: {}.", survey.erased_before)),
            (!stuck.is_empty())
                .then(|| format!("Tampered copies stay at {stuck}, beside such records, until they expire.")),
            (!strays.is_empty())
                .then(|| format!("Damaged copies of these entries stay at {strays}. Name those indexes too.")),
            (!parts.is_empty())
                .then(|| format!("Other parts of these messages stay at {parts}. Name those indexes too.")),
        ];
        plan.notes.extend(notes.into_iter().flatten());
        Ok(())
    }

    fn signed_before(&self, reason: &str, does_the_same: impl Fn(&Filed) -> bool) -> Option<Order> {
        let mut usable = self.orders.all().iter().filter(|filed| filed.void.is_none() && filed.order.reason == reason);
        usable.rfind(|filed| does_the_same(filed)).map(|filed| filed.order.clone())
    }
}

/// In index order.
fn findings_below<'f>(all: impl Iterator<Item = &'f Finding>, cut: u32, last: Option<LastEntry>) -> Vec<Finding> {
    let below = |finding: &Finding| match finding.detail {
        Detail::Missing | Detail::PossiblyLost => finding.clipped(0, last?.index),
        _ => finding.clipped(0, cut - 1),
    };
    let mut findings: Vec<_> = all.filter(|finding| is_about_entries(finding)).filter_map(below).collect();
    findings.sort_by_key(|finding| finding.first_index);
    findings
}

/// The others are about the present, and an audit works them out again.
fn is_about_entries(finding: &Finding) -> bool {
    !matches!(finding.detail, Detail::Silent { .. } | Detail::LedgerMismatch { .. })
}
