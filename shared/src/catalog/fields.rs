//! Every field of every artifact. Reading a declaration, comparing it and its JSON Schema all follow
//! from these tables.

use serde_json::Value as Json;

use crate::base::Dialect;

/// A kind of thing in a schema. They sort by their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Artifact {
    Check,
    Column,
    ForeignKey,
    /// Also a procedure or an aggregate.
    Function,
    Index,
    Policy,
    Table,
    Trigger,
    Type,
    View,
}

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// True or false, with the value that it has when it is left out.
    Flag(bool),
    Integer,
    /// One of SQL's keywords, in any letter case, with the one that it has when it is left out.
    Keyword(&'static str),
    /// Text that is compared as it stands, or null.
    Text,
    Texts,
    /// The name of something. Its letter case matters only on Postgres.
    Name,
    Names,
    /// A type, in any of its engine's spellings.
    NativeType,
    /// SQL, which is compared by its meaning.
    Expression,
    /// An expression whose constants are read as its column would store them.
    ColumnDefault,
    /// The keys of an index, each as SQL.
    Keys,
}

/// Where a field is compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// On both engines.
    Both,
    /// On both engines, and a declaration must give it.
    Required,
    /// Wherever it is declared. An export gives it for its own dialect.
    PerDialect,
    /// On this engine, if it is declared.
    Only(Dialect),
    /// On both engines. An export gives it only where it doesn't have its default.
    Unusual,
    /// On Postgres. It says more about the flag of this name, and an export gives it only where one of the
    /// two doesn't have its default. So if it is left out, it has its default as long as that flag does.
    Beside(&'static str),
}

pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub reach: Reach,
}

/// What a table can declare besides its shape.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Annotation {
    LockTier,
    Ordinal,
    Retention,
    Lifecycle,
    Invariants,
    Aliases,
}

const SQLITE: Reach = Reach::Only(Dialect::Sqlite);
const POSTGRES: Reach = Reach::Only(Dialect::Postgres);

const fn field(name: &'static str, shape: Shape, reach: Reach) -> Field {
    Field { name, shape, reach }
}

const TABLE: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("primary_key", Shape::Names, Reach::Both),
    field("strict", Shape::Flag(false), SQLITE),
    field("without_rowid", Shape::Flag(false), SQLITE),
    field("virtual", Shape::Text, SQLITE),
    field("partition_by", Shape::Text, POSTGRES),
    field("partition_bound", Shape::Text, POSTGRES),
    field("parents", Shape::Texts, POSTGRES),
    field("unlogged", Shape::Flag(false), POSTGRES),
    field("row_security", Shape::Flag(false), POSTGRES),
    field("force_row_security", Shape::Flag(false), Reach::Beside("row_security")),
    field("foreign_server", Shape::Text, POSTGRES),
];

const COLUMN: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("position", Shape::Integer, Reach::Both),
    field("type", Shape::Text, Reach::Required),
    field("native_type", Shape::NativeType, Reach::PerDialect),
    field("nullable", Shape::Flag(true), Reach::Both),
    field("on_null", Shape::Keyword("abort"), SQLITE),
    field("default", Shape::ColumnDefault, Reach::Both),
    field("collation", Shape::Name, Reach::Both),
    field("generated", Shape::Expression, Reach::Both),
    field("stored", Shape::Flag(false), Reach::Both),
    field("identity", Shape::Text, Reach::Both),
    field("validated", Shape::Flag(true), Reach::Unusual),
    field("inherited", Shape::Flag(true), Reach::Unusual),
];

const INDEX: &[Field] = &[
    field("name", Shape::Name, Reach::Both),
    field("keys", Shape::Keys, Reach::Required),
    field("unique", Shape::Flag(false), Reach::Both),
    field("primary", Shape::Flag(false), Reach::Both),
    field("predicate", Shape::Expression, Reach::Both),
    field("include", Shape::Names, Reach::Both),
    field("nulls_not_distinct", Shape::Flag(false), Reach::Both),
    field("method", Shape::Keyword("btree"), Reach::Both),
    field("valid", Shape::Flag(true), Reach::Both),
    field("deferrable", Shape::Flag(false), Reach::Both),
    field("initially_deferred", Shape::Flag(false), Reach::Both),
    field("exclusion", Shape::Texts, Reach::Both),
    field("on_conflict", Shape::Keyword("abort"), Reach::Both),
    field("enabled", Shape::Flag(true), Reach::Unusual),
];

const CHECK: &[Field] = &[
    field("expression", Shape::Expression, Reach::Required),
    field("validated", Shape::Flag(true), Reach::Both),
    field("inherited", Shape::Flag(true), Reach::Both),
    field("enforced", Shape::Flag(true), Reach::Unusual),
];

const FOREIGN_KEY: &[Field] = &[
    field("columns", Shape::Names, Reach::Required),
    field("references", Shape::Name, Reach::Required),
    field("referenced_columns", Shape::Names, Reach::Required),
    field("match", Shape::Keyword("simple"), Reach::Both),
    field("on_delete", Shape::Keyword("no action"), Reach::Both),
    field("on_update", Shape::Keyword("no action"), Reach::Both),
    field("deferrable", Shape::Flag(false), Reach::Both),
    field("initially_deferred", Shape::Flag(false), Reach::Both),
    field("validated", Shape::Flag(true), Reach::Both),
    field("enabled", Shape::Flag(true), Reach::Both),
    field("enforced", Shape::Flag(true), Reach::Unusual),
    field("firing_on", Shape::Texts, Reach::Beside("enabled")),
];

const VIEW: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("definition", Shape::Text, Reach::PerDialect),
    field("materialized", Shape::Flag(false), POSTGRES),
    field("options", Shape::Texts, POSTGRES),
];

const TRIGGER: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("table", Shape::Name, Reach::Required),
    field("definition", Shape::Text, Reach::PerDialect),
    field("enabled", Shape::Flag(true), POSTGRES),
    field("firing", Shape::Keyword("origin"), POSTGRES),
    field("firing_on", Shape::Texts, Reach::Beside("enabled")),
];

const TYPE: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("kind", Shape::Text, Reach::Required),
    field("labels", Shape::Texts, Reach::Both),
    field("base", Shape::Text, Reach::Both),
    field("nullable", Shape::Flag(true), Reach::Both),
    field("default", Shape::Text, Reach::Both),
    field("collation", Shape::Text, Reach::Both),
    field("checks", Shape::Texts, Reach::Both),
];

const FUNCTION: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("arguments", Shape::Texts, Reach::Both),
    field("kind", Shape::Keyword("function"), Reach::Both),
    field("parameters", Shape::Texts, POSTGRES),
    field("returns", Shape::Text, POSTGRES),
    field("language", Shape::Text, POSTGRES),
    field("definition", Shape::Text, POSTGRES),
    field("library", Shape::Text, POSTGRES),
    field("volatility", Shape::Keyword("volatile"), Reach::Both),
    field("strict", Shape::Flag(false), Reach::Both),
    field("security_definer", Shape::Flag(false), Reach::Both),
    field("leakproof", Shape::Flag(false), Reach::Both),
    field("parallel", Shape::Keyword("unsafe"), Reach::Both),
    field("settings", Shape::Texts, Reach::Both),
    field("cost", Shape::Text, POSTGRES),
    field("rows", Shape::Text, POSTGRES),
    field("support", Shape::Text, POSTGRES),
];

const POLICY: &[Field] = &[
    field("name", Shape::Name, Reach::Required),
    field("table", Shape::Name, Reach::Required),
    field("command", Shape::Keyword("all"), Reach::Both),
    field("permissive", Shape::Flag(true), Reach::Both),
    field("roles", Shape::Texts, Reach::Both),
    field("using", Shape::Expression, Reach::Both),
    field("with_check", Shape::Expression, Reach::Both),
];

impl Artifact {
    /// Those that a declaration lists inside a table.
    pub const NESTED: [Self; 4] = [Self::Column, Self::Index, Self::Check, Self::ForeignKey];
    /// Those that a declaration lists by themselves.
    pub const TOP: [Self; 6] =
        [Self::Table, Self::View, Self::Trigger, Self::Type, Self::Function, Self::Policy];

    /// Only Postgres has these, and each is compared only if a declaration has a list of them.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Type | Self::Function | Self::Policy)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Column => "column",
            Self::ForeignKey => "foreign_key",
            Self::Function => "function",
            Self::Index => "index",
            Self::Policy => "policy",
            Self::Table => "table",
            Self::Trigger => "trigger",
            Self::Type => "type",
            Self::View => "view",
        }
    }

    /// The name of a declaration's list of them.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Check => "checks",
            Self::Column => "columns",
            Self::ForeignKey => "foreign_keys",
            Self::Function => "functions",
            Self::Index => "indexes",
            Self::Policy => "policies",
            Self::Table => "tables",
            Self::Trigger => "triggers",
            Self::Type => "types",
            Self::View => "views",
        }
    }

    /// In the order in which they are exported.
    pub fn fields(self) -> &'static [Field] {
        match self {
            Self::Check => CHECK,
            Self::Column => COLUMN,
            Self::ForeignKey => FOREIGN_KEY,
            Self::Function => FUNCTION,
            Self::Index => INDEX,
            Self::Policy => POLICY,
            Self::Table => TABLE,
            Self::Trigger => TRIGGER,
            Self::Type => TYPE,
            Self::View => VIEW,
        }
    }

    pub fn field(self, name: &str) -> &'static Field {
        self.fields().iter().find(|field| field.name == name).expect("only its own fields are asked for")
    }
}

impl Annotation {
    pub const ALL: [Self; 6] =
        [Self::LockTier, Self::Ordinal, Self::Retention, Self::Lifecycle, Self::Invariants, Self::Aliases];

    pub fn name(self) -> &'static str {
        match self {
            Self::LockTier => "lock_tier",
            Self::Ordinal => "ordinal",
            Self::Retention => "retention",
            Self::Lifecycle => "lifecycle",
            Self::Invariants => "invariants",
            Self::Aliases => "aliases",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|annotation| annotation.name() == name)
    }
}

impl Field {
    pub fn exists_on(&self, dialect: Dialect) -> bool {
        match self.reach {
            Reach::Only(own) => own == dialect,
            Reach::Beside(_) => dialect == Dialect::Postgres,
            Reach::Both | Reach::Required | Reach::PerDialect | Reach::Unusual => true,
        }
    }

    /// Whether every live item has it, and it is hashed. The other fields are younger than canonical form 1.
    pub fn is_in_form_1(&self) -> bool {
        !matches!(self.reach, Reach::Unusual | Reach::Beside(_))
    }
}

impl Shape {
    /// The value of a field that is left out.
    pub fn default(self) -> Json {
        match self {
            Self::Flag(value) => value.into(),
            Self::Keyword(value) => value.into(),
            Self::Names | Self::Texts | Self::Keys => Json::Array(Vec::new()),
            _ => Json::Null,
        }
    }

    pub fn admits(self, value: &Json) -> bool {
        match self {
            Self::Flag(_) => value.is_boolean(),
            Self::Integer => value.is_u64(),
            Self::Names | Self::Texts | Self::Keys => {
                value.as_array().is_some_and(|items| items.iter().all(Json::is_string))
            }
            _ => value.is_string() || value.is_null(),
        }
    }

    /// What it admits, for an error message.
    pub fn description(self) -> &'static str {
        match self {
            Self::Flag(_) => "true or false",
            Self::Integer => "a whole number",
            Self::Names | Self::Texts | Self::Keys => "a list of strings",
            _ => "a string or null",
        }
    }
}
