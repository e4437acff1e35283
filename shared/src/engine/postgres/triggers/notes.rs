//! On Postgres: reading and clearing a tracked check's notes.
//!
//! Notes are rows, so a snapshot has those of just the writes that it sees. But a note that was dropped leaves
//! only a step of the sequence `dropped`, and its writer may commit at any later time. So `state` has two values
//! of that sequence. A value is `settled` once all who drew up to it have ended, and `covered` once a later
//! snapshot has been judged in full. No note is missing while the sequence stands at the one that is covered.

use serde::Deserialize;

use super::layout::{BY_INDEX, Layout, has_other_types, text, violations_of_key};
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::notes::{Notes, SeenNotes, SliceKey, SliceSink, TrackingState};
use crate::engine::postgres::Postgres;
use crate::engine::triggers::Guard;
use crate::engine::{Database, Row, Sandbox};
use crate::sql::slices::Slicing;
use crate::sql::write::array_text;

const STAMP: &str = include_str!("../../../../../sql/postgres/triggers/stamp.sql");
const SETTINGS: [&str; 9] = [
    "TimeZone",
    "DateStyle",
    "IntervalStyle",
    "extra_float_digits",
    "bytea_output",
    "lc_monetary",
    "lc_numeric",
    "lc_time",
    "default_text_search_config",
];

/// The fields of the row `canary_key`, as a list.
fn key_fields(slicing: &Slicing) -> String {
    Vec::from_iter(slicing.fields(0).iter().map(|field| format!("canary_key.{field}"))).join(", ")
}

/// The relations that the check's names mean now, and those that hold its notes, as the text of an array.
fn relation_oids(sandbox: &Sandbox, layout: &Layout) -> Result<String> {
    #[derive(Deserialize)]
    struct Found {
        oids: String,
        is_in_trigger: bool,
    }
    let named = layout.guard.named().map(|relation| relation.sql(Dialect::Postgres));
    let names = named.chain(["noted", "kept", "count", "dropped"].map(|part| layout.name(part)));
    let oids: Vec<_> = names.map(|name| format!("pg_catalog.to_regclass({})", text(&name))).collect();
    let sql = format!(
        "SELECT ARRAY[{}]::pg_catalog.oid[]::pg_catalog.text AS oids, pg_catalog.pg_trigger_depth() > 0 AS is_in_trigger",
        oids.join(", ")
    );
    let found: Found = sandbox.db.query_one_by(sandbox.repeated(), &sql, &[])?;
    if found.is_in_trigger {
        return Err(Error::new(
            Kind::Unsupported,
            "inside a trigger, the statement's rows may not be noted yet",
        ));
    }
    Ok(found.oids)
}

fn array_of(keys: &[SliceKey]) -> Value {
    array_text(keys.iter().flatten()).into()
}

impl Notes for Postgres {
    fn tracking_table(&self, db: &dyn Database, guard: &Guard, part: &str) -> String {
        Layout::of(db, guard).name(part)
    }

    fn tracking_state(&self, sandbox: &Sandbox, guard: &Guard) -> Result<TrackingState> {
        let layout = Layout::of(sandbox.db, guard);
        let has_other_types = has_other_types(guard);
        // As constants they let the plan be kept.
        let functions: Vec<Value> = guard.functions.iter().map(|name| name.as_str().into()).collect();
        let stamp = STAMP
            .replace("@enums", &has_other_types.to_string())
            .replace("@relations", &text(&relation_oids(sandbox, &layout)?))
            .replace("@functions", &text(&array_text(&functions)));
        let settings =
            SETTINGS.iter().filter(|_| has_other_types).map(|name| format!(", current_setting('{name}')"));
        let sql = format!(
            "SELECT generation, fingerprint, doubt, full_at, budget, notes, concat(({stamp}){}) AS schema_stamp,
                    notes = 0 AND NOT (SELECT is_called FROM {}) AS is_untouched,
                    NOT is_vague AND {} AND covered = (SELECT last_value FROM {}) AS is_complete
             FROM {}, (SELECT count(*) AS notes, count(*) FILTER (WHERE hop < 0) > 0 AS is_vague FROM {}) AS noted",
            String::from_iter(settings),
            layout.name("count"),
            layout.may_note(),
            layout.name("dropped"),
            layout.name("state"),
            layout.name("noted"),
        );
        sandbox.db.query_one(&sql, &[])
    }

    /// By where they are. If the table is rewritten, the schema's stamp changes.
    fn seen_notes(&self, sandbox: &Sandbox, guard: &Guard) -> Result<SeenNotes> {
        let noted = Layout::of(sandbox.db, guard).name("noted");
        let sql = format!(
            "SELECT ARRAY(SELECT ctid FROM {noted})::text AS notes, pg_current_snapshot()::text AS snapshot"
        );
        sandbox.db.query_one(&sql, &[])
    }

    fn prefer_indexes(&self, db: &dyn Database) -> Result<()> {
        let settings = BY_INDEX.map(|setting| format!("set_config('{setting}', 'off', true)"));
        db.send(&format!("SELECT {}", settings.join(", ")), &[])
    }

    fn count_in_slice(&self, slicing: &Slicing) -> String {
        let [quick, null_safe] = [false, true].map(|may_be_null| violations_of_key(slicing, may_be_null));
        format!(
            "CASE WHEN pg_catalog.num_nulls({}) = 0 THEN (SELECT pg_catalog.count(*) FROM {quick})
                  ELSE (SELECT pg_catalog.count(*) FROM {null_safe}) END",
            key_fields(slicing)
        )
    }

    /// The text of a row of `kept`. Under some settings that loses digits.
    fn select_key(&self, db: &dyn Database, guard: &Guard) -> String {
        let kept = Layout::of(db, guard).name("kept");
        let key = format!("ROW({})::{kept}", key_fields(&guard.slicing));
        format!(
            "CASE WHEN pg_catalog.record_eq({key}::pg_catalog.text::{kept}, {key}) THEN {key}::pg_catalog.text END"
        )
    }

    fn read_key(&self, selected: &[Value]) -> Option<SliceKey> {
        selected.iter().map(|text| text.as_str().map(Value::from)).collect()
    }

    fn run_in_slices(
        &self,
        sandbox: &Sandbox,
        guard: &Guard,
        sliced: &Slicing,
        keys: &[SliceKey],
        sink: SliceSink,
    ) -> Result<()> {
        let sql = format!(
            "SELECT canary_rows.*, canary_key.ordinality - 1 FROM pg_catalog.unnest($1::pg_catalog.text::{}[]) WITH ORDINALITY AS canary_key,
             LATERAL (SELECT * FROM {} OFFSET 0) AS canary_rows ORDER BY canary_key.ordinality",
            Layout::of(sandbox.db, guard).name("kept"),
            violations_of_key(sliced, true)
        );
        self.prefer_indexes(sandbox.db)?;
        let mut with_place =
            |row: &dyn Row| sink(row.get(row.width() - 1)?.as_int().unwrap_or(0) as usize, row);
        sandbox.db.run(sandbox.origin(), &sql, &[array_of(keys)], &mut with_place).map(drop)
    }

    fn keep(&self, db: &dyn Database, guard: &Guard, keys: &[SliceKey]) -> Result<()> {
        let kept = Layout::of(db, guard).name("kept");
        db.send(&format!("INSERT INTO {kept} SELECT * FROM unnest($1::text::{kept}[])"), &[array_of(keys)])
    }

    fn clear_notes(&self, db: &dyn Database, guard: &Guard, seen: &SeenNotes, was_full: bool) -> Result<()> {
        let layout = Layout::of(db, guard);
        let delete = format!(
            "DELETE FROM {} WHERE ctid = ANY (ARRAY(SELECT unnest($1::text::tid[])))",
            layout.name("noted")
        );
        db.send(&delete, std::slice::from_ref(&seen.notes))?;
        db.send("SELECT setval($1::text::regclass, 1, false)", &[layout.name("count").into()])?;
        if was_full { cover_dropped_notes(db, &layout, &seen.snapshot) } else { Ok(()) }
    }
}

/// After a full evaluation of this snapshot. Once notes have been dropped, one cycle makes room for new ones; the
/// first that finds no dropper still at work settles the sequence; and the next covers it.
fn cover_dropped_notes(db: &dyn Database, layout: &Layout, snapshot: &Value) -> Result<()> {
    let [state, dropped] = ["state", "dropped"].map(|part| layout.name(part));
    let sequence = text(&dropped);
    db.send(&format!("UPDATE {state} SET covered = settled"), &[])?;

    // After `nextval` a standby has a higher value than this server. After `setval` it has the same.
    let step = format!(
        "SELECT setval({sequence}, last_value + 1) FROM {dropped} WHERE last_value <> (SELECT settled FROM {state})"
    );
    let Some(value) = db.query::<Value>(&step, &[])?.pop() else { return Ok(()) };
    // Whoever has drawn from a sequence holds this lock until its transaction ends.
    let settle = format!(
        "UPDATE {state} SET settled = $1 WHERE NOT EXISTS (
           SELECT FROM pg_locks WHERE relation = {sequence}::regclass AND mode = 'RowExclusiveLock'
             AND pid IS DISTINCT FROM pg_backend_pid()
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"
    );
    db.send(&settle, &[value])?;
    // If no transaction has ended since the snapshot, that one had them all, and no further cycle is needed.
    let cover = format!(
        "UPDATE {state} SET covered = settled
         WHERE pg_current_snapshot()::text = $1 AND current_setting('transaction_isolation') LIKE 'read%'"
    );
    db.send(&cover, std::slice::from_ref(snapshot))
}
