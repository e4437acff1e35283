//! On SQLite: a definition is stored as it was written, so two are compared word by word.

use super::objects::select_object;
use crate::base::{Dialect, Result};
use crate::engine::migrations::{Definition, Lookup, SchemaObject, StoredDefinitions};
use crate::engine::sqlite::Sqlite;
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::create::Create;
use crate::sql::cursor::Cursor;
use crate::sql::lexer;

#[derive(PartialEq)]
struct Words {
    kind: &'static str,
    is_unique: bool,
    body: String,
    /// A view's aliases keep their letter case in its results.
    aliases: Vec<String>,
}

impl StoredDefinitions for Sqlite {
    fn wanted_definition(&self, create: &str) -> Result<Box<dyn Definition>> {
        Ok(Box::new(Words::of(create)?))
    }
}

impl Words {
    fn of(create: &str) -> Result<Self> {
        let tokens = lexer::code(Dialect::Sqlite, create)?;
        let create = Create::parse(Cursor::new(Dialect::Sqlite, create, &tokens))?;
        let aliases = create.body.tokens.windows(2).filter(|two| {
            create.kind == "view" && two[0].is("as") && !two[1].is("select") && !two[1].is("with")
        });
        Ok(Self {
            kind: create.kind,
            is_unique: create.is("unique"),
            body: create.body.normalized(),
            aliases: aliases.map(|two| two[1].unquoted().into()).collect(),
        })
    }
}

impl Definition for Words {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let sql = select_object("sql", sandbox.location, object, Lookup::AsCreated);
        // The index behind a constraint has no text.
        let stored: Vec<Option<String>> = sandbox.db.query_by(origin, &sql, &[])?;
        match stored.first() {
            Some(Some(create)) => Ok(Self::of(create)? == *self),
            _ => Ok(false),
        }
    }
}
