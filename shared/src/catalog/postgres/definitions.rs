//! The canonical definitions of Postgres's views and triggers, from the SQL that the server prints.

use crate::base::{Dialect::Postgres, Result};
use crate::catalog::expression::{Canonicalizer, unparsed};
use crate::sql::ast::{CreateBody, FromKind, Query, QueryBody, Statement};
use crate::sql::{grammar, outline, words};

/// Before version 16, Postgres qualifies the columns of a view of one table. From then on, it doesn't.
pub fn view(canonicalizer: &Canonicalizer, printed: &str) -> Result<String> {
    let sql = printed.strip_suffix(';').unwrap_or(printed);
    let query = grammar::query(Postgres, sql).ok();
    match query.as_ref().and_then(only_source) {
        Some(name) => canonicalizer.clauses(&outline::without_qualifier(sql, name)?),
        None => canonicalizer.clauses(sql),
    }
}

/// The name of the one thing that the query selects from. Form 1 misses one that more words follow,
/// such as a list of columns.
fn only_source(query: &Query) -> Option<&str> {
    let QueryBody::Select(select) = &query.body else { return None };
    let source = select.from.as_ref()?;
    let name = match (&source.alias, &source.kind) {
        (Some(alias), _) => &alias.name,
        (None, FromKind::Table { name, .. }) => &name.name,
        (None, _) => return None,
    };
    if name.span.end == source.span.end { Some(&name.folded) } else { None }
}

/// One that the grammar can't follow is kept word by word.
pub fn trigger(canonicalizer: &Canonicalizer, sql: &str) -> Result<String> {
    let as_words = || Ok(unparsed(&words::normalized(Postgres, sql)?));
    let Ok(Statement::Create(create)) = grammar::definition(Postgres, sql) else { return as_words() };
    let Ok(CreateBody::Trigger(trigger)) = &create.body else { return as_words() };

    let mut parts = Vec::new();
    if create.modifiers.constraint {
        parts.push("constraint".to_owned());
    }
    let events: Vec<_> = trigger.events.iter().map(|event| event.keyword()).collect();
    parts.push(format!("{} {}", trigger.timing.keywords(), events.join(" or ")));
    if !trigger.columns.is_empty() {
        parts.push(format!("of {}", trigger.columns.join(", ")));
    }
    let extras = canonicalizer.clauses(trigger.extras.text(sql))?;
    if !extras.is_empty() {
        parts.push(extras);
    }
    parts.push(if trigger.each_row { "for each row" } else { "for each statement" }.into());
    if let Some(condition) = &trigger.condition {
        parts.push(format!("when {}", canonicalizer.expression(sql, condition)?));
    }
    parts.push(format!("execute {}", canonicalizer.clauses(trigger.action_span.text(sql))?));
    Ok(parts.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CANONICALIZER: Canonicalizer = Canonicalizer {
        dialect: Postgres,
        default_schema: "public",
        columns: None,
        folds_names: false,
        tells_more_apart: false,
        spellings: None,
    };

    #[test]
    fn only_a_view_of_one_table_loses_its_qualifiers() {
        let view = |sql| view(&CANONICALIZER, sql).unwrap();
        assert_eq!(view(" SELECT x.a FROM public.t x;"), "select a from t x");
        assert_eq!(view(" SELECT x.a FROM u, t x;"), "select x.a from u, t x");
        assert_eq!(
            view(" SELECT t.a FROM t UNION SELECT t.a FROM t;"),
            "select t.a from t union select t.a from t"
        );
    }

    #[test]
    fn a_trigger_that_is_not_understood_keeps_all_its_words() {
        let sql = "CREATE TRIGGER g DURING INSERT ON t EXECUTE FUNCTION f()";
        let expected = "unparsed(create trigger g during insert on t execute function f ( ))";
        assert_eq!(trigger(&CANONICALIZER, sql).unwrap(), expected);
    }
}
