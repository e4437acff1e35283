//! The comments that are meant for canary: `-- canary:probe QUERY` and `-- canary:once NAME`.

use super::once::UNNAMED;
use super::script::Explicit;
use crate::base::limits::NAME;
use crate::base::{Error, Result};
use crate::sql::script::Piece;

const PREFIX: &str = "canary:";

/// The directive above a statement. `text` is the script.
pub fn above(piece: &Piece, text: &str) -> Result<Option<Explicit>> {
    if piece.comments_inside.iter().any(|comment| is_for_canary(comment.text(text))) {
        return Err(misplaced());
    }
    let comments = piece.comments_above.iter().filter(|comment| is_for_canary(comment.text(text)));
    match comments.collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [comment] => match read(comment.text(text))? {
            Explicit::Once(_) if trails_a_statement(&text[..comment.start]) => Err(Error::input(
                "this name follows a statement on its line, so it may be meant for that one or for the next",
            )
            .hint("Put it on a line of its own, above its statement.")),
            explicit => Ok(Some(explicit)),
        },
        _ => Err(misplaced()),
    }
}

/// `before` is the script up to a comment.
fn trails_a_statement(before: &str) -> bool {
    before.rsplit(['\n', '\r']).next().is_some_and(|line| line.contains(';'))
}

fn misplaced() -> Error {
    Error::input(
        "a probe or a name is one line above its statement: -- canary:probe SELECT ... or -- canary:once NAME",
    )
}

fn read(comment: &str) -> Result<Explicit> {
    let line = comment.strip_prefix("--").ok_or_else(misplaced)?.trim();
    let directive = strip_prefix_in_any_case(line, PREFIX).ok_or_else(misplaced)?;
    if let Some(query) = strip_prefix_in_any_case(directive, "probe") {
        return Ok(Explicit::Probe(query.trim().into()));
    }
    let rest = strip_prefix_in_any_case(directive, "once").ok_or_else(misplaced)?;
    match rest.split_whitespace().collect::<Vec<_>>()[..] {
        [name] if rest.starts_with(char::is_whitespace) && !name.starts_with(UNNAMED) => {
            NAME.check(name.len(), "the name")?;
            Ok(Explicit::Once(name.into()))
        }
        _ => Err(Error::input(format!(
            "canary:once takes one name, with no spaces, that doesn't begin with {UNNAMED:?}"
        ))),
    }
}

/// A comment of either kind begins with a mark of two bytes.
fn is_for_canary(comment: &str) -> bool {
    strip_prefix_in_any_case(comment[2..].trim(), PREFIX).is_some()
}

fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
