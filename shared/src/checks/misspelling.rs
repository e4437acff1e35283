//! Adds the name that was probably meant to an engine's error about a missing table or column.
//!
//! Postgres may translate its messages, so none is parsed. The missing name is one that the statement
//! reads, that the catalog lacks, and that stands somewhere in the message.

use super::compose::Composer;
use crate::base::error::{near, survivable};
use crate::base::{Error, Kind, Result};
use crate::engine::read_query;
use crate::sql::admission::Parameters;
use crate::sql::resolve::{ColumnUse, Origin, Reads};
use crate::sql::{UserQuery, grammar};

struct Misspelling {
    written: String,
    meant: String,
}

/// It asks the database only about an error of those two kinds. Call it outside the sandbox.
pub fn explain(composer: &Composer, error: Error) -> Error {
    if error.fatal
        || error.has_suggestion()
        || !matches!(error.kind, Kind::MissingTable | Kind::MissingColumn)
    {
        return error;
    }
    match survivable(composer.enter(|| find(composer, &error))) {
        Err(fatal) => fatal,
        Ok(Ok(Some(Misspelling { written, meant }))) if meant.to_lowercase() == written => {
            error.did_you_mean(&meant).hint("A name with a capital needs double quotes.")
        }
        Ok(Ok(Some(misspelling))) => {
            let mut error = error.did_you_mean(&misspelling.meant);
            // Postgres may have a suggestion of its own.
            error.hint.take_if(|hint| hint.contains(&misspelling.meant));
            error
        }
        Ok(_) => error,
    }
}

fn find(composer: &Composer, error: &Error) -> Result<Option<Misspelling>> {
    for sql in composer.latest_statements() {
        let statement = read_query(composer.sandbox.db, &sql, Parameters::Allowed)?;
        let found = match &statement.reads {
            _ if error.kind == Kind::MissingTable => table(composer, &statement, &error.message)?,
            Ok(reads) => column(composer, &statement, reads, &error.message)?,
            Err(_) => None,
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn table(composer: &Composer, statement: &UserQuery, message: &str) -> Result<Option<Misspelling>> {
    let sandbox = composer.sandbox;
    for relation in statement.relations() {
        if !mentions(message, &relation.name) {
            continue;
        }
        let mut known = sandbox.relation_names(relation.schema.as_deref())?;
        if relation.schema.is_none() {
            known.extend(composer.readings.iter().map(|reading| reading.name.to_owned()));
            known.extend(composer.entry.scope().views.keys().cloned());
        }
        if let Some(found) = among(&known, &relation.name) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn column(
    composer: &Composer,
    statement: &UserQuery,
    reads: &Reads,
    message: &str,
) -> Result<Option<Misspelling>> {
    let mut tried: Vec<&ColumnUse> = Vec::new();
    for used in reads.columns.iter().filter(|used| mentions(message, &used.name)) {
        if tried.iter().any(|other| other.name == used.name && other.origin == used.origin) {
            continue;
        }
        tried.push(used);
        let known = match &used.origin {
            Origin::Relation(index) => columns_of(composer, reads, &[*index])?,
            Origin::Undecided(indexes) => columns_of(composer, reads, indexes)?,
            Origin::Missing => other_names(composer, statement, reads, &used.name),
            Origin::Derived => columns_of(composer, reads, &[])?,
            Origin::Excluded => continue,
        };
        if let Some(found) = among(&known, &used.name) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Those of these relations, and of what may be joined to them: the check's facts, and any table that a
/// subquery passes on with `*`.
fn columns_of(composer: &Composer, reads: &Reads, relations: &[usize]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (index, used) in reads.relations.iter().enumerate() {
        if (relations.contains(&index) || used.reads_whole_rows)
            && let Some(table) = composer.sandbox.locate(&used.relation)?
        {
            names.extend(table.columns.into_iter().map(|column| column.name));
        }
    }
    names.extend(composer.readings.iter().flat_map(|reading| reading.fact.columns.keys().cloned()));
    Ok(names)
}

/// Where only subqueries are in scope, the statement itself spells each of their columns.
fn other_names(composer: &Composer, statement: &UserQuery, reads: &Reads, missing: &str) -> Vec<String> {
    let could_be_column = |name: &&String| {
        *name != missing
            && grammar::can_be_a_name(composer.dialect(), name)
            && !statement.possible_calls.contains(*name)
            && !composer.is_packs_own(name)
            && !reads.relations.iter().any(|used| used.relation.name == **name)
            && !reads.columns.iter().any(|used| used.name == **name && used.origin == Origin::Missing)
    };
    statement.names.iter().filter(could_be_column).cloned().collect()
}

/// `None` if the name is known itself, or nothing is near it.
fn among(known: &[String], written: &str) -> Option<Misspelling> {
    if known.iter().any(|name| name == written) {
        return None;
    }
    let meant = near(written, &mut known.iter().map(String::as_str))?;
    Some(Misspelling { written: written.into(), meant: meant.into() })
}

/// Whether the name stands in the message as a whole word, in any letter case.
fn mentions(message: &str, name: &str) -> bool {
    let is_part_of_word = |next: char| next.is_alphanumeric() || next == '_';
    let message = message.to_ascii_lowercase();
    message.match_indices(&name.to_ascii_lowercase()).any(|(start, found)| {
        !message[..start].ends_with(is_part_of_word)
            && !message[start + found.len()..].starts_with(is_part_of_word)
    })
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_name_is_found_in_any_language_but_not_inside_another() {
        assert!(mentions("Spalte »totl« existiert nicht", "totl"));
        assert!(mentions("no such column: o.Totl", "totl"));
        assert!(!mentions("no such column: sub_totl", "totl"));
    }
}
