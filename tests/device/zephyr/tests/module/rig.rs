use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use sealtrail_cortex_m::{Key, Link, built};
use sealtrail_protocol::content::LossCause;
use sealtrail_protocol::entry::{Entry, Header};
use sealtrail_protocol::{Suite, frame};
use sealtrail_signer::device::{Geometry, Mode};
use sealtrail_testkit::Audit;
use tempfile::TempDir;

const PARTITION: usize = 4096;

/// One build of `configs/`, a provisioned flash, and all that the device has sent.
pub struct Rig {
    pub key: Key,
    pub sent: Vec<u8>,
    pub settings: Vec<(&'static str, u32)>,
    config: &'static str,
    folder: TempDir,
}

impl Rig {
    pub fn new(config: &'static str) -> Self {
        Self::on_flash(config, 4, 0xff)
    }

    pub fn on_flash(config: &'static str, write_size: u8, erase_value: u8) -> Self {
        let (suite, mode) = match config {
            "default" => (Suite::Ascon, Mode::Tally),
            "pipe" => (Suite::AesSha256, Mode::Pipe),
            _ => (Suite::AesSha256, Mode::Outbox),
        };
        let key = Key::new(suite, 16);
        let geometry = Geometry { size: PARTITION, erase_size: 1024, write_size, erase_value, bit_programmable: false };
        let keys = key.factory.region(mode, geometry).unwrap();
        let settings = vec![("WRITE_SIZE", write_size.into()), ("ERASE_VALUE", erase_value.into())];
        let rig = Self { key, sent: Vec::new(), settings, config, folder: TempDir::new().unwrap() };
        rig.write("flash.bin", &[&[0x42; PARTITION], &keys[..], &[erase_value; PARTITION]].concat());
        rig
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.folder.path().join(file)).unwrap()
    }

    pub fn write(&self, file: &str, bytes: &[u8]) {
        std::fs::write(self.folder.path().join(file), bytes).unwrap();
    }

    pub fn start(&self, program: &str, scenario: &str) -> Link {
        let mut command = Command::new(built(&format!("zephyr/{}/scenarios", self.config)).with_file_name(program));
        command.envs(self.settings.iter().map(|(name, value)| (name, value.to_string())));
        Link::spawn(command.env("SCENARIO", scenario).current_dir(&self.folder))
    }

    /// Runs a scenario to its end, and audits all that has been sent so far.
    pub fn run(&mut self, scenario: &str) -> Audit {
        let (status, sent) = self.start("scenarios", scenario).finish();
        assert!(status.success(), "{scenario}: {status}");
        self.hear(sent)
    }

    pub fn hear(&mut self, sent: Vec<u8>) -> Audit {
        self.sent.extend(sent);
        let audit = self.key.audit(&self.sent);
        let signed: BTreeSet<_> = self.headers().iter().map(|header| header.index).collect();
        assert_eq!(audit.report.verdicts.verified, signed.len() as u64);
        if self.losses().is_empty() {
            assert_eq!(audit.report.exit_status(false), 0, "{:?}", audit.findings());
        }
        audit
    }

    pub fn headers(&self) -> Vec<Header> {
        self.pick(|entry| Some(entry.header))
    }

    pub fn pick<T>(&self, mut pick: impl FnMut(Entry) -> Option<T>) -> Vec<T> {
        frame::decode_all(&mut self.sent.clone()).flatten().filter_map(|(_, entry)| pick(entry)).collect()
    }

    /// An outbox sends an entry again when its acknowledgement is late.
    fn pick_once<T>(&self, mut pick: impl FnMut(Entry) -> Option<T>) -> Vec<T> {
        let mut seen = BTreeSet::new();
        self.pick(|entry| if seen.insert(entry.header.index) { pick(entry) } else { None })
    }

    pub fn losses(&self) -> Vec<(LossCause, Option<u32>)> {
        self.pick_once(|entry| entry.loss().map(|loss| (loss.cause, loss.count)))
    }

    /// The messages that were signed in parts, each of which must be whole.
    pub fn joined_parts(&self) -> Vec<String> {
        let mut messages = BTreeMap::<_, Vec<_>>::new();
        for (part, text) in self.pick_once(|entry| entry.message().and_then(|m| Some((m.part?, m.text.to_vec())))) {
            messages.entry(part.first_index).or_default().push((part, text));
        }
        for parts in messages.values() {
            let places = parts.iter().map(|(part, _)| (usize::from(part.number), part.is_last));
            assert!(places.eq((0..parts.len()).map(|number| (number, number + 1 == parts.len()))), "{parts:?}");
        }
        let join = |parts: Vec<(_, Vec<u8>)>| parts.into_iter().flat_map(|(_, text)| text).collect();
        messages.into_values().map(|parts| String::from_utf8(join(parts)).unwrap()).collect()
    }
}

pub fn lines(audit: &Audit) -> Vec<&str> {
    audit.lines.iter().map(|line| str::from_utf8(line).unwrap().trim_start_matches("[time] ")).collect()
}
