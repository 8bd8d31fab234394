//! What turns some open findings into others. What people said of an extent stays with it, and with no more.

use std::collections::BTreeMap;

use sealtrail_api::findings::{Course, Explanation};
use sealtrail_verifier::order::Indexes;
use sealtrail_verifier::{Detail, Finding};

use crate::store::findings::StoredFinding;

/// What made the findings be worked out again.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Cause {
    #[default]
    Entries,
    Declaration,
    Withdrawal,
    Scrub,
    Heard,
    Service,
}

impl Cause {
    /// `None` where new entries are the plain cause of it.
    fn of_growth(self) -> Option<&'static str> {
        match self {
            Self::Entries => None,
            Self::Declaration => Some("A declaration of compromise covers the restart record that explained this gap."),
            Self::Withdrawal => Some("A declaration of compromise was withdrawn."),
            Self::Scrub => Some("The scrub read the stored rows again."),
            Self::Heard => Some("The device was heard from."),
            Self::Service => Some("The device's state or its heartbeat was changed."),
        }
    }

    fn of_shrinking(self, detail: Detail) -> &'static str {
        self.of_growth().unwrap_or(match detail {
            Detail::Missing | Detail::PossiblyLost => {
                "Entries arrived later, genuine or not, and stand at indexes that it had or account for them."
            }
            _ => "Entries there arrived later, or were decided again.",
        })
    }
}

#[derive(Default)]
pub struct Plan {
    /// They have no id yet.
    pub open: Vec<StoredFinding>,
    /// Before and after.
    pub change: Vec<(StoredFinding, StoredFinding)>,
    pub resolve: Vec<StoredFinding>,
}

impl Plan {
    /// One that has only grown or shrunk keeps its identity and its history. One whose seal does not hold stands for
    /// nothing, so that what it may hide is opened and announced. `blank` makes a finding that has no past.
    pub fn new(
        old: Vec<StoredFinding>,
        new: Vec<Finding>,
        cause: Cause,
        blank: impl Fn(Finding) -> StoredFinding,
    ) -> Self {
        let key = |finding: &Finding| (finding.first_index, finding.last_index, finding.detail);
        let mut new: BTreeMap<_, _> = new.into_iter().map(|finding| (key(&finding), finding)).collect();
        let mut gone = old;
        gone.retain(|stored| !stored.is_sound || new.remove(&key(&stored.finding)).is_none());

        let mut plan = Self { resolve: gone.clone(), ..Self::default() };
        for finding in new.values() {
            let is_ancestor = |stored: &StoredFinding| stored.is_sound && becomes(&stored.finding, finding);
            let ancestors: Vec<_> = gone.iter().filter(|stored| is_ancestor(stored)).collect();
            if let Some(place) = plan.resolve.iter().position(is_ancestor) {
                let before = plan.resolve.swap_remove(place);
                let after = descend(&before, *finding, &ancestors, cause);
                plan.change.push((before, after));
            } else if let Some(parent) = ancestors.first() {
                let StoredFinding { acknowledged_by, explanation, course, .. } =
                    descend(parent, *finding, &ancestors, cause);
                let course = Course { split_from: Some(parent.id), ..course };
                plan.open.push(StoredFinding { acknowledged_by, explanation, course, ..blank(*finding) });
            } else {
                let course = Course { why: cause.of_growth().map(String::from), ..Course::default() };
                plan.open.push(StoredFinding { course, ..blank(*finding) });
            }
        }
        for stored in &mut plan.resolve {
            let is_joined = new.values().any(|finding| becomes(&stored.finding, finding));
            let why = match stored.is_sound {
                false => "Its row was changed in the database.",
                true if is_joined => "It is now a part of another finding.",
                true => cause.of_shrinking(stored.finding.detail),
            };
            stored.course.why = Some(why.into());
        }
        plan
    }
}

fn becomes(before: &Finding, after: &Finding) -> bool {
    let is_alike = before.detail == after.detail
        || matches!((before.detail, after.detail), (Detail::Tampered { .. }, Detail::Tampered { .. }));
    is_alike && before.overlaps(after)
}

/// What `before` is as `finding`. That is acknowledged, explained or signed only if every part of it was.
fn descend(before: &StoredFinding, finding: Finding, ancestors: &[&StoredFinding], cause: Cause) -> StoredFinding {
    let holds_for_all = |holds: &dyn Fn(&StoredFinding) -> bool| {
        let parts = ancestors.iter().filter(|it| holds(it) && it.finding.detail.is_as_bad_as(&finding.detail));
        parts.map(|it| it.finding.indexes()).collect::<Indexes>().covers(finding.indexes())
    };
    let has_grown = !holds_for_all(&|it| it.id == before.id);
    let is_signed = holds_for_all(&|it| it.explanation.as_ref().is_some_and(|it| it.order.is_some()));
    let explanation = before.explanation.clone().filter(|_| holds_for_all(&|it| it.explanation.is_some()));
    let why = match has_grown {
        true => cause.of_growth().map(String::from),
        false if finding.indexes() == before.finding.indexes() => before.course.why.clone(),
        false => Some(cause.of_shrinking(finding.detail).into()),
    };
    StoredFinding {
        finding,
        acknowledged_by: before.acknowledged_by.clone().filter(|_| holds_for_all(&|it| it.acknowledged_by.is_some())),
        explanation: explanation.map(|it| Explanation { order: it.order.filter(|_| is_signed), ..it }),
        course: Course {
            revision: before.course.revision.saturating_add(has_grown.into()),
            first_extent: before.course.first_extent.or(Some([before.finding.first_index, before.finding.last_index])),
            split_from: before.course.split_from,
            why,
        },
        ..before.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(id: i64, finding: Finding) -> StoredFinding {
        StoredFinding { id, ..StoredFinding::new(Some(1), finding, 0) }
    }

    fn explained(id: i64, finding: Finding) -> StoredFinding {
        let explanation =
            Explanation { person: "auditor".into(), reason: "radio".into(), time: 0, order: None, log_end: None };
        StoredFinding { explanation: Some(explanation), ..stored(id, finding) }
    }

    fn plan(old: Vec<StoredFinding>, new: Vec<Finding>) -> Plan {
        Plan::new(old, new, Cause::Entries, |finding| stored(0, finding))
    }

    fn missing(first: u32, last: u32) -> Finding {
        Finding::new(Detail::Missing, first, last)
    }

    #[test]
    fn a_gap_that_is_split_keeps_its_identity_in_one_part_and_its_past_in_both() {
        let old = vec![stored(1, missing(0, 0)), explained(2, missing(5, 9)), stored(3, missing(20, 20))];
        let plan = plan(old, vec![missing(0, 0), missing(5, 6), missing(8, 9)]);
        let ([(_, kept)], [split]) = (&plan.change[..], &plan.open[..]) else { panic!() };
        assert_eq!([(kept.id, kept.finding), (split.id, split.finding)], [(2, missing(5, 6)), (0, missing(8, 9))]);
        for part in [kept, split] {
            assert_eq!((part.course.first_extent, part.course.revision), (Some([5, 9]), 0));
            assert!(part.explanation.is_some() && part.course.why.is_some());
        }
        assert_eq!((split.course.split_from, plan.resolve.len(), plan.resolve[0].id), (Some(2), 1, 3));
    }

    #[test]
    fn findings_that_join_stay_explained_only_if_every_index_was() {
        let joined = |second, last| {
            let plan = plan(vec![explained(1, missing(5, 6)), second], vec![missing(5, last)]);
            (plan.change[0].1.explanation.is_some(), plan.change[0].1.course.revision)
        };
        assert_eq!(joined(explained(2, missing(7, 9)), 9), (true, 1));
        assert_eq!(joined(stored(2, missing(7, 9)), 9), (false, 1));
        assert_eq!(joined(explained(2, missing(7, 9)), 10), (false, 1));
    }

    #[test]
    fn a_row_that_the_owner_planted_does_not_keep_the_finding_from_opening() {
        let planted = StoredFinding { is_sound: false, ..explained(1, missing(5, 9)) };
        let plan = plan(vec![planted], vec![missing(5, 9)]);
        assert_eq!((plan.open.len(), plan.change.len(), plan.resolve.len()), (1, 0, 1));
        assert!(plan.open[0].explanation.is_none());
    }
}
