//! What an exporter asks for.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime};
use sealtrail_protocol::DeviceId;
use serde::{Deserialize, Serialize};

use crate::bag::{MOST_DEVICES, VERSIONS};

/// Each costs a consistency proof for each device.
const MOST_KEPT_SIZES: usize = 50;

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

    /// No entry can stand there. It is the range of a window in which a device has none.
    pub const NONE: Self = Self { first: u32::MAX, last: u32::MAX };

    pub(crate) fn within(self, first: u32, last: u32) -> Option<Self> {
        Some(Self { first: self.first.max(first), last: self.last.min(last) }).filter(|range| range.first <= range.last)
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
    /// dropped entries, of lost input and of a close are never kept back.
    pub withhold: Vec<IndexRange>,
    /// The other party's checkpoint, as a signed note. The bundle then proves that the ledger extends it.
    pub checkpoint: Option<String>,
    /// Export although a `ledger_mismatch` may concern this device. The bundle then holds that finding.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub despite_mismatch: bool,
    /// The bundle's format: 1, which is the default, or 2. The fields below need 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 2))]
    pub version: Option<u8>,
    /// The ids of more devices for the same case. Times apply to all of them, and no index may be given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>, max_items = 999))]
    pub other_devices: Vec<DeviceId>,
    /// Leave out the units that these devices replaced. They are also left out if any index is given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub without_predecessors: bool,
    /// Export from the first to the last entry that the device's own clock puts at or after this RFC 3339 time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_since: Option<String>,
    /// The same, for entries that it puts before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_until: Option<String>,
    /// Why payloads are kept back, for the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(max_length = 1000))]
    pub withhold_reason: Option<String>,
    /// The ledger's sizes at the heads that the other party kept, so that a part of a log can be held against those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(max_items = 50))]
    pub kept_sizes: Vec<u64>,
}

/// The ranges of a request that makes sense.
pub(crate) struct Bounds {
    pub indexes: IndexRange,
    /// Unix milliseconds.
    pub since: Option<u64>,
    pub until: Option<u64>,
    pub device_since: Option<u64>,
    pub device_until: Option<u64>,
}

impl Bounds {
    pub fn times(&self) -> Option<Range<u64>> {
        window(self.since, self.until)
    }

    pub fn device_times(&self) -> Option<Range<u64>> {
        window(self.device_since, self.device_until)
    }
}

fn window(since: Option<u64>, until: Option<u64>) -> Option<Range<u64>> {
    since.or(until).map(|_| since.unwrap_or(0)..until.unwrap_or(i64::MAX as u64))
}

impl Request {
    /// Refuses what the backend would, before it is asked.
    pub fn validate(&self) -> Result<(), String> {
        self.bounds().map(drop)
    }

    pub fn version(&self) -> u64 {
        self.version.unwrap_or(1).into()
    }

    /// An index means nothing in another unit's log, which would then be disclosed whole.
    pub fn wants_predecessors(&self) -> bool {
        self.version() > 1 && !self.without_predecessors && !self.names_indexes()
    }

    fn names_indexes(&self) -> bool {
        self.first_index.or(self.last_index).is_some() || !self.withhold.is_empty()
    }

    fn check_case(&self) -> Result<(), String> {
        let has_text = [&self.device_since, &self.device_until, &self.withhold_reason].iter().any(|it| it.is_some());
        let needs_2 = has_text || !self.other_devices.is_empty() || !self.kept_sizes.is_empty();
        let why = if !VERSIONS.contains(&self.version()) {
            "a bundle's version is 1 or 2"
        } else if needs_2 && self.version() == 1 {
            "several devices, the device's clock, a reason for withholding and kept heads need version 2"
        } else if self.names_indexes() && !self.other_devices.is_empty() {
            "indexes belong to one device: choose by time, or export each device alone"
        } else if self.other_devices.len() >= MOST_DEVICES {
            "a bundle holds at most 1,000 devices"
        } else if self.kept_sizes.len() > MOST_KEPT_SIZES {
            "a bundle can be cut for kept heads of 50 sizes: export fewer devices, or their whole logs with no kept heads"
        } else if self.withhold_reason.as_ref().is_some_and(|reason| reason.chars().count() > 1000) {
            "the reason for withholding may have 1,000 characters"
        } else {
            return Ok(());
        };
        Err(why.into())
    }

    pub(crate) fn bounds(&self) -> Result<Bounds, String> {
        self.check_case()?;
        let indexes = IndexRange { first: self.first_index.unwrap_or(0), last: self.last_index.unwrap_or(u32::MAX) };
        if let Some(range) = self.withhold.iter().chain([&indexes]).find(|range| range.first > range.last) {
            return Err(format!("the range of indexes from {} to {} runs backwards", range.first, range.last));
        }
        let (since, until) = ends(&self.since, &self.until)?;
        let (device_since, device_until) = ends(&self.device_since, &self.device_until)?;
        Ok(Bounds { indexes, since, until, device_since, device_until })
    }
}

fn ends(since: &Option<String>, until: &Option<String>) -> Result<(Option<u64>, Option<u64>), String> {
    let since = since.as_deref().map(unix_milliseconds).transpose()?;
    let until = until.as_deref().map(unix_milliseconds).transpose()?;
    if since.zip(until).is_some_and(|(since, until)| since >= until) {
        return Err("the range of times is empty: `since` must be earlier than `until`".into());
    }
    Ok((since, until))
}

/// A date alone is its first moment in UTC. A time with no zone is refused, since the two parties may differ on it.
pub fn unix_milliseconds(text: &str) -> Result<u64, String> {
    let date = || NaiveDate::parse_from_str(text.trim(), "%Y-%m-%d").ok().filter(|_| text.trim().len() == 10);
    let time = DateTime::parse_from_rfc3339(text.trim()).ok().map(|time| time.to_utc());
    let time = time.or_else(|| Some(date()?.and_time(NaiveTime::MIN).and_utc()));
    time.map(|time| time.timestamp_millis().try_into().unwrap_or(0)).ok_or_else(|| {
        format!("cannot read the time {text:?}: write 2026-03-01T14:30:00Z, 2026-03-01T15:30:00+01:00 or 2026-03-01")
    })
}
