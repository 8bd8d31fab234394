//! The witnesses of a trust file, and how many of them it takes.

use sealtrail_protocol::registration::{PublicKey, check_name};
use serde::{Deserialize, Serialize};

use super::{Trust, TrustedKey};
use crate::ledger::Checkpoint;
use crate::ledger::note::NoteKey;
use crate::standing::{LastCheckpoint, Standing};

const DEFAULT_MAX_HEAD_AGE_SECONDS: u32 = 3600;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustedWitness {
    pub name: String,
    pub key: PublicKey,
    /// The operator runs it, so its word holds against accidents and the database's owner, and not against them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub operators_own: bool,
    /// This and the next two fields are as in [`TrustedKey`](super::TrustedKey).
    #[serde(default)]
    pub retired: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired_after: Option<LastCheckpoint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoked: bool,
}

impl TrustedWitness {
    pub fn new(name: String, key: PublicKey, operators_own: bool) -> Self {
        Self { name, key, operators_own, retired: false, retired_after: None, revoked: false }
    }

    pub fn standing(&self) -> Standing<'_> {
        Standing::of(self.retired, self.retired_after.as_ref(), self.revoked)
    }

    /// One that was retired with no checkpoint counts for nothing.
    pub fn counts_at(&self, checkpoint: &Checkpoint) -> bool {
        self.standing() != Standing::Retired && self.standing().reaches(checkpoint)
    }
}

impl Trust {
    /// How many witnesses must agree: by default, more than half of those in service.
    pub fn quorum(&self) -> usize {
        self.witness_quorum.map_or(self.witnesses_in_service() / 2 + 1, |quorum| quorum.get().into())
    }

    pub fn witnesses_in_service(&self) -> usize {
        self.witnesses.iter().filter(|witness| !witness.retired).count()
    }

    /// How old a quorum's date may be, in milliseconds.
    pub fn max_head_age(&self) -> u64 {
        1000 * u64::from(self.max_head_age_seconds.map_or(DEFAULT_MAX_HEAD_AGE_SECONDS, Into::into))
    }

    pub(crate) fn lists_origin(&self, origin: &str) -> bool {
        self.ledger_keys.iter().filter_map(|trusted| NoteKey::parse(&trusted.key)).any(|key| key.name() == origin)
    }

    /// The first ledger that it lists, if this is another. Without witnesses and officers, two may just be two fleets.
    pub fn origin_before(&self, origin: &str) -> Option<String> {
        let knows_restores = !self.witnesses.is_empty() || !self.officers.is_empty();
        let first = NoteKey::parse(&self.ledger_keys.first()?.key)?;
        (knows_restores && first.name() != origin).then(|| first.name().into())
    }

    /// Whether the file lists the one ledger before the other, as a restore leaves it.
    pub fn is_earlier_ledger(&self, origin: &str, other: &str) -> bool {
        let place = |origin| {
            self.ledger_keys
                .iter()
                .position(|trusted| NoteKey::parse(&trusted.key).is_some_and(|key| key.name() == origin))
        };
        place(origin).zip(place(other)).is_some_and(|(one, other)| one < other)
    }

    /// Whether a key is retired with no checkpoint. That of a ledger which a restore has ended does not count.
    pub fn has_unbounded_key(&self) -> bool {
        let origin = |trusted: &TrustedKey<String>| NoteKey::parse(&trusted.key).map(|key| key.name().to_owned());
        let going_on = Vec::from_iter(self.ledger_keys.iter().filter(|trusted| !trusted.retired).map(origin));
        let mut present = self.clone();
        present.ledger_keys.retain(|trusted| going_on.is_empty() || going_on.contains(&origin(trusted)));
        present.standings().any(|(_, standing)| standing == Standing::Retired)
    }

    pub(super) fn validate_witnesses(&self) -> Result<(), String> {
        let ledger_keys: Vec<_> = self.ledger_keys.iter().filter_map(|trusted| NoteKey::parse(&trusted.key)).collect();
        for (position, TrustedWitness { name, key, .. }) in self.witnesses.iter().enumerate() {
            if check_name(name).is_err() {
                return Err(format!("a witness cannot be named {name:?}: give it 1 to 128 bytes of visible text"));
            }
            if self.witnesses[..position].iter().any(|other| other.key == *key || other.name == *name) {
                return Err(format!("another witness has the name or the key of the witness {name:?}"));
            }
            if ledger_keys.iter().any(|ledger| ledger.public() == key.0) {
                return Err(format!("the witness {name:?} has a ledger key"));
            }
        }
        match self.witness_quorum.filter(|quorum| usize::from(quorum.get()) > self.witnesses.len()) {
            Some(quorum) => Err(format!("its quorum is {quorum}, and it lists {} witnesses", self.witnesses.len())),
            None => Ok(()),
        }
    }
}
