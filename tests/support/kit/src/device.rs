//! A device's secrets, and a model of the signer that signs anything at any index, as only a test may.

use curve25519_dalek::Scalar;
use sealtrail_protocol::entry::{EpochRecord, Header};
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::schedule::{Cursor, Share};
use sealtrail_protocol::{Claim, DeviceId, Entry, Record, Registration, frame};

const INFO: u8 = 6;

pub struct Device {
    pub registration: Registration,
    pub secrets: Provisioned,
    shares: Vec<(Share, Cursor)>,
}

impl Device {
    pub fn new(registration: Registration, secrets: Provisioned) -> Self {
        let record = registration.record();
        let shares = secrets
            .shares
            .iter()
            .zip(1..)
            .map(|(secret, l)| Share::new(record.id(), *record.parameters(), l, secret.seed));
        let shares = shares.map(|share| (share.clone(), share.start())).collect();
        Self { registration, secrets, shares }
    }

    pub fn record(&self) -> &Record {
        self.registration.record()
    }

    pub fn id(&self) -> DeviceId {
        self.record().id()
    }

    pub fn seeds(&self) -> Vec<[u8; 16]> {
        self.secrets.shares.iter().map(|share| share.seed).collect()
    }

    /// Signs an entry with this header, using the key of `key_index`.
    pub fn sign_with_key_of(&mut self, key_index: u32, header: Header, payload: &[u8]) -> Vec<u8> {
        let parameters = *self.record().parameters();
        let selector = parameters.scheme.table().map(|_| self.selector(key_index));
        let fixed_key = self.secrets.fixed_key.as_deref().copied().unwrap_or_default();
        let mut y = Scalar::from_bytes_mod_order(fixed_key);
        let mut r = Scalar::ZERO;
        let mut x = 0;
        for (share, cursor) in &mut self.shares {
            let secrets = share.secrets(cursor, key_index, selector.as_ref()).expect("an index below the limit");
            y += secrets.y.map_or(Scalar::ZERO, Scalar::from_bytes_mod_order);
            r += Scalar::from_bytes_mod_order(secrets.r);
            x ^= u128::from_le_bytes(secrets.x);
        }
        let mut entry = Entry { header, payload, x: selector.unwrap_or(x.to_le_bytes()), s: [0; 32] };
        entry.s = (r - Scalar::from_bytes_mod_order(entry.challenge(parameters.suite)) * y).to_bytes();
        entry.encode()
    }

    /// ESEM's x.
    fn selector(&self, index: u32) -> [u8; 16] {
        let suite = self.record().parameters().suite;
        let key = suite.digest(&[b"sealtrail1/esem-x", &self.secrets.fixed_key.as_ref().expect("ESEM has a y")[..]]);
        let nonce = [&self.id().0[..9], &[4, 0], &index.to_le_bytes(), &[0]].concat();
        let mut x = [0; 16];
        suite.expand(&key.as_chunks().0[0], &nonce.as_chunks().0[0], &mut x);
        x
    }

    /// `kind` as in the flags: 0 log, 1 epoch, 2 heartbeat, 3 dropped, 4 close.
    pub fn sign(&mut self, index: u32, kind: u8, payload: &[u8]) -> Vec<u8> {
        self.sign_with_key_of(index, Header { flags: kind << 4 | INFO, index, time: index.into() }, payload)
    }

    pub fn epoch_record(&mut self, index: u32, cause: u8, last_index: Option<u32>) -> Vec<u8> {
        self.sign(index, 1, &EpochRecord { cause, last_index }.encode())
    }

    /// What an undisturbed device signs at `index`: an epoch record where one is due, and otherwise `payload`.
    pub fn next(&mut self, index: u32, payload: &[u8]) -> Vec<u8> {
        match index.is_multiple_of(self.record().parameters().epoch_length) {
            true => self.epoch_record(index, (index > 0).into(), index.checked_sub(1)),
            false => self.sign(index, 0, payload),
        }
    }

    /// The entries at these indexes of an undisturbed log, whose lines read `line <index>`.
    pub fn run(&mut self, indexes: std::ops::Range<u32>) -> Vec<Vec<u8>> {
        indexes.map(|index| self.next(index, format!("line {index}").as_bytes())).collect()
    }

    /// The first `count` entries of an undisturbed log.
    pub fn log(&mut self, count: u32) -> Vec<Vec<u8>> {
        self.run(0..count)
    }

    pub fn frames(&self, entries: &[Vec<u8>]) -> Vec<u8> {
        let mut stream = Vec::new();
        entries.iter().for_each(|entry| frame::encode(self.id(), entry, &mut stream));
        stream
    }

    pub fn claims(&self, entries: &[Vec<u8>]) -> Vec<Claim> {
        entries.iter().map(|entry| Entry::decode(entry).expect("a whole entry").claim(self.record())).collect()
    }
}
