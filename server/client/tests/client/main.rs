mod calls;
mod sieve;
#[path = "../support/mod.rs"]
mod support;
