//! What an exporter asks for.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

/// A run of indexes, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct IndexRange {
    pub first: u32,
    pub last: u32,
}

impl IndexRange {
    pub const ALL: Self = Self { first: 0, last: u32::MAX };

    pub fn contains(&self, index: u32) -> bool {
        self.inclusive().contains(&index)
    }

    pub(crate) fn inclusive(&self) -> RangeInclusive<u32> {
        self.first..=self.last
    }

    pub(crate) fn at(index: u32) -> Self {
        Self { first: index, last: index }
    }
}

/// `7`, or `10-20`.
impl FromStr for IndexRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err("expected an index such as 7, or a rising range such as 10-20"),
        }
    }
}

/// The report uses these words, so they are part of the format.
impl fmt::Display for IndexRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.first, self.last) {
            (0, u32::MAX) => write!(f, "the whole log"),
            (first, last) if first == last => write!(f, "index {first}"),
            (first, u32::MAX) => write!(f, "indexes from {first} on"),
            (first, last) => write!(f, "indexes {first} to {last}"),
        }
    }
}

/// What to export. With no field set, the whole log. Indexes and times together give what lies in both.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(as = ExportRequest))]
pub struct Request {
    /// The first index to export.
    pub first_index: Option<u32>,
    /// The last index to export.
    pub last_index: Option<u32>,
    /// Export what was received at or after this RFC 3339 time. Payloads from outside the window are withheld.
    pub since: Option<String>,
    /// Export what was received before this RFC 3339 time.
    pub until: Option<String>,
    /// Indexes whose payloads are kept back. Each range must hold an entry of the export. Records of an epoch, of
    /// dropped entries and of a close are never kept back.
    pub withhold: Vec<IndexRange>,
    /// The other party's checkpoint, as a signed note. The bundle then proves that the ledger extends it.
    pub checkpoint: Option<String>,
    /// Export although a `ledger_mismatch` may concern this device. The bundle then holds that finding.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub despite_mismatch: bool,
}

/// The ranges of a request that makes sense.
pub(crate) struct Bounds {
    pub indexes: IndexRange,
    /// Unix milliseconds.
    pub since: Option<u64>,
    pub until: Option<u64>,
}

impl Bounds {
    pub fn times(&self) -> Option<Range<u64>> {
        self.since.or(self.until).map(|_| self.since.unwrap_or(0)..self.until.unwrap_or(i64::MAX as u64))
    }
}

impl Request {
    /// Refuses what the backend would, before it is asked.
    pub fn validate(&self) -> Result<(), String> {
        self.bounds().map(drop)
    }

    pub(crate) fn bounds(&self) -> Result<Bounds, String> {
        let indexes = IndexRange { first: self.first_index.unwrap_or(0), last: self.last_index.unwrap_or(u32::MAX) };
        if let Some(range) = self.withhold.iter().chain([&indexes]).find(|range| range.first > range.last) {
            return Err(format!("the range of indexes from {} to {} runs backwards", range.first, range.last));
        }
        let since = self.since.as_deref().map(unix_milliseconds).transpose()?;
        let until = self.until.as_deref().map(unix_milliseconds).transpose()?;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err("the range of times is empty: `since` must be earlier than `until`".into());
        }
        Ok(Bounds { indexes, since, until })
    }
}

/// A date alone is its first moment in UTC. A time with no zone is refused, since the two parties may differ on it.
fn unix_milliseconds(text: &str) -> Result<u64, String> {
    let date = || NaiveDate::parse_from_str(text.trim(), "%Y-%m-%d").ok().filter(|_| text.trim().len() == 10);
    let time = DateTime::parse_from_rfc3339(text.trim()).ok().map(|time| time.to_utc());
    let time = time.or_else(|| Some(date()?.and_time(NaiveTime::MIN).and_utc()));
    time.map(|time| time.timestamp_millis().try_into().unwrap_or(0)).ok_or_else(|| {
        format!("cannot read the time {text:?}: write 2026-03-01T14:30:00Z, 2026-03-01T15:30:00+01:00 or 2026-03-01")
    })
}
