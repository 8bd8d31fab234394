//! QEMU's micro:bit, for tests and benchmarks. A failure of the rig is a panic.

mod board;
pub mod cost;
mod key;
mod link;
mod make;
mod report;

pub use board::{Board, Flash};
pub use key::{Key, image_args};
pub use link::Link;
pub use make::built;
pub use report::Report;
