//! Log files: finding those that the patterns name, and following each.

mod expand;
mod lines;
mod rule;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use sealtrail_protocol::content::source_name;
use sealtrail_spool::log::Fault;
use serde::{Deserialize, Serialize};

use super::pen::Pen;
use crate::config::FileConfig;
use crate::follow::{FileId, Trail, is_rotation_of};
use crate::status::InputStatus;
use expand::Expansion;
use lines::Lines;
pub use rule::Rule;

const DISCOVERY_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Files {
    /// The patterns that have been searched before. A log that turns up later is new, with all its rotations.
    searched: BTreeSet<String>,
    logs: Vec<Log>,
    #[serde(skip)]
    searches: Vec<Search>,
    #[serde(skip)]
    spool: PathBuf,
    #[serde(skip)]
    discovered: Option<Instant>,
}

struct Search {
    rule: Rule,
    /// Why its last expansion was not all that it should be.
    fault: Option<String>,
    told: Fault,
}

#[derive(Serialize, Deserialize)]
struct Log {
    trail: Trail,
    lines: Lines,
    /// `None` while no pattern names it.
    #[serde(skip)]
    search: Option<usize>,
    #[serde(skip)]
    source: String,
}

impl Log {
    fn take_rule(&mut self, searches: &[Search]) {
        self.search = searches.iter().position(|search| search.rule.matches(self.trail.path()));
        self.trail.rotated_in = self.search.and_then(|at| searches[at].rule.rotated_in.clone());
        self.source = source_name(&self.trail.path().to_string_lossy());
    }
}

impl Files {
    pub fn open(&mut self, configs: &[FileConfig], spool: &Path) -> Result<()> {
        let search = |config| Ok(Search { rule: Rule::new(config)?, fault: None, told: Fault::default() });
        self.searches = configs.iter().map(search).collect::<Result<_>>()?;
        self.spool = spool.canonicalize()?;
        self.logs.iter_mut().for_each(|log| log.take_rule(&self.searches));
        Ok(())
    }

    pub fn discover(&mut self, now: Instant) {
        if self.discovered.is_some_and(|last| now.saturating_duration_since(last) < DISCOVERY_PERIOD) {
            return;
        }
        self.discovered = Some(now);
        self.logs.retain(|log| !(log.trail.is_over() && log.lines.is_empty()));
        let expansions: Vec<_> = self.searches.iter().map(|search| Expansion::of(&search.rule.glob)).collect();
        let mut paths: BTreeSet<_> = expansions.iter().flat_map(|found| found.files.iter().cloned()).collect();
        let followed: HashSet<_> = self.active().map(|log| log.trail.path().to_owned()).collect();
        paths.retain(|path| !followed.contains(path));
        let is_rotation = |path: &PathBuf| {
            paths.iter().chain(&followed).any(|live| is_rotation_of(live, path) && live.parent() == path.parent())
        };
        let identify = |path: &Path| path.metadata().ok().map(|file| FileId::of(&file));
        let new: Vec<_> =
            paths.iter().filter(|path| !is_rotation(path)).filter_map(|path| Some((path, identify(path)?))).collect();
        if !new.is_empty() {
            self.look(now);
        }
        let faults: Vec<_> =
            new.into_iter().filter_map(|(path, seen)| Some((path, self.adopt(path, seen, now).err()?))).collect();

        for (search, Expansion { files, fault }) in self.searches.iter_mut().zip(expansions) {
            let unfollowed = faults.iter().find(|(path, _)| files.contains(*path));
            let fault = fault.or(unfollowed.map(|(path, why)| format!("cannot follow {}: {why}", path.display())));
            if fault.is_none() {
                self.searched.insert(search.rule.glob.to_string());
            }
            search.fault = fault.or(files.is_empty().then(|| format!("no file matches {}", search.rule.glob)));
            match &search.fault {
                Some(fault) => search.told.raise("files", fault.clone()),
                None => _ = search.told.clear(),
            }
        }
    }

    /// Follows the file, unless it is the agent's own or is followed already under another name.
    /// `seen` is what the path led to before the logs last looked. They may not know a newer file, so that one waits.
    fn adopt(&mut self, path: &Path, seen: FileId, now: Instant) -> std::io::Result<()> {
        let (Ok(file), Ok(target)) = (path.metadata(), path.canonicalize()) else { return Ok(()) };
        if FileId::of(&file) != seen {
            return Ok(());
        }
        if target.starts_with(&self.spool) || self.active().any(|log| log.trail.holds(&file)) {
            return Ok(());
        }
        let Some(Search { rule, .. }) = self.searches.iter().find(|search| search.rule.matches(path)) else {
            return Err(std::io::Error::other("its pattern is too odd to be matched again"));
        };
        let is_new = self.searched.contains(rule.glob.as_str());
        let is_wanted = |rotation: &Path| {
            let beside_link = path.with_file_name(rotation.file_name().unwrap_or_default());
            is_new || self.searches.iter().any(|search| search.rule.matches(&beside_link))
        };
        let trail = Trail::begin(path, rule.rotated_in.clone(), is_wanted)?;
        let mut log = Log { trail, lines: Lines::default(), search: None, source: String::new() };
        log.take_rule(&self.searches);
        log.trail.look(now);
        self.logs.push(log);
        Ok(())
    }

    fn active(&self) -> impl Iterator<Item = &Log> {
        self.logs.iter().filter(|log| log.search.is_some())
    }

    pub fn look(&mut self, now: Instant) {
        self.logs.iter_mut().filter(|log| log.search.is_some()).for_each(|log| log.trail.look(now));
    }

    pub fn take_change(&mut self) -> bool {
        self.logs.iter_mut().map(|log| log.trail.take_change()).filter(|has_changed| *has_changed).count() > 0
    }

    pub fn count(&self) -> usize {
        self.logs.len()
    }

    pub fn sign_next(&mut self, log: usize, pen: &mut Pen, now: Instant) -> Result<bool> {
        let Log { trail, lines, search, source } = &mut self.logs[log];
        search.map_or(Ok(false), |at| lines.sign_next(trail, &self.searches[at].rule, source, pen, now))
    }

    pub fn status(&self) -> impl Iterator<Item = InputStatus> {
        let logs = self.active().map(|log| InputStatus {
            source: log.source.clone(),
            unread_bytes: log.trail.unread_bytes(),
            behind_seconds: None,
            fault: log.trail.fault().map(Into::into),
        });
        logs.chain(self.searches.iter().filter(|search| search.fault.is_some()).map(|search| InputStatus {
            source: source_name(search.rule.glob.as_str()),
            fault: search.fault.clone(),
            ..InputStatus::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_link_to_a_log_that_is_rotated_during_a_search_is_no_second_log() {
        let (folder, spool) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let [log, rotated, link, pattern] =
            ["app.log", "app.log.1", "current.log", "*.log"].map(|name| folder.path().join(name));
        fs::write(&log, "one\n").unwrap();
        std::os::unix::fs::symlink(&log, &link).unwrap();
        let config = FileConfig { path: pattern.display().to_string(), ..FileConfig::default() };
        let (mut files, now) = (Files::default(), Instant::now());
        files.open(&[config], spool.path()).unwrap();
        files.discover(now);

        let seen = FileId::of(&link.metadata().unwrap());
        fs::rename(&log, rotated).unwrap();
        fs::write(&log, "two\n").unwrap();
        files.adopt(&link, seen, now).unwrap();
        assert_eq!(files.count(), 1);
    }
}
