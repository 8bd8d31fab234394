//! A service's own log. A device, a broker or a file's name chooses some of its words, so all of them are escaped.

use std::fmt::Display;

use sealtrail_client::text::printable;

pub fn info(source: &str, message: impl Display) {
    tracing::info!("{}", printable(format!("{source}: {message}")));
}

pub fn warn(source: &str, message: impl Display) {
    tracing::warn!("{}", printable(format!("{source}: {message}")));
}

/// A fault that is told once, however often it is met, until it changes or clears.
#[derive(Default)]
pub struct Fault(Option<String>);

impl Fault {
    pub fn raise(&mut self, source: &str, message: String) {
        if self.0.as_ref() != Some(&message) {
            warn(source, &message);
            self.0 = Some(message);
        }
    }

    /// Returns whether there was one.
    pub fn clear(&mut self) -> bool {
        self.0.take().is_some()
    }
}
