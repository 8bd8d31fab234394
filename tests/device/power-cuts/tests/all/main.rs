//! One binary, since each would link the verifier and simavr anew.
mod avr;
mod every_cut;
mod fixtures;
mod key_file;
mod outbox;
mod records;
mod store;
