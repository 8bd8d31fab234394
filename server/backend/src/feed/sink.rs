//! The feed for one sink's thread.

use std::sync::Arc;

use sealtrail_api::event::Event;
use sealtrail_siem::Feed;

use crate::state::State;
use crate::store::cursors;

pub struct SinkFeed {
    pub state: Arc<State>,
    pub runtime: tokio::runtime::Handle,
}

impl Feed for SinkFeed {
    fn read(&mut self, from: u64, limit: usize) -> anyhow::Result<Vec<Event>> {
        let mut from = from as i64;
        // Positions that give no event must not hold the sink up.
        loop {
            match self.runtime.block_on(super::read(&self.state, from, limit as i64))? {
                (events, next) if events.is_empty() && next > from => from = next,
                (events, _) => return Ok(events),
            }
        }
    }

    fn load_cursor(&mut self, sink: &str) -> anyhow::Result<Option<u64>> {
        self.runtime.block_on(async {
            let mut db = self.state.store.acquire().await?;
            Ok(cursors::load(&mut db, self.state.seal(), sink).await?.map(|next| next as u64))
        })
    }

    fn store_cursor(&mut self, sink: &str, next: u64) -> anyhow::Result<()> {
        self.runtime.block_on(async {
            let mut db = self.state.store.acquire().await?;
            Ok(cursors::store(&mut db, self.state.seal(), sink, next as i64).await?)
        })
    }
}
