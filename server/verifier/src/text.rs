//! Other people's text, made safe for a terminal or for one line of a log.

use std::fmt::Write;

/// Whether a character can end a line, drive a terminal, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows unsafe characters, and bytes that are not UTF-8, as escapes: `\n`, `\x1b`, `\u{202e}`, `\xff`.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut out = String::with_capacity(bytes.as_ref().len());
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                _ if !is_unsafe(character) => out.push(character),
                '\0'..='\x7f' => _ = write!(out, "{}", (character as u8).escape_ascii()),
                _ => out.extend(character.escape_unicode()),
            }
        }
        _ = write!(out, "{}", chunk.invalid().escape_ascii());
    }
    out
}

/// "1 frame", "2 frames".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn controls_and_stray_bytes_become_escapes_and_text_stays() {
        assert_eq!(printable(b"a\n\r\t\0\x1b[2J\x7f\xff\xc3"), r"a\n\r\t\x00\x1b[2J\x7f\xff\xc3");
        assert_eq!(printable("\u{9b}\u{202e}\u{2028}"), r"\u{9b}\u{202e}\u{2028}");
        assert_eq!(printable("größe \"温度\" 'C'"), "größe \"温度\" 'C'");
    }
}
