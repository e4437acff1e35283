//! The grammar of CREATE on both engines: its head, and the bodies of an index and a trigger.

use super::Relation;
use super::cursor::Cursor;
use super::lexer::Class;
use crate::base::Result;

/// `CREATE [OR REPLACE] [modifiers] kind [CONCURRENTLY] [IF NOT EXISTS] [name]`, and what follows.
pub struct Create<'a> {
    pub replace: bool,
    pub modifiers: Vec<&'static str>,
    pub kind: &'static str,
    pub concurrently: bool,
    /// Postgres lets an index go unnamed.
    pub name: Option<Relation>,
    pub body: Cursor<'a>,
}

pub const KINDS: [&str; 9] =
    ["table", "index", "view", "materialized view", "trigger", "sequence", "schema", "type", "extension"];

impl<'a> Create<'a> {
    pub fn parse(mut sql: Cursor<'a>) -> Result<Self> {
        sql.expect("create")?;
        let replace = sql.eat("or replace");
        let modifier = || sql.eat_any(&["temp", "temporary", "unlogged", "unique", "virtual", "constraint"]);
        let modifiers = std::iter::from_fn(modifier).collect();
        let kind = sql.expect_any(&KINDS)?;
        let concurrently = kind == "index" && sql.eat("concurrently");
        sql.eat("if not exists");
        let name = if sql.at("on") { None } else { Some(sql.relation()?) };
        Ok(Self { replace, modifiers, kind, concurrently, name, body: sql })
    }

    pub fn is(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|own| own.starts_with(modifier))
    }
}

/// One key of an index or a constraint.
#[derive(Clone)]
pub struct Key<'a> {
    pub expression: Cursor<'a>,
    pub collation: Option<String>,
    /// Postgres's operator class, with its parameters.
    pub class: Cursor<'a>,
    pub descending: bool,
    /// Set only if NULLs go to the other end than usual.
    pub nulls_first: Option<bool>,
}

impl<'a> Key<'a> {
    pub fn list(list: Cursor<'a>) -> Result<Vec<Self>> {
        list.items().into_iter().map(Self::parse).collect()
    }

    fn parse(mut sql: Cursor<'a>) -> Result<Self> {
        let mut expression = match sql.dialect {
            crate::base::Dialect::Sqlite => sql.until(&["asc", "desc", "autoincrement"]),
            // A name, a call or an expression in parentheses.
            crate::base::Dialect::Postgres => {
                let mut start = sql;
                if !sql.at("(") {
                    sql.relation()?;
                }
                sql.optional_group();
                start.take(start.tokens.len() - sql.tokens.len())
            }
        };
        // A column may be called `desc`.
        if expression.is_empty() {
            expression = sql.take(1);
        }
        let mut collation =
            sql.eat("collate").then(|| sql.relation()).transpose()?.map(|collation| collation.name);
        while let Some((inner, outer)) = peel(expression) {
            (expression, collation) = (inner, collation.or(outer));
        }
        let class = sql.until(&["asc", "desc", "nulls", "autoincrement"]);
        let descending = sql.eat_any(&["asc", "desc"]) == Some("desc");
        let nulls_first = sql.eat_any(&["nulls first", "nulls last"]).map(|end| end == "nulls first");
        sql.eat("autoincrement");
        sql.end()?;
        Ok(Self {
            expression,
            collation,
            class,
            descending,
            nulls_first: nulls_first.filter(|first| *first != descending),
        })
    }

    /// The column, if the key is just one.
    pub fn column(&self) -> Option<String> {
        self.expression.sole_name()
    }
}

/// Takes off parentheses, or a COLLATE that applies to the whole expression.
fn peel(expression: Cursor<'_>) -> Option<(Cursor<'_>, Option<String>)> {
    let mut rest = expression;
    if let Some(inside) = rest.optional_group().filter(|_| rest.is_empty()) {
        return Some((inside, None));
    }
    let mut rest = expression;
    if rest.tokens.first().is_some_and(|token| token.class != Class::Symbol) {
        rest.take(1);
    }
    rest.optional_group();
    let operand = { expression }.take(expression.tokens.len() - rest.tokens.len());
    let collation = rest.eat("collate").then(|| rest.relation().ok())??;
    rest.is_empty().then_some((operand, Some(collation.name)))
}

pub struct Index<'a> {
    pub table: Relation,
    /// `ON ONLY`: the index of a partitioned table, which is invalid until all its parts are attached.
    pub only: bool,
    pub method: String,
    pub keys: Vec<Key<'a>>,
    pub include: Vec<String>,
    pub nulls_not_distinct: bool,
    /// Each as `name=value`, sorted.
    pub storage: Vec<String>,
    pub predicate: Option<Cursor<'a>>,
}

impl<'a> Index<'a> {
    pub fn parse(mut sql: Cursor<'a>) -> Result<Self> {
        sql.expect("on")?;
        let only = sql.dialect == crate::base::Dialect::Postgres && sql.eat("only");
        let table = sql.relation()?;
        let method = if sql.eat("using") { sql.name()? } else { "btree".into() };
        let keys = Key::list(sql.group()?)?;
        let include = if sql.eat("include") { sql.group()?.names()? } else { Vec::new() };
        let nulls_not_distinct =
            sql.eat_any(&["nulls distinct", "nulls not distinct"]) == Some("nulls not distinct");
        let setting = |item: Cursor| {
            item.tokens.iter().map(|token| token.unquoted().to_lowercase()).collect::<String>()
        };
        let mut storage: Vec<_> = if sql.eat("with") {
            sql.group()?.items().into_iter().map(setting).collect()
        } else {
            Vec::new()
        };
        storage.sort();
        sql.clause("tablespace", &["where"]);
        let predicate = sql.clause("where", &[]);
        sql.end().map(|()| Self {
            table,
            only,
            method,
            keys,
            include,
            nulls_not_distinct,
            storage,
            predicate,
        })
    }
}

pub struct Trigger<'a> {
    pub timing: &'static str,
    /// Sorted.
    pub events: Vec<&'static str>,
    /// The columns of `UPDATE OF`, sorted.
    pub columns: Vec<String>,
    pub table: Relation,
    /// Postgres's FROM, DEFERRABLE and REFERENCING clauses.
    pub extras: Cursor<'a>,
    pub each_row: bool,
    pub condition: Option<Cursor<'a>>,
    /// From BEGIN on SQLite; the call after EXECUTE FUNCTION on Postgres.
    pub action: Cursor<'a>,
}

impl<'a> Trigger<'a> {
    pub fn parse(mut sql: Cursor<'a>) -> Result<Self> {
        let timing = sql.eat_any(&["before", "after", "instead of"]).unwrap_or("before");
        let (mut events, mut columns) = (Vec::new(), Vec::new());
        loop {
            events.push(sql.expect_any(&["insert", "update", "delete", "truncate"])?);
            if let Some(list) = sql.clause("of", &["or", "on"]) {
                columns = list.names()?;
            }
            if !sql.eat("or") {
                break;
            }
        }
        events.sort_unstable();
        columns.sort();
        sql.expect("on")?;
        let table = sql.relation()?;
        let action_start = sql.dialect.pick("begin", "execute");
        let extras = sql.until(&["for", "when", action_start]);
        let each = sql.eat_any(&["for each row", "for row", "for each statement", "for statement"]);
        let each_row = each.map_or(sql.dialect.pick(true, false), |each| each.ends_with("row"));
        let condition = sql.clause("when", &[action_start]);
        sql.expect_any(&["begin", "execute function", "execute procedure"])?;
        Ok(Self { timing, events, columns, table, extras, each_row, condition, action: sql })
    }
}
