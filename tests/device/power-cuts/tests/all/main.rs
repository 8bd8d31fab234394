//! One binary, since each would link the verifier and simavr anew.
mod avr;
mod command;
mod every_cut;
mod fixtures;
mod follow;
mod key_file;
mod outbox;
mod process;
mod store;
