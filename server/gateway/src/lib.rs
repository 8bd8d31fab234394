//! `sealtrail gateway`: links put frames in a spool on disk, and one uploader empties it. `docs/gateway.md` is the
//! manual.
#![forbid(unsafe_code)]

pub mod command;
pub mod datagram;
mod intake;
mod link;
