//! Enums whose variants are single words in JSON, in settings and in the database.

use strum::VariantNames;

#[derive(Debug, thiserror::Error)]
#[error("{found:?} is not one of {}", known.join(", "))]
pub struct UnknownWord {
    found: String,
    known: &'static [&'static str],
}

impl UnknownWord {
    pub fn among<T: VariantNames>(found: &str) -> Self {
        Self { found: found.to_owned(), known: T::VARIANTS }
    }
}
