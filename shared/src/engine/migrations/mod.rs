//! What differs between the engines in probing and applying a migration. Each trait has a file here,
//! and a twin of that name for each engine.

mod applying;
mod condition;
mod definitions;
mod foreign_keys;
mod objects;
mod properties;
mod routine_types;
mod spelling;
mod targets;
mod values;

pub use applying::{Applying, OPEN_CURSOR_HINT, SchemaStamp, Waits, Work};
pub use condition::{Answers, Condition};
pub use definitions::{Definition, LastRead, StoredDefinitions, read_create};
pub use foreign_keys::{BrokenReference, ForeignKeys, MissingParent};
pub use objects::{Lookup, ObjectClass, ObjectQueries, SchemaObject, may_be_same};
pub use properties::{Properties, ScriptedSetting};
pub use spelling::{NamePlace, Spelling};
pub use targets::{
    Hook, StoredType, TargetColumn, UniqueIndex, WriteSettings, WriteTarget, WriteTargets, read_stored,
    stored_body,
};
pub use values::{ColumnValue, KeyPart, NewValues};

use crate::base::{Error, Kind};
use crate::sql::NotUnderstood;

pub trait Migrations:
    Applying + ForeignKeys + NewValues + ObjectQueries + Properties + Spelling + StoredDefinitions + WriteTargets
{
}

/// The refusal of a statement whose need can't be told by reading. `why` completes "since …".
pub fn underivable(why: &str) -> Error {
    Error::new(Kind::NeedsProbe, format!("no sound probe can be derived, since {why}")).hint(
        "Give it an explicit probe: a line \"-- canary:probe SELECT ...\" above it, or above its BEGIN, \
         that returns a row while it is needed. Or let it run once: with a line \"-- canary:once NAME\" \
         there, or with the option \"unprobed\": \"once\".",
    )
}

/// The reason for [`underivable`] when the grammar doesn't know a statement's form.
pub fn not_understood(cause: &NotUnderstood) -> String {
    format!("this form isn't understood ({cause} of the statement)")
}
