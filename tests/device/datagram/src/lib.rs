//! A device on the datagram link, for tests and the benchmark. A failure of the rig is a panic.

use sealtrail_gateway::datagram::{LinkKey, Outcome, Rebuilder};
use sealtrail_power_cuts::board::Board;
use sealtrail_protocol::Parameters;
use sealtrail_signer::Factory;
use sealtrail_signer::datagram::DatagramLink;
use sealtrail_signer::device::{Device, Mode};
use sealtrail_signer::image::{ImageArgs, Medium};

pub const MINUTE_MS: u64 = 60_000;
pub const RESEND_MS: u64 = 3 * MINUTE_MS;
/// The most that `overhead_bytes` may be.
pub const OVERHEAD_BAR: f64 = 60.0;

pub struct Node {
    pub device: Device<Board>,
    pub link: DatagramLink,
    key: Option<LinkKey>,
    uptime_ms: u64,
}

impl Node {
    /// A started device, with an outbox of four pages of flash.
    pub fn new(factory: &Factory, key: Option<LinkKey>) -> Self {
        let storage = ImageArgs { medium: Medium::Flash, storage_mode: Mode::Outbox, ..ImageArgs::default() };
        let device = Board::device(factory, storage.layout().expect("the default layout"), 1);
        let mut node = Self { device, link: DatagramLink::new(key, 0), key, uptime_ms: 0 };
        node.restart();
        node
    }

    pub fn restart(&mut self) {
        self.link = DatagramLink::new(self.key, RESEND_MS as u32);
        self.uptime_ms = 0;
        self.device.port().time.milliseconds = 0;
        self.device.start().expect("a start");
    }

    pub fn wait(&mut self, milliseconds: u64) {
        self.uptime_ms += milliseconds;
        self.device.port().time.milliseconds += milliseconds;
    }

    pub fn next(&mut self, mtu: usize) -> Option<Vec<u8>> {
        let datagram = self.link.next(&mut self.device, self.uptime_ms as u32, mtu).expect("a running signer");
        datagram.inspect(|datagram| assert!(datagram.len() <= mtu))
    }

    pub fn all(&mut self, mtu: usize) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.next(mtu)).collect()
    }

    pub fn hear(&mut self, datagram: &[u8]) {
        self.link.take(&mut self.device, datagram).expect("a running signer");
    }

    /// Sends all that waits over a perfect radio. Gives the datagrams, and the frames that the gateway made of them.
    pub fn deliver(&mut self, gateway: &mut Rebuilder, mtu: usize) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
        let (mut datagrams, mut frames) = (Vec::new(), Vec::new());
        while let Some(datagram) = self.next(mtu) {
            if let Outcome::Entry(entry) = gateway.take("node", &datagram) {
                self.hear(&entry.acknowledgement(self.key.as_ref()));
                frames.push(entry.frame());
            }
            datagrams.push(datagram);
        }
        (datagrams, frames)
    }
}

/// A key for tests only, with the default epoch.
pub fn factory(device_id: [u8; 16], suite: u8) -> Factory {
    let Parameters { epoch_length, index_limit, .. } = Parameters::default();
    let seeds = vec![[1; 16], [2; 16], [3; 16]];
    Factory { device_id, scheme: 1, suite, epoch_length, index_limit, seeds, fixed_key: None }
}

/// All that a device sends in a day from its first start, less the payloads, for each entry that it logs. Entries have
/// 8 bytes, come a minute apart, and each fit one datagram. Epoch records count as overhead.
pub fn overhead_bytes() -> f64 {
    const ENTRIES: u64 = 1440;
    let mut node = Node::new(&factory([7; 16], 1), Some([9; 16]));
    let mut gateway = Rebuilder::default();
    let mut bytes = 0;
    for number in 0..ENTRIES {
        node.wait(MINUTE_MS);
        node.device.log(6, &number.to_le_bytes()).expect("room in the outbox");
        let (datagrams, frames) = node.deliver(&mut gateway, 222);
        assert!(datagrams.len() == frames.len() && !node.device.unacknowledged());
        bytes += datagrams.concat().len() - 8;
    }
    bytes as f64 / ENTRIES as f64
}
