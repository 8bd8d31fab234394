//! Keeping payloads back. x is what stays secret: with it, e would confirm a guess at the payload.

use std::collections::HashSet;

use sealtrail_protocol::entry::Kind;
use sealtrail_protocol::{Claim, Entry};
use sealtrail_verifier::Decision;
use sealtrail_verifier::segment::{Content, Row};

use super::select::Item;
use crate::IndexRange;
use crate::head::Head;

/// The rows, with every entry outside the range or the window of time, or at a withheld index, cut down to its claim.
pub fn rows(items: Vec<Item>, head: &Head, withhold: &[IndexRange]) -> Vec<Row> {
    let statement = &head.statement;
    let epoch_length = head.registration.record().parameters().epoch_length;
    let is_chosen = |item: &Item| {
        let index = item.claim.index;
        let is_in_range = statement.indexes.contains(index);
        let is_asked_for = is_in_range
            && statement.window_holds(item.row.received)
            && !withhold.iter().any(|range| range.contains(index));
        let must_show = item.is_wanted && explains_gaps(item, epoch_length) || is_in_range && counts_a_loss(item);
        !is_asked_for && !must_show
    };
    let secrets: HashSet<_> =
        items.iter().filter(|item| is_chosen(item)).filter_map(|item| Some(entry(item)?.x)).collect();
    // A damaged copy of a secret entry may stand at another index.
    let is_copy =
        |item: &Item| item.decision != Decision::Verified && entry(item).is_some_and(|e| secrets.contains(&e.x));

    let redact = |item: Item| {
        let claim = Claim { selector: item.claim.selector.withheld(), ..item.claim };
        let is_epoch_record = item.is_wanted && claim.index.is_multiple_of(epoch_length);
        let content = match item.row.content {
            Content::Entry(_) if is_chosen(&item) || is_copy(&item) => Content::Withheld(claim),
            Content::Entry(bytes) => Content::Entry(bytes),
            Content::Erased(_) if item.is_wanted => Content::Erased(claim),
            // It is here only for the receipt, with no leaf to hold against its order.
            Content::Erased(_) => Content::Withheld(claim),
            // A bundle never withholds an epoch record, so one that the source cannot give is lost.
            Content::Withheld(_) if !is_epoch_record => Content::Withheld(claim),
            Content::Withheld(_) | Content::Lost(_) => Content::Lost(claim),
        };
        Row { content, ..item.row }
    };
    items.into_iter().map(redact).collect()
}

fn entry(item: &Item) -> Option<Entry<'_>> {
    if let Content::Entry(bytes) = &item.row.content { Entry::decode(bytes).ok() } else { None }
}

/// Epoch records and a close. Anybody can set a copy's kind, so the kind alone opens nothing.
fn explains_gaps(item: &Item, epoch_length: u32) -> bool {
    let is_genuine = item.decision == Decision::Verified;
    entry(item).is_some_and(|entry| match item.claim.index.is_multiple_of(epoch_length) {
        true => is_genuine || entry.epoch_record().is_some(),
        false => is_genuine && entry.header.kind() == Kind::Close && entry.payload.is_empty(),
    })
}

/// A record of dropped entries or of lost input. It holds a count, a cause and a source's name, and no message.
fn counts_a_loss(item: &Item) -> bool {
    item.decision == Decision::Verified
        && entry(item).is_some_and(|entry| entry.dropped().is_some() || entry.loss().is_some())
}
