//! What a restore lost of a device, by what witnesses held before it.

use super::{HeadCheck, has_fault_at, report_mismatch, starts_with};
use crate::caveat::Caveat;
use crate::head::{Former, Proof, Subtree};
use crate::report::Report;

impl HeadCheck<'_> {
    pub(super) fn report_restore(&self, report: &mut Report, Former { restore, holdings }: &Former) {
        let Some((proof, filling)) = &self.proven else { return };
        let has_lost_entries = holdings.entries.is_some_and(|former| {
            let size = former.last_leaf.saturating_add(1);
            !self.ends_among_expired(size) && filling.tree_at(size).and_then(|tree| tree.root()) != Some(former)
        });
        let has_lost_records =
            !starts_with(&proof.records, holdings.records) || !starts_with(&proof.namesakes, holdings.namesakes);
        // Frames that were sent again have new leaves, so only their number can show that all of them are back.
        let is_short = holdings.entries.filter(|_| self.scope.is_whole()).is_some_and(|former| {
            let is_short = |(highest, count): &(u32, u64)| *highest == former.highest_index && *count < former.count;
            self.recovered.iter().any(is_short) && !has_fault_at(report, former.lowest_index, former.highest_index)
        });
        if has_lost_records || is_short {
            report_mismatch(report);
        }
        if let Some(former) = holdings.entries.filter(|_| has_lost_entries && !self.scope.is_whole()) {
            if self.window_meets_loss(proof, &former) {
                report.caution(Caveat::WindowMeetsLoss);
            }
            // Frames that came late can make up the number while the log still ends too soon.
            let are_back = filling.leaves_up_to(former.highest_index) >= former.count
                && proof.head.holdings.highest_index() >= Some(former.highest_index);
            if self.scope.wants(&former) && !are_back {
                report.caution(Caveat::PartMeetsLoss);
            }
        }
        let (person, reason) = (restore.person.clone(), restore.reason.clone());
        report.caution(Caveat::Restored { time: restore.time, person, reason, has_lost_entries, has_lost_records });
    }

    /// What a restore lost came after what it left. Sent again, it has a new time, which a window of the old one
    /// may end before.
    fn window_meets_loss(&self, proof: &Proof, former: &Subtree) -> bool {
        let Some(window) = &self.scope.window else { return false };
        let times = proof.subtrees.iter().flat_map(|subtree| [subtree.earliest, subtree.latest]);
        let last_left = times.filter(|time| *time <= former.latest).max().unwrap_or(0);
        let meets_old_times = window.times.start <= former.latest && last_left < window.times.end;

        let mut at_former_indexes = proof.subtrees.iter().filter(|it| it.lowest_index <= former.highest_index);
        let holds_all_again = self.scope.spans(former) && at_former_indexes.all(|it| it.latest < window.times.end);
        meets_old_times && !holds_all_again
    }
}
