//! What a verifier says of an entry, and of a log.

use std::ops::RangeInclusive;

use sealtrail_protocol::ComcId;
use sealtrail_protocol::content::LossCause;
use serde::{Deserialize, Serialize};

use crate::judge::Decision;
use crate::order::Indexes;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The equation holds under a trusted certificate for each share.
    Verified,
    /// Some share has no usable answer yet. Neither good nor bad.
    Pending,
    /// The certificates are good, and the equation fails. It judges the bytes, not the device.
    Tampered,
    /// The equation holds, but the device was declared compromised by then.
    AfterCompromise,
}

impl Verdict {
    /// `is_tainted`: a declaration or a fork covers the entry. `others_can_sign`: a signature proves nothing, as with
    /// every share burnt, and no kept checkpoint makes up for that.
    pub fn of(decision: Decision, is_tainted: bool, others_can_sign: bool) -> Self {
        match decision {
            Decision::Tampered { .. } => Self::Tampered,
            Decision::Pending => Self::Pending,
            Decision::Verified if others_can_sign => Self::Pending,
            Decision::Verified if is_tainted => Self::AfterCompromise,
            Decision::Verified => Self::Verified,
        }
    }
}

/// How many distinct entries have each verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Counts {
    pub verified: u64,
    pub pending: u64,
    pub tampered: u64,
    pub after_compromise: u64,
}

impl Counts {
    pub fn total(&self) -> u64 {
        self.verified + self.pending + self.tampered + self.after_compromise
    }

    pub fn add(&mut self, verdict: Verdict, count: u64) {
        *match verdict {
            Verdict::Verified => &mut self.verified,
            Verdict::Pending => &mut self.pending,
            Verdict::Tampered => &mut self.tampered,
            Verdict::AfterCompromise => &mut self.after_compromise,
        } += count;
    }
}

/// How an answer was false.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum FalseCause {
    /// The fault of the ComC's host or of the path to it. It accuses no enclave.
    BadCertificate,
    /// A bad proof inside a good certificate.
    BadProof,
    /// Two replicas certified different answers, so one of them lied.
    Contradicted,
}

/// Which ComCs a false answer involves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Accusation {
    pub cause: FalseCause,
    pub share: u8,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub comc: ComcId,
    /// The replica that contradicts `comc`.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub other: Option<ComcId>,
    /// In a contradiction: the signatures as received agree with `other` and not with `comc`.
    pub singled_out: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Detail {
    Tampered {
        /// An entry that verifies stands at the same index.
        genuine_present: bool,
        /// No verdict rests on a single ComC's word.
        cross_checked: bool,
    },
    FalseCommitment(Accusation),
    Missing,
    PossiblyLost,
    Fork {
        /// The scheme has one key, which the fork gives away.
        whole_device: bool,
    },
    FalseRestart {
        /// The index of the restart or close record.
        record: u32,
    },
    Silent {
        /// Unix milliseconds, or 0 if it was put in service and has never been heard from.
        last_heard: u64,
    },
    /// The ledger does not hold what a checkpoint says that it held.
    LedgerMismatch {
        /// The first leaf known to be absent or changed.
        leaf: Option<u64>,
    },
    /// The device has signed that input never reached its signer, or may not have.
    LostInput {
        /// `stopped`, `halted`, `filtered`, `backlog`, `gone`, `place`, `unreadable`, `overrun` or `unknown`.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        cause: LossCause,
    },
}

impl Detail {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tampered { .. } => "tampered",
            Self::FalseCommitment(_) => "false_commitment",
            Self::Missing => "missing",
            Self::PossiblyLost => "possibly_lost",
            Self::Fork { .. } => "fork",
            Self::FalseRestart { .. } => "false_restart",
            Self::Silent { .. } => "silent",
            Self::LedgerMismatch { .. } => "ledger_mismatch",
            Self::LostInput { .. } => "lost_input",
        }
    }

    /// A notice is always shown, and fails an audit only on request.
    pub fn is_notice(&self) -> bool {
        *self == Self::PossiblyLost
    }

    /// Whether somebody who has accepted this of an index has accepted `other` too.
    pub fn is_as_bad_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tampered { genuine_present: had_it, .. }, Self::Tampered { genuine_present, .. }) => {
                *genuine_present || !had_it
            }
            (Self::FalseCommitment(one), Self::FalseCommitment(other)) => {
                one.comc == other.comc && one.cause >= other.cause
            }
            (Self::Missing, Self::PossiblyLost) => true,
            _ => self == other,
        }
    }
}

/// Something wrong with a run of one device's indexes, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Finding {
    #[serde(flatten)]
    pub detail: Detail,
    pub first_index: u32,
    pub last_index: u32,
}

impl Finding {
    /// Two signatures at one index reveal the key, and a device with one key has no other.
    pub fn gives_key_away(&self) -> bool {
        self.detail == Detail::Fork { whole_device: true }
    }

    /// A forgery that stood past the log's end, at `log_end` or later, was no loss then. It is one now if the log has
    /// verified up to `highest` without the genuine entry, which no `missing` finding will show.
    pub fn hides_a_loss_from(&self, log_end: u32, highest: Option<u32>) -> bool {
        let first_ahead = self.first_index.max(log_end);
        matches!(self.detail, Detail::Tampered { genuine_present: false, .. })
            && first_ahead <= self.last_index
            && Some(first_ahead) < highest
    }

    /// Damage to the ledger, and a key that is given away, are never innocent.
    pub fn can_be_explained(&self) -> bool {
        !self.gives_key_away() && !matches!(self.detail, Detail::LedgerMismatch { .. })
    }

    pub fn indexes(&self) -> RangeInclusive<u32> {
        self.first_index..=self.last_index
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.clipped(other.first_index, other.last_index).is_some()
    }

    /// Such as "missing at 5-9".
    pub fn in_brief(&self) -> String {
        format!("{} at {}", self.detail.kind(), Indexes::from_iter([self.indexes()]))
    }

    pub fn new(detail: Detail, first_index: u32, last_index: u32) -> Self {
        Self { detail, first_index, last_index }
    }

    /// The part of this finding from `first` to `last`, if it has one.
    pub fn clipped(&self, first: u32, last: u32) -> Option<Self> {
        let first = self.first_index.max(first);
        let last = self.last_index.min(last);
        (first <= last).then_some(Self::new(self.detail, first, last))
    }

    /// Whether the two say the same of runs that overlap or adjoin.
    pub fn continues(&self, other: &Self) -> bool {
        self.detail == other.detail
            && self.first_index <= other.last_index.saturating_add(1)
            && other.first_index <= self.last_index.saturating_add(1)
    }

    /// One sentence in plain words.
    pub fn summary(&self) -> String {
        let place = match (self.first_index, self.last_index) {
            (first, last) if first == last => format!("index {first}"),
            (first, last) => format!("indexes {first} to {last}"),
        };
        let count = u64::from(self.last_index - self.first_index) + 1;
        let entries = if count == 1 { "1 entry".into() } else { format!("{count} entries") };
        match self.detail {
            Detail::Tampered { genuine_present, cross_checked } => format!(
                "What is stored at {place} is not what the device signed; the genuine entry is {}{}.",
                if genuine_present { "there too" } else { "not there" },
                if cross_checked { "" } else { "; no second replica has confirmed this" },
            ),
            Detail::FalseCommitment(accusation) => format!("{} for {place}.", accusation.summary()),
            Detail::Missing => format!("{entries} missing at {place}; no restart explains the gap."),
            Detail::PossiblyLost => format!("The device restarted, and up to {entries} may have been lost at {place}."),
            Detail::LostInput { cause } => {
                format!("At {place} the device signed that input was lost, or may have been: {}.", cause.meaning())
            }
            Detail::Fork { whole_device } => format!(
                "Two different entries verify at {place}: the key was cloned or its storage restored{}.",
                if whole_device { ", which gives away this device's only key" } else { "" },
            ),
            Detail::FalseRestart { record } => {
                format!("The record at index {record} calls indexes unused that hold a verified entry, within {place}.")
            }
            Detail::Silent { last_heard: 0 } => "The device was put in service, and has never been heard from.".into(),
            Detail::Silent { .. } => format!("The heartbeat is overdue; the last verified entry is at {place}."),
            Detail::LedgerMismatch { leaf: Some(leaf) } => {
                format!(
                    "The ledger has lost or changed leaf {leaf}, which a checkpoint covers; entries may have been cut off."
                )
            }
            Detail::LedgerMismatch { leaf: None } => {
                "The ledger is not the one that a checkpoint covers: it was rolled back or rewritten.".into()
            }
        }
    }
}

impl Accusation {
    /// What is left of it with no certificate to bear it out, which accuses no enclave.
    pub fn unproven(self) -> Self {
        Self { cause: FalseCause::BadCertificate, other: None, singled_out: false, ..self }
    }

    fn summary(&self) -> String {
        let comc = format!("{:.8}", self.comc);
        let share = self.share;
        match (self.cause, self.other) {
            (FalseCause::BadCertificate, _) => {
                format!("The host of ComC {comc} (share {share}), or the path to it, gave an uncertified answer")
            }
            (_, None) => format!("ComC {comc} (share {share}) certified an answer with a false proof"),
            (_, Some(other)) if self.singled_out => {
                format!("ComC {comc} (share {share}) contradicted its replica {other:.8} and the signatures")
            }
            (_, Some(other)) => format!("ComCs {comc} and {other:.8} (share {share}) contradicted each other"),
        }
    }
}

/// Joins findings that continue one another, and puts them in index order.
pub fn coalesce(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| (finding.detail, finding.first_index));
    findings.dedup_by(|next, kept| {
        let joins = kept.continues(next);
        if joins {
            kept.last_index = kept.last_index.max(next.last_index);
        }
        joins
    });
    findings.sort_by_key(|finding| finding.first_index);
    findings
}

/// When a device that was last heard at `last_heard` is overdue, in Unix milliseconds. One late beat is forgiven.
pub fn overdue_after(last_heard: u64, heartbeat_seconds: u32) -> Option<u64> {
    (heartbeat_seconds > 0).then(|| last_heard.saturating_add(2000 * u64::from(heartbeat_seconds)))
}
