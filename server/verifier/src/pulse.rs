//! Whether a device that promised a heartbeat is still alive.

use sealtrail_protocol::entry::{Header, Kind};

use crate::duty::Duty;
use crate::finding::overdue_after;

/// A device's count of its uptime may run slow by one part in this many. Ceramic resonators are within 1 in 200.
const DRIFT: u64 = 50;
const MINUTE: u64 = 60_000;

/// The clocks at the time of a check, in Unix milliseconds.
#[derive(Debug, Clone, Copy)]
pub struct Present {
    /// The backend's, which gave the arrival times.
    pub backend_clock: u64,
    pub own_clock: u64,
    /// Since when the backend says that it has been taking uploads.
    pub listening_since: u64,
}

impl Present {
    /// Both clocks agree, and the backend was never away.
    pub fn at(now: u64) -> Self {
        Self { backend_clock: now, own_clock: now, listening_since: 0 }
    }

    /// Whether a device's heartbeat is overdue through no fault of the backend's.
    pub fn finds_silent(&self, last_heard: u64, heartbeat_seconds: u32) -> bool {
        let Some(allowance) = overdue_after(0, heartbeat_seconds) else { return false };
        let overdue = if last_heard > self.backend_clock.max(self.own_clock).saturating_add(MINUTE) {
            // The clock has been set back since.
            self.listening_since.saturating_add(allowance)
        } else if last_heard < self.listening_since {
            // Gateways wait ever longer between attempts. The upper bound keeps daily restarts from hiding a device.
            let caught_up = self.listening_since.saturating_add(allowance.clamp(MINUTE, 60 * MINUTE));
            caught_up.max(last_heard.saturating_add(allowance))
        } else {
            last_heard.saturating_add(allowance)
        };
        self.backend_clock > overdue
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Alive,
    Silent { last_heard: u64 },
    BackendWasAway,
    Stale { signed_at: u64 },
}

/// Follows a log's verified entries in index order.
#[derive(Default)]
pub(crate) struct Pulse {
    last_heard: u64,
    /// The latest that the last entry can have been signed, as far as the device's clock tells.
    signed_at: u64,
    last_header: Option<Header>,
}

impl Pulse {
    /// `header` is `None` for an entry that is withheld.
    pub fn hear(&mut self, header: Option<Header>, received: u64, is_restart: bool) {
        // Such a time may be the message's own, from long before it was signed. It shows only how late it is at least.
        if let Some(header) = header.filter(|it| it.time_is_unix() && matches!(it.kind(), Kind::Sourced | Kind::Part)) {
            (self.signed_at, self.last_heard) = (self.signed_at.max(header.time.min(received)), received);
            return;
        }
        let elapsed = match (self.last_header, header) {
            (Some(before), Some(now)) if !is_restart => time_between(before, now),
            _ => None,
        };
        let by_uptime = elapsed.map(|elapsed| self.signed_at.saturating_add(elapsed + elapsed / DRIFT));
        let by_calendar = header.filter(Header::time_is_unix).map(|header| header.time);
        self.signed_at = by_uptime.into_iter().chain(by_calendar).fold(received, u64::min);
        self.last_heard = received;
        self.last_header = header;
    }

    /// `promised` is the registration's heartbeat.
    pub fn health(&self, duty: Duty, promised: u32, present: Present) -> Health {
        let Some(from) = duty.awaited_from() else { return Health::Alive };
        let is_overdue = |since: u64, now| {
            overdue_after(since.max(from), duty.heartbeat_seconds(promised)).is_some_and(|overdue| now > overdue)
        };
        if duty.finds_silent(promised, Some(self.last_heard), present) {
            Health::Silent { last_heard: self.last_heard }
        } else if is_overdue(self.last_heard, present.backend_clock) {
            Health::BackendWasAway
        } else if is_overdue(self.signed_at, present.backend_clock.max(present.own_clock)) {
            Health::Stale { signed_at: self.signed_at }
        } else {
            Health::Alive
        }
    }
}

/// `None` if the clock was set or started again in between. A device with no clock writes 0.
fn time_between(before: Header, after: Header) -> Option<u64> {
    let is_same_clock = before.time_is_unix() == after.time_is_unix() && after.time > 0;
    after.time.checked_sub(before.time).filter(|_| is_same_clock)
}
