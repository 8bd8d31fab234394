//! ChirpStack 4's MQTT integration, in its JSON form: an `UplinkEvent` brings a datagram, and a `DownlinkCommand` takes
//! an acknowledgement back.

use std::fmt;

use anyhow::ensure;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rumqttc::{Publish, QoS};
use sealtrail_spool::log;
use serde::Deserialize;
use serde_json::json;

use crate::intake::{Intake, Stopping, Throttle};
use crate::link::datagrams::{Acks, Datagrams};
use crate::link::options::Options;

pub const TOPIC: &str = "application/+/device/+/event/up";
const UP_SUFFIX: &str = "/event/up";
const DOWN_SUFFIX: &str = "/command/down";
const F_PORT: u8 = 83;

/// A field that has its default value is left out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UplinkEvent {
    device_info: DeviceInfo,
    #[serde(default)]
    f_port: u32,
    #[serde(default)]
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceInfo {
    dev_eui: String,
}

struct Sender {
    /// Up to the device's EUI.
    topic: String,
    dev_eui: String,
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.topic)
    }
}

pub struct ChirpStack {
    f_port: u8,
    datagrams: Datagrams,
    misfit: Throttle,
}

impl ChirpStack {
    pub fn parse(options: &Options) -> anyhow::Result<Self> {
        let f_port = options.one("f-port")?.map_or(Some(F_PORT), |text| text.parse().ok()).unwrap_or(0);
        ensure!((1..=223).contains(&f_port), "f-port= must be a number from 1 to 223");
        ensure!(
            options.all("topic").iter().all(|topic| topic.ends_with(UP_SUFFIX)),
            "topic= must end with {UP_SUFFIX}"
        );
        let acks = Acks::parse(options)?.unwrap_or(Acks::Untagged);
        Ok(Self { f_port, datagrams: Datagrams::new(acks), misfit: Throttle::default() })
    }

    /// `None` for an uplink on another port, which belongs to the application.
    fn read(&self, message: &Publish) -> anyhow::Result<Option<(Sender, Vec<u8>)>> {
        let event: UplinkEvent = serde_json::from_slice(&message.payload)?;
        let topic = message.topic.strip_suffix(UP_SUFFIX).filter(|topic| topic.len() + DOWN_SUFFIX.len() <= 0xffff);
        let Some(topic) = topic.filter(|_| event.f_port == u32::from(self.f_port)) else { return Ok(None) };
        let sender = Sender { topic: topic.to_owned(), dev_eui: event.device_info.dev_eui };
        Ok(Some((sender, BASE64_STANDARD.decode(event.data)?)))
    }

    /// Makes the uplinks' entries durable, and then gives the downlinks.
    pub fn store(&self, link: &str, messages: &[Publish], intake: &Intake) -> Result<Vec<Publish>, Stopping> {
        let mut datagrams = Vec::new();
        for message in messages {
            match self.read(message) {
                Ok(datagram) => datagrams.extend(datagram),
                // The parser's words stay out of the log, since they may quote the message.
                Err(_) if self.misfit.is_due() => log::warn(
                    link,
                    format_args!(
                        "a message on {} is no uplink of ChirpStack 4 in JSON; set json=true under [integration.mqtt]",
                        message.topic
                    ),
                ),
                Err(_) => {}
            }
        }
        let downlink = |(sender, acknowledgement): (&Sender, Vec<u8>)| {
            let data = BASE64_STANDARD.encode(acknowledgement);
            let command = json!({"devEui": sender.dev_eui, "confirmed": false, "fPort": self.f_port, "data": data});
            Publish::new(format!("{sender}{DOWN_SUFFIX}"), QoS::AtMostOnce, command.to_string())
        };
        Ok(self.datagrams.store(link, &datagrams, intake)?.into_iter().map(downlink).collect())
    }
}
