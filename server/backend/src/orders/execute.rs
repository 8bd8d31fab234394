//! Whether an order may be carried out now.

use std::sync::Arc;

use sealtrail_api::orders::{Executed, Execution};
use sealtrail_api::tokens::Token;
use sealtrail_verifier::head::SignedHead;
use sealtrail_verifier::order::{Action, Filed, OrderId};

use super::{Error, File, Result, erase, expire, refuse_if, refuse_under_hold};
use crate::ledger::Commit;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::summaries::{self, Summary};
use crate::store::{actions, exports, findings};

/// One order on its way to being carried out.
pub(super) struct Work<'a> {
    pub state: &'a State,
    pub caller: &'a Token,
    pub device: &'a Arc<Device>,
    pub order: &'a Filed,
}

/// Takes one step. Each commit of it is whole or absent after a crash, and any step can be taken again.
pub async fn execute(
    state: &State,
    caller: &Token,
    device: &Arc<Device>,
    id: OrderId,
    step: &Execution,
) -> Result<Executed> {
    let file = File::load(state, &mut *state.store.acquire().await?, device).await?;
    let orders = file.judge(state, device);
    let order =
        orders.find(id).ok_or_else(|| Error::Refused(format!("The ledger holds no order {id} on {device}.")))?;
    if let Some(cause) = order.void {
        return Err(Error::Refused(format!("The order does not count: {cause}.")));
    }
    refuse_under_hold(&orders, device)?;
    refuse_if(!is_witnessed(state, order, &step.heads), "No quorum of witnesses is shown to have seen the order.")?;

    let work = Work { state, caller, device, order };
    match &order.order.action {
        Action::Erase(indexes) => erase::step(&work, indexes, step.from_index).await,
        Action::Expire(expiry) if expiry.below <= file.dossier.cut() => Ok(Executed::default()),
        Action::Expire(expiry) => expire::carry_out(&work, expiry).await,
        _ => Err(Error::Refused("That order destroys nothing.".into())),
    }
}

fn is_witnessed(state: &State, order: &Filed, heads: &[SignedHead]) -> bool {
    let trust = &state.network().trust;
    let covers =
        |head: &&SignedHead| head.checkpoint.origin() == state.signers().origin() && head.size() > order.signed_in;
    let seen_by = trust.witnesses.iter().filter(|witness| {
        heads.iter().filter(covers).any(|head| head.signer() == witness.key && witness.counts_at(&head.checkpoint))
    });
    trust.witnesses.is_empty() || seen_by.count() >= trust.quorum()
}

impl Work<'_> {
    /// The last word before a commit that destroys, under the head's lock: no hold can come in between.
    pub async fn confirm(&self, commit: &mut Commit<'_>) -> Result<(File, Summary)> {
        let Self { state, device, .. } = *self;
        let file = File::load(state, &mut commit.db, device).await?;
        refuse_under_hold(&file.judge(state, device), device)?;

        let summary = summaries::load_one(&mut commit.db, state.seal(), device.number).await?;
        let mismatches = findings::open_of_kind(&mut commit.db, state.seal(), "ledger_mismatch", None).await?;
        let is_in_doubt = !summary.is_sound
            || state.damage.may_touch(device.number)
            || mismatches.iter().any(|open| open.device.is_none_or(|number| number == device.number));
        refuse_if(is_in_doubt, "A `ledger_mismatch` may concern the device, and what is left of its log is evidence.")?;
        Ok((file, summary))
    }

    /// Records what was destroyed, and destroys the kept bundles that may hold it.
    pub async fn record(&self, commit: &mut Commit<'_>, what: &str) -> Result<()> {
        exports::drop_files_of(&mut commit.db, self.device.number).await?;
        let detail = format!("{}, order {}: {what}", self.device, self.order.id);
        Ok(actions::record(&mut commit.db, commit.state.seal(), self.caller, "carry out order", &detail).await?)
    }
}
