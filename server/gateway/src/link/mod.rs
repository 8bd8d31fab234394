//! The ways in which frames reach the gateway.

mod datagrams;
pub mod mqtt;
mod options;
pub mod serial;
mod stream;
pub mod tcp;
mod tls;
pub mod udp;

use crate::intake::Intake;

pub trait Link: Sync {
    /// Carries frames until the gateway stops, and recovers from every failure of the link.
    fn run(&self, intake: &Intake);

    /// Reads its certificates again, if it has any.
    fn reload(&self) {}
}
