//! The entries that a search has found.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sealtrail_comc_client::files;
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::content::Part;
use serde::Deserialize;

use super::survey::Erase;

#[derive(Deserialize)]
struct Hit {
    device: DeviceId,
    index: u32,
    kind: String,
    part: Option<Part>,
}

/// Leaves out the devices' own records, which a search by time finds too.
pub fn read(path: &Path) -> Result<BTreeMap<DeviceId, Erase>> {
    let text = if path == Path::new("-") { io::read_to_string(io::stdin())?.into() } else { files::read_text(path)? };
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for hit in serde_json::Deserializer::from_str(&text).into_iter::<Hit>() {
        let hit = hit.with_context(|| format!("{} is not the output of `sealtrail search --json`", path.display()))?;
        if hit.kind == "log" {
            found.entry(hit.device).or_default().push(hit);
        }
    }
    ensure!(!found.is_empty(), "{} lists no log entry, so nothing was erased", path.display());
    let erase = |hits: &[Hit]| Erase::At {
        indexes: hits.iter().map(|hit| hit.index..=hit.index).collect(),
        messages: hits.iter().filter_map(|hit| Some(hit.part?.first_index)).collect(),
    };
    Ok(found.iter().map(|(device, hits)| (*device, erase(hits))).collect())
}
