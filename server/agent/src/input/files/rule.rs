//! How the files of one pattern are read: their encoding, what joins lines, and where a line gives its severity and time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use glob::{MatchOptions, Pattern};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::config::FileConfig;
use crate::input::pen::Heading;
use crate::input::time;
use crate::severity;

pub const AS_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Utf16 {
    Little,
    Big,
}

impl Utf16 {
    pub fn of(encoding: &'static Encoding) -> Option<Self> {
        [Self::Little, Self::Big].into_iter().find(|order| order.encoding() == encoding)
    }

    pub fn encoding(self) -> &'static Encoding {
        if self == Self::Little { UTF_16LE } else { UTF_16BE }
    }

    pub fn unit(self, bytes: [u8; 2]) -> u16 {
        if self == Self::Little { u16::from_le_bytes(bytes) } else { u16::from_be_bytes(bytes) }
    }
}

enum Join {
    Starts(Regex),
    Continues(Regex),
}

pub struct Rule {
    /// Absolute.
    pub glob: Pattern,
    pub rotated_in: Option<PathBuf>,
    /// For a file with no byte order mark.
    pub utf16: Option<Utf16>,
    join: Option<Join>,
    severity: u8,
    severity_pattern: Option<Regex>,
    time_pattern: Option<Regex>,
    time_format: Option<String>,
    zone: TimeZone,
}

impl Rule {
    pub fn new(config: &FileConfig) -> Result<Self> {
        Self::parse(config).with_context(|| format!("the files {:?}", config.path))
    }

    fn parse(config: &FileConfig) -> Result<Self> {
        ensure!(!config.path.is_empty(), "the path is empty");
        let mut path = PathBuf::from(&config.path);
        if path.is_relative() {
            path = Path::new(&Pattern::escape(&std::env::current_dir()?.to_string_lossy())).join(path);
        }
        ensure!(!path.is_dir(), "that is a folder; name its files, as in {}", path.join("*.log").display());
        let join = match (regex(&config.starts, "starts")?, regex(&config.continues, "continues")?) {
            (Some(_), Some(_)) => bail!("give `starts` or `continues`, and not both"),
            (starts, continues) => starts.map(Join::Starts).or(continues.map(Join::Continues)),
        };
        let utf16 = match config.encoding.as_deref().map(|label| Encoding::for_label(label.as_bytes())) {
            None => None,
            Some(Some(known)) if known == UTF_8 || Utf16::of(known).is_some() => Utf16::of(known),
            Some(_) => bail!("`encoding` is utf-16le or utf-16be. Any other file is signed byte for byte"),
        };
        ensure!(config.time_format.is_none() || config.time_pattern.is_some(), "`time_format` needs `time_pattern`");
        if let Some(format) = &config.time_format {
            let sample = Timestamp::UNIX_EPOCH.to_zoned(TimeZone::UTC);
            jiff::fmt::strtime::format(format, &sample).context("`time_format`")?;
        }
        let severity = config.severity.as_deref().map_or(Ok(severity::INFO), |name| severity::parse(name.trim()));
        Ok(Self {
            glob: Pattern::new(&PathBuf::from_iter(path.components()).to_string_lossy())?,
            rotated_in: config.rotated_in.clone(),
            utf16,
            join,
            severity: severity.map_err(|why| anyhow!("`severity`: {why}"))?,
            severity_pattern: regex(&config.severity_pattern, "severity_pattern")?,
            time_pattern: regex(&config.time_pattern, "time_pattern")?,
            time_format: config.time_format.clone(),
            zone: TimeZone::system(),
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.glob.matches_with(&path.to_string_lossy(), AS_A_SHELL)
    }

    pub fn joins_lines(&self) -> bool {
        self.join.is_some()
    }

    /// Whether the line belongs to the one before it.
    pub fn continues(&self, line: &[u8]) -> bool {
        let line = as_matched(line);
        match &self.join {
            Some(Join::Starts(pattern)) => !pattern.is_match(line),
            Some(Join::Continues(pattern)) => pattern.is_match(line),
            None => false,
        }
    }

    pub fn heading(&self, line: &[u8]) -> Heading {
        let line = as_matched(line);
        let named = self.severity_pattern.as_ref().and_then(|pattern| severity::parse(find(pattern, line)?).ok());
        let time = match &self.time_pattern {
            Some(pattern) => find(pattern, line).and_then(|text| self.time(text)),
            None => time::leading(line),
        };
        Heading { severity: named.unwrap_or(self.severity), time }
    }

    fn time(&self, text: &str) -> Option<u64> {
        match &self.time_format {
            Some(format) => time::resolve(BrokenDownTime::parse(format, text).ok()?, &self.zone),
            None => {
                let local = || self.zone.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
                time::milliseconds(text.parse().ok().or_else(local)?)
            }
        }
    }
}

/// Patterns do not see what Windows puts around a line.
fn as_matched(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn regex(pattern: &Option<String>, name: &str) -> Result<Option<Regex>> {
    pattern.as_deref().map(Regex::new).transpose().with_context(|| format!("`{name}`"))
}

/// The first group, or the whole match if there is none.
fn find<'l>(pattern: &Regex, line: &'l [u8]) -> Option<&'l str> {
    let found = pattern.captures(line)?;
    str::from_utf8(found.get(1).or(found.get(0))?.as_bytes()).ok()
}
