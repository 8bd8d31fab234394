//! The times that messages give themselves, as Unix milliseconds.

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;

pub fn milliseconds(time: Timestamp) -> Option<u64> {
    time.as_millisecond().try_into().ok()
}

/// The first word, if it is a time in RFC 3339.
pub fn leading(line: &[u8]) -> Option<u64> {
    const LONGEST: usize = 40;
    line.get(10).filter(|byte| **byte == b'T')?;
    let word = line[..line.len().min(LONGEST)].split(u8::is_ascii_whitespace).next()?;
    milliseconds(str::from_utf8(word).ok()?.parse().ok()?)
}

/// A time with no offset is in this zone, and one with no year is in the year that puts it nearest to now.
pub fn resolve(mut time: BrokenDownTime, zone: &TimeZone) -> Option<u64> {
    let exact = |time: &BrokenDownTime| time.to_timestamp().or_else(|_| zone.to_timestamp(time.to_datetime()?)).ok();
    if let Some(exact) = exact(&time) {
        return milliseconds(exact);
    }
    let now = Timestamp::now();
    let this_year = zone.to_datetime(now).year();
    let candidates = (this_year - 1..=this_year + 1).filter_map(|year| {
        time.set_year(Some(year)).ok()?;
        exact(&time)
    });
    milliseconds(candidates.min_by_key(|time| time.as_second().abs_diff(now.as_second()))?)
}
