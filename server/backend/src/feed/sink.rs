//! The feed for one sink's thread.

use crate::outages::Part;
use std::ops::Range;
use std::sync::Arc;

use sealtrail_api::event::Event;
use sealtrail_api::labels::Selector;
use sealtrail_siem::Feed;

use crate::reach::Reach;
use crate::state::State;
use crate::store::cursors;

pub struct SinkFeed {
    pub state: Arc<State>,
    pub scope: Selector,
    pub runtime: tokio::runtime::Handle,
    /// Positions that were read and gave no event, so that a quiet scope does not read the others' again at every poll.
    pub barren: Range<i64>,
}

impl SinkFeed {
    async fn page(&self, from: i64, limit: usize) -> anyhow::Result<(Vec<Event>, i64)> {
        let reach = Reach::of(&mut *self.state.store.acquire().await?, &self.scope).await?;
        super::read(&self.state, &reach, from, limit as i64).await
    }
}

impl Feed for SinkFeed {
    fn read(&mut self, from: u64, limit: usize) -> anyhow::Result<Vec<Event>> {
        let from = from as i64;
        if self.barren.start != from || self.scope.is_empty() {
            self.barren = from..from;
        }
        // Positions that give no event must not hold the sink up.
        loop {
            match self.runtime.block_on(self.page(self.barren.end, limit))? {
                (events, next) if events.is_empty() && next > self.barren.end => self.barren.end = next,
                (events, _) => return Ok(events),
            }
        }
    }

    fn report(&mut self, sink: &str, failure: Option<&anyhow::Error>) {
        self.state.failures.note(Part::Sink, sink, failure.map(|error| format!("{error:#}")));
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
