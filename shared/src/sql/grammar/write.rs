//! INSERT, UPDATE and DELETE.

use super::{Parsed, Parser, keywords};
use crate::sql::ast::*;

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Insert,
    Update,
    Delete,
}

impl Parser<'_> {
    pub fn at_write(&self) -> bool {
        self.at_any(&["insert", "update", "delete"]) || (self.is_sqlite() && self.at("replace into"))
    }

    /// Either can begin with a WITH clause.
    pub fn query_or_write(&mut self) -> Parsed<CommonTableBody> {
        let start = self.position;
        let with = self.with()?;
        Ok(if self.at_write() {
            CommonTableBody::Write(Box::new(self.write(start, with)?))
        } else {
            CommonTableBody::Query(Box::new(self.query_after(start, with)?))
        })
    }

    fn write(&mut self, start: usize, with: Option<With>) -> Parsed<Write> {
        let (verb, or) = self.verb()?;
        let (table, only) = self.table_name()?;
        let has_bare_alias = verb != Verb::Insert
            && self.is_postgres()
            && !self.at("set")
            && self.at_bare_alias(keywords::can_be_a_bare_table_alias);
        let alias = if has_bare_alias { Some(self.name()?) } else { self.clause("as", Self::name)? };
        self.index_hint()?;
        let change = match verb {
            Verb::Insert => Change::Insert(self.insert()?),
            Verb::Update => {
                self.expect("set")?;
                let assignments = self.list(Self::assignment)?;
                let joined = self.clause("from", Self::source_list)?;
                Change::Update { assignments, joined, filter: self.clause("where", Self::expression)? }
            }
            Verb::Delete => {
                let joined = self.clause("using", Self::source_list)?;
                Change::Delete { joined, filter: self.clause("where", Self::expression)? }
            }
        };
        let returning = self.list_clause("returning", Self::select_item)?;
        let order_by = self.list_clause("order by", Self::order_key)?;
        let limits = self.limits()?;
        Ok(Write {
            with,
            or,
            table,
            only,
            alias,
            change,
            returning,
            order_by,
            limits,
            span: self.span_from(start),
        })
    }

    /// All that comes before the table's name.
    fn verb(&mut self) -> Parsed<(Verb, Option<OnConflict>)> {
        if self.eat("replace into") {
            return Ok((Verb::Insert, Some(OnConflict::Replace)));
        }
        if self.eat("delete") {
            return self.expect("from").map(|()| (Verb::Delete, None));
        }
        let verb = if self.at("insert") { Verb::Insert } else { Verb::Update };
        self.advance(1);
        let or = self.clause("or", Self::conflict_resolution)?;
        if verb == Verb::Insert {
            self.expect("into")?;
        }
        Ok((verb, or))
    }

    pub fn conflict_resolution(&mut self) -> Parsed<OnConflict> {
        match self.eat_choice(&OnConflict::ALL, OnConflict::keyword) {
            Some(resolution) => Ok(resolution),
            None => self.expected("ROLLBACK, ABORT, FAIL, IGNORE or REPLACE"),
        }
    }

    fn insert(&mut self) -> Parsed<Insert> {
        let columns = if self.at_parenthesized_query() { Vec::new() } else { self.optional_names()? };
        let discards_identities = !self.eat("overriding system value") && self.eat("overriding user value");
        let source = if self.eat("default values") { None } else { Some(self.query()?) };
        let mut upserts = Vec::new();
        while let Some(upsert) = self.clause("on conflict", Self::upsert)? {
            upserts.push(upsert);
        }
        Ok(Insert { columns, discards_identities, source, upserts })
    }

    fn upsert(&mut self) -> Parsed<Upsert> {
        let target = if self.at("(") {
            let keys = self.index_keys()?;
            ConflictTarget::Keys { keys, predicate: self.clause("where", Self::expression)? }
        } else {
            self.clause("on constraint", Self::name)?.map_or(ConflictTarget::Any, ConflictTarget::Constraint)
        };
        if self.eat("do nothing") {
            return Ok(Upsert { target, assignments: Vec::new(), filter: None });
        }
        self.expect("do update set")?;
        let assignments = self.list(Self::assignment)?;
        Ok(Upsert { target, assignments, filter: self.clause("where", Self::expression)? })
    }

    fn assignment(&mut self) -> Parsed<Assignment> {
        let is_list = self.at("(");
        let columns = if is_list { self.optional_names()? } else { vec![self.name()?] };
        self.expect("=")?;
        if self.is_sqlite() {
            self.eat("=");
        }
        Ok(Assignment { columns, is_list, value: self.expression()? })
    }
}
