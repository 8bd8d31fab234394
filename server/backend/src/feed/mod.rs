//! Reading the feed. Positions are handed out under the head's lock, so whatever is below the head is there for good.

pub mod actions;
pub mod cursor;
mod entry;
mod page;
mod sink;

use std::ops::Range;
use std::time::{Duration, Instant};

use sealtrail_api::event::{Body, Event, Finding};
use sealtrail_protocol::DeviceId;

use self::page::Page;
pub use self::sink::SinkFeed;
use crate::expired;
use crate::facts::Facts;
use crate::reach::Reach;
use crate::state::State;
use crate::store::log::{Order, Unchecked, check_all};
use crate::store::{self, Db, Result, events, head};

/// How many positions are read at a time in search of one that gives the reader an event, and for how long.
const STRIDE: i64 = 1000;
const LONGEST_SEARCH: Duration = Duration::from_secs(2);

/// Like [`read`], for a collector. It gets actions only if it asks, and an empty page nearly always means the feed's end.
pub async fn collect(
    state: &State,
    reach: &Reach,
    with_actions: bool,
    mut from: i64,
    limit: i64,
) -> anyhow::Result<(Vec<Event>, i64)> {
    let start = Instant::now();
    let mut stride = limit;
    loop {
        let (mut events, next) = read(state, reach, from, stride).await?;
        events.retain(|event| with_actions || !matches!(event.body, Body::Action(_)));
        if let Some(surplus) = events.get(limit as usize).map(|event| event.position as i64) {
            events.truncate(limit as usize);
            return Ok((events, surplus));
        }
        if !events.is_empty() || next == from || start.elapsed() > LONGEST_SEARCH {
            return Ok((events, next));
        }
        from = next;
        stride = limit.max(STRIDE);
    }
}

/// The events of up to `limit` positions from `from` on, and the position to go on from.
async fn read(state: &State, reach: &Reach, from: i64, limit: i64) -> anyhow::Result<(Vec<Event>, i64)> {
    let mut db = state.store.acquire().await?;
    let until = head::read(&mut db).await?.position.min(from.saturating_add(limit));
    if until <= from {
        return Ok((Vec::new(), from));
    }
    let (rows, until) = state.log(&mut db).rows_decided(from..until, None).await?;
    let mut page = stored_page(state, &mut db, from..until).await?;
    add_verdicts(state, &mut db, &mut page, rows).await?;
    if !page.is_full() {
        page.add_expired(expired::among(state, &mut db, Order::Feed, from..until).await?.into_keys());
    }
    let mut events = page.into_events();
    if reach.numbers().is_some() {
        keep_within(state, &mut db, reach, &mut events).await?;
    }
    Ok((events, until))
}

/// Checkpoints, and findings about the ledger as a whole, concern every part of the fleet. Expired events and actions are nobody's.
async fn keep_within(state: &State, db: &mut Db, reach: &Reach, events: &mut Vec<Event>) -> Result<()> {
    let id = |event: &Event| event.body.device()?.id.parse::<DeviceId>().ok();
    let devices = state.devices.by_ids(db, Vec::from_iter(events.iter().filter_map(id))).await?;
    events.retain(|event| match &event.body {
        Body::Checkpoint(_) | Body::Finding(Finding { device: None, .. }) => true,
        _ => id(event).and_then(|id| devices.get(&id)).is_some_and(|device| reach.has(device.number)),
    });
    Ok(())
}

async fn stored_page(state: &State, db: &mut Db, positions: Range<i64>) -> anyhow::Result<Page> {
    let sealed_from = head::sealed_from(db, state.seal()).await?;
    let rows = events::covering(db, state.seal(), sealed_from, positions.start, positions.end).await?;
    let mut page = Page::new(positions.clone(), rows);
    if page.has_actions() {
        let found = store::actions::at(db, state.seal(), positions).await?;
        found.into_iter().for_each(|(position, action)| page.add_action(position, action));
    }
    Ok(page)
}

async fn add_verdicts(state: &State, db: &mut Db, page: &mut Page, rows: Vec<Unchecked>) -> Result<()> {
    let numbers: Vec<_> = rows.iter().map(|row| row.key.device).collect();
    let trusted = state.devices.by_numbers(db, numbers.iter().copied()).await?;
    let devices = state.devices.even_untrusted(db, numbers).await?;
    let facts = Facts::of_all(state, db, &trusted).await?;
    let network = state.network();
    for row in check_all(rows, |number| devices.get(&number).map(|device| &**device), state.seal()) {
        let Some(position) = row.claimed().map(|decided| decided.position) else { continue };
        if let Some(device) = trusted.get(&row.key.device) {
            let body = Body::Entry(entry::body(&network.trust, device, &facts[&device.number], &row));
            page.add_verdict(position, body, row.sealed.is_some());
        } else if row.sealed.is_some() {
            // The trust file no longer lists the device's provisioner.
            page.pass_over(position);
        }
    }
    Ok(())
}
