//! One error for all the statements of a script that need a probe.

use std::collections::BTreeMap;

use super::look::ProbedStep;
use super::once;
use super::prober::Prober;
use crate::base::{Kind, Result};
use crate::engine::migrations::underivable;

/// Past this many statements, the error gives only their lines.
const MOST_EXPLAINED: usize = 50;

/// Fails with the first step's error, if any has one. If that asks for a probe, it lists all that do.
pub fn refuse_failed_steps(prober: &Prober, steps: &[ProbedStep]) -> Result<()> {
    let Some(first) = steps.iter().find_map(|step| step.needed.as_ref().err()) else { return Ok(()) };
    if first.kind != Kind::NeedsProbe {
        return Err(first.clone());
    }
    let script = &*prober.script;
    // By their places in the script.
    let mut messages = BTreeMap::new();
    for (step, probed) in steps.iter().enumerate() {
        let error = match &probed.needed {
            Err(error) if error.kind == Kind::NeedsProbe => error.clone(),
            // It would be the next to be refused.
            Ok(true) if !prober.ledger.takes_unprobed && once::never_settles(script, step)? => {
                script.place_step(step, underivable("it has work to do each time that it runs"))
            }
            _ => continue,
        };
        let statement = script.steps[step].commands.first().map(|command| command.statement);
        let message = if messages.len() < MOST_EXPLAINED { error.message } else { String::new() };
        messages.entry(statement).or_insert(message);
    }
    let mut refusal = first.clone();
    if messages.len() > 1 {
        refusal.message = format!("{} statements need a probe:", messages.len());
        for (place, (statement, message)) in messages.into_iter().enumerate() {
            let line = statement.map_or(0, |statement| script.statements[statement].line);
            refusal.message += &match place {
                ..MOST_EXPLAINED => format!("\n{message}"),
                MOST_EXPLAINED => format!("\nand those on the lines {line}"),
                _ => format!(", {line}"),
            };
        }
    }
    Err(refusal)
}
