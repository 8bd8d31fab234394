//! A collector's place in the feed. A restored database hands positions out again, so a position alone is not enough.

use crate::now;
use crate::store::{Db, Result, events, head};

#[derive(Clone, Copy)]
pub struct Cursor {
    pub position: i64,
    /// The time of the event before it.
    pub after: Option<i64>,
}

impl Cursor {
    pub async fn at(db: &mut Db, position: i64) -> Result<Self> {
        Ok(Self { position, after: events::time_at(db, position - 1).await? })
    }

    /// The position from which its holder has seen nothing. `None` if this feed is not the one that the holder read,
    /// and nothing tells where they part.
    pub async fn resume(self, db: &mut Db) -> Result<Option<i64>> {
        let end = head::read(db).await?.position;
        let is_within = self.position <= end;
        let Some(after) = self.after else { return Ok(is_within.then_some(self.position)) };
        if is_within && Self::at(db, self.position).await?.after == Some(after) {
            return Ok(Some(self.position));
        }
        if after > now() {
            return Ok(None);
        }
        // Whatever was added since the restore is later than all that the holder has seen.
        let first_new = events::first_after(db, after).await?.unwrap_or(end);
        Ok(Some(first_new.min(end).min(self.position)))
    }
}
