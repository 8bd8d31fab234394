//! What bounds the memory and the time that callers can take. No one token can take all of anything.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota};
use sealtrail_api::tokens::Token;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::problem::{Problem, Result};

const PATIENCE: Duration = Duration::from_secs(2);

pub struct Limits {
    pub rate: DefaultKeyedRateLimiter<i64>,
    /// The bytes of bodies that are being read, or wait.
    pub bodies: Places,
    /// The bytes of bodies that are being stored, which then take several times as much memory.
    pub uploads: Places,
    /// Requests that hold a page of payloads, or wait for a ComC.
    pub heavy_reads: Places,
    pub exports: Places,
    pub compactions: Places,
    pub sign_ins: Places,
}

impl Limits {
    pub fn new(requests_per_second: NonZeroU32) -> Self {
        Self {
            rate: DefaultKeyedRateLimiter::keyed(Quota::per_second(requests_per_second)),
            bodies: Places::new(128 << 20, 32 << 20),
            uploads: Places::new(24 << 20, 8 << 20),
            heavy_reads: Places::new(7, 4),
            exports: Places::new(3, 2),
            compactions: Places::new(1, 1),
            sign_ins: Places::new(8, 8),
        }
    }
}

/// So many in all, and fewer for each token.
pub struct Places {
    all: Arc<Semaphore>,
    each: usize,
    of_tokens: Mutex<HashMap<i64, Arc<Semaphore>>>,
}

/// They are free again when it is dropped.
pub struct Held(Vec<OwnedSemaphorePermit>);

impl Places {
    fn new(all: usize, each: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(all)), each, of_tokens: Mutex::default() }
    }

    pub async fn take(&self, token: &Token, count: usize) -> Result<Held> {
        let mut held = self.reserve(token, count).await?;
        self.fill(&mut held, count).await?;
        Ok(held)
    }

    pub async fn take_without_token(&self) -> Result<Held> {
        Ok(Held(vec![wait(self.all.clone(), 1, "The backend is busy with requests like this one.").await?]))
    }

    /// Takes only from the token's own share, which keeps nobody else waiting.
    pub async fn reserve(&self, token: &Token, count: usize) -> Result<Held> {
        let new = || Arc::new(Semaphore::new(self.each));
        let share = self.of_tokens.lock().expect("no holder panics").entry(token.id).or_insert_with(new).clone();
        Ok(Held(vec![wait(share, count, "This token has too many requests like this one under way.").await?]))
    }

    /// Takes some of what was reserved from the places that all tokens share.
    pub async fn fill(&self, held: &mut Held, count: usize) -> Result<()> {
        let more = wait(self.all.clone(), count, "The backend is busy with requests like this one.").await?;
        match held.0.get_mut(1) {
            Some(filled) => filled.merge(more),
            None => held.0.push(more),
        }
        Ok(())
    }
}

/// Waits briefly. Overload becomes a 429, and not a queue in memory.
async fn wait(places: Arc<Semaphore>, count: usize, why: &str) -> Result<OwnedSemaphorePermit> {
    let taken = timeout(PATIENCE, places.acquire_many_owned(count as u32)).await;
    taken.ok().and_then(|taken| taken.ok()).ok_or_else(|| Problem::too_many(format!("{why} Try again.")))
}
