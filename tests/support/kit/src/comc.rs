//! ComCs without storage or a channel. They answer with the protocol's own arithmetic, and misbehave on request.

use std::collections::HashMap;

use curve25519_dalek::Scalar;
use sealtrail_protocol::hash::weights;
use sealtrail_protocol::receipt::Witness;
use sealtrail_protocol::schedule::{Cursor, Secrets, Share};
use sealtrail_protocol::{Answer, CertificateKey, DeviceId, Refusal, RefusalCause, Request, Subject};
use sealtrail_verifier::{Comcs, Reply, TrustedComc};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Honest,
    Unreachable,
    BadCertificate,
    BadProof,
    /// Wrong points, whose logarithms it knows, under a good certificate.
    WrongPoints,
}

pub struct ModelComc {
    pub key: CertificateKey,
    pub share: u8,
    pub behaviour: Behaviour,
    pub devices: HashMap<DeviceId, (Share, Cursor)>,
    /// How many requests have reached it.
    pub asked: usize,
}

impl ModelComc {
    /// The logarithms of an honest answer's points.
    pub fn witnesses(&mut self, request: &Request) -> Result<Vec<Scalar>, Refusal> {
        match (request, request.subject()) {
            (Request::Receipt { items, .. }, Subject::Receipt { request_hash }) => {
                let mut witness = Witness::default();
                for ((item, position), weight) in items.iter().zip(0..).zip(weights(&request_hash)) {
                    witness.add(weight, &item.e, &self.secrets(item.device, item.index, item.x, position)?);
                }
                Ok(vec![witness.finish()])
            }
            (&Request::Commitments { device, first, count, x }, _) => {
                let secrets: Result<Vec<_>, _> = (0..count).map(|i| self.secrets(device, first + i, x, i)).collect();
                Ok(secrets?.iter().flat_map(Secrets::witnesses).collect())
            }
            _ => unreachable!("a request's subject is of its own kind"),
        }
    }

    fn secrets(&mut self, device: DeviceId, index: u32, x: Option<[u8; 16]>, item: u32) -> Result<Secrets, Refusal> {
        let (share, cursor) =
            self.devices.get_mut(&device).ok_or(Refusal { cause: RefusalCause::UnknownDevice, item })?;
        share.secrets(cursor, index, x.as_ref()).ok_or(Refusal { cause: RefusalCause::PastIndexLimit, item })
    }

    pub fn reply(&mut self, request: &Request) -> Reply {
        self.asked += 1;
        let mut witnesses = match self.witnesses(request) {
            _ if self.behaviour == Behaviour::Unreachable => return Reply::Unreachable,
            Ok(witnesses) => witnesses,
            Err(refusal) => return Reply::Refused(refusal),
        };
        if self.behaviour == Behaviour::WrongPoints {
            witnesses.iter_mut().for_each(|witness| *witness += Scalar::ONE);
        }
        let mut answer = Answer::make(&self.key, self.share, request.subject(), &witnesses, &rand::random());
        match self.behaviour {
            Behaviour::BadCertificate => answer.certificate = self.key.certify(b"something else"),
            Behaviour::BadProof => answer = Answer::certify(&self.key, answer.statement, [0; 64]),
            _ => {}
        }
        Reply::Answer(answer.encode())
    }
}

pub struct ModelComcs(pub Vec<ModelComc>);

impl ModelComcs {
    /// `replica` counts from 0.
    pub fn replica(&mut self, share: u8, replica: usize) -> &mut ModelComc {
        self.0.iter_mut().filter(|comc| comc.share == share).nth(replica).expect("a replica that exists")
    }
}

impl Comcs for ModelComcs {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        let mut ask = |wanted: &TrustedComc| {
            let comc = self.0.iter_mut().find(|comc| comc.key.identity() == wanted.identity);
            comc.map_or(Reply::Unreachable, |comc| comc.reply(request))
        };
        comcs.iter().map(|wanted| ask(wanted)).collect()
    }
}
