//! Packs and their checks.
//!
//! A [`PackDefinition`] or a [`CheckDefinition`] is what a user writes, and its JSON is what the
//! store keeps. A [`Check`] is made from one, once, and is known to be of exactly one kind. Whether
//! its SQL is acceptable depends on the engine, and is for `checks::validate` to say.

mod bundled;
mod check;
mod definition;
mod example;
mod fact;
pub mod kinds;
mod large_toml;
mod memory;
mod naming;
pub mod params;
pub mod places;
mod read;
mod scope;
mod severity;
mod text;
mod toml_text;

pub use bundled::{bundled_packs, bundled_scope, bundled_twin};
pub use check::{Check, Need};
pub use definition::{CheckDefinition, PackDefinition};
pub use example::{Example, ExampleData, ExampleRow};
pub use fact::Fact;
pub use memory::Memory;
pub use naming::{entry_for, fold, names_relation};
pub use params::Params;
pub use read::{read_check, read_pack};
pub use scope::{Pack, PackScope};
pub use severity::Severity;
pub use text::{Names, Sql};
