//! How far each sink has delivered the feed.

use super::seal::{Seal, message};
use super::{Db, Result};

/// `None` for a new sink, and for one whose cursor was changed: either starts at the beginning, and so skips nothing.
pub async fn load(db: &mut Db, seal: &Seal, sink: &str) -> Result<Option<i64>> {
    let query = sqlx::query!("SELECT next, seal FROM sink_cursors WHERE sink = $1", sink);
    let Some(row) = query.fetch_optional(&mut *db).await? else { return Ok(None) };
    if !seal.holds(&sealed(sink, row.next), Some(&row.seal)) {
        tracing::error!(sink, "the sink's cursor was changed in the database, so it starts at the feed's beginning");
        store(db, seal, sink, 0).await?;
        return Ok(None);
    }
    Ok(Some(row.next))
}

pub async fn store(db: &mut Db, seal: &Seal, sink: &str, next: i64) -> Result<()> {
    let tag = seal.tag(&sealed(sink, next));
    let query = sqlx::query!(
        "INSERT INTO sink_cursors (sink, next, seal) VALUES ($1, $2, $3)
         ON CONFLICT (sink) DO UPDATE SET next = $2, seal = $3",
        sink,
        next,
        &tag[..],
    );
    query.execute(db).await.map(drop)
}

pub async fn adopt(db: &mut Db, seal: &Seal) -> Result<()> {
    for row in sqlx::query!("SELECT sink, next FROM sink_cursors").fetch_all(&mut *db).await? {
        store(db, seal, &row.sink, row.next).await?;
    }
    Ok(())
}

fn sealed(sink: &str, next: i64) -> Vec<u8> {
    message("cursor", (sink, next))
}
