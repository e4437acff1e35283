//! The objects that track a check on Postgres.
//!
//! A writer only appends to `noted`, which has no index, and reads no table: so it waits for nobody. The sequence
//! `count` keeps the cap. Past it, or if a change to the schema keeps a note from being made, the writer draws
//! from the sequence `dropped` instead. Nothing here depends on the application's columns, so they can be dropped.
//! A note with a negative hop says that any slice may have changed.
//!
//! The triggers are for each row. One for each statement would be quicker for many rows, but is slower for one,
//! and neither logical replication nor a write to a partition would fire it.

use super::layout::{Design, Each, Firing, Layout, text};
use crate::engine::notes::{MOST_NOTES, STATE_COLUMNS};
use crate::engine::triggers::GuardedTable;

const AS_OWNER: &str = "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp";

/// The PL/pgSQL for the notes of the row `OLD` or `NEW`, one for each route of its table.
#[derive(Default)]
struct RowNotes {
    declarations: String,
    making: String,
    storing: String,
}

impl Layout<'_> {
    pub fn tracking(&self) -> Design {
        let mut design = Design::default();
        self.tracking_tables(&mut design);
        for (number, guarded) in self.guard.tables.iter().enumerate() {
            let function = format!("note{number}");
            self.add_function(&mut design, &function, "trigger", AS_OWNER, self.noting(number, guarded));
            for (part, event, each) in
                [("rows", "INSERT OR UPDATE OR DELETE", Each::Row), ("truncate", "TRUNCATE", Each::Statement)]
            {
                let firing = Firing { event, each, condition: None };
                let expected = self.trigger(&mut design, part, &guarded.table.relation, firing, &function);
                design.expected.push(expected);
            }
        }
        design
    }

    fn tracking_tables(&self, design: &mut Design) {
        let columns = |is_wanted: fn(usize) -> bool| {
            let fields = self.typed_fields().into_iter().filter(|(hop, ..)| is_wanted(*hop));
            Vec::from_iter(fields.map(|(_, field, type_name)| format!("{field} {type_name}"))).join(", ")
        };
        // To shorten the table, VACUUM would lock the writers out.
        self.add(
            design,
            "TABLE",
            "noted",
            &format!(" (hop smallint, {}) WITH (vacuum_truncate = false)", columns(|_| true)),
        );
        self.add(design, "TABLE", "kept", &format!(" ({})", columns(|hop| hop == 0)));
        self.add(design, "TABLE", "state", &format!(" ({STATE_COLUMNS}, settled bigint, covered bigint)"));
        self.add(design, "SEQUENCE", "count", "");
        self.add(design, "SEQUENCE", "dropped", "");
        // Under a publication, a table without one can't be updated or deleted from.
        for part in ["noted", "kept", "state"] {
            design.statements.push(format!("ALTER TABLE {} REPLICA IDENTITY FULL", self.name(part)));
        }
        design.statements.push(format!(
            "INSERT INTO {} (settled, covered) SELECT n, n FROM pg_catalog.setval({}, 1) AS n",
            self.name("state"),
            text(&self.name("dropped"))
        ));
    }

    /// SQL for whether the role may write the notes. It may not once all tables have been given to another owner.
    pub fn may_note(&self) -> String {
        let [noted, count, dropped] = ["noted", "count", "dropped"].map(|part| text(&self.name(part)));
        format!(
            "has_table_privilege({noted}::regclass, 'INSERT') AND has_sequence_privilege({count}::regclass, 'USAGE') \
             AND has_sequence_privilege({dropped}::regclass, 'USAGE')"
        )
    }

    fn drop_note(&self) -> String {
        format!("canary_drawn := nextval({});", text(&self.name("dropped")))
    }

    /// `values` has a note's fields.
    fn store_note(&self, values: &str) -> String {
        format!(
            "\n    IF nextval({}) <= {MOST_NOTES} THEN INSERT INTO {} VALUES ({values});\n    ELSE {} END IF;",
            text(&self.name("count")),
            self.name("noted"),
            self.drop_note()
        )
    }

    fn row_notes(&self, guarded: &GuardedTable, row: &str) -> RowNotes {
        let slicing = &self.guard.slicing;
        let mut notes = RowNotes::default();
        for (number, route) in self.guard.routes_of(guarded) {
            let variable = format!("canary_{row}{number}");
            let fields =
                self.note(slicing.hop_of(number), "", &slicing.columns_of(row, &route.table, &route.columns));
            notes.declarations += &format!("\n  {variable} record;");
            notes.making += &format!("\n      {variable} := ROW({fields})::{};", self.name("noted"));
            notes.storing += &self.store_note(&format!("{variable}.*"));
        }
        notes
    }

    /// The source of a table's trigger function. All that DDL could make fail is tried in one block, which writes
    /// nothing and so is cheap. If the notes' own tables are out of reach, the schema's stamp has changed.
    fn noting(&self, number: usize, guarded: &GuardedTable) -> String {
        let differ = |columns: &[usize]| {
            let [old, new] = ["OLD", "NEW"]
                .map(|row| self.guard.slicing.columns_of(row, &guarded.table, columns).join(", "));
            format!("record_image_ne(ROW({old}), ROW({new}))")
        };
        let noted_columns: Vec<_> =
            self.guard.routes_of(guarded).flat_map(|(_, route)| route.columns.clone()).collect();
        let [old, new] = ["OLD", "NEW"].map(|row| self.row_notes(guarded, row));
        format!(
            "DECLARE
  canary_notes_old boolean := TG_OP = 'DELETE';
  canary_notes_new boolean := TG_OP = 'INSERT';
  canary_drawn bigint;{declare_old}{declare_new}
BEGIN
  BEGIN
    IF NOT ({may_note}) THEN RETURN NULL; END IF;
    IF TG_OP = 'UPDATE' THEN
      canary_notes_new := {has_changed};
      canary_notes_old := {has_moved};
    END IF;
    IF canary_notes_old THEN{make_old}
    END IF;
    IF canary_notes_new THEN{make_new}
    END IF;
  EXCEPTION WHEN OTHERS THEN
    BEGIN {drop_note} EXCEPTION WHEN OTHERS THEN NULL; END;
    RETURN NULL;
  END;
  IF canary_notes_old THEN{store_old}
  END IF;
  IF canary_notes_new THEN{store_new}
  ELSIF TG_OP = 'TRUNCATE' THEN{of_anything}
  END IF;
  RETURN NULL;
END",
            declare_old = old.declarations,
            declare_new = new.declarations,
            make_old = old.making,
            make_new = new.making,
            store_old = old.storing,
            store_new = new.storing,
            may_note = self.may_note(),
            has_changed = differ(&self.guard.columns_read(number)),
            has_moved = differ(&noted_columns),
            drop_note = self.drop_note(),
            of_anything = self.store_note("-1"),
        )
    }
}
