//! An MQTT 3.1.1 subscription. The session is persistent, and a message gets its PUBACK only once its frames are
//! durable, so the broker sends again whatever a crash interrupts.

mod chirpstack;
mod connection;
mod session;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use rumqttc::{
    Connect, ConnectReturnCode, Packet, PubAck, Publish, QoS, Subscribe, SubscribeFilter, SubscribeReasonCode,
};
use sealtrail_client::Secret;
use sealtrail_client::backoff::{Backoff, pause};
use sealtrail_client::net::{Remote, tls};
use sealtrail_client::sieve::{Sieve, Sifted};
use sealtrail_spool::Spool;
use sealtrail_spool::log::{self, Fault};

use super::Link;
use super::options::Options;
use crate::intake::{Intake, READ_BYTES, Stopping};
use chirpstack::ChirpStack;
use connection::{Connection, KEEP_ALIVE_SECONDS};
use session::Sessions;

const TOPIC: &str = "sealtrail/+";
/// A message's acknowledgements go to its own topic with this after it.
const ACK_SUFFIX: &str = "/ack";
const LONGEST_DELAY: Duration = Duration::from_secs(5);

const OPTIONS: [&str; 8] = ["topic", "user", "password-file", "ca", "cert", "key", "client-id", "acks"];

/// What the messages hold.
enum Content {
    Frames { acks: bool },
    Uplinks(Box<ChirpStack>),
}

pub struct Mqtt {
    name: String,
    broker: Remote,
    topics: Vec<String>,
    client_id: String,
    login: Option<(String, Secret)>,
    content: Content,
    sessions: Sessions,
}

impl Mqtt {
    pub fn parse(spec: &str, spool: &Spool) -> anyhow::Result<Self> {
        let options = Options::parse(spec, &OPTIONS)?;
        Self::new(&options, Content::Frames { acks: options.acks()? }, spool)
    }

    pub fn parse_chirpstack(spec: &str, spool: &Spool) -> anyhow::Result<Self> {
        let options = Options::parse(spec, &[&OPTIONS[..], &["f-port", "link-key-file"]].concat())?;
        Self::new(&options, Content::Uplinks(Box::new(ChirpStack::parse(&options)?)), spool)
    }

    fn new(options: &Options, content: Content, spool: &Spool) -> anyhow::Result<Self> {
        let (kind, default_topic, id_prefix) = match content {
            Content::Frames { .. } => ("mqtt", TOPIC, "sealtrail"),
            Content::Uplinks(_) => ("chirpstack", chirpstack::TOPIC, "stlorawan"),
        };
        let mut topics: Vec<_> = options.all("topic").into_iter().map(str::to_owned).collect();
        if let Some(topic) = topics.iter().find(|topic| !rumqttc::valid_filter(topic)) {
            bail!("topic={topic} is no valid filter");
        }
        topics.extend(topics.is_empty().then(|| default_topic.to_owned()));
        let broker = broker(options)?;
        let client_id = options.one("client-id")?.map_or_else(|| format!("{id_prefix}{}", spool.id()), str::to_owned);
        let login = login(options)?;
        let sessions = Sessions::of(spool);
        Ok(Self { name: format!("{kind} {broker}"), broker, topics, client_id, login, content, sessions })
    }

    /// Two links with the same session would throw each other off the broker.
    pub fn session(&self) -> String {
        format!("{} {}", self.broker, self.client_id)
    }

    /// Runs one connection, until it fails or the gateway stops.
    fn converse(&self, intake: &Intake, mut subscribed: impl FnMut()) -> anyhow::Result<()> {
        let mut connection = Connection::open(&self.broker)?;
        let mut connect = Connect::new(&self.client_id);
        (connect.clean_session, connect.keep_alive) = (false, KEEP_ALIVE_SECONDS);
        if let Some((user, password)) = &self.login {
            connect.set_login(user, password.expose());
        }
        connection.send([Packet::Connect(connect)])?;
        while !intake.is_stopping() {
            let mut messages = Vec::new();
            for packet in connection.receive()? {
                match packet {
                    Packet::ConnAck(answer) => {
                        let subscription = self.subscription(answer.code)?;
                        self.check_session(answer.session_present);
                        connection.send([subscription])?;
                    }
                    Packet::SubAck(answer) => self.check_grants(&answer.return_codes).map(|()| subscribed())?,
                    Packet::Publish(message) => messages.push(message),
                    _ => {}
                }
            }
            let Ok(replies) = self.store(&messages, intake) else { break };
            connection.send(replies)?;
        }
        connection.send([Packet::Disconnect])
    }

    fn check_session(&self, is_present: bool) {
        match self.sessions.begin(&self.session()) {
            Ok(true) if !is_present => log::warn(
                &self.name,
                "the broker has lost the session, and whatever it had queued for the gateway. Devices with no outbox \
                 may show missing entries. Turn on the broker's persistence, and let no session expire",
            ),
            Ok(_) => {}
            Err(error) => log::warn(&self.name, format_args!("cannot tell whether the session was lost: {error}")),
        }
    }

    fn subscription(&self, code: ConnectReturnCode) -> anyhow::Result<Packet> {
        match code {
            ConnectReturnCode::Success => {}
            ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized => {
                bail!("the broker refused the login; check user= and password-file=")
            }
            other => bail!("the broker refused the connection: {other:?}"),
        }
        let filters = self.topics.iter().map(|topic| SubscribeFilter::new(topic.clone(), QoS::AtLeastOnce));
        Ok(Packet::Subscribe(Subscribe { pkid: 1, filters: filters.collect() }))
    }

    fn check_grants(&self, grants: &[SubscribeReasonCode]) -> anyhow::Result<()> {
        for (topic, grant) in self.topics.iter().zip(grants) {
            ensure!(*grant != SubscribeReasonCode::Failure, "the broker refused the subscription to {topic}");
            if *grant == SubscribeReasonCode::Success(QoS::AtMostOnce) {
                log::warn(
                    &self.name,
                    format_args!("{topic} has QoS 0 only, so the broker keeps nothing for the gateway"),
                );
            }
        }
        Ok(())
    }

    /// Makes the messages' frames durable, and then gives the replies.
    fn store(&self, messages: &[Publish], intake: &Intake) -> Result<Vec<Packet>, Stopping> {
        let to_devices = match &self.content {
            Content::Frames { acks } => store_frames(&self.name, messages, *acks, intake)?,
            Content::Uplinks(chirpstack) => chirpstack.store(&self.name, messages, intake)?,
        };
        let to_broker = messages.iter().filter(|message| message.qos == QoS::AtLeastOnce);
        let to_broker = to_broker.map(|message| Packet::PubAck(PubAck::new(message.pkid)));
        Ok(to_broker.chain(to_devices.into_iter().map(Packet::Publish)).collect())
    }
}

/// Takes as few syncs as the messages' size allows, and gives their acknowledgements.
fn store_frames(link: &str, messages: &[Publish], acks: bool, intake: &Intake) -> Result<Vec<Publish>, Stopping> {
    // A wide filter brings our own acknowledgements back.
    let wanted: Vec<_> = messages.iter().filter(|message| !message.topic.ends_with(ACK_SUFFIX)).collect();
    let pieces: Vec<_> = wanted.iter().flat_map(|message| sift(&message.payload)).collect();
    let mut acknowledgements = intake.store(link, &pieces, || ())?.into_iter();

    let mut replies = Vec::new();
    for message in wanted {
        let own = acknowledgements.by_ref().take(message.payload.chunks(READ_BYTES).len());
        let topic = format!("{}{ACK_SUFFIX}", message.topic);
        let bytes = own.flatten().collect::<Vec<u8>>();
        if acks && !bytes.is_empty() && topic.len() <= u16::MAX.into() {
            replies.push(Publish::new(topic, QoS::AtMostOnce, bytes));
        }
    }
    Ok(replies)
}

/// A message's frames, in one piece for each [`READ_BYTES`] of it.
fn sift(message: &[u8]) -> Vec<Sifted> {
    let mut sieve = Sieve::default();
    let mut pieces: Vec<_> = message.chunks(READ_BYTES).map(|chunk| sieve.push(chunk)).collect();
    if let Some(last) = pieces.last_mut() {
        last.append(sieve.finish());
    }
    pieces
}

impl Link for Mqtt {
    fn run(&self, intake: &Intake) {
        let mut backoff = Backoff::up_to(LONGEST_DELAY);
        let mut fault = Fault::default();
        loop {
            let outcome = self.converse(intake, || {
                backoff.reset();
                fault.clear();
                log::info(&self.name, format_args!("subscribed to {} as {}", self.topics.join(", "), self.client_id));
            });
            if let Err(error) = outcome {
                fault.raise(&self.name, format!("waiting for the broker: {error:#}"));
            }
            if !pause(backoff.delay(), intake.stop) {
                return;
            }
        }
    }
}

fn broker(options: &Options) -> anyhow::Result<Remote> {
    let ca = options.one("ca")?;
    let cert = options.one("cert")?;
    let key = options.one("key")?;
    ensure!(cert.is_some() == key.is_some(), "cert= and key= go together");
    let identity = cert.map(Path::new).zip(key.map(Path::new));
    let (broker, secure) = Remote::parse(options.target, ("mqtt", 1883), ("mqtts", 8883))
        .context("the broker must look like mqtt://host:1883 or mqtts://host:8883, with no user, password or topic")?;
    ensure!(secure || ca.or(cert).is_none(), "certificates are given, so the broker must begin with mqtts://");
    Ok(if secure { broker.with_tls(tls(ca.map(Path::new), identity).map_err(|why| anyhow!(why))?) } else { broker })
}

fn login(options: &Options) -> anyhow::Result<Option<(String, Secret)>> {
    let password = options.one("password-file")?.map(|path| Secret::from_file(Path::new(path)));
    match (options.one("user")?, password.transpose().context("cannot read password-file=")?) {
        (Some(user), password) => Ok(Some((user.to_owned(), password.unwrap_or_else(|| Secret::new(""))))),
        (None, Some(_)) => bail!("password-file= needs user="),
        (None, None) => Ok(None),
    }
}
