//! Scripts that change their `search_path`, where one bare name can stand for several objects.

use std::collections::HashMap;

use super::action::Action;
use super::script::Step;
use crate::base::{Dialect, Result};
use crate::engine::migrations::{ObjectClass, SchemaObject};
use crate::sql::words;

/// As the script has set it: not at all, to the default, or to a list.
pub type PathSetting<'a> = Option<Option<&'a str>>;

/// The statements that have a name.
struct Mentions<'a> {
    first: usize,
    first_path: PathSetting<'a>,
    /// One of them under another path than the first.
    elsewhere: Option<usize>,
}

/// Takes the derived probe from each removal whose bare name is also used under another path.
pub fn untie<'a>(steps: &mut [Step], path_of: &dyn Fn(usize) -> PathSetting<'a>) -> Result<()> {
    let commands = || steps.iter().flat_map(|step| &step.commands);
    if !commands().any(|command| command.action.removed().iter().any(|object| bare_name(object).is_some())) {
        return Ok(());
    }
    let mut mentions = HashMap::new();
    for command in commands() {
        let path = path_of(command.statement);
        for name in words::names(Dialect::Postgres, &command.sql)? {
            let first = Mentions { first: command.statement, first_path: path, elsewhere: None };
            let known = mentions.entry(name).or_insert(first);
            if known.first_path != path {
                known.elsewhere.get_or_insert(command.statement);
            }
        }
    }
    for command in steps.iter_mut().flat_map(|step| &mut step.commands) {
        let path = path_of(command.statement);
        let other_use = |object| {
            let known = mentions.get(bare_name(object)?)?;
            if known.first_path == path { known.elsewhere } else { Some(known.first) }
        };
        if let Some(other) = command.action.removed().iter().find_map(other_use) {
            let why = format!("statement {} has the same name under another search_path", other + 1);
            command.action = Action::Opaque(why);
        }
    }
    Ok(())
}

/// The name by which the object is sought along the path, if it is.
fn bare_name(object: &SchemaObject) -> Option<&str> {
    let sought = object.relation();
    let is_in_a_schema = !matches!(object.class, ObjectClass::Schema | ObjectClass::Extension);
    (is_in_a_schema && sought.schema.is_none()).then_some(sought.name.as_str())
}
