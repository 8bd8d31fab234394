//! An entry that waits for its verdict, and how the queue's rows hold it.

use sealtrail_protocol::codec::{FormatError, Reader, put_optional};
use sealtrail_protocol::{Claim, DeviceId, Entry, Selector};
use sealtrail_verifier::continuity::Marker;

use super::devices::Device;
use super::log::Key;

/// The tasks of version 1 name no token, and none is a rival.
const VERSION: u8 = 2;

/// All that a worker needs of an entry, so that it never reads one back.
#[derive(Debug, Clone, Copy)]
pub struct Task {
    pub key: Key,
    pub claim: Claim,
    pub received: i64,
    /// The entry is a restart record, a close or a record of lost input, and so bears on findings.
    pub is_marker: bool,
    pub is_close: bool,
    /// Another entry stood at its index when it arrived, so one of them is junk or a fork.
    pub is_rival: bool,
    /// Who sent it.
    pub token: Option<i64>,
}

impl Task {
    pub fn new(device: &Device, entry: &Entry, claim: Claim, fingerprint: [u8; 16], received: i64) -> Self {
        let marker = Marker::of(entry);
        Self {
            key: Key { device: device.number, index: entry.header.index, fingerprint },
            claim,
            received,
            is_marker: marker != Marker::None,
            is_close: marker == Marker::Close,
            is_rival: false,
            token: None,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key.device.to_le_bytes());
        out.extend_from_slice(&self.key.index.to_le_bytes());
        out.extend_from_slice(&self.key.fingerprint);
        out.extend_from_slice(&self.claim.e);
        out.extend_from_slice(&self.claim.s);
        self.claim.selector.write(out);
        out.extend_from_slice(&self.received.to_le_bytes());
        out.extend_from_slice(&[self.is_marker.into(), self.is_close.into(), self.is_rival.into()]);
        put_optional(out, self.token.map(i64::to_le_bytes));
    }

    /// The claim's device is left for the caller to fill in.
    fn read(r: &mut Reader, version: u8) -> Result<Self, FormatError> {
        let key = Key { device: r.u32()? as i32, index: r.u32()?, fingerprint: r.array()? };
        let claim = Claim {
            device: DeviceId([0; 16]),
            index: key.index,
            e: r.array()?,
            s: r.array()?,
            selector: Selector::read(r)?,
        };
        Ok(Self {
            key,
            claim,
            received: r.u64()? as i64,
            is_marker: r.flag()?,
            is_close: r.flag()?,
            is_rival: version > 1 && r.flag()?,
            token: if version > 1 { r.optional()?.map(i64::from_le_bytes) } else { None },
        })
    }
}

pub(super) fn pack(tasks: &[Task]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1 + 110 * tasks.len());
    bytes.push(VERSION);
    tasks.iter().for_each(|task| task.write(&mut bytes));
    bytes
}

pub(super) fn unpack(pack: &[u8]) -> Result<Vec<Task>, FormatError> {
    let version = if pack.first() == Some(&1) { 1 } else { VERSION };
    let mut reader = Reader::versioned("a row of work", version, pack)?;
    let mut tasks = Vec::new();
    while !reader.rest().is_empty() {
        tasks.push(Task::read(&mut reader, version)?);
    }
    Ok(tasks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tasks_that_the_first_release_left_waiting_are_read() {
        let task = [
            &3u32.to_le_bytes()[..],
            &9u32.to_le_bytes(),
            &[5; 16],
            &[6; 32],
            &[7; 32],
            &[0],
            &8u64.to_le_bytes(),
            &[1, 0],
        ];
        let tasks = unpack(&[&[1][..], &task.concat(), &task.concat()].concat()).unwrap();
        let Task { key, claim, received, is_marker, token, .. } = tasks[1];
        assert_eq!((tasks.len(), key.slot(), claim.s, received, is_marker, token), (2, (3, 9), [7; 32], 8, true, None));

        let again = unpack(&pack(&[Task { is_rival: true, token: Some(4), ..tasks[0] }])).unwrap()[0];
        assert_eq!((again.key, again.claim, again.is_rival, again.token), (key, claim, true, Some(4)));
    }
}
