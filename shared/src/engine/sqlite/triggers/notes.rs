//! On SQLite: reading and clearing a tracked check's notes.
//!
//! Notes are numbered in the order of their commits. A clearing leaves a mark, which is a row with no hop, at the
//! number of the last one that it saw. None is missing while the mark is there, with no gap after it.

use super::script::collate;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::notes::{Notes, SeenNotes, SliceKey, SliceSink, TrackingState};
use crate::engine::sqlite::Sqlite;
use crate::engine::triggers::Guard;
use crate::engine::{Database, Row, Sandbox};
use crate::sql::slices::Slicing;

const VALUES_PER_STATEMENT: usize = 500;

fn table(guard: &Guard, part: &str) -> String {
    format!("main.{}", guard.name.part(part))
}

/// What follows FROM in a query for the violations of a slice. `value` gives each column of its key.
fn in_slice(slicing: &Slicing, value: impl Fn(usize) -> String) -> String {
    let collations: Vec<_> = slicing.routes[0].comparisons().map(collate).collect();
    slicing.violations(Some(&|column, place| format!("{column} IS {}{}", value(place), collations[place])))
}

impl Notes for Sqlite {
    fn tracking_table(&self, _: &dyn Database, guard: &Guard, part: &str) -> String {
        table(guard, part)
    }

    fn tracking_state(&self, sandbox: &Sandbox, guard: &Guard) -> Result<TrackingState> {
        let temporaries = sandbox.temporaries()?;
        if let Some(hidden) = guard.named().find(|named| temporaries.iter().any(|own| own.name == named.name))
        {
            return Err(Error::new(Kind::Unsupported, format!("a temporary table hides {}", hidden.name)));
        }
        let version: i64 = sandbox.db.query_one("PRAGMA main.schema_version", &[])?;
        let noted = table(guard, "noted");
        let sql = format!(
            "SELECT generation, fingerprint, doubt, full_at, budget, max(total - 1, 0) AS notes, total = 1 AS is_untouched,
                    '{version} ' || ('a' LIKE 'A') AS schema_stamp,
                    EXISTS (SELECT 1 FROM {noted} WHERE id = last - total + 1 AND hop IS NULL) AS is_complete
             FROM {}, (SELECT (SELECT count(*) FROM {noted}) AS total, (SELECT max(id) FROM {noted}) AS last)",
            table(guard, "state")
        );
        sandbox.db.query_one(&sql, &[])
    }

    fn seen_notes(&self, sandbox: &Sandbox, guard: &Guard) -> Result<SeenNotes> {
        let sql =
            format!("SELECT coalesce(max(id), 0) AS notes, NULL AS snapshot FROM {}", table(guard, "noted"));
        sandbox.db.query_one(&sql, &[])
    }

    /// SQLite does so anyway.
    fn prefer_indexes(&self, _: &dyn Database) -> Result<()> {
        Ok(())
    }

    fn count_in_slice(&self, slicing: &Slicing) -> String {
        format!("(SELECT count(*) FROM {})", in_slice(slicing, |place| format!("canary_key.v0_{place}")))
    }

    fn select_key(&self, _: &dyn Database, guard: &Guard) -> String {
        let with_type = |field: String| format!("canary_key.{field}, typeof(canary_key.{field})");
        Vec::from_iter(guard.slicing.fields(0).into_iter().map(with_type)).join(", ")
    }

    /// Text that isn't UTF-8 is read as a blob.
    fn read_key(&self, selected: &[Value]) -> Option<SliceKey> {
        let exact = |pair: &[Value]| match pair {
            [Value::Blob(_), kind] if kind.as_str() != Some("blob") => None,
            _ => pair.first().cloned(),
        };
        selected.chunks(2).map(exact).collect()
    }

    fn run_in_slices(
        &self,
        sandbox: &Sandbox,
        _: &Guard,
        sliced: &Slicing,
        keys: &[SliceKey],
        sink: SliceSink,
    ) -> Result<()> {
        let sql = format!("SELECT * FROM {}", in_slice(sliced, |place| format!("${}", place + 1)));
        for (place, key) in keys.iter().enumerate() {
            sandbox.db.run(sandbox.repeated(), &sql, key, &mut |row: &dyn Row| sink(place, row))?;
        }
        Ok(())
    }

    fn keep(&self, db: &dyn Database, guard: &Guard, keys: &[SliceKey]) -> Result<()> {
        let width = guard.slicing.slice_key.len();
        for some in keys.chunks(VALUES_PER_STATEMENT.div_ceil(width)) {
            let values = some.concat();
            let parameters: Vec<_> = (1..=values.len()).map(|number| format!("${number}")).collect();
            let rows: Vec<_> = parameters.chunks(width).map(|row| format!("({})", row.join(", "))).collect();
            db.send(&format!("INSERT INTO {} VALUES {}", table(guard, "kept"), rows.join(", ")), &values)?;
        }
        Ok(())
    }

    fn clear_notes(&self, db: &dyn Database, guard: &Guard, seen: &SeenNotes, _: bool) -> Result<()> {
        let noted = table(guard, "noted");
        let last = std::slice::from_ref(&seen.notes);
        db.send(&format!("DELETE FROM {noted} WHERE id <= $1"), last)?;
        db.send(&format!("INSERT INTO {noted}(id) VALUES ($1)"), last)
    }
}
