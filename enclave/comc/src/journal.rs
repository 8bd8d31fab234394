//! The sealed records that the host appends to its journal and loads at each start. Loading one twice is harmless.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use sealtrail_protocol::codec::Reader;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::schedule::Cursor;
use sealtrail_protocol::{DeviceId, FormatError};
use zeroize::Zeroizing;

use crate::devices::Device;
use crate::{Error, SealError, random};

const WHAT: &str = "a sealed record";
const VERSION: u8 = 1;
const DEVICE: u8 = 1;
const WAYPOINT: u8 = 2;
const PROVISIONER: u8 = 3;

pub(crate) enum Record {
    Device(Box<Device>),
    Waypoint(DeviceId, Cursor),
    Provisioner(PublicKey),
}

pub(crate) struct Journal(Aes256Gcm);

impl Journal {
    pub fn new(key: &[u8; 32]) -> Self {
        Self(Aes256Gcm::new(key.into()))
    }

    pub fn seal_device(&self, device: &Device) -> Vec<u8> {
        self.seal(&[&[DEVICE], &device.encode()])
    }

    pub fn seal_waypoint(&self, device: DeviceId, at: &Cursor) -> Vec<u8> {
        self.seal(&[&[WAYPOINT], &device.0, &at.epoch().to_le_bytes(), at.epoch_seed()])
    }

    pub fn seal_provisioner(&self, key: PublicKey) -> Vec<u8> {
        self.seal(&[&[PROVISIONER], &key.0])
    }

    pub fn open(&self, share: u8, sealed: &[u8]) -> Result<Record, Error> {
        let mut outer = Reader::versioned(WHAT, VERSION, sealed)?;
        let nonce: [u8; 12] = outer.array()?;
        let plain = self.0.decrypt(&nonce.into(), Payload { msg: outer.rest(), aad: &[VERSION] });
        let plain = Zeroizing::new(plain.map_err(|_| SealError::ForeignRecord)?);
        let mut reader = Reader::new(WHAT, &plain);
        let record = match reader.u8()? {
            DEVICE => Record::Device(Device::read(share, &mut reader)?.into()),
            WAYPOINT => read_waypoint(&mut reader)?,
            PROVISIONER => Record::Provisioner(PublicKey(reader.array()?)),
            _ => return Err(reader.malformed("it is of no known kind").into()),
        };
        reader.finish()?;
        Ok(record)
    }

    /// The nonce is random, because a host can roll any counter back.
    fn seal(&self, parts: &[&[u8]]) -> Vec<u8> {
        let nonce = random::<12>();
        let plain = Zeroizing::new(parts.concat());
        let encrypted = self.0.encrypt((&*nonce).into(), Payload { msg: &plain, aad: &[VERSION] });
        [&[VERSION], &nonce[..], &encrypted.expect("AES-GCM takes any length that fits in memory")].concat()
    }
}

fn read_waypoint(reader: &mut Reader) -> Result<Record, FormatError> {
    Ok(Record::Waypoint(DeviceId(reader.array()?), Cursor::at_epoch(reader.u32()?, reader.array()?)))
}
