//! `every`: a cycle leaves a passing check alone until it is due.

use super::client_state::ClientState;
use crate::base::Result;
use crate::base::time::Instant;
use crate::checks::{Accepted, Chosen, LeftOut, LiveInputs, WhyLeftOut};
use crate::model::verdict::Status;
use crate::store::Entry;

pub(super) fn leave_out_resting(
    chosen: &mut Chosen,
    inputs: &LiveInputs,
    client: Option<&ClientState>,
) -> Result<()> {
    for entry in std::mem::take(&mut chosen.entries) {
        if is_due(&entry, inputs, client)? {
            chosen.entries.push(entry);
        } else {
            chosen.left_out.push(LeftOut { id: entry.check.id.clone(), why: WhyLeftOut::NotDue });
        }
    }
    Ok(())
}

fn is_due(entry: &Entry, inputs: &LiveInputs, client: Option<&ClientState>) -> Result<bool> {
    let Some(every) = entry.check.every() else { return Ok(true) };
    let Some(passed_at) = last_pass(entry, inputs, client)? else { return Ok(true) };
    // A pass from the future was judged by a clock that was wrong.
    if inputs.now < passed_at || inputs.now - passed_at >= every {
        return Ok(true);
    }
    Ok(Accepted::of(inputs, entry)?.has_expiry_between(passed_at, inputs.now))
}

/// The time of the latest cycle, if the check passed in it as it is now defined.
fn last_pass(entry: &Entry, inputs: &LiveInputs, client: Option<&ClientState>) -> Result<Option<Instant>> {
    if let Some(client) = client.filter(|client| client.keeps(entry)) {
        return Ok(client.last_pass(entry));
    }
    if inputs.checks.is_tried(entry) {
        return Ok(None);
    }
    let record = inputs.store.record(&entry.key())?;
    let passed = record.filter(|record| record.status == Status::Pass && record.signature.is_some());
    Ok(passed.map(|record| record.checked_at))
}
