//! The canonical text of a view, of a trigger's body or of other clauses: word by word, except for
//! the expressions among them.

use super::lower::{self, DEEPEST};
use super::term::Term;
use super::{Canonicalizer, identifier, simplify};
use crate::base::Result;
use crate::sql::outline::{self, Cut};
use crate::sql::words;

pub fn print(scope: &Canonicalizer, sql: &str, depth: usize) -> Result<String> {
    if depth > DEEPEST {
        return words::normalized(scope.dialect, sql);
    }
    let mut text = String::new();
    for piece in outline::clauses(scope.dialect, sql, scope.default_schema)? {
        let printed = match piece {
            Cut::Word(word) => word,
            Cut::Quoted(name) => identifier(&scope.name(&name)),
            Cut::Group(inside) => format!("({})", print(scope, inside, depth + 1)?),
            Cut::Run { text, alias: None } => run(scope, text, depth)?,
            Cut::Run { text, alias: Some(alias) } => {
                format!("{} {}", run(scope, text, depth)?, identifier(&alias))
            }
        };
        let is_joined = text.is_empty() || text.ends_with('.') || printed == "," || printed == ".";
        if !is_joined {
            text.push(' ');
        }
        text += &printed;
    }
    Ok(text)
}

fn run(scope: &Canonicalizer, sql: &str, depth: usize) -> Result<String> {
    let Some(term) = lower::text(scope, sql, depth + 1) else {
        return words::normalized(scope.dialect, sql);
    };
    // Such a cast is the type of the view's column.
    let is_typed_constant =
        matches!(&term, Term::Cast(constant, _) if matches!(**constant, Term::Null | Term::Number(_)));
    Ok(if is_typed_constant { term.to_string() } else { simplify::whole(scope, term, None).to_string() })
}
