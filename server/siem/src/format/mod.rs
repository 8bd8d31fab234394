//! Events as text. In every format an event is one line with no control character in it.

mod cef;
mod ecs;
mod fields;
mod ocsf;
pub mod terminal;

use std::io;

use sealtrail_api::event::{Body, Event, Order, VERSION};
use sealtrail_api::fields::Omission;
use sealtrail_api::{Payload, UnknownWord};
use sealtrail_client::text::is_unsafe;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::describe::DescribeEntry;

const PRODUCT: &str = "Sealtrail";
const PRODUCT_VERSION: &str = env!("CARGO_PKG_VERSION");

/// A page of `json`, `ocsf` or `ecs` is a JSON array. One of `ndjson` or `cef` has an event on each line.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
#[cfg_attr(feature = "openapi", schema(as = EventFormat))]
pub enum Format {
    Json,
    Ndjson,
    Ocsf,
    Ecs,
    Cef,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json | Self::Ocsf | Self::Ecs => "application/json",
            Self::Ndjson => "application/x-ndjson",
            Self::Cef => "text/plain; charset=utf-8",
        }
    }

    /// One event, with no newline after it.
    pub fn render(self, event: &Event) -> String {
        match self {
            Self::Json | Self::Ndjson => json_line(&Versioned { version: VERSION, event }),
            Self::Ocsf => json_line(&ocsf::document(event)),
            Self::Ecs => json_line(&ecs::document(event)),
            Self::Cef => cef::line(event),
        }
    }

    pub fn render_page(self, events: &[Event]) -> Vec<u8> {
        self.page(&events.iter().map(|event| self.render(event)).collect::<Vec<_>>()).into_bytes()
    }

    pub(crate) fn page(self, lines: &[String]) -> String {
        match self {
            Self::Json | Self::Ocsf | Self::Ecs => format!("[{}]\n", lines.join(",\n")),
            Self::Ndjson | Self::Cef => lines.iter().flat_map(|line| [line, "\n"]).collect(),
        }
    }

    /// One event in at most `most` bytes, if cutting its payload or leaving out its details can do that.
    pub(crate) fn render_within(self, event: &Event, most: usize) -> String {
        let mut line = self.render(event);
        if line.len() > most {
            let mut event = event.clone();
            while line.len() > most && shorten(&mut event.body) {
                line = self.render(&event);
            }
        }
        line
    }
}

fn shorten(body: &mut Body) -> bool {
    match body {
        // They say nothing that the payload does not.
        Body::Entry(entry) if entry.reading.fields.is_some() => {
            (entry.reading.fields, entry.reading.fields_omitted) = (None, Some(Omission::TooLarge.to_string()));
            true
        }
        Body::Entry(entry) => shorten_payload(&mut entry.payload) || entry.reading.source.take().is_some(),
        Body::Finding(finding) => !finding.details.take().is_null() || shorten_text(&mut finding.summary),
        Body::VerdictChanged(change) => shorten_text(&mut change.reason),
        // A part of the list would pass for the whole, so it goes in one piece. The API still has it.
        Body::Order(Order { order, .. }) => {
            order.indexes.take_if(|list| list.len() > order.reason.len()).is_some()
                || !std::mem::take(&mut order.findings).is_empty()
                || shorten_text(&mut order.reason)
        }
        Body::Action(event) => shorten_text(&mut event.action.detail),
        Body::Checkpoint(_) | Body::Expired(_) => false,
    }
}

/// Drops the last quarter, at a character's boundary. Returns false if nothing was left to drop.
fn shorten_payload(payload: &mut Payload) -> bool {
    let (bytes, length) = match &*payload {
        Payload::Bytes(bytes) => (bytes, bytes.len()),
        Payload::Cut { start, length } => (start, *length),
        Payload::Absent(_) => return false,
    };
    if bytes.is_empty() {
        return false;
    }
    let end = bytes.len() * 3 / 4;
    let end = str::from_utf8(bytes).map_or(end, |text| text.floor_char_boundary(end));
    *payload = Payload::Cut { start: bytes[..end].to_vec(), length };
    true
}

fn shorten_text(text: &mut String) -> bool {
    let had_some = !text.is_empty();
    text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
    had_some
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    event: &'a Event,
}

/// The `json` form, for the place that OCSF and ECS keep for a product's own fields. A log entry's text is their
/// `message`, and is not paid for twice.
fn own_fields(event: &Event) -> Value {
    let mut fields = serde_json::json!(Versioned { version: VERSION, event });
    if let (Body::Entry(entry), Some(fields)) = (&event.body, fields.as_object_mut())
        && entry.log_bytes().is_some()
    {
        fields.remove("payload");
    }
    fields
}

/// Compact JSON that also escapes what JSON lets through and some readers take for a line's end, such as U+2028.
pub fn json_line(value: &impl Serialize) -> String {
    let mut line = Vec::with_capacity(512);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut line, OneLine)).expect("every key is a string");
    String::from_utf8(line).expect("JSON is UTF-8")
}

struct OneLine;

impl serde_json::ser::Formatter for OneLine {
    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, writer: &mut W, mut text: &str) -> io::Result<()> {
        while let Some((at, character)) = text.char_indices().find(|(_, character)| is_unsafe(*character)) {
            write!(writer, "{}\\u{:04x}", &text[..at], u32::from(character))?;
            text = &text[at + character.len_utf8()..];
        }
        writer.write_all(text.as_bytes())
    }
}
