//! A Cortex-M0 and a Cortex-M4 in QEMU, for tests and benchmarks. A failure of the rig is a panic.

mod board;
pub mod cost;
mod key;
mod link;
mod make;
mod report;

pub use board::{Board, Core, Flash};
pub use key::{Key, image_args};
pub use link::Link;
pub use make::built;
pub use report::Report;
