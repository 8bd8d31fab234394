//! One look at the folders in which a log and its rotations lie.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Trail;
use super::member::Member;
use super::names::{self, Compression};

/// A hint at which file this is. Truncation keeps it, compression changes it, and an inode is soon used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    /// Unix nanoseconds, where the file system keeps them.
    pub born: Option<u64>,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), born: file.created().ok().map(nanoseconds) }
    }
}

/// What changes when a file or a folder is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    /// Unix nanoseconds.
    pub modified: u64,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self { size: file.len(), modified: file.modified().map_or(0, nanoseconds) }
    }
}

pub fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

#[derive(Clone)]
pub struct Listed {
    pub path: PathBuf,
    pub id: FileId,
    pub stamp: Stamp,
    /// It has the name that is followed.
    pub is_live: bool,
    /// Its name says nothing, and it is listed for its inode alone.
    pub is_stranger: bool,
}

impl Listed {
    fn new(path: PathBuf, file: &Metadata, is_live: bool) -> Option<Self> {
        file.is_file().then(|| Self { path, id: FileId::of(file), stamp: Stamp::of(file), is_live, is_stranger: false })
    }

    pub fn is_archive(&self) -> bool {
        Compression::of(&self.path).is_some()
    }
}

pub struct Listing {
    /// Oldest first, and the live file last.
    pub files: Vec<Listed>,
    pub folders: Vec<(PathBuf, Option<Stamp>)>,
}

pub fn folder_stamp(folder: &Path) -> Option<Stamp> {
    fs::metadata(folder).ok().map(|folder| Stamp::of(&folder))
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

impl Trail {
    /// The live file, behind any links, and every file that is a member or is named like a rotation.
    pub(super) fn list(&self) -> io::Result<Listing> {
        let target = unless_absent(fs::canonicalize(&self.path))?.unwrap_or_else(|| self.path.clone());
        let known = self.members.iter().map(|member| &member.path);
        let parents = known.chain([&self.path, &target]).filter_map(|path| path.parent());
        let folders = parents.chain(self.rotated_in.as_deref()).filter_map(|folder| fs::canonicalize(folder).ok());
        let folders: Vec<_> =
            BTreeSet::from_iter(folders).into_iter().map(|folder| (folder.clone(), folder_stamp(&folder))).collect();

        // The live file comes before the folders, so that a rotation in between hides no file.
        let live = unless_absent(fs::metadata(&target))?.and_then(|file| Listed::new(target.clone(), &file, true));
        let shapes = self.learnt_shapes(&target);
        let is_named_as_kin = |path: &Path| {
            names::is_rotation_of(&target, path)
                || names::is_rotation_of(&self.path, path)
                || !shapes.is_empty() && shapes.contains(&names::shape(path))
        };
        let mut files: Vec<Listed> = Vec::new();
        for (folder, _) in &folders {
            for entry in unless_absent(fs::read_dir(folder))?.into_iter().flatten() {
                let entry = entry?;
                let is_kin = is_named_as_kin(Path::new(&entry.file_name()));
                if !is_kin && !self.members.iter().any(|member| member.id.inode == entry.ino()) {
                    continue;
                }
                let listed = unless_absent(entry.metadata())?.and_then(|file| Listed::new(entry.path(), &file, false));
                let listed = listed.filter(|new| !files.iter().chain(&live).any(|other| other.id == new.id));
                files.extend(listed.map(|listed| Listed { is_stranger: !is_kin, ..listed }));
            }
        }
        sort_by_age(&mut files);
        files.extend(live);
        Ok(Listing { files, folders })
    }

    /// A member under a name of a new shape makes other files of that shape rotations too.
    pub(super) fn list_learning_names(&mut self) -> io::Result<Listing> {
        let listing = self.list()?;
        let mut has_learnt = false;
        for file in listing.files.iter().filter(|file| file.is_stranger) {
            // Without a time of birth, the inode may have passed to a file that is none of ours.
            let is_renamed = |it: &&mut Member| it.id == file.id && it.id.born.is_some() && it.path != file.path;
            if let Some(member) = self.members.iter_mut().find(is_renamed) {
                member.path.clone_from(&file.path);
                has_learnt = true;
            }
        }
        if has_learnt { self.list() } else { Ok(listing) }
    }

    fn learnt_shapes(&self, target: &Path) -> Vec<String> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let renamed = self.members.iter().map(|member| &member.path).filter(|path| {
            !names::is_rotation_of(target, path)
                && names::plain_name(path).starts_with(&*stem)
                && ![target, &self.path].iter().any(|live| live.file_name() == path.file_name())
        });
        renamed.map(|path| names::shape(path)).collect()
    }
}

/// Dates in names outrank times, which a late compression changes.
fn sort_by_age(files: &mut [Listed]) {
    if files.iter().all(|file| file.is_stranger || names::is_dated(&file.path)) {
        files.sort_by_cached_key(|file| names::numbers(&file.path));
    } else {
        files.sort_by_cached_key(|file| (file.stamp.modified, Reverse(names::numbers(&file.path))));
    }
}
