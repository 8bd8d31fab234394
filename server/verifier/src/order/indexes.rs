//! A set of indexes, written as `7,10-20`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use sealtrail_protocol::codec::{FormatError, Reader, put_count};

/// Rising runs, of which no two touch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Indexes(Vec<RangeInclusive<u32>>);

impl FromIterator<RangeInclusive<u32>> for Indexes {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u32>>>(runs: I) -> Self {
        let mut runs: Vec<_> = runs.into_iter().filter(|run| !run.is_empty()).collect();
        runs.sort_unstable_by_key(|run| *run.start());
        runs.dedup_by(|next, kept| {
            let joins = *next.start() <= kept.end().saturating_add(1);
            if joins {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            joins
        });
        Self(runs)
    }
}

impl Indexes {
    pub fn runs(&self) -> &[RangeInclusive<u32>] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn last(&self) -> Option<u32> {
        self.0.last().map(|run| *run.end())
    }

    /// Its lowest index from `index` on.
    pub fn next_from(&self, index: u32) -> Option<u32> {
        self.0.get(self.0.partition_point(|run| *run.end() < index)).map(|run| index.max(*run.start()))
    }

    pub fn contains(&self, index: u32) -> bool {
        self.next_from(index) == Some(index)
    }

    pub fn touches(&self, run: &RangeInclusive<u32>) -> bool {
        self.next_from(*run.start()).is_some_and(|next| next <= *run.end())
    }

    pub fn covers(&self, run: RangeInclusive<u32>) -> bool {
        Self::from_iter([run]).without(self).is_empty()
    }

    /// Adds an index that is no lower than any in it.
    pub fn push(&mut self, index: u32) {
        match self.0.last_mut() {
            Some(last) if index <= last.end().saturating_add(1) => *last = *last.start()..=index,
            _ => self.0.push(index..=index),
        }
    }

    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for run in &self.0 {
            let mut from = Some(*run.start());
            let holes = other.0[other.0.partition_point(|hole| hole.end() < run.start())..].iter();
            for hole in holes.take_while(|hole| hole.start() <= run.end()) {
                left.extend(from.zip(hole.start().checked_sub(1)).map(|(first, last)| first..=last));
                from = hole.end().checked_add(1);
            }
            left.extend(from.map(|first| first..=*run.end()));
        }
        left.into_iter().collect()
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        put_count(out, self.0.len());
        out.extend(self.0.iter().flat_map(|run| [run.start(), run.end()]).flat_map(|end| end.to_le_bytes()));
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        (0..reader.u32()?).map(|_| Ok(reader.u32()?..=reader.u32()?)).collect()
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = |run: &RangeInclusive<u32>| match run.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(text)).join(","))
    }
}

impl FromStr for Indexes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let run = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            // 1,024 must not be read as the indexes 1 and 24.
            let number =
                |text: &str| text.trim().parse::<u32>().ok().filter(|number| number.to_string() == text.trim());
            match (number(first), number(last)) {
                (Some(first), Some(last)) if first <= last => Ok(first..=last),
                _ => Err(format!(
                    "cannot read {part:?}: write indexes and rising ranges as in 7,10-20, with no thousands separator"
                )),
            }
        };
        text.split(',').map(run).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(text: &str) -> Indexes {
        text.parse().unwrap()
    }

    #[test]
    fn runs_are_sorted_and_joined_and_slips_are_refused() {
        assert_eq!(set("10-20, 7,21,15-16,4294967295").to_string(), "7,10-21,4294967295");
        for slip in ["", "7,", "9-3", "1,024", "7 8", "-1", "10–20", "4294967296"] {
            assert!(slip.parse::<Indexes>().is_err(), "{slip}");
        }
    }

    #[test]
    fn a_difference_holds_exactly_what_the_other_lacks() {
        assert_eq!(set("0-9,20-29,40").without(&set("0,3-4,9-22,40-4294967295")), set("1-2,5-8,23-29"));
        assert!(set("5-9").touches(&(9..=12)) && !set("5-9").touches(&(10..=12)));
    }
}
