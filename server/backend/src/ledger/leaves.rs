//! Reading the ledger's leaves back from the rows that hold them.

use crate::state::State;
use crate::store::log::Log;
use crate::store::{Db, Result, leaves};

/// The content of each leaf from `first` up to, and without, `end`, or `None` where its row is gone. Nothing here is
/// checked: the reader hashes it, and compares that with a checkpoint.
pub async fn read(state: &State, db: &mut Db, first: i64, end: i64) -> Result<Vec<Option<Vec<u8>>>> {
    let mut contents = vec![None; (end - first).max(0) as usize];
    let rows = Log::on(db).verdicts_with_leaves(first, end).await?;
    let ids = state.devices.ids(db, rows.iter().map(|row| row.key.device)).await?;
    for row in &rows {
        let Some(&id) = ids.get(&row.key.device) else { continue };
        let decided = row.unchecked(id);
        let slot = &mut contents[(decided.leaf.unwrap_or(first) - first) as usize];
        // Of two rows that claim one leaf, the sealed one is right.
        if slot.is_none() || row.open(id, state.seal()).is_some() {
            *slot = Some(decided.entry_leaf().encode().to_vec());
        }
    }
    for row in leaves::between(db, first, end).await? {
        contents[(row.leaf - first) as usize] = Some(row.content);
    }
    Ok(contents)
}
