//! An honest exporter's bundle shows no line that was not asked for.

use super::{Kind, Question, Shown, ShownLog, Unit};

pub fn judge(unit: &Unit, question: &Question, log: &ShownLog) -> Result<(), String> {
    let withheld = question.bundle.as_ref().and_then(|bundle| bundle.withhold);
    for (index, shown) in &log.entries {
        let is_secret = !question.asks_for(unit, *index) || withheld == Some(*index);
        if is_secret && matches!(shown, Shown::Open { kind: Kind::Log, .. }) {
            return Err(format!("discloses the line at index {index}"));
        }
    }
    Ok(())
}
