//! Runs the real `sealtrail up` in a folder, and drives it as a user, a database owner or a breached ComC would.
//!
//! It uses the `sealtrail` binary of its own cargo profile, which must have been built, or `SEALTRAIL_BIN`.
//! Whatever goes wrong panics, with the cause.

mod backups;
mod bucket;
mod comcs;
mod devices;
mod folder;
mod frames;
mod process;
mod psql;
mod stack;
mod witnesses;

pub use bucket::Bucket;
pub use frames::{alter, entries_of};
pub use process::{Ran, Running, binary, repository, run, signal, wait_for};
pub use psql::{Psql, as_postgres, folder_for_postgres};
pub use rogue_comc::Lie;
pub use sealtrail_host::port::HeldPort;
pub use stack::{Audit, LOOSEN, Stack};
