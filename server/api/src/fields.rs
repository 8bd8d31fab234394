//! The fields of a message that is a JSON object or a CBOR map. They are a reading of the signed bytes, which stay the
//! truth, and they always stand under a name of their own.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ciborium::Value as Item;
use sealtrail_protocol::entry::MAX_PAYLOAD_BYTES;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

pub const MAX_DEPTH: usize = 8;
/// Objects and arrays count too.
pub const MAX_VALUES: usize = 256;
/// Of a name with those around it, joined by dots.
pub const MAX_PATH_BYTES: usize = 200;
/// serde_json gives such a name a meaning, so a client that met it could not read the page.
const RESERVED: &str = "$serde_json::private";
const SELF_DESCRIBED_CBOR: [u8; 3] = [0xd9, 0xd9, 0xf7];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fields(pub Map<String, Value>);

/// Why an object or a map gives no fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Omission {
    TooDeep,
    TooLarge,
    /// A name is too long, stands twice in one object, or is neither text nor a whole number.
    BadName,
}

impl Fields {
    /// `None` unless the whole message is one object or map.
    pub fn of(message: &[u8]) -> Option<Result<Self, Omission>> {
        let json = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message).trim_ascii_start();
        let mut cbor = message.strip_prefix(&SELF_DESCRIBED_CBOR).unwrap_or(message);
        let is_json = json.first() == Some(&b'{');
        if !is_json && !matches!(cbor.first(), Some(0xa0..=0xbf)) {
            return None;
        }
        if message.len() > MAX_PAYLOAD_BYTES {
            return Some(Err(Omission::TooLarge));
        }
        let item = match is_json {
            true => serde_json::from_slice(json).ok(),
            false => ciborium::de::from_reader_with_recursion_limit(&mut cbor, 4 * MAX_DEPTH)
                .ok()
                .filter(|_| cbor.is_empty()),
        };
        let Item::Map(pairs) = item? else { return None };
        Some(Conversion { values: 0 }.object(pairs, 1, 0).map(Self))
    }

    /// Each value that is no object and no array, with its path. An array's items all have the array's path.
    pub fn leaves(&self) -> Vec<(String, &Value)> {
        fn add<'v>(path: String, value: &'v Value, leaves: &mut Vec<(String, &'v Value)>) {
            match value {
                Value::Object(inner) => inner.iter().for_each(|(name, it)| add(format!("{path}.{name}"), it, leaves)),
                Value::Array(items) => items.iter().for_each(|item| add(path.clone(), item, leaves)),
                _ => leaves.push((path, value)),
            }
        }
        let mut leaves = Vec::new();
        self.0.iter().for_each(|(name, value)| add(name.clone(), value, &mut leaves));
        leaves
    }
}

/// Text as it is, and any other value as JSON writes it.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

struct Conversion {
    values: usize,
}

impl Conversion {
    fn object(&mut self, pairs: Vec<(Item, Item)>, depth: usize, path: usize) -> Result<Map<String, Value>, Omission> {
        let mut object = Map::new();
        for (name, item) in pairs {
            let name = match name {
                Item::Text(text) => text,
                Item::Integer(number) => i128::from(number).to_string(),
                _ => return Err(Omission::BadName),
            };
            if path + name.len() > MAX_PATH_BYTES || name.starts_with(RESERVED) || object.contains_key(&name) {
                return Err(Omission::BadName);
            }
            let value = self.value(item, depth, path + name.len() + 1)?;
            object.insert(name, value);
        }
        Ok(object)
    }

    /// `depth` objects and arrays stand around it.
    fn value(&mut self, item: Item, depth: usize, path: usize) -> Result<Value, Omission> {
        self.values += 1;
        Ok(match item {
            _ if self.values > MAX_VALUES => return Err(Omission::TooLarge),
            Item::Map(_) | Item::Array(_) if depth >= MAX_DEPTH => return Err(Omission::TooDeep),
            Item::Map(pairs) => self.object(pairs, depth + 1, path)?.into(),
            Item::Array(items) => {
                items.into_iter().map(|it| self.value(it, depth + 1, path)).collect::<Result<_, _>>()?
            }
            Item::Tag(_, inner) => self.value(*inner, depth, path)?,
            Item::Text(text) => text.into(),
            Item::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Item::Bool(flag) => flag.into(),
            Item::Float(number) => number.into(),
            Item::Integer(number) => {
                let number = i128::from(number);
                Number::from_i128(number).map_or_else(|| number.to_string().into(), Value::Number)
            }
            _ => Value::Null,
        })
    }
}

/// `user.name=alice` wants that value at that path, and `user.name` any.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    path: String,
    value: Option<String>,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, value) = text.split_once('=').map_or((text, None), |(path, value)| (path, Some(value.into())));
        if path.trim().is_empty() || text.contains('\0') {
            return Err("a field is given as NAME=VALUE, or as NAME alone".into());
        }
        Ok(Self { path: path.trim().into(), value })
    }
}

impl Condition {
    fn takes(&self, path: &str, value: &Value) -> bool {
        match &self.value {
            Some(wanted) => path == self.path && as_text(value) == *wanted,
            None => path.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
        }
    }
}

/// Conditions that must all hold.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn hold_for(&self, fields: &Fields) -> bool {
        let leaves = fields.leaves();
        self.0.iter().all(|condition| leaves.iter().any(|(path, value)| condition.takes(path, value)))
    }
}

/// As a query has them: commas between the conditions, and a comma inside one doubled.
impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let written = |Condition { path, value }: &Condition| {
            format!("{path}{}", value.as_ref().map(|value| format!("={value}")).unwrap_or_default()).replace(',', ",,")
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(written)).join(","))
    }
}

impl FromStr for Conditions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.replace(",,", "\0")
            .split(',')
            .map(|one| one.replace('\0', ",").parse())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields(message: impl AsRef<[u8]>) -> Option<Result<Value, Omission>> {
        Fields::of(message.as_ref()).map(|read| read.map(|fields| fields.0.into()))
    }

    #[test]
    fn json_and_cbor_give_the_same_fields() {
        let expected = Some(Ok(json!({ "a": [1, -2.5, true, null], "7": { "b": "Cg==" } })));
        assert_eq!(fields("\u{feff} {\"a\":[1,-2.5,true,null],\"7\":{\"b\":\"Cg==\"}}\r"), expected);
        let cbor = b"\xa2\x61a\x84\xc1\x01\xf9\xc1\x00\xf5\xf6\x07\xbf\x61b\x41\x0a\xff";
        assert_eq!(fields(cbor), expected);
        assert_eq!(fields([&SELF_DESCRIBED_CBOR[..], cbor].concat()), expected);
    }

    #[test]
    fn what_is_not_one_whole_object_has_no_fields() {
        let endless = b"\xa1\x61a\x9b\x7f\xff\xff\xff\xff\xff\xff\xff";
        let deep = [&[0xa1, 0x01][..], &[0x81; 60_000]].concat();
        for message in [&b"text"[..], b"", b"[1]", b"{\"a\":1} and more", b"{a}", b"\xa1\x01\x02\x03", endless, &deep] {
            assert_eq!(fields(message), None);
        }
    }

    #[test]
    fn an_object_past_a_bound_or_with_an_ambiguous_name_says_why_it_has_none() {
        let nested = |depth| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
        let wide = |count| format!("{{\"a\":[{}1]}}", "1,".repeat(count - 2));
        assert!(fields(nested(MAX_DEPTH)).unwrap().is_ok() && fields(wide(MAX_VALUES)).unwrap().is_ok());
        for (message, omission) in [
            (nested(MAX_DEPTH + 1), Omission::TooDeep),
            (wide(MAX_VALUES + 1), Omission::TooLarge),
            (format!("{{\"{0}\":{{\"{0}\":1}}}}", "x".repeat(100)), Omission::BadName),
            (r#"{"user":"alice","user":"bob"}"#.into(), Omission::BadName),
            (r#"{"a":{"$serde_json::private::RawValue":1}}"#.into(), Omission::BadName),
        ] {
            assert_eq!(fields(message), Some(Err(omission)));
        }
    }

    #[test]
    fn conditions_go_by_path_and_by_the_value_as_text() {
        let fields = Fields::of(br#"{"user":{"name":"a,b=c"},"log.level":"warn","tags":["x",7]}"#).unwrap().unwrap();
        let holds = |text: &str| text.parse::<Conditions>().unwrap().hold_for(&fields);
        assert!(["user.name=a,,b=c,tags=7", "user", "log.level=warn,tags=x"].into_iter().all(holds));
        assert!(!["use", "user=a", "tags=y", "log.level=WARN", "tags=x,none"].into_iter().any(holds));
        assert_eq!("a=1,,,b".parse::<Conditions>().unwrap().to_string(), "a=1,,,b");
        assert!("=x".parse::<Conditions>().is_err());
    }
}
