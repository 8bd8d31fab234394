//! The header of a syslog message, as in RFC 5424, or as `syslog(3)` and rsyslog write it.

use std::sync::LazyLock;

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use regex::bytes::{Captures, Regex};
use sealtrail_protocol::content::source_name;

use crate::input::pen::Heading;
use crate::input::time;

const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];
/// What RFC 3164 gives a message with no priority: user.notice.
const DEFAULT_PRIORITY: usize = 13;

/// A message id or structured data stays in the text, so that nothing is left out.
static MODERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^<(?<priority>[0-9]{1,3})>1 (?<time>[!-~]{1,40}) (?<host>[!-~]{1,64}) (?<tag>[!-~]{1,48}) (?<pid>[!-~]{1,64}) (?:- (?:-(?: |$))?)?";
    Regex::new(pattern).expect("a valid pattern")
});
static TRADITIONAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^<(?<priority>[0-9]{1,3})>
        (?: (?<time> [A-Z][a-z]{2}\x20[\x200-9][0-9]\x20[0-9:]{8} | [0-9]{4}-[0-9]{2}-[0-9]{2}T[!-~]{9,29} )\x20
            (?: (?<host>[[:alnum:]._-]{1,64})\x20 )?
            (?<tag>[[:alnum:]._/@()+-]{1,48}) (?:\[(?<pid>[0-9]{1,20})\])? :\x20?
        )?";
    Regex::new(pattern).expect("a valid pattern")
});

pub struct Message {
    pub source: String,
    pub heading: Heading,
    pub text: Vec<u8>,
}

impl Message {
    /// Whatever is not understood as a header is text.
    pub fn parse(datagram: &[u8], zone: &TimeZone) -> Self {
        let datagram = datagram.strip_suffix(b"\0").unwrap_or(datagram);
        let datagram = datagram.strip_suffix(b"\n").unwrap_or(datagram);
        let header = MODERN.captures(datagram).or_else(|| TRADITIONAL.captures(datagram));
        let priority =
            |header: &Captures| field(header, "priority")?.parse().ok().filter(|it| it / 8 < FACILITIES.len());
        let header = header.filter(|header| priority(header).is_some());
        let priority = header.as_ref().and_then(priority).unwrap_or(DEFAULT_PRIORITY);
        let field = |name| field(header.as_ref()?, name);
        let time = field("time").and_then(|text| {
            time::leading(text.as_bytes())
                .or_else(|| time::resolve(BrokenDownTime::parse("%b %e %T", text).ok()?, zone))
        });
        let pid = field("pid").map(|pid| format!("[{pid}]")).unwrap_or_default();
        let [host, tag] = ["host", "tag"].map(|name| field(name).unwrap_or_default());
        Self {
            source: source_name(&format!("syslog:{}/{host}/{tag}{pid}", FACILITIES[priority / 8])),
            heading: Heading { severity: (priority % 8) as u8, time },
            text: datagram[header.as_ref().map_or(0, |header| header[0].len())..].to_vec(),
        }
    }
}

fn field<'d>(header: &Captures<'d>, name: &str) -> Option<&'d str> {
    str::from_utf8(header.name(name)?.as_bytes()).ok().filter(|value| *value != "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_gives_the_source_and_the_severity_and_all_else_is_text() {
        let cases: [(&[u8], &str, u8, &[u8]); 9] = [
            (b"<38>Mar  1 12:00:00 sshd[7]: accepted: root\n", "syslog:auth//sshd[7]", 6, b"accepted: root"),
            (b"<11>Mar 11 12:00:00 web-1 app: \xff  x", "syslog:user/web-1/app", 3, b"\xff  x"),
            (b"<11>2026-03-01T12:00:00+01:00 web-1 app:x", "syslog:user/web-1/app", 3, b"x"),
            (b"<165>1 2026-03-01T12:00:00Z web-1 app 7 - - {\"a\":1}", "syslog:local4/web-1/app[7]", 5, b"{\"a\":1}"),
            (b"<165>1 - - app - ID47 [a b=\"c\"] text", "syslog:local4//app", 5, b"ID47 [a b=\"c\"] text"),
            (b"<165>1 - - app - - [a b=\"c\"] text", "syslog:local4//app", 5, b"[a b=\"c\"] text"),
            (b"<14>just some words", "syslog:user//", 6, b"just some words"),
            (b"<14>{\"a\":1}", "syslog:user//", 6, b"{\"a\":1}"),
            (b"<999>no priority", "syslog:user//", 5, b"<999>no priority"),
        ];
        for (datagram, source, severity, text) in cases {
            let message = Message::parse(datagram, &TimeZone::UTC);
            assert_eq!((&*message.source, message.heading.severity, &*message.text), (source, severity, text));
        }
    }

    #[test]
    fn a_time_with_no_year_is_the_nearest_in_the_local_zone() {
        let zone = TimeZone::fixed(jiff::tz::offset(5));
        for days in [-100, 0, 1] {
            let time = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + days * 86_400).unwrap();
            let datagram = format!("<14>{} app: x", time.to_zoned(zone.clone()).strftime("%b %e %T"));
            assert_eq!(Message::parse(datagram.as_bytes(), &zone).heading.time, time::milliseconds(time));
        }
    }
}
