//! Random honest histories, and random combinations of what each hostile party can do to them, through the real binary.
//!
//! Two properties must hold: an honest history is never accused, and status 0 never comes with a log that differs from
//! the truth, outside the threat model's limits. docs/testing.md says how to run it longer, replay it and extend it.

mod auditor;
mod history;
mod liar;
mod moves;
mod oracle;
mod record;
mod trial;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::history::World;
use crate::record::Record;

/// In a run of this many trials, a step or a move that never applied is taken to be broken.
const LONG_RUN: u64 = 3000;

/// A liar with a sound order must pass at times. Otherwise its unsound orders may all fail for some other reason.
const LAWFUL_DESTRUCTION: &str = "limit: an order of the trial";

/// Unix milliseconds.
fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a number, and is {text:?}")))
}

/// Each trial has a stream of its own, so that it can be replayed without those before it.
fn randomness(seed: u64, trial: u64) -> StdRng {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&seed.to_le_bytes());
    bytes[8..16].copy_from_slice(&trial.to_le_bytes());
    StdRng::from_seed(bytes)
}

#[test]
fn no_honest_history_is_accused_and_no_false_log_is_clean() {
    let first_seed = setting("PROPERTY_SEED").unwrap_or(1);
    let histories = setting("PROPERTY_HISTORIES").unwrap_or(1);
    let trials = match setting("PROPERTY_TRIAL") {
        Some(only) => only..=only,
        None => 1..=setting("PROPERTY_TRIALS").unwrap_or(150),
    };

    let mut record = Record::default();
    for seed in first_seed..first_seed + histories {
        record.begin_history(seed);
        let mut world = World::start();
        history::live(&mut world, &mut randomness(seed, 0), &mut record);
        let arena = trial::prepare(&mut world, &mut randomness(seed, u64::MAX));
        // Trial 0 stands for the honest history alone.
        for number in trials.clone().filter(|number| *number > 0) {
            record.begin_trial(number);
            trial::run(&mut world, &arena, randomness(seed, number), &mut record);
        }
        record.end_trials();
        trial::check_that_no_trace_is_left(&world, &mut randomness(seed, u64::MAX - 1), &mut record);
    }

    record.finish();
    record.assert_no_violation();
    if histories * trials.count() as u64 >= LONG_RUN {
        record.assert_all_applied(history::names().chain(moves::names()).chain([LAWFUL_DESTRUCTION]));
    }
}
