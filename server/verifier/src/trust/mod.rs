//! The trust file: the only source of trust that a verifier has.

mod update;
mod witnesses;

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU8, NonZeroU32};

use sealtrail_protocol::hash::hash;
use sealtrail_protocol::record::MAX_SHARES;
use sealtrail_protocol::registration::{PublicKey, check_name};
use sealtrail_protocol::{ComcId, DeviceId, Registration};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub use self::update::{TrustUpdate, UpdateError};
pub use self::witnesses::TrustedWitness;
use crate::compromise::Declaration;
use crate::ledger::note::NoteKey;
use crate::standing::{LastCheckpoint, Standing};

const VERSION: u64 = 1;

/// How a ComC runs, from the weakest protection to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// An ordinary process: whoever runs its machine can read its share.
    Native,
    /// The real enclave image in a software loader, which isolates nothing.
    Simulated,
    /// An attested SGX enclave.
    Hardware,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Native => "native",
            Self::Simulated => "simulated",
            Self::Hardware => "hardware",
        })
    }
}

/// A listed key. `retired` is set on every key that is out of service, and the next two fields narrow what still counts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustedKey<K> {
    pub key: K,
    #[serde(default)]
    pub retired: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired_after: Option<LastCheckpoint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoked: bool,
}

impl<K> TrustedKey<K> {
    pub fn new(key: K) -> Self {
        Self { key, retired: false, retired_after: None, revoked: false }
    }

    pub fn standing(&self) -> Standing<'_> {
        Standing::of(self.retired, self.retired_after.as_ref(), self.revoked)
    }
}

sealtrail_protocol::hex_identifier!(
    /// MRENCLAVE: the hash of an enclave's image.
    Measurement,
    32
);

/// What lets a stranger check, offline, that a ComC is an SGX enclave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// A DCAP quote.
    #[serde(with = "hex")]
    pub quote: Vec<u8>,
    /// Intel's certificates, revocation lists and TCB information, with the field names of `dcap-qvl`.
    pub collateral: BTreeMap<String, String>,
    /// The Unix time at which the quote was checked and added. Collateral expires, so later checks go by this.
    pub checked_at: u64,
}

/// A ComC that may answer for one share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustedComc {
    pub name: String,
    pub share: u8,
    pub identity: ComcId,
    /// The X25519 key that callers and provisioners encrypt to.
    #[serde(with = "hex")]
    pub channel_key: [u8; 32],
    pub mode: Mode,
    /// A retired ComC is asked nothing. This and the next two fields are as in [`TrustedKey`].
    #[serde(default)]
    pub retired: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired_after: Option<LastCheckpoint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoked: bool,
    /// The provisioner that it obeyed when it was added. Its quote binds this key and the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioner: Option<PublicKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custodian: Option<PublicKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attestation: Option<Attestation>,
}

impl TrustedComc {
    pub fn new(name: String, share: u8, identity: ComcId, channel_key: [u8; 32], mode: Mode) -> Self {
        Self {
            name,
            share,
            identity,
            channel_key,
            mode,
            retired: false,
            retired_after: None,
            revoked: false,
            provisioner: None,
            custodian: None,
            attestation: None,
        }
    }

    pub fn standing(&self) -> Standing<'_> {
        Standing::of(self.retired, self.retired_after.as_ref(), self.revoked)
    }

    fn reinstate(&mut self) {
        self.retired = false;
        self.retired_after = None;
        self.revoked = false;
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    version: u64,
    pub provisioners: Vec<TrustedKey<PublicKey>>,
    pub comcs: Vec<TrustedComc>,
    /// Whether seeds may go to a ComC that has no quote.
    #[serde(default)]
    pub allow_unattested: bool,
    /// The enclaves that may be given seeds.
    #[serde(default)]
    pub allowed_enclaves: BTreeSet<Measurement>,
    /// The TCB statuses, besides `UpToDate`, under which a platform may be given seeds.
    #[serde(default)]
    pub allowed_tcb_statuses: BTreeSet<String>,
    /// Shares of which a ComC was breached.
    #[serde(default)]
    pub burnt_shares: BTreeSet<u8>,
    /// Signed-note verifier keys, `origin+id+key`.
    #[serde(default)]
    pub ledger_keys: Vec<TrustedKey<String>>,
    #[serde(default)]
    pub export_keys: Vec<TrustedKey<PublicKey>>,
    /// The root certificates of timestamp authorities, as PEM.
    #[serde(default)]
    pub timestamp_roots: Vec<String>,
    #[serde(default)]
    pub declarations: Vec<Declaration>,
    /// Names that must belong to these devices.
    #[serde(default)]
    pub pins: BTreeMap<String, DeviceId>,
    /// The devices that bore a pinned name before, which a bundle of one of them has no other way to show.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier_pins: BTreeMap<String, BTreeSet<DeviceId>>,
    /// With any, a log is clean only if a quorum of them bears it out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<TrustedWitness>,
    /// See [`Trust::quorum`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness_quorum: Option<NonZeroU8>,
    /// See [`Trust::max_head_age`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_head_age_seconds: Option<NonZeroU32>,
    /// They sign orders, and the record of a restore. No backend holds one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub officers: Vec<TrustedKey<PublicKey>>,
}

/// The trust file cannot be used, or does not fit what it is used on. Never a sign of tampering with a log.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("it is not a trust file")]
    Syntax(#[from] serde_json::Error),
    #[error("it is not UTF-8 text; save it again as UTF-8")]
    Encoding,
    #[error("the trust file has version {0}, which this release does not know")]
    UnknownVersion(u64),
    #[error("the trust file is not sound: {0}")]
    Unsound(String),
    #[error(
        "wrong trust file, or one older than a change of keys: it does not list the provisioner {0}, who signed this \
         device's record"
    )]
    UnknownProvisioner(PublicKey),
    #[error("wrong trust file, or one older than a change of ComCs: it lists no ComC that answers for share {0}")]
    NoComc(u8),
    #[error("the provisioner key {key} named this device, and that key is {standing}")]
    ProvisionerOutOfService { key: PublicKey, standing: String },
    #[error(
        "the trust file pins the name {name:?} to device {pinned}, and this is device {found}. If you know that one \
         replaced the other, say so with `sealtrail trust pin NAME NEW --replaces OLD`"
    )]
    Pinned { name: String, pinned: DeviceId, found: DeviceId },
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            version: VERSION,
            provisioners: Vec::new(),
            comcs: Vec::new(),
            allow_unattested: false,
            allowed_enclaves: BTreeSet::new(),
            allowed_tcb_statuses: BTreeSet::new(),
            burnt_shares: BTreeSet::new(),
            ledger_keys: Vec::new(),
            export_keys: Vec::new(),
            timestamp_roots: Vec::new(),
            declarations: Vec::new(),
            pins: BTreeMap::new(),
            earlier_pins: BTreeMap::new(),
            witnesses: Vec::new(),
            witness_quorum: None,
            max_head_age_seconds: None,
            officers: Vec::new(),
        }
    }
}

impl Trust {
    pub fn parse(bytes: &[u8]) -> Result<Self, TrustError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let text = str::from_utf8(bytes).map_err(|_| TrustError::Encoding)?.trim_start_matches('\u{feff}');
        let Versioned { version } = serde_json::from_str(text)?;
        if version != VERSION {
            return Err(TrustError::UnknownVersion(version));
        }
        let trust: Self = serde_json::from_str(text)?;
        trust.validate()?;
        Ok(trust)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a trust file has only text keys") + "\n"
    }

    /// A hash of all that the file says, whatever its layout, for publishing and comparing.
    pub fn fingerprint(&self) -> String {
        hex::encode(hash("trust-file", &[self.to_json().as_bytes()]))
    }

    /// Refuses, among other things, one key for two shares: a breach of that ComC would take both.
    pub fn validate(&self) -> Result<(), TrustError> {
        let unsound = |why| Err(TrustError::Unsound(why));
        let mut shares = self.comcs.iter().map(|comc| &comc.share).chain(&self.burnt_shares);
        if let Some(share) = shares.find(|share| !(1..=MAX_SHARES).contains(share)) {
            return unsound(format!("it names share {share}, and shares run from 1 to {MAX_SHARES}"));
        }
        for (position, comc) in self.comcs.iter().enumerate() {
            let same_key =
                |other: &&TrustedComc| other.identity == comc.identity || other.channel_key == comc.channel_key;
            if let Some(other) = self.comcs[..position].iter().find(same_key) {
                return unsound(format!(
                    "it lists one ComC key twice, for share {} and share {}",
                    other.share, comc.share
                ));
            }
        }
        if self.standings().any(|(retired, standing)| !retired && standing != Standing::InService) {
            return unsound("a key that is `revoked`, or has `retired_after`, must be `retired` too".into());
        }
        if let Some(name) = self.pins.keys().find(|name| check_name(name).is_err()) {
            return unsound(format!("it pins {name:?}, which no device can be named"));
        }
        self.validate_witnesses().map_err(TrustError::Unsound)?;
        match self.ledger_keys.iter().find(|trusted| NoteKey::parse(&trusted.key).is_none()) {
            Some(_) => unsound("a ledger key is not a signed-note verifier key".into()),
            None => Ok(()),
        }
    }

    /// Of every key and ComC: its field `retired`, and its standing.
    pub fn standings(&self) -> impl Iterator<Item = (bool, Standing<'_>)> {
        let keys = self.provisioners.iter().chain(&self.export_keys).chain(&self.officers);
        keys.map(|key| (key.retired, key.standing()))
            .chain(self.ledger_keys.iter().map(|key| (key.retired, key.standing())))
            .chain(self.comcs.iter().map(|comc| (comc.retired, comc.standing())))
            .chain(self.witnesses.iter().map(|witness| (witness.retired, witness.standing())))
    }

    /// Checks that this trust file can judge this device, and gives the standing of its provisioner. If that key was
    /// retired after a checkpoint, the caller must see the registration under it.
    pub fn accept(&self, registration: &Registration) -> Result<Standing<'_>, TrustError> {
        let standing = self.provisioner(registration)?;
        let found = registration.record().id();
        if let Some((name, pinned)) = self.pin(&registration.profile().name) {
            let is_earlier = self.earlier_pins.get(name).is_some_and(|earlier| earlier.contains(&found));
            if pinned != found && !is_earlier {
                return Err(TrustError::Pinned { name: name.into(), pinned, found });
            }
        }
        let mut shares = 1..=registration.record().parameters().shares;
        match shares.find(|share| self.comcs.iter().all(|comc| comc.share != *share)) {
            Some(share) => Err(TrustError::NoComc(share)),
            None => Ok(standing),
        }
    }

    /// The pin on a name, or else on one that only spells its accents or spaces in another way, as pasted text does.
    pub fn pin(&self, name: &str) -> Option<(&str, DeviceId)> {
        let look = |name: &str| name.replace('\u{a0}', " ").nfc().collect::<String>();
        let wanted = look(name);
        let pin = self.pins.get_key_value(name).or_else(|| self.pins.iter().find(|(other, _)| look(other) == wanted));
        pin.map(|(name, device)| (name.as_str(), *device))
    }

    /// The standing of the key that signed a registration, unless it counts for nothing.
    pub fn provisioner(&self, registration: &Registration) -> Result<Standing<'_>, TrustError> {
        let key = registration.provisioner();
        match self.provisioners.iter().find(|trusted| trusted.key == key).map(TrustedKey::standing) {
            None => Err(TrustError::UnknownProvisioner(key)),
            Some(Standing::Revoked) => Err(TrustError::ProvisionerOutOfService { key, standing: "revoked".into() }),
            Some(standing) => Ok(standing),
        }
    }

    /// Whether its provisioner's key counted when a registration became this leaf.
    pub fn counted_at(&self, leaf: u64, registration: &Registration) -> bool {
        match self.provisioner(registration) {
            Ok(Standing::RetiredAfter(last)) => leaf < last.size(),
            standing => standing.is_ok(),
        }
    }

    /// A copy in which the chosen ComCs are in service, so that their stored answers count.
    pub fn admitting(&self, is_chosen: impl Fn(&TrustedComc) -> bool) -> Self {
        let mut trust = self.clone();
        trust.comcs.iter_mut().filter(|comc| is_chosen(comc)).for_each(TrustedComc::reinstate);
        trust
    }

    /// A copy in which whatever a listed key signed counts, with no share burnt, no declaration and no pin.
    pub fn without_doubts(&self) -> Self {
        fn at_most_retired<K: Clone>(keys: &[TrustedKey<K>]) -> Vec<TrustedKey<K>> {
            keys.iter().map(|trusted| TrustedKey { retired_after: None, revoked: false, ..trusted.clone() }).collect()
        }
        let comcs = self.comcs.iter().map(|comc| TrustedComc { retired_after: None, revoked: false, ..comc.clone() });
        Self {
            provisioners: at_most_retired(&self.provisioners),
            comcs: comcs.collect(),
            ledger_keys: at_most_retired(&self.ledger_keys),
            export_keys: at_most_retired(&self.export_keys),
            burnt_shares: BTreeSet::new(),
            declarations: Vec::new(),
            pins: BTreeMap::new(),
            earlier_pins: BTreeMap::new(),
            ..self.clone()
        }
    }

    pub fn are_in_service(&self, comcs: &[ComcId]) -> bool {
        comcs.iter().all(|identity| self.comc(*identity).is_some_and(|comc| !comc.retired))
    }

    /// Whether each of a device's shares has a ComC in service.
    pub fn can_ask(&self, shares: u8) -> bool {
        (1..=shares).all(|share| self.replicas(share).next().is_some())
    }

    pub fn comc(&self, identity: ComcId) -> Option<&TrustedComc> {
        self.comcs.iter().find(|comc| comc.identity == identity)
    }

    /// The ComCs that may be asked about a share.
    pub fn replicas(&self, share: u8) -> impl Iterator<Item = &TrustedComc> {
        self.comcs.iter().filter(move |comc| comc.share == share && !comc.retired)
    }

    /// The mode behind the verdicts on a device with this many shares: the weakest of any ComC that ever held one.
    pub fn mode(&self, shares: u8) -> Mode {
        self.comcs.iter().filter(|comc| comc.share <= shares).map(|comc| comc.mode).min().unwrap_or(Mode::Native)
    }

    pub fn unburnt_shares(&self, shares: u8) -> u8 {
        shares - self.burnt_shares.range(..=shares).count() as u8
    }
}
