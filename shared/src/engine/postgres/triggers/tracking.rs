//! The objects that track a check on Postgres.
//!
//! A writer only appends to `noted`, which has no index, and reads no table: so it waits for nobody. The sequence
//! `count` keeps the cap. Past it, or if a change to the schema keeps a note from being made, the writer draws
//! from the sequence `dropped` instead. Nothing here depends on the application's columns, so they can be dropped.
//! A note with a negative hop says that any slice may have changed.

use super::layout::{Design, Firing, Layout, text};
use crate::engine::notes::{MOST_NOTES, STATE_COLUMNS};
use crate::engine::triggers::GuardedTable;
use crate::sql::write::array_text;

const AS_OWNER: &str = "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp";

impl Layout<'_> {
    pub fn tracking(&self) -> Design {
        let mut design = Design::default();
        self.tracking_tables(&mut design);
        for (number, guarded) in self.guard.tables.iter().enumerate() {
            let function = format!("note{number}");
            self.add_function(&mut design, &function, "trigger", AS_OWNER, self.noting(number, guarded));
            self.tracking_triggers(&mut design, guarded, &function);
        }
        design
    }

    fn tracking_tables(&self, design: &mut Design) {
        let columns = |is_wanted: fn(usize) -> bool| {
            let fields = self.typed_fields().into_iter().filter(|(hop, ..)| is_wanted(*hop));
            Vec::from_iter(fields.map(|(_, field, type_name)| format!("{field} {type_name}"))).join(", ")
        };
        self.add(design, "TABLE", "noted", &format!(" (hop smallint, {})", columns(|_| true)));
        self.add(design, "TABLE", "kept", &format!(" ({})", columns(|hop| hop == 0)));
        self.add(design, "TABLE", "state", &format!(" ({STATE_COLUMNS}, settled bigint, covered bigint)"));
        self.add(design, "SEQUENCE", "count", "");
        self.add(design, "SEQUENCE", "dropped", "");
        // Under a publication, a table without one can't be updated or deleted from.
        for part in ["noted", "kept", "state"] {
            design.statements.push(format!("ALTER TABLE {} REPLICA IDENTITY FULL", self.name(part)));
        }
        // To shorten the table, VACUUM would lock the writers out.
        design.statements.push(format!("ALTER TABLE {} SET (vacuum_truncate = false)", self.name("noted")));
        design.statements.push(format!(
            "INSERT INTO {} (settled, covered) SELECT n, n FROM pg_catalog.setval({}, 1) AS n",
            self.name("state"),
            text(&self.name("dropped"))
        ));
    }

    /// For each route of a table, the fields of the note of this row.
    fn notes_of(&self, guarded: &GuardedTable, row: &str) -> Vec<String> {
        let slicing = &self.guard.slicing;
        let routes = self.guard.routes_of(guarded);
        routes
            .map(|(number, route)| {
                self.note(slicing.hop_of(number), "", &slicing.columns_of(row, &route.table, &route.columns))
            })
            .collect()
    }

    /// The source of a table's trigger function. The block that catches errors writes nothing, and so is cheap.
    fn noting(&self, number: usize, guarded: &GuardedTable) -> String {
        let noted = self.name("noted");
        let dropped = text(&self.name("dropped"));
        let note_of_anything = self.note(1, "-", &[]);
        let array = |notes: Vec<String>| {
            format!(
                "ARRAY[{}]",
                Vec::from_iter(notes.iter().map(|note| format!("ROW({note})::{noted}"))).join(", ")
            )
        };
        let differ = |columns: &[usize]| {
            let [old, new] = ["OLD", "NEW"]
                .map(|row| self.guard.slicing.columns_of(row, &guarded.table, columns).join(", "));
            format!("record_image_ne(ROW({old}), ROW({new}))")
        };
        let selects = self.notes_of(guarded, "canary_row").into_iter();
        let selects: Vec<_> =
            selects.map(|note| format!("SELECT DISTINCT {note} FROM canary_changed AS canary_row")).collect();
        let noted_columns: Vec<_> =
            self.guard.routes_of(guarded).flat_map(|(_, route)| route.columns.clone()).collect();
        format!(
            "DECLARE
  canary_found {noted}[];
BEGIN
  IF NOT ({may_note}) THEN RETURN NULL; END IF;
  BEGIN
    IF TG_OP = 'TRUNCATE' THEN canary_found := {anything};
    ELSIF TG_LEVEL = 'STATEMENT' THEN
      canary_found := ARRAY(SELECT ROW(canary_each.*)::{noted} FROM ({of_statement}) AS canary_each LIMIT {MOST_NOTES});
      IF cardinality(canary_found) = {MOST_NOTES} THEN canary_found := {anything}; END IF;
    ELSIF TG_OP = 'INSERT' THEN canary_found := {new};
    ELSIF TG_OP = 'DELETE' THEN canary_found := {old};
    ELSIF {has_moved} THEN canary_found := {old} || {new};
    ELSIF {has_changed} THEN canary_found := {new};
    ELSE RETURN NULL;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    PERFORM nextval({dropped});
    RETURN NULL;
  END;
  INSERT INTO {noted} SELECT * FROM unnest(canary_found)
    WHERE CASE WHEN nextval({count}) <= {MOST_NOTES} THEN true ELSE {drop_note} END;
  RETURN NULL;
END",
            may_note = self.may_note(),
            anything = array(vec![note_of_anything]),
            // It is false, and counts the note as dropped.
            drop_note = format_args!("nextval({dropped}) IS NULL"),
            of_statement = selects.join(" UNION ALL "),
            new = array(self.notes_of(guarded, "NEW")),
            old = array(self.notes_of(guarded, "OLD")),
            has_moved = differ(&noted_columns),
            has_changed = differ(&self.guard.columns_read(number)),
            count = text(&self.name("count")),
        )
    }

    /// SQL for whether the role may write the notes. It may not once all tables have been given to another owner.
    pub fn may_note(&self) -> String {
        let [noted, count, dropped] = ["noted", "count", "dropped"].map(|part| text(&self.name(part)));
        format!(
            "has_table_privilege({noted}::regclass, 'INSERT') AND has_sequence_privilege({count}::regclass, 'USAGE') \
             AND has_sequence_privilege({dropped}::regclass, 'USAGE')"
        )
    }

    /// A trigger's condition, which needs no privilege of the writer's. It is false once `noted` or its schema has
    /// another name, under which the function would fail. It names the sequences only to depend on them, so that
    /// a DROP ... CASCADE of anything that the function writes to takes the trigger along.
    fn is_in_place(&self) -> String {
        let [noted, count, dropped] = ["noted", "count", "dropped"]
            .map(|part| format!("{}::pg_catalog.regclass", text(&self.name(part))));
        let names = array_text(&[self.schema.as_str().into(), self.guard.name.part("noted").into()]);
        format!(
            "(pg_catalog.pg_identify_object_as_address('pg_catalog.pg_class'::pg_catalog.regclass, {noted}, 0)).object_names = {} \
             AND {count} <> {dropped}",
            text(&names)
        )
    }

    fn tracking_triggers(&self, design: &mut Design, guarded: &GuardedTable, function: &str) {
        let mut add = |firing, part, event, level: &str| {
            let rest = format!("{level} WHEN ({})", self.is_in_place());
            let expected =
                self.trigger_firing(firing, design, part, &guarded.table.relation, [event, &rest], function);
            design.expected.push(expected);
        };
        add(Firing::Always, "truncate", "TRUNCATE", "FOR EACH STATEMENT");
        add(Firing::Always, "update", "UPDATE", "FOR EACH ROW");
        if guarded.is_in_a_tree {
            return add(Firing::Always, "rows", "INSERT OR DELETE", "FOR EACH ROW");
        }
        // A statement's trigger is far cheaper for many rows, but logical replication fires none.
        add(Firing::Origin, "insert", "INSERT", "REFERENCING NEW TABLE AS canary_changed FOR EACH STATEMENT");
        add(Firing::Origin, "delete", "DELETE", "REFERENCING OLD TABLE AS canary_changed FOR EACH STATEMENT");
        add(Firing::Replica, "rows", "INSERT OR DELETE", "FOR EACH ROW");
    }
}
