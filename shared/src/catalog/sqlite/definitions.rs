//! The canonical definitions of SQLite's views and triggers.

use super::{makes_something_else, not_understood, read};
use crate::base::Result;
use crate::catalog::expression::Canonicalizer;
use crate::sql::ast::CreateBody;

/// All that follows its name. The grammar need not understand that.
pub fn view(canonicalizer: &Canonicalizer, sql: &str) -> Result<String> {
    canonicalizer.clauses(read(sql)?.body_span.text(sql))
}

pub fn trigger(canonicalizer: &Canonicalizer, sql: &str) -> Result<String> {
    let CreateBody::Trigger(trigger) = read(sql)?.body.map_err(not_understood)? else {
        return Err(makes_something_else());
    };
    let mut words = vec![trigger.timing.keywords().to_owned()];
    words.extend(trigger.events.iter().map(|event| event.keyword().to_owned()));
    if !trigger.columns.is_empty() {
        words.push(format!("of {}", trigger.columns.join(", ")));
    }
    if let Some(condition) = &trigger.condition {
        words.push(format!("when {}", canonicalizer.expression(sql, condition)?));
    }
    words.push(format!("begin {}", canonicalizer.clauses(trigger.action_span.text(sql))?));
    Ok(words.join(" "))
}
