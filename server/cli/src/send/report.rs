//! What became of the frames.

use std::collections::BTreeMap;
use std::fmt;

use sealtrail_api::frames::{Ingested, RefusedFrames};

use sealtrail_client::text::count;

/// Past this many devices, refusals are counted and not listed.
const MOST_LISTED: usize = 20;

#[derive(Debug, Default)]
pub struct Report {
    pub bytes_read: u64,
    pub whole: u64,
    pub damaged: u64,
    pub accepted: u64,
    pub duplicates: u64,
    /// Those of the duplicates whose indexes have expired.
    pub expired: u64,
    pub refused: u64,
    refusals: BTreeMap<(String, Option<String>), RefusedFrames>,
}

impl Report {
    pub(super) fn add(&mut self, reply: Ingested) {
        self.accepted += reply.accepted;
        self.duplicates += reply.duplicates;
        self.expired += reply.expired.unwrap_or(0);
        self.refused += reply.refused_count();
        for refused in reply.refused {
            let key = (refused.cause.clone(), refused.device.clone());
            if let Some(known) = self.refusals.get_mut(&key) {
                known.frames += refused.frames;
            } else if self.refusals.len() < MOST_LISTED {
                self.refusals.insert(key, refused);
            }
        }
    }

    /// The refused frames are about to be offered again.
    pub(super) fn forget_refusals(&mut self) {
        self.refused = 0;
        self.refusals.clear();
    }

    /// The refusals by cause and device, one a line.
    pub(super) fn explain_refusals(&self) -> String {
        let mut lines = vec![format!("the backend refused {}:", count(self.refused, "frame"))];
        for RefusedFrames { cause, device, frames, detail } in self.refusals.values() {
            let from = device.as_ref().map(|device| format!(" from device {device}")).unwrap_or_default();
            lines.push(format!("  {}: {}{from}. {detail}", cause.replace('_', " "), count(*frames, "frame")));
        }
        let unlisted = self.refused - self.refusals.values().map(|refused| refused.frames).sum::<u64>();
        if unlisted > 0 {
            lines.push(format!("  and {} from other devices", count(unlisted, "frame")));
        }
        lines.join("\n")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sent = count(self.accepted + self.duplicates, "frame");
        write!(
            f,
            "Sent {sent}: {} new, {} already stored.",
            self.accepted,
            self.duplicates.saturating_sub(self.expired)
        )?;
        if self.expired > 0 {
            write!(f, " Not stored, as their indexes have expired: {}.", self.expired)?;
        }
        if self.damaged > 0 {
            write!(f, " Skipped {} (torn, or noise on the link).", count(self.damaged, "damaged frame"))?;
        }
        Ok(())
    }
}
