//! The real C signer on models of EEPROM and NOR flash, with a power switch, and the real verifier behind it.
pub mod board;
pub mod cells;
pub mod judge;
pub mod story;
