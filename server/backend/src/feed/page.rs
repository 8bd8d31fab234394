//! A run of the feed's positions. Each was handed out once, so one that no sound row fills has been tampered with.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use sealtrail_api::actions::Deed;
use sealtrail_api::event::{self, Body, Change, Event};
use sealtrail_verifier::Detail;

use crate::store::events::EventRow;

pub struct Page {
    positions: Range<i64>,
    /// In order.
    rows: Vec<EventRow>,
    /// `None` where a position is accounted for, and gives no event.
    filled: BTreeMap<i64, Option<Body>>,
}

impl Page {
    pub fn new(positions: Range<i64>, rows: Vec<EventRow>) -> Self {
        let with_body = |row: &EventRow| Some((row.position, Some(serde_json::from_str(row.body.as_ref()?).ok()?)));
        let filled = rows.iter().filter_map(with_body).collect();
        Self { positions, rows, filled }
    }

    /// Of two rows that claim one position, the sealed one has it.
    pub fn add_verdict(&mut self, position: i64, body: Body, is_sealed: bool) {
        if self.is_for_a_verdict(position) && (is_sealed || !self.filled.contains_key(&position)) {
            self.filled.insert(position, Some(body));
        }
    }

    pub fn has_actions(&self) -> bool {
        self.rows.iter().any(EventRow::is_of_actions)
    }

    pub fn add_action(&mut self, position: i64, action: Deed) {
        if self.row_before(position).is_some_and(|row| row.is_of_actions() && row.covers(position)) {
            self.filled.insert(position, Some(Body::Action(event::Action { action })));
        }
    }

    pub fn pass_over(&mut self, position: i64) {
        self.filled.insert(position, None);
    }

    pub fn is_full(&self) -> bool {
        self.positions.clone().all(|position| self.filled.contains_key(&position))
    }

    /// A run of them that nothing else fills gives one event, at its last position.
    pub fn add_expired(&mut self, positions: impl Iterator<Item = i64>) {
        let open = positions.filter(|position| self.is_for_a_verdict(*position) && !self.filled.contains_key(position));
        for run in Vec::from_iter(BTreeSet::from_iter(open)).chunk_by(|a, b| a + 1 == *b) {
            let (first, last) = (run[0], run[run.len() - 1]);
            (first..last).for_each(|position| self.pass_over(position));
            let expired = event::Expired { first_position: first as u64, last_position: last as u64 };
            self.filled.insert(last, Some(Body::Expired(expired)));
        }
    }

    /// A run of positions that nothing filled gives one finding, at its last position.
    pub fn into_events(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        let mut lost_from = None;
        for position in self.positions.clone() {
            let body = self.filled.remove(&position).unwrap_or_else(|| {
                let first = *lost_from.get_or_insert(position);
                let goes_on = position + 1 < self.positions.end && !self.filled.contains_key(&(position + 1));
                (!goes_on).then(|| loss(first, position))
            });
            if let Some(body) = body {
                lost_from = None;
                events.push(self.event(position, body));
            }
        }
        events
    }

    fn is_for_a_verdict(&self, position: i64) -> bool {
        self.row_before(position).is_some_and(|row| row.body.is_none() && row.covers(position))
    }

    fn row_before(&self, position: i64) -> Option<&EventRow> {
        self.rows[..self.rows.partition_point(|row| row.position <= position)].last()
    }

    /// The time keeps ids distinct even after a database is restored and its positions are used again.
    fn event(&self, position: i64, body: Body) -> Event {
        let time = self.row_before(position).map_or(0, |row| row.time);
        Event { id: format!("{position}-{time:x}"), position: position as u64, time: time as u64, body }
    }
}

/// It is in no table, and so has the id 0.
fn loss(first: i64, last: i64) -> Body {
    let detail = Detail::LedgerMismatch { leaf: None };
    Body::Finding(event::Finding {
        change: Change::Opened,
        finding_id: 0,
        kind: detail.kind().into(),
        device: None,
        first_index: None,
        last_index: None,
        summary: format!("The feed's events at positions {first} to {last} were changed or removed in the database."),
        details: serde_json::json!(detail),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkpoint(size: u64) -> Body {
        Body::Checkpoint(event::Checkpoint { size, root: String::new(), note: String::new() })
    }

    fn verdicts(position: i64, count: i32) -> EventRow {
        EventRow { position, time: 7, count, tampered: 0, body: None }
    }

    fn bodies(page: Page) -> Vec<(u64, Body)> {
        page.into_events().into_iter().map(|event| (event.position, event.body)).collect()
    }

    #[test]
    fn each_run_of_unfilled_positions_is_one_finding() {
        let mut page = Page::new(10..17, vec![verdicts(8, 8)]);
        page.add_verdict(12, checkpoint(1), true);
        page.pass_over(13);
        page.add_verdict(16, checkpoint(2), true);
        assert_eq!(bodies(page), [(11, loss(10, 11)), (12, checkpoint(1)), (16, loss(14, 16))]);
    }

    #[test]
    fn a_planted_row_displaces_no_event() {
        let body = Some(serde_json::json!(checkpoint(9)).to_string());
        let mut page = Page::new(0..3, vec![verdicts(0, 2), EventRow { body, ..verdicts(2, 1) }]);
        page.add_verdict(0, checkpoint(1), false);
        page.add_verdict(0, checkpoint(2), true);
        page.add_verdict(1, checkpoint(3), true);
        page.add_verdict(1, checkpoint(4), false);
        page.add_verdict(2, checkpoint(5), false);
        assert_eq!(bodies(page), [(0, checkpoint(2)), (1, checkpoint(3)), (2, checkpoint(9))]);
    }
}
