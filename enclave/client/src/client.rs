//! One ComC, over connections that are opened when needed and kept for the next question.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sealtrail_comc::channel::{Channel, Greeting, MAX_FRAME, MAX_HELLO};
use sealtrail_comc::message::{self, Ask};
use sealtrail_comc::wire::{read_frame, write_frame};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{DeviceId, Item, Refusal, RefusalCause, Request};
use sealtrail_verifier::trust::{Mode, TrustedComc};
use zeroize::Zeroize;

use crate::deadline::Deadline;
use crate::{CallerKey, Cause, ChannelKey, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_IDLE: usize = 8;

/// What a ComC says to a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// Unchecked: the verifier checks these bytes.
    Answer(Vec<u8>),
    Refusal(Refusal),
}

/// How a ComC says that it stands. The mode behind a verdict comes from the trust file, never from here.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub mode: Mode,
    pub period: u32,
    pub periods_left: u32,
    /// The Unix time at which that period began. Its host's clock is within a day after.
    pub period_start: u64,
    pub devices: u32,
    /// The provisioner that it obeys today.
    pub provisioner: PublicKey,
    /// Set from two years before its certificate keys end.
    pub warning: Option<String>,
}

/// Threads may share one: each question gets a connection to itself.
pub struct Client {
    address: String,
    comc: TrustedComc,
    caller: CallerKey,
    timeout: Duration,
    idle: Mutex<Vec<Connection>>,
}

impl Client {
    /// `address` is `host:port`. Nothing is sent until the first question.
    pub fn new(address: impl ToString, comc: &TrustedComc, caller: &CallerKey) -> Self {
        let address = address.to_string();
        let comc = comc.clone();
        let caller = caller.clone();
        Self { address, comc, caller, timeout: REPLY_TIMEOUT, idle: Mutex::default() }
    }

    /// How long to wait for a reply: 20 s unless set. Connecting takes 5 s at most, or this if it is less.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn comc(&self) -> &TrustedComc {
        &self.comc
    }

    pub fn ask(&self, request: &Request) -> Result<Reply, Error> {
        match self.exchange(&Ask::Request(&request.encode(self.comc.share)))? {
            message::Reply::Answer(answer) => Ok(Reply::Answer(answer)),
            message::Reply::Refusal(refusal) => Ok(Reply::Refusal(refusal)),
            _ => Err(self.error(Cause::Garbled)),
        }
    }

    pub fn status(&self) -> Result<Status, Error> {
        let message::Reply::Status(status) = self.exchange(&Ask::Status)? else {
            return Err(self.error(Cause::Garbled));
        };
        let mode = match (status.measurement == [0; 32], status.on_hardware) {
            (true, _) => Mode::Native,
            (false, false) => Mode::Simulated,
            (false, true) => Mode::Hardware,
        };
        let message::Status { period, periods_left, devices, .. } = status;
        let provisioner = status.description.charter.provisioner;
        Ok(Status {
            mode,
            period,
            periods_left,
            period_start: status.period_start(),
            devices,
            provisioner,
            warning: status.warning(),
        })
    }

    /// It is safe to deliver again.
    pub fn deliver(&self, parcel: &[u8]) -> Result<(), Error> {
        self.instruct(&Ask::Take { parcel })
    }

    /// The position of the first of these devices that it does not hold. Each comes with whether its scheme takes an x.
    /// The request ends in a device that cannot exist, so it is always refused, and costs the ComC no work.
    pub fn first_unknown(&self, devices: &[(DeviceId, bool)]) -> Result<Option<usize>, Error> {
        let item = |&(device, takes_x): &(DeviceId, bool)| Item {
            device,
            index: 0,
            e: [0; 32],
            x: takes_x.then_some([0; 16]),
        };
        let items = devices.iter().chain(&[(DeviceId([0; 16]), false)]).map(item).collect();
        match self.ask(&Request::Receipt { items, s_hash: [0; 32] })? {
            Reply::Refusal(Refusal { cause: RefusalCause::UnknownDevice, item }) => {
                Ok(Some(item as usize).filter(|position| *position < devices.len()))
            }
            _ => Err(self.error(Cause::Garbled)),
        }
    }

    /// For the questions whose only good reply is that the ComC has stored something.
    pub(crate) fn instruct(&self, ask: &Ask) -> Result<(), Error> {
        match self.exchange(ask)? {
            message::Reply::Done => Ok(()),
            _ => Err(self.error(Cause::Garbled)),
        }
    }

    pub(crate) fn exchange(&self, ask: &Ask) -> Result<message::Reply, Error> {
        let mut message = ask.encode();
        let reply = self.send(&message);
        if matches!(ask, Ask::Enrol { .. }) {
            message.zeroize();
        }
        match reply.and_then(|reply| message::Reply::decode(&reply).map_err(Cause::Format)) {
            Ok(message::Reply::Denied(why)) => Err(self.error(Cause::Denied(why))),
            reply => reply.map_err(|cause| self.error(cause)),
        }
    }

    pub(crate) fn error(&self, cause: Cause) -> Error {
        Error::new(&self.comc, Some(&self.address), cause)
    }

    /// A kept connection may have been closed meanwhile. Every question is safe to ask twice.
    fn send(&self, message: &[u8]) -> Result<Vec<u8>, Cause> {
        let kept = self.idle().pop();
        match kept.map(|connection| self.send_on(connection, message)) {
            None => {}
            Some(Err(Cause::Unreachable(_))) => self.idle().clear(),
            Some(result) => return result,
        }
        self.send_on(self.connect()?, message)
    }

    fn send_on(&self, mut connection: Connection, message: &[u8]) -> Result<Vec<u8>, Cause> {
        let mut stream = Deadline::new(&connection.stream, self.timeout);
        write_frame(&mut stream, &connection.channel.encrypt(message))?;
        let reply = connection.channel.decrypt(&read_frame(&mut stream, MAX_FRAME)?).ok_or(Cause::Garbled)?;
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
        Ok(reply)
    }

    fn connect(&self) -> Result<Connection, Cause> {
        let timeout = self.timeout.min(CONNECT_TIMEOUT);
        let stream = dial(&self.address, timeout)?;
        stream.set_nodelay(true)?;
        let (greeting, hello) =
            Greeting::start(&self.caller.0, &ChannelKey(self.comc.channel_key)).map_err(Cause::Rejected)?;
        let mut timed = Deadline::new(&stream, timeout);
        write_frame(&mut timed, &hello)?;
        let channel = greeting.finish(&read_frame(&mut timed, MAX_HELLO)?).map_err(Cause::Rejected)?;
        Ok(Connection { stream, channel })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Connection {
    stream: TcpStream,
    channel: Channel,
}

fn dial(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("its host name has no address"));
    for candidate in address.to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&candidate, timeout));
    }
    result
}
