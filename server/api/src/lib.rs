//! What the backend and its clients say to each other: the bodies of `/api/v1`, and the events of the feed.
//!
//! An answer must be readable by an older client and from an older backend. So it tolerates unknown fields, a field
//! added after a release is optional, and a word whose set may grow is a `String` that only the schema narrows.
//! A request refuses unknown fields. Doc comments are the text of the OpenAPI document.
#![forbid(unsafe_code)]

pub mod actions;
pub mod checking;
pub mod devices;
pub mod diagnosis;
pub mod entries;
pub mod event;
pub mod fields;
pub mod findings;
pub mod frames;
pub mod heads;
pub mod labels;
pub mod ledger;
pub mod orders;
pub mod payload;
mod problem;
pub mod reading;
pub mod storage;
pub mod tokens;
mod word;

pub use payload::Payload;
pub use problem::Problem;
pub use word::UnknownWord;
