//! Which files a bundle has. The first device's lie in `data/`, and each other device's in a folder below it.

use sealtrail_protocol::DeviceId;
use sealtrail_protocol::hash::short_hash;

use super::{CERTIFICATION, CHECKPOINT, CSV, Digests, EVIDENCE, HEADS, NDJSON, PROOFS, REPORT, STATEMENT, manifest};

/// With more, a bundle that somebody has unpacked and packed again could pass the limit on its files.
pub const MOST_DEVICES: usize = 1000;
const OTHERS: &str = "data/devices/";

/// The files of one device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    First,
    Other(DeviceId),
}

impl Part {
    /// Where it has the file that the first device has at `name`.
    pub fn path(self, name: &str) -> String {
        match (self, name.strip_prefix("data/")) {
            (Self::Other(device), Some(name)) => format!("{OTHERS}{device}/{name}"),
            _ => name.into(),
        }
    }
}

pub struct Layout {
    pub version: u64,
    /// In their order, each once.
    pub parts: Vec<Part>,
}

impl Layout {
    pub fn new(version: u64, others: impl IntoIterator<Item = DeviceId>) -> Self {
        let mut parts: Vec<_> = others.into_iter().map(Part::Other).chain([Part::First]).collect();
        parts.sort_unstable();
        parts.dedup();
        Self { version, parts }
    }

    /// The only layout that a manifest could be of.
    pub fn of_manifest(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let paths = || text.lines().filter_map(|line| Some(line.split_once("  ")?.1));
        if !paths().any(|path| path == HEADS) {
            return Self::new(1, []);
        }
        Self::new(2, paths().filter_map(|path| path.strip_prefix(OTHERS)?.split_once('/')?.0.parse().ok()))
    }

    /// The pages for people, which are written from the other files.
    pub fn pages(&self) -> &'static [&'static str] {
        if self.version == 1 { &[REPORT] } else { &[REPORT, CERTIFICATION] }
    }

    /// What the manifest lists, in its order.
    pub fn payload(&self) -> Vec<String> {
        let mut names = vec![CHECKPOINT, CSV, NDJSON, EVIDENCE, PROOFS, STATEMENT];
        names.extend((self.version > 1).then_some(HEADS));
        let of_parts = self.parts.iter().flat_map(|part| names.iter().map(|name| part.path(name)));
        let mut payload: Vec<_> = of_parts.chain(self.pages().iter().map(ToString::to_string)).collect();
        payload.sort_unstable();
        payload
    }

    /// Ties a page to the evidence. The bundle's own digest cannot, since it covers the page.
    pub fn evidence_id(&self, digests: &Digests) -> String {
        let payload = self.payload();
        let files = payload.iter().filter(|name| !self.pages().contains(&name.as_str()));
        let listing = manifest(files.map(|name| (name.as_str(), digests[name])));
        hex::encode(short_hash("evidence-id", &[listing.as_bytes()]))
    }
}
