//! Whether foreign keys are enforced while a script is applied, and refusing to commit a violation
//! that it has added.

use std::collections::BTreeMap;

use super::action::Action;
use super::script::Script;
use crate::base::{Error, Kind, Result, Subject};
use crate::engine::migrations::{MissingParent, ObjectClass};
use crate::engine::{Database, Transaction};

/// A script is one transaction, in which the setting can't change. So it is off throughout if any part
/// would have run with it off: a cascade that is missed can be found and refused, and one too many can't.
pub struct Enforcement {
    /// The setting to apply the script under, if the connection has the other one.
    pub switch_to: Option<bool>,
    /// The engine can't be relied on to keep violations out.
    is_unguarded: bool,
    /// The script turns enforcement off before its first write, and for all of them, as a dump does.
    is_off_by_choice: bool,
}

/// Under which setting the parts of a script would run, if it were run bare.
#[derive(Default)]
struct BareRun {
    /// Some statement runs after the script has turned enforcement off.
    is_lifted: bool,
    /// A write runs while the connection's own setting is off.
    writes_while_off: bool,
    /// A write runs after the script has turned enforcement on.
    writes_while_on: bool,
    /// A write runs before the script has said anything.
    writes_unasked: bool,
}

impl BareRun {
    fn of(script: &Script, is_on_at_first: bool) -> Self {
        let mut run = Self::default();
        let mut asked = None;
        for command in script.commands() {
            match (&command.action, asked) {
                (Action::ForeignKeys(on), _) => asked = Some(*on),
                (_, Some(false)) => run.is_lifted = true,
                (action, Some(true)) => run.writes_while_on |= may_write_rows(action),
                (action, None) => {
                    run.writes_unasked |= may_write_rows(action);
                    run.writes_while_off |= may_write_rows(action) && !is_on_at_first;
                }
            }
        }
        run
    }

    /// `None` if the script doesn't care.
    fn setting(&self) -> Option<bool> {
        if self.is_lifted || self.writes_while_off {
            Some(false)
        } else if self.writes_while_on {
            Some(true)
        } else {
            None
        }
    }
}

fn drops_a_table(action: &Action) -> bool {
    matches!(action, Action::Drop { objects, .. } if objects.iter().any(|object| object.class == ObjectClass::Table))
}

fn may_write_rows(action: &Action) -> bool {
    matches!(action, Action::Rows(_) | Action::OpaqueRows(_) | Action::Opaque(_)) || drops_a_table(action)
}

/// A table that is dropped under an explicit probe is usually being rebuilt, as one that is made again is.
fn may_rebuild_a_table(script: &Script) -> bool {
    let explicit_steps = script.steps.iter().filter(|step| step.explicit.is_some());
    explicit_steps.flat_map(|step| &step.commands).any(|command| drops_a_table(&command.action))
        || script
            .order
            .removals
            .iter()
            .any(|removal| removal.is_made_again && removal.object.class == ObjectClass::Table)
}

impl Enforcement {
    pub fn of(db: &dyn Database, script: &Script) -> Result<Self> {
        let Some(is_on) = db.engine().foreign_key_switch(db)? else {
            return Ok(Self { switch_to: None, is_unguarded: false, is_off_by_choice: false });
        };
        let bare = BareRun::of(script, is_on);
        let is_in_transaction = db.transaction() == Transaction::Open;
        if is_in_transaction && is_on && bare.is_lifted {
            let message = "the script turns foreign keys off, which SQLite ignores inside a transaction: \
                           its DROP would cascade";
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Commit first, and call it outside a transaction."));
        }
        let is_mixed = bare.writes_while_off && bare.writes_while_on;
        Ok(Self {
            switch_to: bare.setting().filter(|wanted| !is_in_transaction && *wanted != is_on),
            is_unguarded: bare.is_lifted || is_mixed || may_rebuild_a_table(script),
            is_off_by_choice: bare.is_lifted && !bare.writes_while_on && !bare.writes_unasked,
        })
    }

    /// Those from before the script, if it may add none. A dump that is loaded into an empty database
    /// brings its own, and breaks no row that was there.
    pub fn violations_to_compare(&self, db: &dyn Database) -> Result<Option<Violations>> {
        if !self.is_unguarded || (self.is_off_by_choice && !db.engine().has_tables(db)?) {
            return Ok(None);
        }
        Violations::find(db).map(Some)
    }
}

/// Those that were there before a script are not its doing, and must not block it for ever.
pub struct Violations(BTreeMap<MissingParent, Children>);

/// The rows that point at one missing parent.
struct Children {
    count: u64,
    /// One of the tables that has such a row.
    table: String,
}

impl Violations {
    fn find(db: &dyn Database) -> Result<Self> {
        let mut found = BTreeMap::new();
        for reference in db.engine().broken_references(db)? {
            let none_yet = Children { count: 0, table: reference.child_table };
            found.entry(reference.parent).or_insert(none_yet).count += 1;
        }
        Ok(Self(found))
    }

    pub fn refuse_new(&self, db: &dyn Database) -> Result<()> {
        for (parent, children) in Self::find(db)?.0 {
            if children.count <= self.0.get(&parent).map_or(0, |before| before.count) {
                continue;
            }
            let message = format!(
                "the script would leave a new foreign-key violation, from {} to {}",
                children.table, parent.table
            );
            return Err(Error::new(Kind::Assertion, message).about(Subject::Relation(children.table)).hint(
                "It was rolled back. With foreign keys off, nothing in the whole script cascades, \
                 so apply what relies on that in a call of its own.",
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Dialect;
    use crate::migrate::reader;

    fn setting(text: &str, is_on_at_first: bool) -> Option<bool> {
        BareRun::of(&reader::read(Dialect::Sqlite, text, None, &[]).unwrap(), is_on_at_first).setting()
    }

    #[test]
    fn it_is_off_throughout_if_any_part_would_run_with_it_off() {
        assert_eq!(
            setting("PRAGMA foreign_keys = OFF; DROP TABLE t; PRAGMA foreign_keys = ON; DELETE FROM u", true),
            Some(false)
        );
        assert_eq!(setting("DELETE FROM t; PRAGMA foreign_keys = ON; DELETE FROM u", false), Some(false));
    }

    #[test]
    fn only_what_can_write_rows_needs_a_setting() {
        assert_eq!(setting("CREATE TABLE t (a); PRAGMA foreign_keys = ON; DELETE FROM u", false), Some(true));
        assert_eq!(setting("DELETE FROM t; PRAGMA foreign_keys = OFF", true), None);
    }
}
