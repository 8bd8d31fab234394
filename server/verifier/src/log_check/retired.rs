//! The last resort for entries that no ComC in service has decided: the stored answers of retired ones.
//!
//! A certificate key needs no seed to sign an answer, so one old key for each share would forge for any device.

use std::collections::BTreeMap;

use sealtrail_protocol::{Answer, ComcId};

use super::LogCheck;
use super::open::Open;
use crate::caveat::Caveat;
use crate::judge::{Decision, Judge, Offline};
use crate::standing::{KeyRole, Standing};
use crate::trust::TrustedComc;

impl<'a> LogCheck<'a> {
    /// `signers` are those of the segment's stored receipt, if it holds.
    pub(super) fn decide_by_retired(&mut self, rows: &mut [Open], signers: Option<&[ComcId]>, stored: &[Vec<u8>]) {
        if self.policy.believe_retired || !rows.iter().any(Open::is_undecided) {
            return;
        }
        let authors = self.retired_authors(stored);
        if authors.is_empty() {
            return;
        }
        let mut by_admitted = BTreeMap::<Vec<ComcId>, Vec<&mut Open>>::new();
        for open in rows.iter_mut().filter(|open| open.is_undecided()) {
            let admitted = authors.iter().filter(|comc| self.admits(comc, open));
            by_admitted.entry(admitted.map(|comc| comc.identity).collect()).or_default().push(open);
        }
        let dated = authors.iter().filter(|comc| matches!(comc.standing(), Standing::RetiredAfter(_)));
        let dated: Vec<_> = dated.map(|comc| comc.identity).collect();
        for (admitted, mut rows) in by_admitted {
            let decisions = self.decisions_with(&admitted, &rows, signers, stored);
            let if_dated = self.decisions_with(&[&admitted[..], &dated].concat(), &rows, signers, stored);
            if decisions.iter().any(|decision| *decision != Decision::Pending) {
                self.warn_of(&admitted);
            }
            for ((open, decision), if_dated) in rows.iter_mut().zip(decisions).zip(if_dated) {
                open.decision = decision;
                open.needs_checkpoint = decision == Decision::Pending && if_dated == Decision::Verified;
            }
        }
    }

    /// The retired ComCs that these answers name.
    fn retired_authors(&self, stored: &[Vec<u8>]) -> Vec<&'a TrustedComc> {
        let answers = stored.iter().filter_map(|bytes| Answer::decode(bytes).ok());
        let named: Vec<_> = answers.map(|answer| answer.statement.comc).collect();
        self.trust.comcs.iter().filter(|comc| comc.retired && named.contains(&comc.identity)).collect()
    }

    fn admits(&self, comc: &TrustedComc, open: &Open) -> bool {
        match comc.standing() {
            Standing::InService => true,
            Standing::RetiredAfter(last) => self.held.is_under(open.place, last),
            // A backend can always say that the ComCs in service are away, so their silence opens nothing.
            Standing::Retired => self.is_offline || !self.trust.can_ask(self.report.shares),
            Standing::Revoked => false,
        }
    }

    /// What the stored answers say of these rows if the `admitted` ComCs count.
    fn decisions_with(
        &self,
        admitted: &[ComcId],
        rows: &[&mut Open],
        signers: Option<&[ComcId]>,
        stored: &[Vec<u8>],
    ) -> Vec<Decision> {
        let trust = self.trust.admitting(|comc| admitted.contains(&comc.identity));
        let receipt_counts = signers.is_some_and(|signers| trust.are_in_service(signers));
        let is_in_receipt = |open: &Open| receipt_counts && open.in_receipt;
        let others: Vec<_> = rows.iter().filter(|open| !is_in_receipt(open)).map(|open| open.claim).collect();
        let record = self.registration.record();
        let judgement = Judge::new(&trust, &mut Offline, &others, |_| record, self.policy.clone()).decide(stored);
        let mut by_commitments = judgement.decisions.into_iter();
        let decision = |open: &&mut Open| match is_in_receipt(open) {
            true => Decision::Verified,
            false => by_commitments.next().expect("one decision for each claim"),
        };
        rows.iter().map(decision).collect()
    }

    fn warn_of(&mut self, admitted: &[ComcId]) {
        let trust = self.trust;
        for comc in admitted.iter().filter_map(|identity| trust.comc(*identity)) {
            if comc.standing() == Standing::Retired {
                self.report.caution(Caveat::RetiredKey { role: KeyRole::Comc, key: comc.name.clone() });
            }
        }
    }
}
