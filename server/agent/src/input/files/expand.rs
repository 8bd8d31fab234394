//! The files that a pattern names. The glob crate's own walk would pass over names that are not UTF-8.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::rule::AS_A_SHELL;

#[derive(Default)]
pub struct Expansion {
    pub files: BTreeSet<PathBuf>,
    /// The first place that could not be looked into.
    pub fault: Option<String>,
}

impl Expansion {
    pub fn of(glob: &Pattern) -> Self {
        let mut expansion = Self::default();
        expansion.walk(Path::new(""), &Vec::from_iter(Path::new(glob.as_str())));
        expansion
    }

    fn walk(&mut self, path: &Path, rest: &[&OsStr]) {
        match self.descend(path, rest) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                self.fault.get_or_insert_with(|| format!("cannot look at {}: {error}", path.display()));
            }
            _ => {}
        }
    }

    fn descend(&mut self, path: &Path, rest: &[&OsStr]) -> io::Result<()> {
        let Some((part, after)) = rest.split_first() else {
            self.files.extend(path.metadata()?.is_file().then(|| path.to_owned()));
            return Ok(());
        };
        let text = part.to_string_lossy();
        if !text.contains(['*', '?', '[']) {
            self.walk(&path.join(part), after);
            return Ok(());
        }
        let is_any_depth = text == "**";
        let pattern = Pattern::new(if is_any_depth { "*" } else { &text }).map_err(io::Error::other)?;
        if is_any_depth {
            self.walk(path, after);
        }
        for entry in path.read_dir()? {
            let entry = entry?;
            if !pattern.matches_with(&entry.file_name().to_string_lossy(), AS_A_SHELL) {
                continue;
            }
            // A link to a folder is not followed at any depth, since it may lead in a circle.
            if is_any_depth && entry.file_type()?.is_dir() {
                self.walk(&entry.path(), rest);
            } else if !is_any_depth || after.is_empty() {
                self.walk(&entry.path(), after);
            }
        }
        Ok(())
    }
}
