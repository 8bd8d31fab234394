//! Reads and refusals, summed up for the record of actions.
//!
//! The first of a kind by one caller is recorded at once. Those that follow are recorded together, ten minutes later.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};

use sealtrail_api::actions::Deed;
use sealtrail_api::tokens::Token;
use sealtrail_protocol::DeviceId;

use crate::now;
use crate::state::State;
use crate::store::{Db, Result, actions};

const WINDOW_MS: i64 = 600_000;
const MOST_SUBJECTS: usize = 100;
const LONGEST_SUBJECT: usize = 300;

/// What a request was about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Device(DeviceId),
    Other(String),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    token: i64,
    actor: String,
    action: &'static str,
}

#[derive(Default)]
struct Sum {
    first: i64,
    last: i64,
    count: i64,
    subjects: BTreeSet<Subject>,
    has_more: bool,
    due: i64,
}

impl Sum {
    fn add(&mut self, other: Self) {
        self.first = if self.count == 0 { other.first } else { self.first.min(other.first) };
        self.last = self.last.max(other.last);
        self.count += other.count;
        self.has_more |= other.has_more;
        for subject in other.subjects {
            if self.subjects.len() < MOST_SUBJECTS {
                self.subjects.insert(subject);
            } else {
                self.has_more |= !self.subjects.contains(&subject);
            }
        }
    }
}

#[derive(Default)]
pub struct Activity {
    sums: Mutex<HashMap<Kind, Sum>>,
    /// Held while sums are on their way to the database, so that a reader of the record waits for them.
    recording: tokio::sync::Mutex<()>,
}

impl Activity {
    /// Callers with no valid token share one sum, so that they cannot fill the memory or the record.
    pub fn note(&self, caller: Option<&Token>, action: &'static str, subject: Subject) {
        let (token, actor) = caller.map_or((0, "unknown"), |token| (token.id, &token.name));
        let subject = match subject {
            Subject::Other(text) => Subject::Other(text.replace('\0', " ").chars().take(LONGEST_SUBJECT).collect()),
            device => device,
        };
        let one = Sum { first: now(), last: now(), count: 1, subjects: [subject].into(), ..Sum::default() };
        self.sums().entry(Kind { token, actor: actor.into(), action }).or_default().add(one);
    }

    /// Empties those that are due by this time, and starts their next window.
    fn take_due(&self, by: i64) -> Vec<(Kind, Sum)> {
        let now = now();
        let mut sums = self.sums();
        sums.retain(|_, sum| sum.count > 0 || sum.due > now);
        let due = sums.iter_mut().filter(|(_, sum)| sum.count > 0 && (sum.due <= by || sum.due > now + WINDOW_MS));
        due.map(|(kind, sum)| (kind.clone(), std::mem::replace(sum, Sum { due: now + WINDOW_MS, ..Sum::default() })))
            .collect()
    }

    fn sums(&self) -> MutexGuard<'_, HashMap<Kind, Sum>> {
        self.sums.lock().expect("no holder panics")
    }
}

pub async fn record_due(state: &State) -> Result<()> {
    record(state, now()).await
}

/// Before the backend stops, and before somebody reads the record.
pub async fn record_all(state: &State) -> Result<()> {
    record(state, i64::MAX).await
}

async fn record(state: &State, due_by: i64) -> Result<()> {
    let _turn = state.activity.recording.lock().await;
    let mut outcome = Ok(());
    for (kind, sum) in state.activity.take_due(due_by) {
        if outcome.is_ok() {
            outcome = async { store(state, &mut *state.store.acquire().await?, &kind, &sum).await }.await;
        }
        if outcome.is_err() {
            let mut sums = state.activity.sums();
            let kept = sums.entry(kind).or_default();
            kept.add(sum);
            kept.due = 0;
        }
    }
    outcome
}

async fn store(state: &State, db: &mut Db, kind: &Kind, sum: &Sum) -> Result<()> {
    let mut subjects = Vec::new();
    for subject in &sum.subjects {
        subjects.push(match subject {
            Subject::Device(id) => state.devices.by_id(db, *id).await?.map_or(id.to_string(), |it| it.to_string()),
            Subject::Other(text) => text.clone(),
        });
    }
    subjects.extend(sum.has_more.then(|| "and more".into()));
    let deed = Deed {
        time: sum.first,
        token: kind.token,
        actor: kind.actor.clone(),
        action: kind.action.into(),
        detail: subjects.join("; "),
        count: sum.count,
        last: (sum.count > 1).then_some(sum.last),
    };
    actions::insert(db, state.seal(), &deed).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_due_at_once_and_a_flood_after_it_is_one_bounded_item() {
        let activity = Activity::default();
        activity.note(None, "failed sign-in", Subject::Other("first".into()));
        assert_eq!(activity.take_due(now()).len(), 1);
        (0..5000).for_each(|number| activity.note(None, "failed sign-in", Subject::Other(number.to_string())));
        assert!(activity.take_due(now()).is_empty());
        let [(_, sum)] = &activity.take_due(now() + WINDOW_MS)[..] else { panic!() };
        assert_eq!((sum.count, sum.subjects.len(), sum.has_more), (5000, MOST_SUBJECTS, true));
    }
}
