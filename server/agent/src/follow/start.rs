//! Where a trail begins: with a file that is new to us, or at a cursor of version 1.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use super::Trail;
use super::listing::{FileId, Listed, Stamp, nanoseconds};
use super::member::Member;
use super::position::{Fit, Position};

/// What the first release's `sign --follow` kept of its place.
pub struct FirstCursor {
    pub inode: u64,
    pub offset: u64,
    pub head_length: u64,
    pub head_crc: u32,
    pub saved: SystemTime,
}

impl Trail {
    fn empty(path: &Path, rotated_in: Option<PathBuf>) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        Ok(Self { path, members: Vec::new(), is_reported_unreadable: false, rotated_in, watch: Default::default() })
    }

    /// Starts at the start of the live file, or of the oldest rotation that is wanted.
    pub fn begin(path: &Path, rotated_in: Option<PathBuf>, is_wanted: impl Fn(&Path) -> bool) -> io::Result<Self> {
        let mut trail = Self::empty(path, rotated_in)?;
        let history = trail.list()?.files.into_iter().filter(|file| !file.is_live && !is_wanted(&file.path));
        trail.members = history.map(|file| Member::passed_over(&file)).collect();
        Ok(trail)
    }

    /// That cursor knows one file. Whatever is older was read before it, or was never wanted.
    pub fn resume_first(path: &Path, cursor: &FirstCursor) -> io::Result<Self> {
        let mut trail = Self::empty(path, None)?;
        let id = FileId { inode: cursor.inode, born: None };
        let stamp = Stamp { size: cursor.offset, modified: nanoseconds(cursor.saved) };
        let mut member =
            Member::new(&Listed { path: trail.path.clone(), id, stamp, is_live: false, is_stranger: false });
        member.position = Position::of_version_1(cursor.offset, cursor.head_length, cursor.head_crc)
            .ok_or_else(|| io::Error::other("its head does not fit its offset"))?;
        member.is_current = true;

        trail.members.push(member);
        let files = trail.list()?.files;
        let member = &mut trail.members[0];

        let by_inode = files.iter().enumerate().filter(|(_, file)| file.id.inode == cursor.inode);
        let by_content = files.iter().enumerate().rev().filter(|_| cursor.head_length > 0);
        let mut candidates = by_inode.chain(by_content);
        let found =
            candidates.find(|(_, file)| member.try_file(file, Instant::now()).is_ok_and(|fit| fit == Fit::Whole));
        let is_history = |(at, file): &(usize, &Listed)| match found {
            _ if file.is_stranger => false,
            Some((found, _)) if cursor.head_length > 0 || *at == found => *at < found,
            _ => !file.is_live && file.stamp.modified <= stamp.modified,
        };
        let history = files.iter().enumerate().filter(is_history).map(|(_, file)| Member::passed_over(file));
        trail.members.splice(..0, history);
        Ok(trail)
    }
}
