//! What a search looks for, and the order of its results.

use std::ops::RangeInclusive;

use regex::bytes::{Regex, RegexBuilder};
use sealtrail_api::fields::{Conditions, Fields};
use sealtrail_protocol::content::Message;
use sealtrail_protocol::entry::Header;

use crate::store::fixed;
use crate::store::log::Key;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredAs {
    Tampered,
    Undecided,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// The backend's, when an entry arrived.
    Received,
    Device,
}

/// A part of a payload, in either case, in every script that has two.
#[derive(Debug, Clone)]
pub struct TextPattern(Regex);

impl TextPattern {
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map(Self)
    }

    pub fn is_in(&self, payload: &[u8]) -> bool {
        self.0.is_match(payload)
    }
}

/// A place in a search's order: a time, a device, an index and a copy. Lower ones come first, in either direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank([u8; 32]);

/// Every range includes both ends.
#[derive(Debug, Clone)]
pub struct Search {
    pub device: Option<i32>,
    /// Only these devices.
    pub among: Option<Vec<i32>>,
    pub indexes: RangeInclusive<u32>,
    pub received: RangeInclusive<i64>,
    pub device_times: RangeInclusive<i64>,
    /// This severity and worse.
    pub severity: u8,
    pub stored_as: Option<StoredAs>,
    pub text: Option<TextPattern>,
    /// How a message's source starts.
    pub source: Option<String>,
    pub fields: Option<Conditions>,
    /// Only the parts of the message that starts at this index.
    pub part_of: Option<u32>,
    /// Without one, and among equal times, the order is by device and index.
    pub sort_by: Option<Clock>,
    pub descending: bool,
    /// Where the page before ended.
    pub after: Option<Rank>,
    pub limit: usize,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            device: None,
            among: None,
            indexes: 0..=u32::MAX,
            received: i64::MIN..=i64::MAX,
            device_times: i64::MIN..=i64::MAX,
            severity: 7,
            stored_as: None,
            text: None,
            source: None,
            fields: None,
            part_of: None,
            sort_by: None,
            descending: false,
            after: None,
            limit: 100,
        }
    }
}

impl Search {
    /// All but the devices and the verdict.
    pub fn matches(&self, header: Header, payload: &[u8], received: i64) -> bool {
        self.indexes.contains(&header.index)
            && header.severity() <= self.severity
            && self.received.contains(&received)
            && self.device_times.contains(&(header.time as i64))
            && self.matches_payload(header, payload)
    }

    fn matches_payload(&self, header: Header, payload: &[u8]) -> bool {
        if self.text.as_ref().is_some_and(|text| !text.is_in(payload)) {
            return false;
        }
        let Some(Message { source, part, text }) = Message::decode(header.kind(), payload) else {
            return self.source.is_none() && self.fields.is_none() && self.part_of.is_none();
        };
        let has_fields = |wanted: &Conditions| matches!(Fields::of(text), Some(Ok(fields)) if wanted.hold_for(&fields));
        self.text.as_ref().is_none_or(|wanted| text.len() == payload.len() || wanted.is_in(text))
            && self.source.as_ref().is_none_or(|start| source.is_some_and(|source| source.starts_with(start)))
            && self.part_of.is_none_or(|first| part.is_some_and(|part| part.first_index == first))
            && self.fields.as_ref().is_none_or(|wanted| part.is_none() && has_fields(wanted))
    }

    pub(super) fn has_no_times(&self) -> bool {
        self.received.is_empty() || self.device_times.is_empty()
    }

    pub(super) fn rank(&self, device_time: i64, received: i64, key: Key) -> Rank {
        let time = self.sort_by.map_or(0, |clock| if clock == Clock::Device { device_time } else { received });
        let time = (time ^ i64::MIN).to_be_bytes();
        let place = [&time[..], &key.device.to_be_bytes(), &key.index.to_be_bytes(), &key.fingerprint].concat();
        Rank(self.directed(fixed(&place)))
    }

    /// The copy that comes first at an index.
    pub(super) fn first_copy(&self) -> [u8; 16] {
        [if self.descending { 0xff } else { 0 }; 16]
    }

    pub(super) fn key(&self, rank: Rank) -> Key {
        let place = self.directed(rank.0);
        Key {
            device: i32::from_be_bytes(fixed(&place[8..12])),
            index: u32::from_be_bytes(fixed(&place[12..16])),
            fingerprint: fixed(&place[16..]),
        }
    }

    pub(super) fn time(&self, rank: Rank) -> i64 {
        i64::from_be_bytes(fixed(&self.directed(rank.0)[..8])) ^ i64::MIN
    }

    /// A rank as a client keeps it. It holds a time only where the search is sorted by one.
    pub fn cursor(&self, rank: Rank) -> String {
        hex::encode(&self.directed(rank.0)[if self.sort_by.is_some() { 0 } else { 8 }..])
    }

    /// `None` if no search with this `sort_by` gives such a cursor.
    pub fn rank_of_cursor(&self, cursor: &str) -> Option<Rank> {
        let no_time = if self.sort_by.is_some() { &[][..] } else { &i64::MIN.to_be_bytes() };
        let place = [no_time, &hex::decode(cursor).ok()?].concat().try_into().ok()?;
        Some(Rank(self.directed(place)))
    }

    fn directed(&self, place: [u8; 32]) -> [u8; 32] {
        if self.descending { place.map(|byte| !byte) } else { place }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_in_either_case_in_every_script_and_is_never_a_pattern() {
        let finds =
            |text, payload: &str| TextPattern::new(text).unwrap().is_in(&[b"\xff", payload.as_bytes()].concat());
        for (text, payload) in [("ошибка", "Ошибка 7"), ("ΣΦΆΛΜΑΣ", "σφάλμας"), ("ÜBER", "über"), ("a.*", "A.*")]
        {
            assert!(finds(text, payload), "{text}");
        }
        assert!(!finds("a.c", "abc"));
        assert!(TextPattern::new(&"Σ".repeat(1000)).is_ok());
    }

    #[test]
    fn a_cursor_leads_back_to_its_rank_and_fits_only_its_own_kind_of_order() {
        let key = Key { device: 3, index: 9, fingerprint: [5; 16] };
        for (sort_by, descending) in [(None, false), (None, true), (Some(Clock::Device), true)] {
            let search = Search { sort_by, descending, ..Search::default() };
            let rank = search.rank(-4, 8, key);
            assert_eq!((search.rank_of_cursor(&search.cursor(rank)), search.key(rank)), (Some(rank), key));
            assert_eq!(rank < search.rank(5, 8, Key { index: 10, ..key }), !descending);
            let other = Search { sort_by: sort_by.xor(Some(Clock::Received)), ..search.clone() };
            assert_eq!(other.rank_of_cursor(&search.cursor(rank)), None);
        }
    }
}
