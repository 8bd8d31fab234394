//! What systems and programs leave in a folder that somebody has looked at.
//!
//! A file that is passed over could carry a misleading document. So each kind must be named after something that is
//! really there, and be no larger than its maker makes it. Backups such as `report.html~` are documents, not litter.

const FOLDER_SETTINGS: [&str; 5] = [".DS_Store", ".directory", "Thumbs.db", "ehthumbs.db", "desktop.ini"];

/// A file that a program keeps beside another, under that one's name.
struct Companion {
    prefix: &'static str,
    suffixes: &'static [&'static str],
    max_bytes: u64,
}

const COMPANIONS: [Companion; 6] = [
    // macOS's attributes, beside the file or under `__MACOSX`.
    Companion { prefix: "._", suffixes: &[""], max_bytes: 64 << 10 },
    // Windows's download marks, on another file system. WSL spells the colon as U+F03A.
    Companion {
        prefix: "",
        suffixes: &[":Zone.Identifier", "\u{f03a}Zone.Identifier", ":SmartScreen", ":com.dropbox.attrs"],
        max_bytes: 16 << 10,
    },
    // The locks of LibreOffice, Microsoft Office and Emacs.
    Companion { prefix: ".~lock.", suffixes: &["#"], max_bytes: 1 << 10 },
    Companion { prefix: OFFICE_LOCK, suffixes: &[""], max_bytes: OFFICE_LOCK_BYTES },
    Companion { prefix: EMACS_LOCK, suffixes: &[""], max_bytes: 1 << 10 },
    // The swap files of Vim, nano and Kate, which grow with the file.
    Companion { prefix: ".", suffixes: &[".swp", ".swo", ".swn", ".kate-swp"], max_bytes: u64::MAX },
];

const OFFICE_LOCK: &str = "~$";
const OFFICE_LOCK_BYTES: u64 = 512;
/// Where the system has links, this lock is one.
pub const EMACS_LOCK: &str = ".#";

/// `names` are those of all the files and folders that were found, without their paths.
pub fn is_litter(name: &str, size: u64, names: &[&str]) -> bool {
    FOLDER_SETTINGS.iter().any(|settings| settings.eq_ignore_ascii_case(name))
        || COMPANIONS.iter().any(|companion| companion.matches(name, size, names))
        || is_lock_of_word(name, size, names)
}

impl Companion {
    fn matches(&self, name: &str, size: u64, names: &[&str]) -> bool {
        let Some(rest) = name.strip_prefix(self.prefix) else { return false };
        let mut subjects = self.suffixes.iter().filter_map(|suffix| rest.strip_suffix(suffix));
        size <= self.max_bytes && subjects.any(|subject| names.contains(&subject))
    }
}

/// Word writes its prefix over the first one or two letters of a long name.
fn is_lock_of_word(name: &str, size: u64, names: &[&str]) -> bool {
    let Some(rest) = name.strip_prefix(OFFICE_LOCK) else { return false };
    let is_subject =
        |other: &&str| !other.starts_with(OFFICE_LOCK) && [other.get(1..), other.get(2..)].contains(&Some(rest));
    size <= OFFICE_LOCK_BYTES && names.iter().any(is_subject)
}
