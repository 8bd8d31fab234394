//! A host and an admitted caller, in memory.

use curve25519_dalek::RistrettoPoint;
use ed25519_dalek::SigningKey;
use sealtrail_comc::Enclave;
use sealtrail_comc::admission::Admission;
use sealtrail_comc::boundary::{Call, Next, Outcome};
use sealtrail_comc::channel::{Channel, ChannelKey, Greeting, Rejection};
use sealtrail_comc::identity::Charter;
use sealtrail_comc::message::{Ask, Reply, Status};
use sealtrail_comc::platform::{Platform, SecurityVersion};
use sealtrail_protocol::hash::short_hash;
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, PublicKey};
use sealtrail_protocol::schedule::Share;
use sealtrail_protocol::{Answer, CertificateKey, Item, Parameters, Registration, Request};
use sealtrail_testkit::{Behaviour, Device, ModelComc};
use zeroize::Zeroizing;

pub const BORN: u64 = 1_800_000_000;
pub const CALLER: [u8; 32] = [3; 32];

pub fn provisioner() -> SigningKey {
    SigningKey::from_bytes(&[1; 32])
}

pub fn custodian() -> SigningKey {
    SigningKey::from_bytes(&[2; 32])
}

pub fn charter(share: u8) -> Charter {
    Charter { share, provisioner: PublicKey::of(&provisioner()), custodian: PublicKey::of(&custodian()) }
}

pub fn device_of(provisioner: &SigningKey, parameters: Parameters) -> Device {
    let secrets = Provisioned::generate(parameters, rand::fill).unwrap();
    let profile = Profile { name: "sensor".into(), ..Profile::default() };
    Device::new(Registration::sign(secrets.record.clone(), profile, provisioner).unwrap(), secrets)
}

pub fn device(parameters: Parameters) -> Device {
    device_of(&provisioner(), parameters)
}

pub fn item(device: &Device, index: u32) -> Item {
    let x = device.record().parameters().scheme.table().map(|_| rand::random());
    Item { device: device.id(), index, e: sealtrail_protocol::suite::clamp(rand::random()), x }
}

pub fn receipt(items: impl IntoIterator<Item = Item>) -> Request {
    Request::Receipt { items: items.into_iter().collect(), s_hash: [7; 32] }
}

#[derive(Clone, Copy, Default)]
pub struct Machine {
    pub processor: u8,
    pub code: u8,
    pub patch_level: u16,
}

impl Platform for Machine {
    fn measurement(&self) -> [u8; 32] {
        [self.code; 32]
    }

    fn security_version(&self) -> SecurityVersion {
        SecurityVersion { processor: [0; 16], enclave: self.patch_level }
    }

    fn sealing_key(&self, key_id: &[u8; 32], version: &SecurityVersion) -> Option<Zeroizing<[u8; 16]>> {
        let key = short_hash("test", &[&[self.processor, self.code], key_id, &version.enclave.to_le_bytes()]);
        (version.enclave <= self.patch_level).then(|| key.into())
    }

    fn report(&self, _: &[u8], data: &[u8; 64]) -> Option<Vec<u8>> {
        Some(data.to_vec())
    }
}

pub fn call(enclave: &Enclave, call: Call) -> Result<Outcome, String> {
    let outcome = Outcome::decode(&enclave.call(&call.encode())).unwrap();
    if outcome.next == Next::Fail { Err(String::from_utf8(outcome.bytes).unwrap()) } else { Ok(outcome) }
}

pub fn denial(reply: Reply) -> String {
    let Reply::Denied(why) = reply else { panic!("not denied: {reply:?}") };
    why
}

pub struct Rig {
    pub machine: Machine,
    pub enclave: Enclave,
    pub sealed: Vec<u8>,
    pub journal: Vec<Vec<u8>>,
    /// Connection 0.
    pub channel: Option<Channel>,
    /// How many calls the last question took.
    pub slices: usize,
    model: ModelComc,
}

impl Rig {
    pub fn new(share: u8) -> Self {
        Self::on(Machine::default(), charter(share))
    }

    pub fn on(machine: Machine, charter: Charter) -> Self {
        let enclave = Enclave::new(machine);
        let sealed = call(&enclave, Call::Create { charter, now: BORN }).unwrap().bytes;
        let key = CertificateKey::generate(&[0; 32], 0);
        let devices = Default::default();
        let model = ModelComc { key, share: charter.share, behaviour: Behaviour::Honest, devices, asked: 0 };
        let mut rig = Self { machine, enclave, sealed, journal: Vec::new(), channel: None, slices: 0, model };
        rig.restart();
        rig
    }

    pub fn restart(&mut self) {
        self.enclave = Enclave::new(self.machine);
        self.call(Call::Open { on_hardware: false, sealed: &self.sealed }).unwrap();
        self.call(Call::Load { records: self.journal.iter().map(Vec::as_slice).collect() }).unwrap();
        self.admit(1, &[CALLER], &custodian()).unwrap();
        self.channel = Some(self.connect(0, &CALLER).unwrap());
    }

    pub fn call(&self, what: Call) -> Result<Outcome, String> {
        call(&self.enclave, what)
    }

    pub fn status(&self) -> Status {
        Status::decode(&self.call(Call::Status).unwrap().bytes).unwrap()
    }

    pub fn key(&self) -> ChannelKey {
        self.status().description.key
    }

    pub fn admit(&self, serial: u64, callers: &[[u8; 32]], signer: &SigningKey) -> Result<Outcome, String> {
        let callers = callers.iter().map(ChannelKey::of).collect();
        self.call(Call::Admit { list: &Admission { comc: self.status().description.id, serial, callers }.sign(signer) })
    }

    pub fn connect(&self, connection: u64, caller: &[u8; 32]) -> Result<Channel, Rejection> {
        let (greeting, hello) = Greeting::start(caller, &self.key())?;
        greeting.finish(&self.call(Call::Receive { connection, frame: &hello }).unwrap().bytes)
    }

    pub fn send(&mut self, message: &[u8]) -> Reply {
        let frame = self.channel.as_mut().unwrap().encrypt(message);
        let mut outcome = self.call(Call::Receive { connection: 0, frame: &frame }).unwrap();
        self.slices = 1;
        loop {
            self.journal.append(&mut outcome.records);
            if outcome.next != Next::Resume {
                let reply = Reply::decode(&self.channel.as_mut().unwrap().decrypt(&outcome.bytes).unwrap()).unwrap();
                assert_eq!(reply == Reply::Done, outcome.next == Next::Acknowledge);
                return reply;
            }
            outcome = self.call(Call::Resume { connection: 0 }).unwrap();
            self.slices += 1;
        }
    }

    pub fn ask(&mut self, ask: Ask) -> Reply {
        self.send(&ask.encode())
    }

    pub fn request(&mut self, request: &Request) -> Reply {
        self.ask(Ask::Request(&request.encode(self.model.share)))
    }

    pub fn offer(&mut self, device: &Device, share: u8) -> Reply {
        let secret = device.secrets.shares[usize::from(share) - 1].clone();
        self.ask(Ask::Enrol { share, secret, registration: &device.registration.encode() })
    }

    pub fn enrol(&mut self, parameters: Parameters) -> Device {
        let device = device(parameters);
        assert_eq!(self.offer(&device, self.model.share), Reply::Done);
        device
    }

    /// Asserts that the answer is certified, and has the points of a plain model that walks one cursor.
    pub fn assert_answers(&mut self, request: &Request, devices: &[&Device]) -> Answer {
        let number = self.model.share;
        for device in devices {
            let share =
                Share::new(device.id(), *device.record().parameters(), number, device.seeds()[usize::from(number) - 1]);
            self.model.devices.entry(device.id()).or_insert((share.clone(), share.start()));
        }
        let expected: Vec<_> = self.model.witnesses(request).unwrap().iter().map(RistrettoPoint::mul_base).collect();
        let answer = match self.request(request) {
            Reply::Answer(answer) => Answer::decode(&answer).unwrap(),
            other => panic!("no answer: {other:?}"),
        };
        let certified = answer.check(self.status().description.id, number, &request.subject(), expected.len()).unwrap();
        assert_eq!(certified.points(), expected);
        answer
    }
}
