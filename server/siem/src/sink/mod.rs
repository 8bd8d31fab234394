//! Sinks push the feed to a SIEM: in order, at least once, and each from a cursor of its own.

mod config;
mod hec;
mod http;
mod syslog;
mod webhook;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use sealtrail_client::backoff::{Backoff, pause};

use config::SinkType;
pub use config::{ConfigError, SinkConfig, validate_all};
use sealtrail_api::event::Event;

const PAGE: usize = 500;
const POLL: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// How long a receiver may stay silent before an attempt fails.
const SILENCE: Duration = Duration::from_secs(30);

/// What a sink needs of the backend. After an error the sink waits, and calls again.
pub trait Feed {
    /// Up to `limit` events whose position is `from` or later, in order. No event may appear later at a position
    /// below one already returned.
    fn read(&mut self, from: u64, limit: usize) -> anyhow::Result<Vec<Event>>;
    /// The last cursor stored under this name, or `None` for a new sink, which starts at position 0.
    fn load_cursor(&mut self, sink: &str) -> anyhow::Result<Option<u64>>;
    /// Records durably that the sink has delivered everything below `next`.
    fn store_cursor(&mut self, sink: &str, next: u64) -> anyhow::Result<()>;

    /// Is told after each attempt why it failed, if it did.
    fn report(&mut self, _sink: &str, _failure: Option<&anyhow::Error>) {}
}

/// A way to one receiver.
trait Transport {
    /// Delivers one or more events from the front of a list that is not empty, and says how many the receiver has
    /// confirmed.
    fn deliver(&mut self, events: &[Event], stop: &AtomicBool) -> anyhow::Result<usize>;
}

/// Attached to an error whose receiver said when to come back.
#[derive(Debug, thiserror::Error)]
#[error("asked to wait {} s", .0.as_secs())]
struct RetryAfter(Duration);

fn open(config: &SinkConfig) -> Result<Box<dyn Transport>, ConfigError> {
    Ok(match config.sink_type {
        SinkType::Syslog => Box::new(syslog::Syslog::new(config)?),
        SinkType::SplunkHec => Box::new(hec::Hec::new(config)?),
        SinkType::Webhook => Box::new(webhook::Webhook::new(config)?),
    })
}

/// Pushes events until `stop` is set. It blocks, so give each sink a thread. Only settings that are wrong at the start
/// end it early; any other failure is logged and retried for ever.
///
/// A call to a silent receiver can outlast `stop` by 30 s. A process may exit without waiting for it: the events
/// in flight are then sent again.
pub fn run_sink(config: &SinkConfig, feed: impl Feed, stop: &AtomicBool) -> Result<(), ConfigError> {
    config.validate()?;
    let mut sink = Sink { config, feed, stop, transport: None, cursor: None, backoff: Backoff::up_to(LONGEST_DELAY) };
    let mut wait = Duration::ZERO;
    let mut failing = false;
    while pause(wait, stop) {
        let outcome = sink.step();
        sink.feed.report(&config.name, outcome.as_ref().err());
        wait = match outcome {
            Ok(read) => {
                if std::mem::take(&mut failing) {
                    tracing::info!(sink = config.name, "delivering again");
                }
                sink.backoff.reset();
                if read < PAGE / 10 { POLL } else { Duration::ZERO }
            }
            Err(error) => {
                let asked = error.downcast_ref::<RetryAfter>().map_or(Duration::ZERO, |asked| asked.0);
                let wait = sink.backoff.delay().max(asked);
                tracing::warn!(sink = config.name, cursor = sink.cursor, "{error:#}; trying again in {wait:.1?}");
                // The next attempt reads the secret and the certificates again, so they can be replaced in place.
                (sink.transport, failing) = (None, true);
                wait
            }
        };
    }
    Ok(())
}

struct Sink<'a, F> {
    config: &'a SinkConfig,
    feed: F,
    stop: &'a AtomicBool,
    transport: Option<Box<dyn Transport>>,
    /// As it is stored.
    cursor: Option<u64>,
    backoff: Backoff,
}

impl<F: Feed> Sink<'_, F> {
    /// Delivers one page, and returns its length.
    fn step(&mut self) -> anyhow::Result<usize> {
        let name = &self.config.name.clone();
        // Each time, since a restore of the database takes the cursor back with the feed.
        let cursor = *self.cursor.insert(self.feed.load_cursor(name).context("cannot load the cursor")?.unwrap_or(0));
        let mut events = self.feed.read(cursor, PAGE).context("cannot read the feed")?;
        let read = events.len();
        let mut end = events.last().map_or(cursor, |last| last.position + 1);
        let is_under_way = self.config.batch.is_some() && self.fix_page(cursor, &mut end)?;
        events.retain(|event| event.position < end);
        events.retain(|event| self.config.wants(event.body.event_type()));

        let mut left = events.as_slice();
        let outcome = self.deliver(&mut left);
        let next = left.first().map_or(end, |event| event.position);
        if next > cursor {
            // A crash before this line sends the page again.
            self.feed.store_cursor(name, next).context("cannot store the cursor")?;
            self.cursor = Some(next);
            self.backoff.reset();
        }
        outcome.map(|()| if is_under_way { PAGE } else { read })
    }

    /// A batch must keep its id, and so its events, however often it is tried. So a page's end is stored before its first
    /// attempt. True if an earlier attempt had fixed it.
    fn fix_page(&mut self, cursor: u64, end: &mut u64) -> anyhow::Result<bool> {
        // No sink's name has a space.
        let name = format!("{} page", self.config.name);
        let fixed = self.feed.load_cursor(&name).context("cannot load the cursor")?.filter(|fixed| *fixed > cursor);
        match fixed {
            Some(fixed) => *end = fixed.min(*end),
            None if *end > cursor => self.feed.store_cursor(&name, *end).context("cannot store the cursor")?,
            None => {}
        }
        Ok(fixed.is_some_and(|_| *end > cursor))
    }

    fn deliver(&mut self, left: &mut &[Event]) -> anyhow::Result<()> {
        let transport = match &mut self.transport {
            Some(transport) => transport,
            None => self.transport.insert(open(self.config)?),
        };
        while !left.is_empty() && !self.stop.load(Ordering::Relaxed) {
            *left = &left[transport.deliver(left, self.stop)?..];
        }
        Ok(())
    }
}
