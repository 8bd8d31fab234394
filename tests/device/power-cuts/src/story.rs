//! One device's life, from its first start to its close, with cuts wherever the plan puts them.
use crate::{
    board::{Board, Cut, Defect},
    judge::{Judge, Violation, check_one_signature_an_index, entries, index_of},
};
use sealtrail_protocol::frame::acknowledgement;
use sealtrail_signer::{
    Status,
    device::{Device, Layout, Mode},
};

/// Short enough that the story has roll-overs, and that its slots come round again.
pub const EPOCH_LENGTH: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Log(&'static str),
    Prepare,
    Heartbeat,
    Deliver,
    Stop,
    Start,
    Close,
}

use Step::*;
const STORY: [Step; 17] = [
    Start,
    Log("one"),
    Log("two\0, with a zero in it"),
    Deliver,
    Log("three"),
    Prepare,
    Log("four, the first after a roll-over"),
    Heartbeat,
    Deliver,
    Stop,
    Start,
    Log("five"),
    Log(""),
    Deliver,
    Log("seven, which ends its epoch"),
    Close,
    Deliver,
];

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub cuts: Vec<Cut>,
    pub seed: u64,
    pub defect: Option<Defect>,
}

pub struct Outcome {
    /// The operations of each start that followed a cut and was not itself cut.
    pub recoveries: Vec<usize>,
    /// Since the last cut.
    pub operations: usize,
    pub possibly_lost: u32,
}

/// Sends all that an outbox holds, and acknowledges what arrives, as a gateway does.
pub fn deliver(device: &mut Device<Board>) -> Result<(), Status> {
    loop {
        let seen = device.port().wire.len();
        device.resend()?;
        while device.transmit()? {}
        device.port().drain();
        let arrived = device.port().wire[seen..].to_vec();
        let acknowledgements: Vec<u8> =
            arrived.split(|&byte| byte == 0).filter_map(acknowledgement).flatten().collect();
        if acknowledgements.is_empty() {
            return Ok(());
        }
        device.receive(&acknowledgements)?;
    }
}

struct Life {
    device: Device<Board>,
    mode: Mode,
    released: Vec<&'static str>,
    recoveries: Vec<usize>,
}

impl Life {
    fn attempt(&mut self, step: Step) -> Result<(), Status> {
        let device = &mut self.device;
        match step {
            Start => {
                device.port().power_on();
                device.start()
            }
            Log(text) => device.log(6, text.as_bytes()).map(|()| self.released.push(text)),
            Prepare => device.prepare(),
            Heartbeat => device.heartbeat(),
            Deliver if self.mode == Mode::Outbox => deliver(device),
            Deliver => Ok(()),
            Stop => device.stop(),
            Close => device.close().or_else(|status| match status {
                Status::FULL => deliver(device).and_then(|()| device.close()),
                other => Err(other),
            }),
        }
    }

    /// Returns whether the power stayed on.
    fn take(&mut self, step: Step) -> Result<bool, Violation> {
        match self.attempt(step) {
            _ if !self.device.port().powered => Ok(false),
            Ok(()) | Err(Status::FULL | Status::CLOSED) => Ok(true),
            Err(status) => Err(Violation::SignerFailed(status.to_string())),
        }
    }

    /// After a cut the story moves on, except that a stop, a close and a delivery are tried again.
    fn live(&mut self) -> Result<(), Violation> {
        for step in STORY {
            while !self.take(step)? {
                while !self.take(Start)? {}
                self.recoveries.push(self.device.port().operations);
                if !matches!(step, Stop | Close | Deliver) {
                    break;
                }
            }
        }
        self.device.port().drain();
        self.device.port().inspect();
        Ok(())
    }
}

/// Lives the story, and checks every promise.
pub fn run(judge: &mut Judge, layout: Layout, plan: &Plan) -> Result<Outcome, Violation> {
    let mut device = Board::device(&judge.factory, layout, plan.seed);
    device.port().cuts.extend(&plan.cuts);
    device.port().defect = plan.defect;
    let mut life = Life { device, mode: layout.mode, released: Vec::new(), recoveries: Vec::new() };
    life.live()?;

    let board = life.device.port();
    if let Some(misuse) = board.misuse.pop() {
        return Err(Violation::Misuse(misuse));
    }
    let signed = entries(&board.handed);
    check_one_signature_an_index(&signed)?;
    for remains in &board.remains {
        let sent = entries(&board.handed[..remains.handed]).iter().map(|entry| index_of(entry)).max();
        let queued = signed.iter().rev().find(|entry| holds_signature(&remains.outbox, entry));
        judge.check_seeds(&remains.keys, sent.max(queued.map(|entry| index_of(entry))))?;
    }
    let audit = judge.check_audit(&board.wire)?;
    let is_lost = |text: &&&str| layout.mode == Mode::Outbox && !audit.lines.iter().any(|line| line == text.as_bytes());
    if let Some(text) = life.released.iter().find(is_lost).or((!audit.report.closed).then_some(&"the close")) {
        return Err(Violation::ReleasedAndLost(text.to_string()));
    }
    let possibly_lost = audit.findings().iter().map(|(_, first, last)| last - first + 1).sum();
    Ok(Outcome { recoveries: life.recoveries, operations: board.operations, possibly_lost })
}

fn holds_signature(outbox: &[u8], entry: &[u8]) -> bool {
    let s = &entry[entry.len() - 32..];
    // SAFETY: both ranges are live slices.
    !unsafe { libc::memmem(outbox.as_ptr().cast(), outbox.len(), s.as_ptr().cast(), s.len()) }.is_null()
}
