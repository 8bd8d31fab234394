//! Findings in words for a reader who is no engineer. These words are part of version 1 of the format.

use sealtrail_protocol::ComcId;
use sealtrail_verifier::finding::{Accusation, FalseCause};
use sealtrail_verifier::{Detail, Finding};

use super::text::entries;

/// Gives a ComC's name, as HTML.
pub type Naming<'a> = &'a dyn Fn(ComcId) -> String;

/// A title, and what it means. `on_operators_word`: no certificate ties a false commitment to these entries.
pub fn explain(finding: &Finding, on_operators_word: bool, name: Naming) -> (&'static str, String) {
    let count = entries(u64::from(finding.last_index - finding.first_index) + 1);
    match finding.detail {
        Detail::Tampered { genuine_present, cross_checked } => ("Tampered", tampered(genuine_present, cross_checked)),
        Detail::FalseCommitment(accusation) => {
            ("False commitment", false_commitment(&accusation, on_operators_word, name))
        }
        Detail::Missing => ("Missing", format!("{count} should stand here, and no restart explains the gap.")),
        Detail::PossiblyLost => (
            "Possibly lost",
            format!("The device restarted, and up to {count} may have been lost. This is a notice, not a fault."),
        ),
        Detail::Fork { whole_device } => (
            "Fork",
            format!(
                "Two different entries verify at one index: the device was cloned, or its storage was restored.{}",
                if whole_device {
                    " That gives away its only key, so none of its entries can be relied on."
                } else {
                    ""
                }
            ),
        ),
        Detail::FalseRestart { record } => (
            "False restart",
            format!("The record at index {record} says that indexes were never used at which a verified entry stands."),
        ),
        Detail::LostInput { .. } => (
            "Lost input",
            "The device itself signed that messages were lost before it could sign them, or may have been.".into(),
        ),
        Detail::Silent { .. } => ("Silent", "The device's heartbeat is overdue.".into()),
        Detail::LedgerMismatch { .. } => (
            "Ledger mismatch",
            "The exporter reports that the stored row differs from what the ledger recorded for it.".into(),
        ),
    }
}

fn tampered(genuine_present: bool, cross_checked: bool) -> String {
    format!(
        "What is stored here is not what the device signed. The genuine entry is {}. {}",
        if genuine_present { "in this bundle too" } else { "not in this bundle" },
        if cross_checked {
            "This rests on no single commitment server's word."
        } else {
            "No second commitment server has confirmed this, so one lying server could also be the cause."
        }
    )
}

fn false_commitment(accusation: &Accusation, on_operators_word: bool, name: Naming) -> String {
    let comc = name(accusation.comc);
    let share = accusation.share;
    let what = match (accusation.cause, accusation.other.map(name)) {
        (FalseCause::BadCertificate, _) => format!(
            "The operator says that an answer in the name of commitment server {comc} (share {share}) had no valid \
             certificate. Anybody could have made such an answer, so it accuses no server."
        ),
        (_, None) => format!("Commitment server {comc} (share {share}) certified an answer with a false proof."),
        (_, Some(other)) => format!(
            "Commitment servers {comc} and {other} (share {share}) certified different answers, so one of them lied.{}",
            if accusation.singled_out { " The operator says that it was the first." } else { "" }
        ),
    };
    let link = match on_operators_word {
        true => {
            "That the answer was about these entries is the operator's claim: a batch's certificate names no device."
        }
        false => "The answer itself names these entries.",
    };
    format!("{what} {link}")
}
