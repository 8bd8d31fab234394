//! What `search` and `tail` look for, as people type it.

use anyhow::{Result, ensure};
use sealtrail_api::event::Entry;
use sealtrail_api::fields::{Condition, Conditions};
use sealtrail_api::payload::Payload;
use sealtrail_bundle::unix_milliseconds;
use sealtrail_siem::SEVERITY_NAMES;

use crate::devices::LabelFilter;
use crate::settings::now;

const DAY: u64 = 86_400_000;

#[derive(Debug, Clone, clap::Args)]
pub struct Filter {
    #[command(flatten)]
    pub labels: LabelFilter,
    /// Only entries from this time on: 2h, yesterday, 2026-03-01, "2026-03-01 14:30" in UTC, or 2026-03-01T15:30+01:00
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, now()))]
    pub since: Option<u64>,
    /// Only entries from before this time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, now()))]
    pub until: Option<u64>,
    /// The clock that those times go by: the backend's at receipt, or the device's own
    #[arg(long, value_enum, default_value_t = Clock::Received)]
    pub clock: Clock,
    /// Only entries of this severity or worse, such as warning or 4
    #[arg(long, value_parser = severity)]
    pub severity: Option<u8>,
    /// Only log entries whose source starts so, such as /var/log/nginx/ or journal:ssh
    #[arg(long, value_name = "START")]
    pub source: Option<String>,
    /// Only JSON or CBOR payloads with this field, such as user.name=alice, or error for any value. Repeat it for more
    #[arg(long = "field", value_name = "NAME[=VALUE]")]
    pub fields: Vec<Condition>,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Clock {
    Received,
    Device,
}

impl Filter {
    pub fn check(&self) -> Result<()> {
        let is_empty = self.since.zip(self.until).is_some_and(|(since, until)| since >= until);
        ensure!(!is_empty, "--since must be earlier than --until. A date alone means the start of that day");
        Ok(())
    }

    pub fn narrows_entries(&self) -> bool {
        self.since.or(self.until).is_some()
            || self.severity.is_some()
            || self.source.is_some()
            || !self.fields.is_empty()
    }

    pub fn conditions(&self) -> Option<Conditions> {
        (!self.fields.is_empty()).then(|| Conditions(self.fields.clone()))
    }

    pub fn spans(&self, time: u64) -> bool {
        (self.since.unwrap_or(0)..self.until.unwrap_or(u64::MAX)).contains(&time)
    }

    /// As the backend's search would, but for the labels.
    pub fn takes(&self, entry: &Entry, text: Option<&str>) -> bool {
        let time = if self.clock == Clock::Device { entry.device_time } else { entry.received };
        let has = |text: &str| match &entry.payload {
            Payload::Bytes(bytes) => String::from_utf8_lossy(bytes).to_lowercase().contains(&text.to_lowercase()),
            _ => false,
        };
        let source = entry.reading.source.as_ref().filter(|_| entry.kind == "log");
        self.spans(time)
            && self.severity.is_none_or(|worst| entry.severity <= worst)
            && text.is_none_or(has)
            && self.source.as_ref().is_none_or(|start| source.is_some_and(|source| source.starts_with(start)))
            && self
                .conditions()
                .is_none_or(|wanted| entry.reading.fields.as_ref().is_some_and(|it| wanted.hold_for(it)))
    }
}

/// Unix milliseconds. Days and times with no zone are in UTC, as all that is printed is.
pub fn moment(text: &str, now: u64) -> Result<u64, String> {
    let text = text.trim().to_lowercase();
    match &text[..] {
        "now" => return Ok(now),
        "today" => return Ok(now / DAY * DAY),
        "yesterday" => return Ok((now / DAY).saturating_sub(1) * DAY),
        _ => {}
    }
    if let Ok(age) = humantime::parse_duration(text.trim_end_matches("ago").trim()) {
        return Ok(now.saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX)));
    }

    let text = text.trim_end_matches("utc").trim();
    let has_only_minutes = text.len() >= 16 && text.is_char_boundary(16) && !text[16..].starts_with(':');
    let text = if has_only_minutes { format!("{}:00{}", &text[..16], text[16..].trim()) } else { text.into() };
    unix_milliseconds(&text)
        .or_else(|_| unix_milliseconds(&format!("{text}Z")))
        .map_err(|_| "expected a time such as 2h, yesterday, 2026-03-01 or \"2026-03-01 14:30\"".into())
}

/// By its number, its name in syslog, or a longer or a shorter form of that name.
fn severity(text: &str) -> Result<u8, String> {
    let text = text.trim().to_lowercase();
    let is_named = |name: &&str| text.len() >= 3 && (name.starts_with(&text) || text.starts_with(name));
    let named = SEVERITY_NAMES.iter().position(is_named).map(|place| place as u8);
    named
        .or(text.parse().ok().filter(|number| *number <= 7))
        .ok_or(format!("expected 0 to 7, or {}", SEVERITY_NAMES.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them_and_never_guessed() {
        let at = |text| unix_milliseconds(text).unwrap();
        let now = at("2026-03-02T16:30:00Z");
        for text in [
            "2026-03-01 14:30",
            "2026-03-01T14:30:00",
            "2026-03-01 14:30 UTC",
            "2026-03-01T15:30+01:00",
            "26h",
            "1 day 2 hours ago",
        ] {
            assert_eq!(moment(text, now), Ok(at("2026-03-01T14:30:00Z")), "{text}");
        }
        assert_eq!([moment("Yesterday", now), moment("2026-03-01", now)], [Ok(at("2026-03-01")), Ok(at("2026-03-01"))]);
        for text in ["01/03/2026", "14:30", "2026-02-30", "5", "", "2026-03-01 14:3é"] {
            assert!(moment(text, now).is_err(), "{text}");
        }
    }

    #[test]
    fn a_severity_has_a_number_and_its_usual_names() {
        assert_eq!(
            ["4", "warn", "Warning", "err", "error", "critical"].map(|text| severity(text).unwrap()),
            [4, 4, 4, 3, 3, 2]
        );
        assert!(severity("8").is_err() && severity("e").is_err());
    }
}
