//! Syslog's severities, by the names that people and loggers give them.

pub const INFO: u8 = 6;

pub fn parse(text: &str) -> Result<u8, &'static str> {
    Ok(match text.to_ascii_lowercase().as_str() {
        "0" | "emerg" | "emergency" | "panic" => 0,
        "1" | "alert" => 1,
        "2" | "crit" | "critical" | "fatal" => 2,
        "3" | "err" | "error" | "severe" => 3,
        "4" | "warn" | "warning" => 4,
        "5" | "notice" => 5,
        "6" | "info" | "informational" => INFO,
        "7" | "debug" | "trace" => 7,
        _ => return Err("expected 0 to 7, or emergency, alert, critical, error, warning, notice, info or debug"),
    })
}
