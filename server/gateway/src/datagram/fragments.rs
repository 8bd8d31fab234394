//! Joins fragments into messages, in bounded memory. Nothing here is believed until a message's checksum holds.

use std::collections::{BTreeMap, VecDeque};

use hashlink::LinkedHashMap;

const FRAGMENT: u8 = 0x80;
const LAST: u8 = 0x40;
const LONGEST_MESSAGE: usize = u16::MAX as usize;
/// Old messages that will never be whole must go, or their names would come round again and spoil new ones.
const MESSAGES_A_SENDER: usize = 64;
const MOST_BYTES: usize = 16 << 20;
/// What a piece, a message and a sender each cost beyond their bytes, roughly.
const BOOKKEEPING_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    /// The message's form, and 13 bits of its checksum.
    name: [u8; 2],
    is_last: bool,
    offset: usize,
    bytes: &'a [u8],
}

pub fn parse(datagram: &[u8]) -> Option<Fragment<'_>> {
    let (&[first, second, low, high], bytes) = datagram.split_first_chunk()?;
    let offset = u16::from_le_bytes([low, high]).into();
    let is_fragment = first & FRAGMENT != 0 && !bytes.is_empty() && offset + bytes.len() <= LONGEST_MESSAGE;
    is_fragment.then_some(Fragment { name: [first & !LAST, second], is_last: first & LAST != 0, offset, bytes })
}

/// A message that is sent again may be cut in other places, so its pieces can overlap.
#[derive(Default)]
struct Partial {
    name: [u8; 2],
    start: Vec<u8>,
    ahead: BTreeMap<usize, Vec<u8>>,
    length: Option<usize>,
    /// Counts every piece that it has held.
    cost: usize,
}

impl Partial {
    fn add(&mut self, fragment: &Fragment) {
        if fragment.is_last {
            self.length = Some(fragment.offset + fragment.bytes.len());
        }
        let piece = self.ahead.entry(fragment.offset).or_default();
        if piece.len() < fragment.bytes.len() {
            *piece = fragment.bytes.to_vec();
            self.cost += piece.len() + BOOKKEEPING_BYTES;
        }
        while let Some(next) = self.ahead.first_entry().filter(|next| *next.key() <= self.start.len()) {
            let (offset, piece) = next.remove_entry();
            self.start.extend(piece.iter().skip(self.start.len() - offset));
        }
    }
}

#[derive(Default)]
pub struct Fragments {
    /// The sender last heard is last, and so is its message that last grew.
    by_sender: LinkedHashMap<String, VecDeque<Partial>>,
    cost: usize,
}

fn cost_of(sender: &str, partials: &VecDeque<Partial>) -> usize {
    partials.iter().map(|partial| partial.cost + sender.len() + 4 * BOOKKEEPING_BYTES).sum()
}

impl Fragments {
    /// Gives the message that this completes, and forgets it.
    pub fn add(&mut self, sender: &str, fragment: Fragment) -> Option<Vec<u8>> {
        let mut partials = self.by_sender.remove(sender).unwrap_or_default();
        self.cost -= cost_of(sender, &partials);

        let place = partials.iter().position(|partial| partial.name == fragment.name);
        let mut partial = place.and_then(|place| partials.remove(place)).unwrap_or_default();
        partial.name = fragment.name;
        partial.add(&fragment);
        let message = partial.length.and_then(|length| partial.start.get(..length)).map(<[u8]>::to_vec);
        if message.is_none() {
            partials.drain(..(partials.len() + 1).saturating_sub(MESSAGES_A_SENDER));
            partials.push_back(partial);
        }

        if !partials.is_empty() {
            self.cost += cost_of(sender, &partials);
            self.by_sender.insert(sender.to_owned(), partials);
        }
        while self.cost > MOST_BYTES
            && let Some((sender, partials)) = self.by_sender.pop_front()
        {
            self.cost -= cost_of(&sender, &partials);
        }
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(fragments: &mut Fragments, sender: &str, datagram: &[u8]) -> Option<Vec<u8>> {
        fragments.add(sender, parse(datagram).unwrap())
    }

    #[test]
    fn pieces_join_in_any_order_and_may_overlap() {
        let mut fragments = Fragments::default();
        assert_eq!(add(&mut fragments, "a", b"\xc1\x07\x04\0efg"), None);
        assert_eq!(add(&mut fragments, "a", b"\x81\x07\0\0ab"), None);
        assert_eq!(add(&mut fragments, "b", b"\x81\x07\x01\0XXXX"), None);
        assert_eq!(add(&mut fragments, "a", b"\x81\x08\x01\0XXXX"), None);
        assert_eq!(add(&mut fragments, "a", b"\x81\x07\x01\0bcde").unwrap(), b"abcdefg");
    }

    #[test]
    fn fragments_that_never_become_whole_take_bounded_memory() {
        let mut fragments = Fragments::default();
        for number in 0..20_000_u32 {
            let datagram = [&[0x80, number as u8, 1, 0][..], &[0; 1000]].concat();
            add(&mut fragments, &number.to_string(), &datagram);
            add(&mut fragments, "busy", &datagram);
        }
        assert!(fragments.by_sender.len() < MOST_BYTES / 1000);
        assert_eq!(fragments.by_sender["busy"].len(), MESSAGES_A_SENDER);
    }
}
