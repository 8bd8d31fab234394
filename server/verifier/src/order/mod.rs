//! Orders: an officer's signed word that entries may go, or may not, that a finding is innocent, or how a device stands.
//!
//! An [`Order`] is a leaf of the ledger. [`Orders`] judges all of one device's. `docs/orders.md` gives the bytes.

mod expiry;
mod explanation;
mod indexes;
mod judged;
mod signed;
mod view;

pub use expiry::{Expiry, LastEntry, Placed};
pub use explanation::{CopyId, Explanation, Explanations};
pub use indexes::Indexes;
pub use judged::{Filed, Orders, Void};
pub use signed::{Action, Audited, MAX_ORDER_BYTES, MAX_TEXT_BYTES, Order, OrderId, Terms};
pub use view::{OrderKind, OrderState, OrderView};

use sealtrail_protocol::entry::Kind;
use sealtrail_protocol::{Entry, Parameters};

/// Whether a genuine entry speaks of other entries. No order erases it: that could hide a gap or a loss.
pub fn is_protected(entry: &Entry, parameters: &Parameters) -> bool {
    entry.header.index.is_multiple_of(parameters.epoch_length)
        || matches!(entry.header.kind(), Kind::Epoch | Kind::Close | Kind::Dropped | Kind::Lost)
}
