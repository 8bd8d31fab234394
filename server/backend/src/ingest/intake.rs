//! Committing the uploads that arrived together, each entry once.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use sealtrail_api::tokens::{Role, Token};

use crate::state::State;
use crate::store::bucket::BucketError;
use crate::store::log::{Arrival, Key, Occupants};
use crate::store::queue::{self, Lane, Task};
use crate::store::{Db, Failure, actions};
use crate::together::Server;
use crate::{expired, now};

pub struct Upload {
    pub token: Token,
    pub arrivals: Vec<Arrival>,
    /// What closed segments were found to hold at its indexes, before it took its place in the queue.
    pub closed: Occupants,
}

pub struct Intake {
    state: Arc<State>,
    /// This backend's last turn.
    turn: i64,
    /// For each device, as they were after that turn.
    vacancies: HashMap<i32, Vacancy>,
}

/// Indexes of one device at which nothing stands, so that an entry there needs no looking up.
struct Vacancy {
    /// All above this one.
    highest: i64,
    /// The last hole that an entry left by coming early, or by lying about its index.
    hole: Range<i64>,
}

impl Vacancy {
    fn has(&self, index: u32) -> bool {
        i64::from(index) > self.highest || self.hole.contains(&index.into())
    }

    fn fill(&mut self, index: u32) {
        let index = i64::from(index);
        if self.hole.contains(&index) {
            self.hole.start = index + 1;
        } else if index > self.highest + 1 {
            self.hole = self.highest + 1..index;
        }
        self.highest = self.highest.max(index);
    }
}

/// What became of one upload's entries. The rest were there already.
#[derive(Clone, Copy, Default)]
pub struct Intaken {
    pub accepted: u64,
    pub expired: u64,
}

/// What stands at the uploads' indexes, or stood there before it expired.
struct Known {
    occupants: Occupants,
    cuts: HashMap<i32, u32>,
}

impl Known {
    fn has_expired(&self, key: Key) -> bool {
        self.cuts.get(&key.device).is_some_and(|cut| key.index < *cut)
    }
}

/// A new entry.
struct Admitted<'u> {
    upload: usize,
    arrival: &'u Arrival,
    is_rival: bool,
}

impl Server for Intake {
    type Request = Upload;
    type Answer = Result<Intaken, BucketError>;

    async fn serve(&mut self, mut uploads: Vec<Upload>) -> anyhow::Result<Vec<Self::Answer>> {
        // All arrive now. So they can share packs, and times of arrival follow the order of commits.
        let received = now();
        uploads.iter_mut().flat_map(|upload| &mut upload.arrivals).for_each(|arrival| arrival.arrive_at(received));
        if let Ok(accepted) = self.try_commit(&uploads).await? {
            return Ok(accepted.into_iter().map(Ok).collect());
        }
        // Only the uploads that need the bucket fail with it.
        let mut answers = Vec::new();
        for upload in uploads.chunks(1) {
            answers.push(self.try_commit(upload).await?.map(|accepted| accepted[0]));
        }
        Ok(answers)
    }
}

impl Intake {
    pub fn new(state: Arc<State>) -> Self {
        Self { state, turn: 0, vacancies: HashMap::default() }
    }

    async fn try_commit(&mut self, uploads: &[Upload]) -> anyhow::Result<Result<Vec<Intaken>, BucketError>> {
        let error = match self.commit(uploads).await {
            Ok(accepted) => return Ok(Ok(accepted)),
            Err(error) => error,
        };
        if let Some(error) = Failure::of_bucket(&error) {
            return Ok(Err(error.clone()));
        }
        self.state.listening.interrupt();
        Err(error)
    }

    async fn commit(&mut self, uploads: &[Upload]) -> anyhow::Result<Vec<Intaken>> {
        let state = &*self.state;
        let mut db = state.store.begin_intake().await?;
        // After a failure nobody knows whether the commit went through, so nothing is remembered.
        let mut vacancies = std::mem::take(&mut self.vacancies);
        let last_turn = std::mem::replace(&mut self.turn, getrandom::u64()? as i64);
        if state.log(&mut db).take_turn(self.turn).await? != last_turn {
            vacancies.clear();
        }

        let known = look_up(state, &mut db, uploads, &mut vacancies).await?;
        let admitted = admit(uploads, &known);
        store(state, &mut db, &admitted).await?;
        let mut outcomes = vec![Intaken::default(); uploads.len()];
        admitted.iter().for_each(|new| outcomes[new.upload].accepted += 1);
        for (upload, Intaken { accepted, expired }) in uploads.iter().zip(&mut outcomes) {
            *expired = upload.arrivals.iter().filter(|arrival| known.has_expired(arrival.task.key)).count() as u64;
            if upload.token.role == Role::Admin && *accepted > 0 {
                actions::record(&mut db, state.seal(), &upload.token, "upload", &format!("{accepted} new entries"))
                    .await?;
            }
        }
        db.commit().await?;

        for key in admitted.iter().map(|new| new.arrival.task.key) {
            vacancies.entry(key.device).and_modify(|vacancy| vacancy.fill(key.index));
        }
        self.vacancies = vacancies;
        state.queued.notify_one();
        Ok(outcomes)
    }
}

async fn look_up(
    state: &State,
    db: &mut Db,
    uploads: &[Upload],
    vacancies: &mut HashMap<i32, Vacancy>,
) -> anyhow::Result<Known> {
    let tasks = || uploads.iter().flat_map(|upload| upload.arrivals.iter().map(move |new| (upload, &new.task)));
    let unknown = devices_of(tasks().map(|(_, task)| task).filter(|task| !vacancies.contains_key(&task.key.device)));
    let highest = state.log(db).highest_indexes(&unknown).await?;
    vacancies.extend(highest.into_iter().map(|(device, highest)| (device, Vacancy { highest, hole: 0..0 })));

    let occupied = || tasks().filter(|(_, task)| !vacancies[&task.key.device].has(task.key.index));
    let cuts = expired::sealed_cuts(state, db, &devices_of(occupied().map(|(_, task)| task))).await?;
    let cuts = cuts.into_iter().map(|(device, (cut, _))| (device, cut)).collect();
    let mut known = Known { occupants: Occupants::default(), cuts };

    let mut hot = Vec::new();
    let mut closed = Vec::new();
    for (upload, task) in occupied().filter(|(_, task)| !known.has_expired(task.key)) {
        hot.extend((!upload.closed.has(task)).then_some(task.key));
        closed.extend((!upload.closed.has_any_at(task.key)).then_some(task.key));
    }
    state.log(db).find_hot(&hot, &mut known.occupants).await?;
    state.log(db).find_closed(&closed, &mut known.occupants).await?;
    Ok(known)
}

fn devices_of<'t>(tasks: impl Iterator<Item = &'t Task>) -> Vec<i32> {
    let mut devices: Vec<_> = tasks.map(|task| task.key.device).collect();
    devices.sort_unstable();
    devices.dedup();
    devices
}

/// The new entries, in the order of their keys. One that several uploads hold counts for the first.
fn admit<'u>(uploads: &'u [Upload], known: &Known) -> Vec<Admitted<'u>> {
    let mut admitted = Vec::new();
    for (number, upload) in uploads.iter().enumerate() {
        for arrival in &upload.arrivals {
            let key = arrival.task.key;
            if !known.has_expired(key) && !known.occupants.has(&arrival.task) && !upload.closed.has(&arrival.task) {
                let is_rival = known.occupants.has_any_at(key) || upload.closed.has_any_at(key);
                admitted.push(Admitted { upload: number, arrival, is_rival });
            }
        }
    }
    admitted.sort_by_key(|new| new.arrival.task.key);
    admitted.dedup_by(|next, kept| {
        next.is_rival |= next.arrival.task.key.slot() == kept.arrival.task.key.slot();
        next.arrival.task.key == kept.arrival.task.key
    });
    admitted
}

async fn store(state: &State, db: &mut Db, admitted: &[Admitted<'_>]) -> anyhow::Result<()> {
    let first_comers: Vec<_> = admitted.iter().filter(|new| !new.is_rival).map(|new| new.arrival).collect();
    state.log(db).add_packs(&first_comers).await?;
    let rivals =
        admitted.iter().filter(|new| new.is_rival).map(|new| (new.arrival.task.key.device, &new.arrival.entry));
    state.log(db).add_loose_entries(&Vec::from_iter(rivals)).await?;

    let tasks: Vec<_> = admitted.iter().map(|new| Task { is_rival: new.is_rival, ..new.arrival.task }).collect();
    Ok(queue::push(db, state.seal(), Lane::Fast, 0, &tasks).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_index_that_was_filled_is_vacant_and_the_last_hole_is() {
        let mut vacancy = Vacancy { highest: 2, hole: 0..0 };
        let vacant = |vacancy: &Vacancy| Vec::from_iter((0..14).filter(|index| vacancy.has(*index)));
        [3, 10, 11, 4].into_iter().for_each(|index| vacancy.fill(index));
        assert_eq!(vacant(&vacancy), [5, 6, 7, 8, 9, 12, 13]);
        [7, 5].into_iter().for_each(|index| vacancy.fill(index));
        assert_eq!(vacant(&vacancy), [8, 9, 12, 13]);
    }
}
