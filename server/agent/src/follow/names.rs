//! What rotation does to a file's name.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    /// Known by its name, so that a file that cannot be read is not passed over in silence.
    Other,
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "gz" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            "xz" => Self::Xz,
            "bz2" => Self::Bzip2,
            "zip" | "lz4" | "lz" | "lzma" | "lzo" | "Z" | "7z" => Self::Other,
            _ => return None,
        })
    }
}

/// The file's name, less the ending of its compression.
pub fn plain_name(path: &Path) -> String {
    let name = if Compression::of(path).is_some() { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether rotation could have made `other` out of `live`. For `app.log`: `app.log.1`, `app.log-20260301`, `app.1.log`
/// and `app-2026-03-01.log`, each also compressed, and `app.log.gz`. `app-1.log` may be another worker's, and is not.
pub fn is_rotation_of(live: &Path, other: &Path) -> bool {
    let (live, name) = (live.file_name().unwrap_or_default().to_string_lossy(), plain_name(other));
    if let Some(suffix) = name.strip_prefix(&*live) {
        return is_counter(suffix) || suffix.is_empty() && Compression::of(other).is_some();
    }
    let Some((stem, extension)) = live.rfind('.').map(|dot| live.split_at(dot)) else { return false };
    let Some(middle) = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension)) else { return false };
    is_counter(middle) && (middle.starts_with('.') || middle.bytes().filter(u8::is_ascii_digit).count() >= 6)
}

/// A separator, and then a number, a date or a time.
fn is_counter(text: &str) -> bool {
    text.strip_prefix(['.', '-', '_']).is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest.chars().all(|c| c.is_ascii_digit() || ".-_:+TZ".contains(c))
    })
}

/// The name with each number blanked. Once a file has been seen to take a name, others of its shape are rotations too.
pub fn shape(path: &Path) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("a valid pattern"));
    NUMBER.replace_all(&plain_name(path), "/").into_owned()
}

/// The numbers in a name, in order.
pub fn numbers(path: &Path) -> Vec<u64> {
    plain_name(path).split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// Whether the name has a date that starts with its year, so that its numbers give its age.
pub fn is_dated(path: &Path) -> bool {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[-._]20[0-9]{2}[-._]?[01][0-9][-._]?[0-3][0-9]").expect("a valid pattern"));
    DATE.is_match(&plain_name(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_that_rotators_give_are_known_and_other_logs_are_not() {
        let is_rotation = |name| is_rotation_of(Path::new("app.log"), Path::new(name));
        for name in [
            "app.log.1",
            "app.log.12.gz",
            "app.log-20260301.zst",
            "app.log.20260301-120000.gz",
            "app.1.log",
            "app-2026-03-01T00-00-00.000.log.gz",
            "app.2026-03-01.0.log.zip",
            "app.log.gz",
        ] {
            assert!(is_rotation(name), "{name}");
        }
        for name in
            ["app.log", "app-1.log", "app-error.log", "app.log.1.tmp", "app.log.lock", "apple.log.1", "app2.log"]
        {
            assert!(!is_rotation(name), "{name}");
        }
    }
}
