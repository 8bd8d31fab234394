//! A sink's settings, as the operator writes them.

use std::fmt;
use std::path::{Path, PathBuf};

use sealtrail_api::UnknownWord;
use sealtrail_api::event::EventType;
use sealtrail_client::Secret;
use sealtrail_client::text::printable;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::Format;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
pub enum SinkType {
    Syslog,
    SplunkHec,
    Webhook,
}

/// How syslog messages are set apart on a stream (RFC 6587).
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
pub enum Framing {
    OctetCounting,
    Newline,
}

/// Names a setting and what is wrong with it. It quotes no value that could be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// One `[[sinks]]` table. `docs/siem.md` explains each setting.
#[derive(Clone, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct SinkConfig {
    /// The key of the sink's durable cursor.
    pub name: String,
    #[serde(rename = "type")]
    pub(super) sink_type: SinkType,
    /// May hold a secret, in its path or its query.
    pub(super) url: String,
    pub(super) format: Option<Format>,
    pub(super) events: Option<Vec<EventType>>,
    /// The feed leaves out the events of other devices.
    #[serde(default)]
    pub scope: sealtrail_api::labels::Selector,
    pub(super) ca_file: Option<PathBuf>,
    secret_file: Option<PathBuf>,
    secret_env: Option<String>,
    pub(super) cert_file: Option<PathBuf>,
    pub(super) key_file: Option<PathBuf>,
    pub(super) facility: Option<u8>,
    pub(super) framing: Option<Framing>,
    pub(super) max_message_bytes: Option<usize>,
    pub(super) index: Option<String>,
    pub(super) sourcetype: Option<String>,
    pub(super) batch: Option<usize>,
}

/// The derived form, with the setting's name in each error.
impl<'de> Deserialize<'de> for SinkConfig {
    fn deserialize<D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        let mut track = serde_path_to_error::Track::new();
        Self::deserialize(serde_path_to_error::Deserializer::new(table, &mut track)).map_err(|error| {
            let path = track.path();
            let error = error.to_string();
            let place = if path.iter().len() == 0 { String::new() } else { format!(", `{path}`") };
            D::Error::custom(printable(format!("a sink{place}: {}", error.lines().next().unwrap_or_default())))
        })
    }
}

impl fmt::Debug for SinkConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SinkConfig").field("name", &self.name).field("type", &self.sink_type).finish_non_exhaustive()
    }
}

/// Validates each sink, and that no two share a cursor.
pub fn validate_all(sinks: &[SinkConfig]) -> Result<(), ConfigError> {
    for (number, sink) in sinks.iter().enumerate() {
        sink.validate()?;
        if sinks[..number].iter().any(|other| other.name == sink.name) {
            return Err(sink.wrong("name", "another sink has it, and each needs a cursor of its own"));
        }
    }
    Ok(())
}

impl SinkConfig {
    /// Takes its relative paths from this folder, which is that of the file that holds it.
    pub fn relative_to(mut self, folder: &Path) -> Self {
        let files = [&mut self.ca_file, &mut self.secret_file, &mut self.cert_file, &mut self.key_file];
        files.into_iter().flatten().for_each(|file| *file = folder.join(&file));
        self
    }

    /// Checks every setting, and reads the files and variables that they name. It connects to nothing.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=64).contains(&self.name.len()) || !self.name.bytes().all(plain) {
            return Err(self.wrong("name", "it must be 1 to 64 letters, digits, dots, dashes or underscores"));
        }
        if self.events.as_ref().is_some_and(Vec::is_empty) {
            return Err(self.wrong("events", "it lists nothing; leave it out to send every event but actions"));
        }
        if self.wants(EventType::Action) && !self.scope.is_empty() {
            return Err(self.wrong("events", "actions concern the whole fleet, and this sink has a `scope`"));
        }
        if let Some(setting) = self.misplaced_setting() {
            return Err(self.wrong(setting, format!("a {} sink has no such setting", self.sink_type)));
        }
        super::open(self).map(drop)
    }

    fn misplaced_setting(&self) -> Option<&'static str> {
        use SinkType::{SplunkHec, Syslog, Webhook};
        let settings: [(_, _, &[SinkType]); _] = [
            ("secret_file", self.secret_file.is_some(), &[SplunkHec, Webhook]),
            ("secret_env", self.secret_env.is_some(), &[SplunkHec, Webhook]),
            ("cert_file", self.cert_file.is_some(), &[Syslog]),
            ("key_file", self.key_file.is_some(), &[Syslog]),
            ("facility", self.facility.is_some(), &[Syslog]),
            ("framing", self.framing.is_some(), &[Syslog]),
            ("max_message_bytes", self.max_message_bytes.is_some(), &[Syslog]),
            ("index", self.index.is_some(), &[SplunkHec]),
            ("sourcetype", self.sourcetype.is_some(), &[SplunkHec]),
            ("batch", self.batch.is_some(), &[Webhook]),
        ];
        settings.iter().find(|(_, set, types)| *set && !types.contains(&self.sink_type)).map(|(name, ..)| *name)
    }

    pub(super) fn wrong(&self, setting: &str, why: impl fmt::Display) -> ConfigError {
        ConfigError(format!("sink \"{}\", `{setting}`: {why}", printable(&self.name)))
    }

    pub(super) fn format(&self) -> Format {
        self.format.unwrap_or(Format::Json)
    }

    pub(super) fn wants(&self, event_type: EventType) -> bool {
        self.events.as_ref().map_or(event_type != EventType::Action, |wanted| wanted.contains(&event_type))
    }

    /// Reads the secret, and makes of it what the sink needs. No error quotes either setting: people paste the
    /// secret itself there.
    pub(super) fn secret<T>(&self, parse: fn(Secret) -> Result<T, &'static str>) -> Result<T, ConfigError> {
        let (setting, secret) = match (&self.secret_file, &self.secret_env) {
            (Some(path), None) => ("secret_file", Secret::from_file(path).map_err(|error| error.to_string())),
            (None, Some(name)) => {
                let value = std::env::var(name).map_err(|_| "no variable of that name holds text".to_owned());
                ("secret_env", value.map(|text| Secret::new(&text)))
            }
            _ => return Err(self.wrong("secret_file", "set either it or `secret_env`")),
        };
        let secret = secret.map_err(|why| self.wrong(setting, format!("cannot read the secret: {why}")))?;
        parse(secret).map_err(|why| self.wrong(setting, why))
    }
}
