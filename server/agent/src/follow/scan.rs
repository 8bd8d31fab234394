//! Working out what rotation has done since the last look: which file each member is now, and which files are new.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use sealtrail_protocol::content::LossCause;

use super::content::Content;
use super::listing::{FileId, Listed, Stamp};
use super::member::{Member, Progress};
use super::names::plain_name;
use super::position::{Fit, HEAD_BYTES};
use super::{LINGER, SETTLE, Trail};

/// A rotation is several steps. A file is gone only if two looks this far apart miss it.
const MISSING: Duration = Duration::from_millis(300);
/// After a longer time between looks, a truncation could have been missed.
const UNWATCHED: Duration = Duration::from_secs(30);

/// A file that may be half written, or a copy of a member. It is left alone for a while.
#[derive(Clone, Copy)]
pub struct Doubt {
    since: Instant,
    /// The member whose start it was found to be.
    copy_of: Option<FileId>,
    was_watched: bool,
}

pub type Doubts = HashMap<(FileId, Stamp), Doubt>;

pub struct Scan<'t> {
    members: &'t mut Vec<Member>,
    /// The listed files that no member has claimed, oldest first.
    unclaimed: Vec<Listed>,
    earlier_doubts: Doubts,
    doubts: Doubts,
    was_watched: bool,
    now: Instant,
    /// Something is half done, so no file is taken as new yet.
    is_unsettled: bool,
}

impl Trail {
    pub(super) fn match_files(&mut self, files: Vec<Listed>, now: Instant) {
        let mut scan = Scan {
            members: &mut self.members,
            unclaimed: files.clone(),
            earlier_doubts: std::mem::take(&mut self.watch.doubts),
            doubts: Doubts::new(),
            was_watched: self.watch.scanned.is_some_and(|last| now.saturating_duration_since(last) < UNWATCHED),
            now,
            is_unsettled: false,
        };
        scan.find_by_inode();
        scan.leave_out_unfinished(&files);
        scan.find_by_content();
        scan.set_copies_aside();
        scan.find_refilled();
        scan.give_up_on_missing();
        scan.add_new();
        self.watch.is_unsettled = scan.is_unsettled;
        self.watch.doubts = scan.doubts;
    }
}

impl Scan<'_> {
    fn find_by_inode(&mut self) {
        // A truncated member and its successor share an inode, which is the successor's.
        for member in self.members.iter_mut().rev().filter(|member| member.progress != Progress::Gone) {
            let is_same = |file: &Listed| {
                file.id == member.id
                    || member.progress == Progress::Passed && file.stamp == member.stamp && !file.is_live
            };
            let at = self.unclaimed.iter().position(is_same);
            match at {
                Some(at) if still_is(member, &self.unclaimed[at], self.now) => member.is_at(&self.unclaimed.remove(at)),
                None if !member.is_archive() && member.is_intact() => {
                    (member.is_orphan, member.now.is_live) = (true, false);
                }
                None if member.progress == Progress::Open && member.is_intact() => {}
                _ => {
                    member.is_cut |= at.is_some() && member.progress == Progress::Open && !member.is_archive();
                    (member.now.content, member.now.is_live) = (None, false);
                    member.now.missing_since.get_or_insert(self.now);
                }
            }
        }
    }

    /// An empty rotation has nothing to read, and an archive is still being made while its original is there.
    fn leave_out_unfinished(&mut self, files: &[Listed]) {
        let has_original = |archive: &Listed| {
            let name = plain_name(&archive.path);
            files.iter().any(|file| !file.is_live && !file.is_archive() && plain_name(&file.path) == name)
        };
        let is_ready = |file: &Listed| if file.is_archive() { !has_original(file) } else { file.stamp.size > 0 };
        self.unclaimed.retain(|file| file.is_live || !file.is_stranger && is_ready(file));
    }

    /// Looks for each missing member among the unclaimed files. Those of which most is known choose first.
    /// One of which nothing was read fits any file, so among those the oldest takes the oldest.
    fn find_by_content(&mut self) {
        let mut missing: Vec<_> = (0..self.members.len()).filter(|at| is_sought(&self.members[*at])).collect();
        missing.sort_by_key(|at| (Reverse(self.members[*at].position.offset), *at));
        for member in missing {
            let mut shorter = self.unclaimed.iter().position(|file| Some(file.id) == self.members[member].archive);
            let found = (0..self.unclaimed.len()).find(|at| {
                let fit = self.try_file(member, *at);
                shorter = shorter.or((fit == Fit::Shorter).then_some(*at));
                fit == Fit::Whole
            });
            let member = &mut self.members[member];
            let shorter = shorter.filter(|at| (member.is_cut || member.is_orphan) && !self.unclaimed[*at].is_live);
            if let Some(at) = found {
                self.unclaimed.remove(at);
            } else if let Some(at) = shorter.filter(|_| !self.is_unsettled) {
                // We read on after the copy was made, so its writer did not pause, and the last lines may be nowhere.
                let unreported = Some(LossCause::Place);
                let Member { is_current, is_cut, .. } = *member;
                *member = Member { unreported, is_current, is_cut, ..Member::passed_over(&self.unclaimed.remove(at)) };
            }
        }
    }

    fn try_file(&mut self, member: usize, at: usize) -> Fit {
        let (member, file) = (&mut self.members[member], &self.unclaimed[at]);
        // A new live file may well start as the last one did. Only a long or an exact likeness makes it the same.
        let position = member.position;
        let is_telling = position.offset > HEAD_BYTES
            || position.offset > 0 && (file.stamp == member.stamp || position.is_of_version_1());
        if file.is_live && !(is_telling && member.progress == Progress::Open) {
            return Fit::Other;
        }
        member.try_file(file, self.now).unwrap_or_else(|_| {
            self.wait_for(at);
            Fit::Other
        })
    }

    fn doubt(&mut self, at: usize) -> &mut Doubt {
        let key = (self.unclaimed[at].id, self.unclaimed[at].stamp);
        let was_watched = self.earlier_doubts.iter().find(|((id, _), _)| *id == key.0).map(|(_, it)| it.was_watched);
        let new = Doubt { since: self.now, copy_of: None, was_watched: was_watched.unwrap_or(self.was_watched) };
        self.doubts.entry(key).or_insert(self.earlier_doubts.get(&key).copied().unwrap_or(new))
    }

    fn has_settled(&mut self, at: usize) -> bool {
        let since = self.doubt(at).since;
        self.now.saturating_duration_since(since) >= SETTLE
    }

    /// A file that cannot be read may be an archive that is half written.
    fn wait_for(&mut self, at: usize) {
        self.is_unsettled |= !self.has_settled(at);
    }

    /// A file that holds the start of an open member is its copy, made before a truncation or a removal.
    fn set_copies_aside(&mut self) {
        let mut copies = Vec::new();
        for member in 0..self.members.len() {
            while let Some(at) = (0..self.unclaimed.len()).find(|at| self.is_copy(*at, member)) {
                let (has_settled, was_watched) = (self.has_settled(at), self.doubt(at).was_watched);
                let member = &mut self.members[member];
                if !member.now.is_live {
                    // Its archive. If both stay, it is taken for another rotation with the same bytes.
                    if member.is_orphan && is_spent(member, self.now) {
                        *member = Member::passed_over(&self.unclaimed.remove(at));
                    } else if member.is_orphan || !has_settled {
                        member.archive = Some(self.unclaimed.remove(at).id);
                    }
                    break;
                }
                // Either it was only copied, or it was truncated and has since been filled with the same bytes.
                let copy = self.unclaimed.remove(at);
                let unreported = (!was_watched && !is_empty(&copy)).then_some(LossCause::Place);
                copies.extend(has_settled.then(|| Member { unreported, ..Member::passed_over(&copy) }));
            }
        }
        self.insert_before_live(copies);
    }

    fn is_copy(&mut self, at: usize, member: usize) -> bool {
        let (file, member) = (&self.unclaimed[at], &mut self.members[member]);
        let is_likely = member.now.is_live || member.is_orphan || file.is_archive();
        let original = member.now.content.as_mut().filter(|content| content.plain().is_some());
        let Some(original) = original.filter(|_| is_likely && !file.is_live) else { return false };
        let copy_of = Some(member.id);
        // A live file may have been truncated since it was compared.
        let is_known = !member.now.is_live
            && self.earlier_doubts.get(&(file.id, file.stamp)).is_some_and(|doubt| doubt.copy_of == copy_of);
        match if is_known { Ok(true) } else { Content::open(file).and_then(|mut copy| copy.is_start_of(original)) } {
            Ok(true) => {
                self.doubt(at).copy_of = copy_of;
                true
            }
            Ok(false) => false,
            Err(_) => {
                self.wait_for(at);
                false
            }
        }
    }

    /// The live file may have been copied, truncated and filled again so that it starts as before. An empty one always
    /// does. The copy then has what was read, and goes on differently.
    fn find_refilled(&mut self) {
        let Some(live) = self.members.iter().position(|member| member.now.is_live) else { return };
        if !self.is_unsettled
            && let Some(at) = (0..self.unclaimed.len()).find(|at| self.try_file(live, *at) == Fit::Whole)
        {
            self.unclaimed.remove(at);
            self.members[live].is_cut = true;
            // The live file has no member now, and the next look gives it one.
            self.is_unsettled = true;
        }
    }

    fn give_up_on_missing(&mut self) {
        let now = self.now;
        let missing_for = |member: &Member| member.now.missing_since.map(|since| now.saturating_duration_since(since));
        let is_awaited = |member: &Member| member.progress == Progress::Open && missing_for(member).is_some();
        self.is_unsettled |=
            self.members.iter().any(|member| is_awaited(member) && missing_for(member) < Some(MISSING));
        if !self.is_unsettled {
            // A copy that stood for long before the truncation is a member of its own by now.
            let is_copy = |member: &&Member| member.progress == Progress::Finished && missing_for(member).is_none();
            let copies: Vec<_> = self.members.iter().filter(is_copy).map(|member| member.position).collect();
            for member in self.members.iter_mut().filter(|member| is_awaited(member)) {
                let is_in_a_copy = member.is_cut && member.position.offset > 0 && copies.contains(&member.position);
                member.progress = if is_in_a_copy { Progress::Finished } else { Progress::Gone };
            }
        }
        for member in self.members.iter_mut().filter(|member| member.is_orphan && is_spent(member, now)) {
            (member.now.content, member.is_orphan, member.now.missing_since) = (None, false, Some(now));
        }
        // A finished member is remembered for a while, since its archive may still be on its way.
        self.members.retain(|member| {
            matches!(member.progress, Progress::Open | Progress::Gone)
                || member.unreported.is_some()
                || missing_for(member) < Some(LINGER)
        });
    }

    fn add_new(&mut self) {
        if self.is_unsettled {
            return;
        }
        let gone = self.members.iter().filter(|member| member.progress == Progress::Gone);
        let gone_at = gone.map(|member| member.stamp.modified).min();
        let follows_cut = self.members.last().is_some_and(|member| member.is_cut);
        let mut new = Vec::new();
        for file in std::mem::take(&mut self.unclaimed) {
            if !file.is_live && Some(file.stamp.modified) < gone_at {
                self.members.insert(0, Member::passed_over(&file));
                continue;
            }
            let mut member = Member::new(&file);
            (member.may_start_with_hole, member.is_cut) = (follows_cut, follows_cut && !file.is_live);
            if let Err(error) = member.try_file(&file, self.now) {
                member.fail(&error, self.now);
            }
            new.push(member);
        }
        self.insert_before_live(new);
    }

    fn insert_before_live(&mut self, new: Vec<Member>) {
        let at = self.members.iter().position(|member| member.now.is_live).unwrap_or(self.members.len());
        self.members.splice(at..at, new);
    }
}

/// Whether the file with a member's inode is still that member. One that cannot be read keeps its place.
fn still_is(member: &mut Member, file: &Listed, now: Instant) -> bool {
    if member.progress == Progress::Passed {
        return file.stamp == member.stamp;
    }
    if member.now.content.is_some() && (!file.is_archive() || file.stamp == member.stamp) {
        return member.is_intact();
    }
    let is_unchanged = file.stamp == member.stamp;
    let is_hopeless = member.is_reported_unreadable && member.is_archive() && member.now.failure.is_some();
    if is_unchanged && (member.progress == Progress::Finished && (!file.is_live || file.is_archive()) || is_hopeless) {
        return true;
    }
    // An archive that opens may fail again further on, so its time of failure runs until it changes.
    let failure = member.now.failure.take().filter(|_| is_unchanged || !file.is_archive());
    let outcome = member.try_file(file, now);
    if outcome.is_err() || file.is_archive() {
        member.now.failure = failure;
    }
    outcome.map(|fit| fit == Fit::Whole).unwrap_or_else(|error| {
        member.progress = Progress::Open;
        member.stamp = file.stamp;
        member.fail(&error, now);
        true
    })
}

fn is_empty(file: &Listed) -> bool {
    Content::open(file).and_then(|mut content| content.read_at(0, &mut [0])).is_ok_and(|count| count == 0)
}

fn is_sought(member: &Member) -> bool {
    member.now.missing_since.is_some()
        && (member.progress == Progress::Open || member.progress == Progress::Finished && member.position.offset > 0)
}

/// Whether a file with no name has been read to its end, and its writer seems to have let go of it.
fn is_spent(orphan: &Member, now: Instant) -> bool {
    orphan.progress == Progress::Finished && orphan.idle_for(now) >= LINGER
}
