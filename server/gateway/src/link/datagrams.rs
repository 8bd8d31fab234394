//! What the links that carry datagrams share: their key, and the way from a datagram to its acknowledgement.

use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, bail};
use sealtrail_client::Secret;
use sealtrail_client::sieve::Sifted;

use super::options::Options;
use crate::datagram::{LinkKey, Outcome, Rebuilder};
use crate::intake::{Intake, Stopping};

pub enum Acks {
    Off,
    Untagged,
    Tagged(LinkKey),
}

impl Acks {
    /// `None` if the options say nothing of it.
    pub fn parse(options: &Options) -> anyhow::Result<Option<Self>> {
        Ok(match (options.one("acks")?, options.one("link-key-file")?) {
            (None | Some("on"), Some(path)) => Some(Self::Tagged(read_key(Path::new(path))?)),
            (None | Some("on"), None) => None,
            (Some("off"), None) => Some(Self::Off),
            (Some("untagged"), None) => Some(Self::Untagged),
            (Some("off" | "untagged"), Some(_)) => bail!("link-key-file= is for tags, which acks= has turned off"),
            (Some(_), _) => bail!("acks= must be on, off or untagged"),
        })
    }
}

fn read_key(path: &Path) -> anyhow::Result<LinkKey> {
    let text = Secret::from_file(path).context("cannot read link-key-file= as UTF-8 text")?;
    let mut key = LinkKey::default();
    let decoded = hex::decode_to_slice(text.expose(), &mut key).ok();
    decoded.context("link-key-file= must hold 32 hexadecimal digits, as from `openssl rand -hex 16`")?;
    Ok(key)
}

pub struct Datagrams {
    rebuilder: Mutex<Rebuilder>,
    acks: Acks,
}

impl Datagrams {
    pub fn new(acks: Acks) -> Self {
        Self { rebuilder: Mutex::default(), acks }
    }

    /// Makes durable the entries that these datagrams complete, and then gives each sender's acknowledgements.
    pub fn store<'a, Sender: ToString>(
        &self,
        link: &str,
        datagrams: &'a [(Sender, Vec<u8>)],
        intake: &Intake,
    ) -> Result<Vec<(&'a Sender, Vec<u8>)>, Stopping> {
        let mut rebuilder = self.rebuilder.lock().expect("one thread runs a link");
        let mut entries = Vec::new();
        let mut unreadable = 0;
        for (sender, datagram) in datagrams {
            match rebuilder.take(&sender.to_string(), datagram) {
                Outcome::Entry(entry) => entries.push((sender, entry)),
                Outcome::Incomplete => {}
                Outcome::Unreadable => unreadable += 1,
            }
        }
        let whole = entries.iter().map(|(_, entry)| Sifted { body: entry.frame(), whole: 1, ..Sifted::default() });
        let pieces: Vec<_> = whole.chain([Sifted { damaged: unreadable, ..Sifted::default() }]).collect();
        let on_a_stream = intake.store(link, &pieces, || ())?;

        let key = match &self.acks {
            Acks::Off => return Ok(Vec::new()),
            Acks::Untagged => None,
            Acks::Tagged(key) => Some(key),
        };
        let kept = entries.iter().zip(on_a_stream).filter(|(_, acknowledgement)| !acknowledgement.is_empty());
        Ok(kept.map(|((sender, entry), _)| (*sender, entry.acknowledgement(key))).collect())
    }
}
