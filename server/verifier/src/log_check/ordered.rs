//! What is gone under an officer's order. Whatever else is gone is missing.

use sealtrail_protocol::Selector;

use super::LogCheck;
use super::open::Open;
use crate::caveat::Caveat;
use crate::finding::{Detail, Finding};
use crate::judge::Decision;
use crate::order::{Action, Explanations, Filed, OrderState, OrderView, Orders, is_protected};

impl LogCheck<'_> {
    /// Call it before the first segment. If an expiry was carried out, the log goes on from what its order says.
    pub fn obey(&mut self, orders: Orders) {
        orders.caveats().for_each(|caveat| self.report.caution(caveat));
        let expired_by = orders.expiry().map(|(filed, expiry)| (filed.id, expiry.count()));
        let counted = |view: OrderView| {
            let expired = expired_by.filter(|(id, _)| *id == view.id).map(|(_, count)| count);
            OrderView { entries: expired.or(view.indexes.as_ref().map(|_| 0)), ..view }
        };
        self.report.orders = orders.views().into_iter().map(counted).collect();

        if let Some((_, expiry)) = orders.expiry() {
            self.continuity = expiry.continuity(*self.registration.record().parameters());
            self.report.expired = expiry.count();
            self.report.findings.extend(&expiry.findings);
            self.report.highest_index = expiry.last.map(|last| last.index);
            self.report.closed = expiry.last.is_some_and(|last| last.is_close);
            expiry.last.iter().for_each(|last| self.pulse.hear(None, last.received, false));
        }
        self.report.explanations = Explanations::of(&orders);
        self.orders = orders;
    }

    /// Finds each erased row its order. One that has none is lost.
    pub(super) fn cover(&self, rows: &mut [Open]) {
        let near = erasures_among(&self.orders, rows);
        let epoch_length = self.registration.record().parameters().epoch_length;

        for open in rows.iter_mut().filter(|open| open.is_erased()) {
            let leaf = open.place.held.or(open.row.leaf);
            // A copy with no leaf may be junk. Any other must be one that the officer audited, and no epoch record.
            let may_go = match leaf {
                None => open.decision != Decision::Verified,
                Some(_) => !open.claim.index.is_multiple_of(epoch_length),
            };
            let order = near.iter().find(|(_, filed)| may_go && filed.erases(open.claim.index, leaf));
            open.order = order.map(|(place, _)| *place);

            // Without x no ComC can be asked again, so once its stored answers are gone the officer's audit speaks for it.
            let is_past_asking =
                open.decision == Decision::Pending && matches!(open.claim.selector, Selector::Hashed(_));
            if is_past_asking && leaf.is_some() && open.order.is_some() {
                open.decision = Decision::Verified;
                open.needs_checkpoint = false;
            }
        }
    }

    /// Marks the erasures that have left a payload which they cover, as a crash does.
    pub(super) fn note_unfinished_erasures(&mut self, rows: &[Open]) {
        let parameters = self.registration.record().parameters();
        let may_go = |open: &&Open| open.entry.is_some_and(|entry| !is_protected(&entry, parameters));
        for (place, filed) in erasures_among(&self.orders, rows) {
            let mut genuine = rows.iter().filter(may_go).filter(|open| open.row.leaf.is_some());
            if genuine.any(|open| filed.erases(open.claim.index, open.row.leaf)) {
                self.report.orders[place].state = OrderState::NotCarriedOut;
            }
        }
    }

    /// Lets go of the awaited leaves that expired. One that came after the officer's audit is missing.
    pub(super) fn pass_expired_leaves(&mut self) {
        let Some((filed, expiry)) = self.orders.expiry().filter(|(_, expiry)| expiry.below > 0) else { return };
        for (number, leaf) in self.held.take_through(expiry.below - 1) {
            if number >= filed.order.audited.size {
                self.report.findings.push(Finding::new(Detail::Missing, leaf.index, leaf.index));
                self.report.explanations.see_loss(leaf.index);
            }
        }
    }

    /// What the expired entries add to a report whose scope reaches them.
    pub(super) fn count_expired(&mut self) {
        let Some((_, expiry)) = self.orders.expiry().filter(|(_, expiry)| *self.scope.start() < expiry.below) else {
            return;
        };
        self.report.dropped = self.report.dropped.saturating_add(expiry.dropped);
        let last = expiry.last.zip(expiry.subtrees.last());
        if last.is_some_and(|(last, placed)| self.taint.declares(last.index, Some(placed.subtree.last_leaf))) {
            self.report.caution(Caveat::ExpiredAfterCompromise);
        }
    }
}

/// Those that list an index in the range of these rows, each with its place among the orders.
fn erasures_among<'o>(orders: &'o Orders, rows: &[Open]) -> Vec<(usize, &'o Filed)> {
    let Some((first, last)) = rows.first().zip(rows.last()) else { return Vec::new() };
    let indexes = first.claim.index..=last.claim.index;
    let is_near = |filed: &Filed| matches!(&filed.order.action, Action::Erase(listed) if listed.touches(&indexes));
    orders.all().iter().enumerate().filter(|(_, filed)| is_near(filed)).collect()
}
