//! Sealtrail's backend: it stores entries, has them verified, keeps the ledger and the feed, and serves the REST API.
//!
//! It holds no secret of any device, and no state of its own: any number of backends share one PostgreSQL.
//!
//! `api` and `jobs` call the services, and those call `store`, which holds all SQL. Among the services, `ledger`,
//! `facts`, `expired` and `findings` lie below `verify`, and the others above it.
#![forbid(unsafe_code)]

mod activity;
mod adoption;
mod api;
mod certificate;
mod chain;
mod comcs;
mod compromises;
pub mod config;
mod damage;
mod diagnosis;
mod expired;
mod export;
mod facts;
mod feed;
mod findings;
mod fleet;
mod heads;
mod health;
mod ingest;
mod inventory;
mod jobs;
pub mod keys;
mod labels;
mod ledger;
mod listening;
mod metrics;
mod orders;
mod outages;
mod prefetch;
mod reach;
mod registry;
mod search;
mod serve;
mod service;
mod sign_in;
mod state;
mod storage;
mod store;
mod strip;
mod together;
mod verify;

pub use api::openapi;
pub use serve::serve;
pub use store::schema;

/// Unix time in milliseconds.
pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}
