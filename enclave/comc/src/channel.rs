//! Noise, for both ends: IK between a caller and a ComC, and one-way K for parcels.

use curve25519_dalek::MontgomeryPoint;
use sealtrail_protocol::request;
use snow::{Builder, HandshakeState, TransportState};
use zeroize::Zeroizing;

const VERSION: u8 = 1;
const WELCOME: u8 = 0;
const CHANNEL: &str = "Noise_IK_25519_AESGCM_SHA256";
const PARCEL: &str = "Noise_K_25519_AESGCM_SHA256";
const PROLOGUE: &[u8] = b"sealtrail1/comc-channel";

const TAG: usize = 16;
const NOISE_MESSAGE: usize = 65_535;
const CHUNK: usize = NOISE_MESSAGE - TAG;

/// The longest frame before the caller is known.
pub const MAX_HELLO: usize = 256;
/// The longest frame after that: the longest request, its header and its tags.
pub const MAX_FRAME: usize = request::MAX_BYTES + 1024;

sealtrail_protocol::hex_identifier!(
    /// The X25519 public key of a caller or a ComC.
    ChannelKey,
    32
);

impl ChannelKey {
    pub fn of(secret: &[u8; 32]) -> Self {
        Self(MontgomeryPoint::mul_base_clamped(*secret).0)
    }
}

/// Why a handshake failed. A ComC sends the code in clear, so it explains and proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("it speaks a version of the channel that this release does not know")]
    UnknownVersion = 1,
    #[error("it does not hold the key that the trust file lists for it")]
    WrongKey = 2,
    #[error("its custodian has not admitted this caller's key")]
    NotAdmitted = 3,
    #[error("it has too many connections")]
    Crowded = 4,
}

impl Rejection {
    pub fn frame(self) -> Vec<u8> {
        vec![VERSION, self as u8]
    }
}

/// A caller that has said hello.
pub struct Greeting(HandshakeState);

impl Greeting {
    /// Gives the first frame to send.
    pub fn start(secret: &[u8; 32], comc: &ChannelKey) -> Result<(Self, Vec<u8>), Rejection> {
        let mut state = handshake(CHANNEL, PROLOGUE, secret, Some(comc), true).ok_or(Rejection::WrongKey)?;
        let hello = write(&mut state, &[]).ok_or(Rejection::WrongKey)?;
        Ok((Self(state), [&[VERSION], &hello[..]].concat()))
    }

    pub fn finish(mut self, frame: &[u8]) -> Result<Channel, Rejection> {
        match frame {
            [VERSION, WELCOME, welcome @ ..] => {
                self.0.read_message(welcome, &mut []).map_err(|_| Rejection::WrongKey)?;
                self.0.into_transport_mode().map(Channel).map_err(|_| Rejection::WrongKey)
            }
            [VERSION, 2] => Err(Rejection::WrongKey),
            [VERSION, 3] => Err(Rejection::NotAdmitted),
            [VERSION, 4] => Err(Rejection::Crowded),
            _ => Err(Rejection::UnknownVersion),
        }
    }
}

/// An authenticated, encrypted connection.
pub struct Channel(TransportState);

impl Channel {
    /// The ComC's side of the handshake. Gives the caller's key, and the frame that welcomes it.
    pub fn accept(secret: &[u8; 32], frame: &[u8]) -> Result<(Self, ChannelKey, Vec<u8>), Rejection> {
        let [VERSION, hello @ ..] = frame else { return Err(Rejection::UnknownVersion) };
        let accept = || {
            let mut state = handshake(CHANNEL, PROLOGUE, secret, None, false)?;
            state.read_message(hello, &mut []).ok()?;
            let caller = ChannelKey(state.get_remote_static()?.try_into().ok()?);
            let welcome = [&[VERSION, WELCOME], &write(&mut state, &[])?[..]].concat();
            Some((Self(state.into_transport_mode().ok()?), caller, welcome))
        };
        accept().ok_or(Rejection::WrongKey)
    }

    /// One frame: full Noise messages, then always a shorter one, so that a frame cut between two is not whole.
    pub fn encrypt(&mut self, message: &[u8]) -> Vec<u8> {
        let chunks = message.len() / CHUNK + 1;
        let mut frame = vec![0; message.len() + chunks * TAG];
        for (chunk, out) in message.chunks(CHUNK).chain([&[][..]]).zip(frame.chunks_mut(NOISE_MESSAGE)) {
            self.0.write_message(chunk, out).expect("the chunk fits, and 2^64 nonces do not run out");
        }
        frame
    }

    /// After `None` the channel is of no more use.
    pub fn decrypt(&mut self, frame: &[u8]) -> Option<Vec<u8>> {
        if frame.len() > MAX_FRAME || frame.len().is_multiple_of(NOISE_MESSAGE) {
            return None;
        }
        let mut message = vec![0; frame.len()];
        let mut length = 0;
        for chunk in frame.chunks(NOISE_MESSAGE) {
            length += self.0.read_message(chunk, &mut message[length..]).ok()?;
        }
        message.truncate(length);
        Some(message)
    }
}

/// Encrypts `contents` so that only `target` can read them, and only as coming from `secret` under this order.
pub(crate) fn wrap(secret: &[u8; 32], target: &ChannelKey, order: &[u8; 32], contents: &[u8]) -> Option<Vec<u8>> {
    write(&mut handshake(PARCEL, order, secret, Some(target), true)?, contents)
}

pub(crate) fn unwrap(
    secret: &[u8; 32],
    source: &ChannelKey,
    order: &[u8; 32],
    parcel: &[u8],
) -> Option<Zeroizing<Vec<u8>>> {
    let mut contents = Zeroizing::new(vec![0; parcel.len().min(NOISE_MESSAGE)]);
    let length = handshake(PARCEL, order, secret, Some(source), false)?.read_message(parcel, &mut contents).ok()?;
    contents.truncate(length);
    Some(contents)
}

fn handshake(
    pattern: &str,
    prologue: &[u8],
    secret: &[u8; 32],
    peer: Option<&ChannelKey>,
    initiator: bool,
) -> Option<HandshakeState> {
    let mut builder = Builder::new(pattern.parse().ok()?).prologue(prologue).ok()?.local_private_key(secret).ok()?;
    if let Some(peer) = peer {
        builder = builder.remote_public_key(&peer.0).ok()?;
    }
    if initiator { builder.build_initiator() } else { builder.build_responder() }.ok()
}

fn write(state: &mut HandshakeState, payload: &[u8]) -> Option<Vec<u8>> {
    let mut message = vec![0; payload.len() + MAX_HELLO];
    let length = state.write_message(payload, &mut message).ok()?;
    message.truncate(length);
    Some(message)
}
