//! An opened ComC, and what it does with each message of an admitted caller.

use std::sync::RwLock;

use sealtrail_protocol::codec::Reader;
use sealtrail_protocol::provision::ShareSecret;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{Answer, Refusal, RefusalCause, Registration, Request};
use zeroize::Zeroizing;

use crate::channel::{self, ChannelKey};
use crate::devices::{Device, Devices};
use crate::identity::{Charter, Description, Identity, PERIOD_SECONDS};
use crate::job::Job;
use crate::journal::{Journal, Record};
use crate::message::{Ask, Reply, Status};
use crate::order::{Action, Order};
use crate::parcel::Parcel;
use crate::platform::Platform;
use crate::{Error, UNPOISONED, random};

/// With the longest records, this many devices fill three quarters of a Noise message.
const PARCEL_DEVICES: usize = 128;
const PARCEL_BYTES: usize = 65_535;

/// The result of some work on a message.
pub struct Turn {
    /// Sealed records for the host's journal. A reply of `Done` must wait until they are durable.
    pub records: Vec<Vec<u8>>,
    pub progress: Progress,
}

pub enum Progress {
    Reply(Reply),
    /// Give this to [`Comc::resume`] once others have had their turn.
    Unfinished(Box<Job>),
}

impl From<Reply> for Turn {
    fn from(reply: Reply) -> Self {
        Self { records: Vec::new(), progress: Progress::Reply(reply) }
    }
}

impl Turn {
    fn done(records: Vec<Vec<u8>>) -> Self {
        Self { records, progress: Progress::Reply(Reply::Done) }
    }
}

pub struct Comc {
    /// As at the first start.
    founding: Description,
    measurement: [u8; 32],
    on_hardware: bool,
    channel_secret: Zeroizing<[u8; 32]>,
    journal: Journal,
    identity: RwLock<Identity>,
    /// The provisioners after the first, oldest first.
    successors: RwLock<Vec<PublicKey>>,
    devices: RwLock<Devices>,
}

impl Comc {
    pub fn open(platform: &dyn Platform, sealed: &[u8], on_hardware: bool) -> Result<Self, Error> {
        let identity = Identity::unseal(platform, sealed)?;
        let id = identity.certificate_key.identity();
        let key = ChannelKey::of(&identity.channel_secret);
        Ok(Self {
            founding: Description { id, key, charter: identity.charter },
            measurement: platform.measurement(),
            on_hardware,
            channel_secret: identity.channel_secret.clone(),
            journal: Journal::new(&identity.journal_key),
            identity: RwLock::new(identity),
            successors: RwLock::default(),
            devices: RwLock::default(),
        })
    }

    /// Takes back one record of the journal.
    pub fn load(&self, sealed: &[u8]) -> Result<(), Error> {
        match self.journal.open(self.share(), sealed)? {
            Record::Device(device) => self.devices.write().expect(UNPOISONED).insert(*device)?,
            Record::Waypoint(id, at) => {
                let devices = self.devices.read().expect(UNPOISONED);
                if let Some(listing) = devices.find(&id) {
                    devices.all()[listing.slot as usize].places().offer_waypoint(&at);
                }
            }
            Record::Provisioner(key) => {
                let mut successors = self.successors.write().expect(UNPOISONED);
                if !successors.contains(&key) {
                    successors.push(key);
                }
            }
        }
        Ok(())
    }

    pub fn handle(&self, message: &[u8]) -> Turn {
        let turn = Ask::decode(message).map_err(Error::from).and_then(|ask| match ask {
            Ask::Request(request) => self.answer(request),
            Ask::Status => Ok(Reply::Status(self.status()).into()),
            Ask::Enrol { share, secret, registration } => self.enrol(share, &secret, registration),
            Ask::Export { order, from } => self.export(&Order::decode(order)?, from).map(Turn::from),
            Ask::Import { order, parcel } => self.import(&Order::decode(order)?, parcel),
            Ask::Succeed { order } => self.succeed(&Order::decode(order)?),
            Ask::Take { parcel } => self.take(&Parcel::decode(parcel)?),
        });
        turn.unwrap_or_else(|error| Reply::Denied(error.to_string()).into())
    }

    pub fn resume(&self, mut job: Box<Job>) -> Turn {
        let mut waypoints = Vec::new();
        let progress = if job.work(&self.devices, &mut waypoints) {
            let (subject, witnesses) = job.finish();
            let key = &self.identity.read().expect(UNPOISONED).certificate_key;
            Progress::Reply(Reply::Answer(Answer::make(key, self.share(), subject, &witnesses, &random()).encode()))
        } else if job.is_over_limit() {
            Progress::Reply(Reply::Refusal(job.abandon()))
        } else {
            Progress::Unfinished(job)
        };
        Turn { records: waypoints.iter().map(|(id, at)| self.journal.seal_waypoint(*id, at)).collect(), progress }
    }

    pub fn status(&self) -> Status {
        let identity = self.identity.read().expect(UNPOISONED);
        let key = &identity.certificate_key;
        Status {
            description: self.description(),
            measurement: self.measurement,
            on_hardware: self.on_hardware,
            born: identity.born,
            period: key.period(),
            periods_left: key.periods() - 1 - key.period(),
            devices: self.devices.read().expect(UNPOISONED).all().len() as u32,
        }
    }

    /// Erases the keys of the periods before `now`, and seals what is left. Time never runs back.
    pub(crate) fn advance(&self, platform: &dyn Platform, now: u64) -> Result<Vec<u8>, Error> {
        let mut identity = self.identity.write().expect(UNPOISONED);
        let period = now.saturating_sub(identity.born) / PERIOD_SECONDS;
        identity.certificate_key.advance_to(period.try_into().unwrap_or(u32::MAX));
        identity.seal(platform)
    }

    pub(crate) fn description(&self) -> Description {
        let mut description = self.founding;
        if let Some(latest) = self.successors.read().expect(UNPOISONED).last() {
            description.charter.provisioner = *latest;
        }
        description
    }

    pub(crate) fn channel_secret(&self) -> &[u8; 32] {
        &self.channel_secret
    }

    fn share(&self) -> u8 {
        self.founding.charter.share
    }

    fn answer(&self, request: &[u8]) -> Result<Turn, Error> {
        let (share, request) = Request::decode(request)?;
        if share != self.share() {
            return Ok(Reply::Refusal(Refusal { cause: RefusalCause::WrongShare, item: 0 }).into());
        }
        let subject = request.subject();
        let plan = Job::plan(request, subject, &self.devices.read().expect(UNPOISONED));
        Ok(plan.map_or_else(|refusal| Reply::Refusal(refusal).into(), |job| self.resume(Box::new(job))))
    }

    fn enrol(&self, share: u8, secret: &ShareSecret, registration: &[u8]) -> Result<Turn, Error> {
        if share != self.share() {
            return Err(Error::OtherShare { held: self.share(), offered: share });
        }
        let registration = Registration::decode(registration)?;
        let expected = self.description().charter.provisioner;
        let found = registration.provisioner();
        if found != expected {
            return Err(Error::OtherProvisioner { expected, found });
        }
        Ok(Turn::done(vec![self.keep(Device::new(share, registration.record(), secret)?)?]))
    }

    fn take(&self, parcel: &Parcel) -> Result<Turn, Error> {
        self.enrol(parcel.share, &parcel.open(&self.channel_secret)?, &parcel.registration.encode())
    }

    /// Gives a record even for a device that is known: the host may have failed to store the first one.
    fn keep(&self, device: Device) -> Result<Vec<u8>, Error> {
        let record = self.journal.seal_device(&device);
        self.devices.write().expect(UNPOISONED).insert(device)?;
        Ok(record)
    }

    fn export(&self, order: &Order, from: u32) -> Result<Reply, Error> {
        let (source, target) = self.check_handover(order)?;
        if source != self.founding.key {
            return Err(Error::Refused("the order names another source"));
        }
        let devices = self.devices.read().expect(UNPOISONED);
        let total = devices.all().len();
        let start = total.min(from as usize);
        let end = total.min(start + PARCEL_DEVICES);
        let mut contents = Zeroizing::new(Vec::with_capacity(PARCEL_BYTES));
        devices.all()[start..end].iter().for_each(|device| contents.extend_from_slice(&device.encode()));
        let parcel = channel::wrap(&self.channel_secret, &target, &order.hash(), &contents);
        let parcel = parcel.ok_or(Error::Refused("nothing can be encrypted to the order's target"))?;
        Ok(Reply::Parcel { end: end as u32, total: total as u32, parcel })
    }

    /// The source checked each registration when it enrolled the device. Each seed is checked again here.
    fn import(&self, order: &Order, parcel: &[u8]) -> Result<Turn, Error> {
        let (source, target) = self.check_handover(order)?;
        if target != self.founding.key {
            return Err(Error::Refused("the order names another target"));
        }
        let contents = channel::unwrap(&self.channel_secret, &source, &order.hash(), parcel);
        let contents = contents.ok_or(Error::Refused("the parcel is not from the order's source, or is altered"))?;
        let mut reader = Reader::new("the parcel", &contents);
        let mut records = Vec::new();
        while !reader.rest().is_empty() {
            records.push(self.keep(Device::read(self.share(), &mut reader)?)?);
        }
        Ok(Turn::done(records))
    }

    fn check_handover(&self, order: &Order) -> Result<(ChannelKey, ChannelKey), Error> {
        let Action::Handover { source, target } = order.action else {
            return Err(Error::Refused("the order is not for a handover"));
        };
        order.check(&self.description().charter)?;
        Ok((source, target))
    }

    fn succeed(&self, order: &Order) -> Result<Turn, Error> {
        let Action::Succession { from, to } = order.action else {
            return Err(Error::Refused("the order is not for a change of provisioner"));
        };
        let first = self.founding.charter;
        order.check(&Charter { provisioner: from, ..first })?;
        let mut successors = self.successors.write().expect(UNPOISONED);
        let current = *successors.last().unwrap_or(&first.provisioner);
        if current != to {
            if current != from {
                return Err(Error::Refused("the order is from a provisioner that this ComC does not obey"));
            }
            // With no way back to an earlier key, an old order can never be played again.
            if [first.provisioner, first.custodian].contains(&to) || successors.contains(&to) {
                return Err(Error::Refused("the new provisioner's key must be one that this ComC has never obeyed"));
            }
            successors.push(to);
        }
        Ok(Turn::done(successors.iter().map(|key| self.journal.seal_provisioner(*key)).collect()))
    }
}
