//! SQL as text. Nothing here needs a database.
//!
//! | To | Use |
//! |---|---|
//! | Read a statement, a query or an expression into a tree with spans | [`grammar`], which gives an [`ast`] |
//! | Learn which relations, columns and functions a tree reads | [`resolve`] |
//! | Do both for a check's query, and make it fit to embed | [`UserQuery`] |
//! | Refuse what is plainly not one query, whether or not it is understood | [`admission`] |
//! | Learn how a query treats unreadable times, or misspelt "names" | [`time_reads`], [`quoted_strings`] |
//! | Learn which rows decide for each key of a query | [`slices`] |
//! | Learn whether a session's settings bear on a query | [`simple_types`] |
//! | Split a script, or find its parameters | [`script`], [`parameters`] |
//! | Go through the rows of VALUES that a tree leaves out | [`listed_rows`] |
//! | Read the data of a COPY | [`copy_text`] |
//! | Compare texts word by word | [`words`] |
//! | Compare the parts of a Postgres query that EXPLAIN doesn't print | [`unplanned`] |
//! | Cut a text where canonical form 1 does | [`outline`] |
//! | Change part of a text | [`Rewriter`] |
//! | Turn a name or a text into SQL | [`write`] |
//!
//! What the grammar doesn't know is a [`NotUnderstood`], with the place and the cause.

pub mod admission;
mod affinity;
pub mod ast;
pub mod copy_text;
pub mod grammar;
mod lexer;
pub mod listed_rows;
mod names;
mod not_understood;
pub mod outline;
pub mod parameters;
pub mod quoted_strings;
pub mod resolve;
mod rewrite;
pub mod script;
pub mod simple_types;
pub mod slices;
pub mod time_reads;
pub mod unplanned;
pub mod user_query;
mod value_numbers;
pub mod words;
pub mod write;

pub use affinity::Affinity;
pub use lexer::{POSTGRES_NAME_BYTES, line_of, shortened};
pub use names::Relation;
pub use not_understood::{Cause, NotUnderstood, Understood};
pub use rewrite::Rewriter;
pub use user_query::UserQuery;
pub use write::{literal, quote};
