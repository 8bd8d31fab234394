//! A provisioner, its ComCs and the trust file that names them.

use std::collections::{BTreeMap, HashMap};

use ed25519_dalek::SigningKey;
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use sealtrail_protocol::entry::Kind;
use sealtrail_protocol::frame::{self, FrameError};
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, PublicKey};
use sealtrail_protocol::schedule::Share;
use sealtrail_protocol::{CertificateKey, Entry, Parameters, Registration};
use sealtrail_verifier::segment::{Content, INDEXES, Row};
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{LogCheck, Mode, Report, Segment, Trust, TrustedComc, Verdict};

use crate::comc::{Behaviour, ModelComc, ModelComcs};
use crate::device::Device;

pub struct World {
    pub trust: Trust,
    pub comcs: ModelComcs,
    pub provisioner: SigningKey,
    pub rng: StdRng,
}

pub struct Audit {
    pub report: Report,
    /// The payloads of the verified log entries, in index order.
    pub lines: Vec<Vec<u8>>,
    pub damaged_frames: usize,
}

impl Audit {
    /// Each finding's kind, first index and last index.
    pub fn findings(&self) -> Vec<(&'static str, u32, u32)> {
        self.report.findings.iter().map(|f| (f.detail.kind(), f.first_index, f.last_index)).collect()
    }
}

impl World {
    /// ComCs for all eight shares, with two replicas each. The seed fixes every key.
    pub fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let provisioner = SigningKey::from_bytes(&rng.random());
        let mut trust = Trust::default();
        trust.provisioners.push(TrustedKey::new(PublicKey::of(&provisioner)));
        let mut comcs = Vec::new();
        for (share, replica) in (1..=8).flat_map(|share| [(share, 'a'), (share, 'b')]) {
            let key = CertificateKey::generate(&rng.random(), 2);
            trust.comcs.push(TrustedComc::new(
                format!("{share}{replica}"),
                share,
                key.identity(),
                rng.random(),
                Mode::Native,
            ));
            comcs.push(ModelComc { key, share, behaviour: Behaviour::Honest, devices: HashMap::new(), asked: 0 });
        }
        Self { trust, comcs: ModelComcs(comcs), provisioner, rng }
    }

    pub fn provision(&mut self, name: &str, parameters: Parameters) -> Device {
        self.provision_with(Profile { name: name.into(), ..Profile::default() }, parameters)
    }

    pub fn provision_with(&mut self, profile: Profile, parameters: Parameters) -> Device {
        let secrets = Provisioned::generate(parameters, |bytes| self.rng.fill_bytes(bytes)).expect("valid parameters");
        let registration =
            Registration::sign(secrets.record.clone(), profile, &self.provisioner).expect("a valid name");
        self.enrol(registration, secrets)
    }

    /// A device with another's registration and seeds of its own, which this world's ComCs answer for.
    pub fn impersonate(&mut self, victim: &Device) -> Device {
        let parameters = *victim.record().parameters();
        let secrets = Provisioned::generate(parameters, |bytes| self.rng.fill_bytes(bytes)).expect("valid parameters");
        self.enrol(victim.registration.clone(), secrets)
    }

    fn enrol(&mut self, registration: Registration, secrets: Provisioned) -> Device {
        let record = registration.record();
        for comc in self.comcs.0.iter_mut().filter(|comc| comc.share <= record.parameters().shares) {
            let seed = secrets.shares[usize::from(comc.share) - 1].seed;
            let share = Share::new(record.id(), *record.parameters(), comc.share, seed);
            comc.devices.insert(record.id(), (share.clone(), share.start()));
        }
        Device::new(registration, secrets)
    }

    /// Audits a stream of frames, all of which must be this device's or damaged.
    pub fn audit(&mut self, device: &Device, stream: &[u8]) -> Audit {
        let mut entries = Vec::new();
        let mut damaged_frames = 0;
        for decoded in frame::decode_all(&mut stream.to_vec()) {
            match decoded {
                Ok((id, entry)) if id == device.id() => entries.push(entry.encode()),
                Err(FrameError::Damaged) => damaged_frames += 1,
                other => panic!("not a frame of this device: {other:?}"),
            }
        }
        Audit { damaged_frames, ..self.audit_entries(device, &entries) }
    }

    pub fn audit_entries(&mut self, device: &Device, entries: &[Vec<u8>]) -> Audit {
        let mut check = LogCheck::new(&self.trust, &device.registration, &[]).expect("a device of this world");
        let mut lines = Vec::new();
        for segment in segments(entries) {
            let checked = check.segment(&segment, &mut self.comcs).expect("whole entries");
            let verified =
                checked.iter().filter(|checked| checked.verdict == Verdict::Verified).filter_map(|c| c.entry);
            lines.extend(verified.filter(|entry| entry.header.kind() == Kind::Log).map(|entry| entry.payload.to_vec()));
        }
        Audit { report: check.finish(None), lines, damaged_frames: 0 }
    }
}

/// Sorts entries into segments that have no stored answers.
pub fn segments(entries: &[Vec<u8>]) -> Vec<Segment> {
    let mut segments = BTreeMap::<_, Segment>::new();
    for entry in entries {
        let index = Entry::decode(entry).expect("a whole entry").header.index;
        let row = Row { content: Content::Entry(entry.clone()), received: 0, leaf: None, in_receipt: false };
        segments.entry(index / INDEXES).or_default().rows.push(row);
    }
    segments.into_values().collect()
}
