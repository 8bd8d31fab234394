//! The outcome of checking one device's log, and the status that it comes to.

use sealtrail_protocol::DeviceId;
use serde::{Deserialize, Serialize};

use crate::caveat::{Caveat, Effect};
use crate::finding::{Counts, Detail, Finding};
use crate::head::Completeness;
use crate::order::{Explanations, OrderId, OrderView};
use crate::trust::Mode;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub device: DeviceId,
    pub name: String,
    pub scheme: String,
    pub forward_secure: bool,
    /// How the ComCs behind these verdicts run.
    pub comc_mode: Mode,
    pub shares: u8,
    /// The verdicts stand on this many shares.
    pub unburnt_shares: u8,
    pub verdicts: Counts,
    /// Genuine entries whose payloads were destroyed under an order. They are not among the verdicts.
    #[serde(default)]
    pub erased: u64,
    /// How many entries of the whole log have expired under an order.
    #[serde(default)]
    pub expired: u64,
    /// All of the device's, in the ledger's order.
    #[serde(default)]
    pub orders: Vec<OrderView>,
    /// Less those that an officer has explained.
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub explained: Vec<Explained>,
    pub caveats: Vec<Caveat>,
    /// The highest index that holds a verified entry.
    pub highest_index: Option<u32>,
    /// How many entries the device itself says that it dropped.
    pub dropped: u64,
    /// What the first hundred records of lost input are about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_sources: Vec<LostSource>,
    /// Whether the last verified entry ends the device's life.
    pub closed: bool,
    /// How many of the entries here the checker's own checkpoint covers, if one was given.
    pub under_checkpoint: Option<u64>,
    #[serde(default)]
    pub completeness: Completeness,
    #[serde(skip)]
    pub explanations: Explanations,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostSource {
    /// The record's.
    pub index: u32,
    pub source: String,
}

/// A finding that an officer's order calls innocent. It is still shown, and fails no check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Explained {
    #[serde(flatten)]
    pub finding: Finding,
    pub order: OrderId,
    pub person: String,
    pub reason: String,
}

impl Explained {
    pub fn summary(&self) -> String {
        format!("{} Explained by {:?}: {:?}", self.finding.summary(), self.person, self.reason)
    }
}

/// What an auditor said of a finding, on the operator's word.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnsignedExplanation {
    pub finding: Finding,
    pub person: String,
    pub reason: String,
}

impl Report {
    /// Whether a fork has given away the device's only key.
    pub fn is_forked(&self) -> bool {
        self.findings.iter().any(Finding::gives_key_away)
    }

    /// Explained ones too: an entry is no less missing for that.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(self.explained.iter().map(|explained| &explained.finding))
    }

    /// Only for a log whose rows fit its head. Otherwise a gap that was explained could hide an entry that was removed.
    pub(crate) fn apply_explanations(&mut self) {
        for finding in std::mem::take(&mut self.findings) {
            let id = self.explanations.order_for(&finding, self.highest_index);
            match id.and_then(|id| self.orders.iter().find(|order| order.id == id)).cloned() {
                Some(OrderView { id, person, reason, .. }) => {
                    self.explained.push(Explained { finding, order: id, person, reason });
                }
                None => self.findings.push(finding),
            }
        }
    }

    /// Shows those that are about a finding which still stands.
    pub fn note_unsigned(&mut self, explanations: &[UnsignedExplanation]) {
        for unsigned in explanations {
            let is_it =
                |it: &Finding| it.detail.kind() == unsigned.finding.detail.kind() && it.overlaps(&unsigned.finding);
            if self.findings.iter().any(is_it) {
                self.caveats.push(Caveat::UnsignedExplanation(unsigned.clone()));
            }
        }
    }

    /// A finding about the ledger has no index of its own. It stands where entries could have been cut off.
    pub fn past_the_end(&self, detail: Detail) -> Finding {
        let index = self.highest_index.map_or(0, |highest| highest + 1);
        Finding::new(detail, index, index)
    }

    /// Adds a caveat, unless it is there already.
    pub fn caution(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    /// 0 clean, 1 findings, 3 undecided. With `strict`, a loss that has an innocent explanation fails too.
    pub fn exit_status(&self, strict: bool) -> u8 {
        let has = |effect| self.caveats.iter().any(|caveat| caveat.effect() == effect);
        let has_fault = self.findings.iter().any(|finding| !finding.detail.is_notice());
        let has_notice = !self.findings.is_empty() || self.dropped > 0 || has(Effect::FailsStrict);
        if has_fault || self.verdicts.after_compromise > 0 || has(Effect::Fails) || strict && has_notice {
            1
        } else if self.verdicts.pending > 0 || has(Effect::Undecided) {
            3
        } else {
            0
        }
    }
}
