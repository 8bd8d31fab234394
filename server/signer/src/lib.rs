//! Sealtrail's one signer is written in C. This crate is its safe face: [`Factory`] makes a new device's key file or
//! storage image, [`Signer`] signs with a key file, and [`device::Device`] runs the signer on any other storage.

pub mod datagram;
pub mod device;
pub mod image;
pub mod memory;
pub mod outbox;

mod error;
mod factory;
mod ffi;
mod key_file;
mod life;
mod signer;
mod table;

pub use error::{Error, Status};
pub use factory::Factory;
pub use signer::Signer;

/// The longest payload of one entry, in bytes.
pub const MAX_PAYLOAD: usize = u16::MAX as usize;
