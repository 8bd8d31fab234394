//! Since when this backend has been taking uploads without a break, so that its own absence accuses no device.

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

/// A longer time between two ticks, or a larger step of the clock, in milliseconds, is a break.
const TOLERANCE: i64 = 5000;

#[derive(Clone, Copy)]
struct Moment {
    /// Unix milliseconds.
    clock: i64,
    steady: Instant,
}

impl Moment {
    fn now() -> Self {
        Self { clock: crate::now(), steady: Instant::now() }
    }
}

struct Stretch {
    since: i64,
    last_tick: Moment,
}

impl Stretch {
    fn starting(now: Moment) -> Self {
        Self { since: now.clock, last_tick: now }
    }

    fn since(&self, now: Moment) -> i64 {
        let passed = now.steady.duration_since(self.last_tick.steady).as_millis() as i64;
        let last_tick_by_this_clock = now.clock - passed;
        if passed > TOLERANCE {
            now.clock
        } else if (last_tick_by_this_clock - self.last_tick.clock).abs() > TOLERANCE {
            last_tick_by_this_clock
        } else {
            self.since
        }
    }
}

pub struct Listening(Mutex<Stretch>);

impl Default for Listening {
    fn default() -> Self {
        Self(Mutex::new(Stretch::starting(Moment::now())))
    }
}

impl Listening {
    /// Unix milliseconds.
    pub fn since(&self) -> i64 {
        self.stretch().since(Moment::now())
    }

    /// The database has just answered. A job says so every second.
    pub fn tick(&self) {
        let mut stretch = self.stretch();
        let now = Moment::now();
        *stretch = Stretch { since: stretch.since(now), last_tick: now };
    }

    /// Until now, uploads could not be stored.
    pub fn interrupt(&self) {
        *self.stretch() = Stretch::starting(Moment::now());
    }

    fn stretch(&self) -> MutexGuard<'_, Stretch> {
        self.0.lock().expect("no holder panics")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_pause_or_a_step_of_the_clock_is_a_break_and_a_late_tick_is_not() {
        let steady = Instant::now();
        let stretch = Stretch { since: 7, last_tick: Moment { clock: 100_000, steady } };
        let since = |clock, passed| stretch.since(Moment { clock, steady: steady + Duration::from_millis(passed) });
        assert_eq!(since(103_000, 3000), 7);
        assert_eq!(since(160_000, 60_000), 160_000);
        assert_eq!(since(900_000, 1000), 899_000);
        assert_eq!(since(20_000, 1000), 19_000);
    }
}
