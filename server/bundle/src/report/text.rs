//! Times and other people's bytes, as the files of a bundle show them.

use std::fmt::Write;

use chrono::{DateTime, Datelike, Timelike};

/// `2026-03-01T14:30:00.000Z`. A time past the year 9999 is shown as its number of milliseconds.
pub fn push_time(out: &mut Vec<u8>, milliseconds: u64) {
    let time = i64::try_from(milliseconds).ok().and_then(DateTime::from_timestamp_millis);
    let Some(time) = time.map(|time| time.naive_utc()).filter(|time| time.year() <= 9999) else {
        return push_number(out, milliseconds);
    };
    let mut text = *b"0000-00-00T00:00:00.000Z";
    let year = time.year().unsigned_abs();
    let rest = (milliseconds % 1000) as u32;
    let date = [(0, year / 100), (2, year % 100), (5, time.month()), (8, time.day())];
    let clock = [(11, time.hour()), (14, time.minute()), (17, time.second()), (19, rest / 100), (21, rest % 100)];
    for (at, value) in date.into_iter().chain(clock) {
        text[at] += (value / 10) as u8;
        text[at + 1] += (value % 10) as u8;
    }
    out.extend_from_slice(&text);
}

pub fn time(milliseconds: u64) -> String {
    let mut out = Vec::new();
    push_time(&mut out, milliseconds);
    String::from_utf8(out).expect("a time is ASCII")
}

pub fn push_number(out: &mut Vec<u8>, number: u64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Shows controls, characters that reorder text, and bytes that are not UTF-8 as `\n`, `\u{202e}` and `\xff`.
pub fn visible(bytes: &[u8]) -> String {
    let mut out = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\0'..='\x1f' | '\x7f' => _ = write!(out, "{}", (character as u8).escape_ascii()),
                '\u{80}'..='\u{9f}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => {
                    out.extend(character.escape_unicode());
                }
                '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => out.extend(character.escape_unicode()),
                _ => out.push(character),
            }
        }
        _ = write!(out, "{}", chunk.invalid().escape_ascii());
    }
    out
}

pub fn html(text: &str) -> String {
    visible(text.as_bytes()).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `1,234`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `1 entry`, `1,234 entries`.
pub fn entries(number: u64) -> String {
    format!("{} {}", grouped(number), if number == 1 { "entry" } else { "entries" })
}

#[cfg(test)]
mod tests {
    use super::time;

    #[test]
    fn times_are_rfc_3339_as_far_as_it_reaches() {
        assert_eq!(time(0), "1970-01-01T00:00:00.000Z");
        assert_eq!(time(1_709_251_199_907), "2024-02-29T23:59:59.907Z");
        assert_eq!(time((1 << 48) - 1), "281474976710655");
        assert_eq!(time(u64::MAX), u64::MAX.to_string());
    }
}
