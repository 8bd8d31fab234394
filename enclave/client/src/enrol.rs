//! Giving each share of a new device to that share's ComCs.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ed25519_dalek::SigningKey;
use sealtrail_comc::message::Ask;
use sealtrail_protocol::provision::ShareSecret;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{ComcId, Registration};
use sealtrail_verifier::trust::Trust;

use crate::{CallerKey, Cause, ChannelKey, Client, Directory, Error, Parcel, Rejection, attestation, now};

/// A replica that hangs costs a timeout once in this time, and not once a device.
const REST_OF_THE_ABSENT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum EnrolError {
    #[error("the trust file does not list the provisioner {0}, or has retired it")]
    UntrustedProvisioner(PublicKey),
    #[error("the trust file lists no ComC in service for share {0}")]
    NoComc(u8),
    #[error("the device has {expected} shares, and {given} secrets were given")]
    WrongCount { expected: u8, given: usize },
    #[error("no replica of share {share} answers: {causes}")]
    ShareAway { share: u8, causes: String },
    #[error(transparent)]
    Comc(#[from] Error),
}

/// Enrols one device. After an error it can be run again: a ComC takes the same device any number of times.
pub fn enrol(
    trust: &Trust,
    directory: &Directory,
    caller: &CallerKey,
    registration: &Registration,
    secrets: &[ShareSecret],
) -> Result<(), EnrolError> {
    Enroller::new(trust, directory, caller, registration.record().parameters().shares)?.enrol(registration, secrets)
}

/// For a production run: it checks each ComC's quote once, and keeps its connections.
pub struct Enroller {
    provisioners: Vec<PublicKey>,
    clients: Vec<Client>,
    /// When each was last found away, and why.
    away: Mutex<HashMap<ComcId, (Instant, String)>>,
}

/// A replica that did not answer, and what is to be left for it.
pub struct Absence {
    pub comc: ComcId,
    pub why: String,
    pub parcel: Parcel,
}

impl Enroller {
    /// Checks every unretired ComC of shares 1 to `shares`, so that no seed goes out unless all may have one.
    pub fn new(trust: &Trust, directory: &Directory, caller: &CallerKey, shares: u8) -> Result<Self, EnrolError> {
        let mut clients = Vec::new();
        for comc in (1..=shares).flat_map(|share| trust.replicas(share)) {
            let refuse = |error| Error::new(comc, None, Cause::Attestation(error));
            attestation::check_recipient(trust, comc, now()).map_err(refuse)?;
            clients.push(directory.client(comc, caller)?);
        }
        let provisioners = trust.provisioners.iter().filter(|key| !key.retired).map(|trusted| trusted.key).collect();
        Ok(Self { provisioners, clients, away: Mutex::default() })
    }

    /// `secrets` has share 1 first. On success every replica has stored its share durably.
    pub fn enrol(&self, registration: &Registration, secrets: &[ShareSecret]) -> Result<(), EnrolError> {
        self.check(registration, secrets)?;
        for (secret, share) in secrets.iter().zip(1..) {
            self.replicas(share).try_for_each(|client| give_share(client, registration, secret))?;
        }
        Ok(())
    }

    /// On success at least one replica of each share has stored it, and each of the others has a parcel.
    pub fn enrol_those_present(
        &self,
        registration: &Registration,
        secrets: &[ShareSecret],
        provisioner: &SigningKey,
    ) -> Result<Vec<Absence>, EnrolError> {
        self.check(registration, secrets)?;
        let mut absences = Vec::new();
        for (secret, share) in secrets.iter().zip(1..) {
            let mut absent = Vec::new();
            for client in self.replicas(share) {
                let Some(why) = self.give_unless_away(client, registration, secret)? else { continue };
                let target = (share, ChannelKey(client.comc().channel_key));
                let parcel = Parcel::pack(target, registration, secret, provisioner);
                let parcel = parcel.ok_or_else(|| client.error(Cause::Rejected(Rejection::WrongKey)))?;
                absent.push(Absence { comc: client.comc().identity, why, parcel });
            }
            if absent.len() == self.replicas(share).count() {
                let causes = Vec::from_iter(absent.into_iter().map(|absence| absence.why)).join("; ");
                return Err(EnrolError::ShareAway { share, causes });
            }
            absences.extend(absent);
        }
        Ok(absences)
    }

    /// Gives why it is away, if it is.
    fn give_unless_away(
        &self,
        client: &Client,
        registration: &Registration,
        secret: &ShareSecret,
    ) -> Result<Option<String>, Error> {
        let away = || self.away.lock().expect("no holder panics");
        let comc = client.comc().identity;
        if let Some((_, why)) = away().get(&comc).filter(|(found, _)| found.elapsed() < REST_OF_THE_ABSENT) {
            return Ok(Some(why.clone()));
        }
        match give_share(client, registration, secret) {
            Err(error) if error.is_away() => {
                away().insert(comc, (Instant::now(), error.to_string()));
                Ok(Some(error.to_string()))
            }
            outcome => outcome.map(|()| None),
        }
    }

    fn check(&self, registration: &Registration, secrets: &[ShareSecret]) -> Result<(), EnrolError> {
        let shares = registration.record().parameters().shares;
        if !self.provisioners.contains(&registration.provisioner()) {
            return Err(EnrolError::UntrustedProvisioner(registration.provisioner()));
        }
        if secrets.len() != usize::from(shares) {
            return Err(EnrolError::WrongCount { expected: shares, given: secrets.len() });
        }
        if let Some(share) = (1..=shares).find(|share| self.replicas(*share).next().is_none()) {
            return Err(EnrolError::NoComc(share));
        }
        Ok(())
    }

    fn replicas(&self, share: u8) -> impl Iterator<Item = &Client> {
        self.clients.iter().filter(move |client| client.comc().share == share)
    }
}

/// Enrols one share with one replica, whose attestation is the caller's to check.
pub fn give_share(client: &Client, registration: &Registration, secret: &ShareSecret) -> Result<(), Error> {
    client.instruct(&Ask::Enrol {
        share: client.comc().share,
        secret: secret.clone(),
        registration: &registration.encode(),
    })
}
