//! What the first words of a statement say about it, where the grammar doesn't know the rest.

use crate::base::Dialect;
use crate::engine::migrations::ObjectClass;
use crate::migrate::action::Action;
use crate::migrate::script::Command;
use crate::sql::ast::Span;
use crate::sql::{Relation, words};

#[derive(Debug, PartialEq)]
pub enum Gist {
    /// It alters this object, or something on it.
    Alters(Namespace, Relation),
    /// It creates something, on this relation if it says so.
    Creates(Option<Relation>),
    Writes(Relation),
    Truncates(Vec<Relation>),
    Refreshes,
    /// A query that calls `setval`.
    SetsSequence,
    /// A second run does no harm, as with a GRANT or an ANALYZE.
    Harmless,
    /// It may do anything, as a DO block may.
    Unknown,
}

/// Objects in different ones can have the same name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Namespace {
    Relations,
    Routines,
    Types,
    Schemas,
    Extensions,
}

impl Namespace {
    /// For a part of a table or of a type, that of the whole.
    pub fn of(class: ObjectClass) -> Self {
        match class {
            ObjectClass::Routine | ObjectClass::RoutineAttributes => Self::Routines,
            ObjectClass::Type | ObjectClass::Domain | ObjectClass::Label => Self::Types,
            ObjectClass::Schema => Self::Schemas,
            ObjectClass::Extension => Self::Extensions,
            _ => Self::Relations,
        }
    }
}

struct Words<'a> {
    sql: &'a str,
    names: Vec<(String, Span)>,
}

impl Gist {
    pub fn of(dialect: Dialect, sql: &str) -> Self {
        let words = Words { sql, names: words::placed_names(dialect, sql).unwrap_or_default() };
        let gist = match words.get(0) {
            "alter" => words.altered(),
            "create" => Some(Self::Creates(words.created_on())),
            "insert" | "replace" | "merge" => words.relation_after("into").map(Self::Writes),
            "delete" => words.relation_after("from").map(Self::Writes),
            "update" if words.get(1) != "or" => words.relation_after("update").map(Self::Writes),
            "truncate" => Some(Self::Truncates(words.truncated())),
            "refresh" => Some(Self::Refreshes),
            "select" if words.find("setval").is_some() => Some(Self::SetsSequence),
            "grant" | "revoke" | "comment" | "security" | "analyze" | "cluster" | "reindex" => {
                Some(Self::Harmless)
            }
            _ => None,
        };
        gist.unwrap_or(Self::Unknown)
    }
}

/// The table that the command writes, if it is a write and says so.
pub fn written_table(dialect: Dialect, command: &Command) -> Option<Relation> {
    match &command.action {
        Action::Rows(tree) => Some(tree.get(dialect, &command.sql).ok()?.table.relation()),
        Action::Copy(copy) => Some(copy.table().clone()),
        Action::OpaqueRows(_) | Action::Opaque(_) => match Gist::of(dialect, &command.sql) {
            Gist::Writes(table) => Some(table),
            _ => None,
        },
        _ => None,
    }
}

impl Words<'_> {
    fn get(&self, place: usize) -> &str {
        self.names.get(place).map_or("", |(name, _)| name)
    }

    fn find(&self, word: &str) -> Option<usize> {
        self.names.iter().position(|(name, _)| name == word)
    }

    /// Whether this mark stands between the word at `place` and the next.
    fn is_followed_by(&self, place: usize, mark: char) -> bool {
        let (Some((_, own)), Some((_, next))) = (self.names.get(place), self.names.get(place + 1)) else {
            return false;
        };
        self.sql[own.end..next.start].contains(mark)
    }

    /// The name that begins at `place` or after the keywords there, and the place of its last word.
    fn relation_at(&self, mut place: usize) -> Option<(Relation, usize)> {
        while ["table", "view", "if", "exists", "only"]
            .contains(&self.names.get(place)?.1.text(self.sql).to_lowercase().as_str())
        {
            place += 1;
        }
        let mut schema = None;
        while self.is_followed_by(place, '.') {
            schema = Some(self.get(place).into());
            place += 1;
        }
        Some((Relation { schema, name: self.get(place).into() }, place))
    }

    fn relation_after(&self, word: &str) -> Option<Relation> {
        Some(self.relation_at(self.find(word)? + 1)?.0)
    }

    fn altered(&self) -> Option<Gist> {
        let namespace = match self.get(1) {
            "trigger" | "policy" | "rule" => {
                return Some(Gist::Alters(Namespace::Relations, self.relation_after("on")?));
            }
            "default" => return Some(Gist::Alters(Namespace::Schemas, self.relation_after("schema")?)),
            "table" | "foreign" | "view" | "materialized" | "sequence" | "index" => Namespace::Relations,
            "function" | "procedure" | "routine" => Namespace::Routines,
            "type" | "domain" => Namespace::Types,
            "schema" => Namespace::Schemas,
            "extension" => Namespace::Extensions,
            _ => return None,
        };
        Some(Gist::Alters(namespace, self.relation_at(2)?.0))
    }

    fn created_on(&self) -> Option<Relation> {
        // The kind comes after OR REPLACE, UNIQUE or CONSTRAINT.
        let preposition = (1..5).find_map(|place| match self.get(place) {
            "index" | "trigger" | "policy" => Some("on"),
            "rule" => Some("to"),
            "statistics" => Some("from"),
            _ => None,
        });
        self.relation_after(preposition?)
    }

    fn truncated(&self) -> Vec<Relation> {
        let mut tables = Vec::new();
        let mut place = 1;
        while let Some((table, last)) = self.relation_at(place) {
            tables.push(table);
            if !self.is_followed_by(last, ',') {
                break;
            }
            place = last + 1;
        }
        tables
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gist(sql: &str) -> Gist {
        Gist::of(Dialect::Postgres, sql)
    }

    #[test]
    fn the_subject_is_found_among_the_other_names() {
        let t = Relation::unqualified("t");
        let in_schema = Relation { schema: Some("s".into()), name: "View".into() };
        assert_eq!(
            gist(r#"ALTER MATERIALIZED VIEW IF EXISTS s."View" SET (a = 1)"#),
            Gist::Alters(Namespace::Relations, in_schema.clone())
        );
        assert_eq!(gist("CREATE UNIQUE INDEX ON ONLY t (a)"), Gist::Creates(Some(t.clone())));
        assert_eq!(gist("CREATE RULE r AS ON INSERT TO t DO NOTHING"), Gist::Creates(Some(t.clone())));
        assert_eq!(gist(r#"TRUNCATE TABLE t, s."View" CASCADE"#), Gist::Truncates(vec![t, in_schema]));
        assert_eq!(gist("ALTER"), Gist::Unknown);
    }
}
