//! The tables, the trigger functions and the triggers that enforce a check on Postgres.
//!
//! A statement's triggers queue notes of the slices that it changed. One deferred trigger then locks them in
//! order, and judges each with the functions in `queries`. None of the PL/pgSQL names an application's table or
//! column, so no change to those can make it fail.

use super::layout::{BY_INDEX, Design, Each, Expected, Firing, Layout, has_other_types, text};
use crate::base::key_encoding::digest;
use crate::base::{Dialect, Value};
use crate::engine::triggers::GuardedTable;
use crate::sql::{Relation, quote};

/// Keys are locked by their hashes, so that the table of locks is bounded. Its rows are never deleted: only a
/// row that was written makes a transaction with an older snapshot fail.
const BUCKET_MASK: u32 = (1 << 20) - 1;
/// The checks that this transaction has notes for. It only orders their locks, so a writer gains nothing by changing it.
const PENDING: &str = "'canary.pending'";
const AS_OWNER: &str = "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan";
/// No writer's own settings may decide a verdict.
const SETTINGS_OF_INSTALL: &str = "SET TimeZone FROM CURRENT SET DateStyle FROM CURRENT SET IntervalStyle = 'postgres' \
                                   SET extra_float_digits = 1 SET bytea_output = 'hex'";
/// These are slow to set, and bear on few checks.
const LOCALE_OF_INSTALL: &str = "SET lc_monetary FROM CURRENT SET lc_numeric FROM CURRENT SET lc_time FROM CURRENT \
                                 SET default_text_search_config FROM CURRENT";

impl Layout<'_> {
    pub fn enforcing(&self) -> Design {
        let mut design = Design::default();
        self.tables(&mut design);
        let queries = self.queries();
        // The catalog can't give their text back, so the function that relies on them has its digest.
        let fingerprint =
            digest(&Vec::from_iter(queries.iter().map(|query| Value::from(query.rest.as_str()))));
        for query in queries {
            self.add(&mut design, "FUNCTION", &query.part, &query.rest);
        }
        self.at_commit(&mut design, &fingerprint);
        for (number, guarded) in self.guard.tables.iter().enumerate() {
            self.on_writes(&mut design, number, guarded);
        }
        self.on_truncation(&mut design);
        design
    }

    /// It hashes and groups a note, as a commit would.
    pub fn rehearsal(&self) -> String {
        let note = self.name("note");
        format!(
            "SELECT DISTINCT pg_catalog.hash_record_extended(n, 0), n.* FROM pg_catalog.json_populate_record(NULL::{note}, '{{}}') AS n"
        )
    }

    fn tables(&self, design: &mut Design) {
        let slicing = &self.guard.slicing;
        let fields: String = self
            .typed_fields()
            .iter()
            .map(|(_, field, type_name)| format!(", {field} {type_name}"))
            .collect();
        self.add(design, "TYPE", "note", &format!(" AS (hop smallint{fields})"));
        let queue = format!(
            "(xid xid8 NOT NULL DEFAULT pg_catalog.pg_current_xact_id(), notes {}[] NOT NULL)",
            self.name("note")
        );
        self.add(design, "UNLOGGED TABLE", "queue", &queue);
        self.add(
            design,
            "UNLOGGED TABLE",
            "locks",
            "(hop smallint, bucket integer, PRIMARY KEY (hop, bucket)) WITH (fillfactor = 70)",
        );
        self.add(design, "TABLE", "installed", "(partitions integer PRIMARY KEY)");
        let accepted = format!(
            " AS SELECT 0::bigint AS id, {}, 0::bigint AS allowed, 0::bigint AS until FROM {} WITH NO DATA",
            slicing.found_columns().join(", "),
            slicing.violations(None)
        );
        self.add(design, "TABLE", "accepted", &accepted);

        let others = (0..slicing.key.len()).filter(|column| !slicing.slice_key.contains(column));
        let key: Vec<_> =
            slicing.slice_key.iter().copied().chain(others).map(|column| format!("c{column}")).collect();
        let partitions: usize = self.guard.tables.iter().map(|guarded| guarded.partitions.len()).sum();
        design.statements.extend([
            format!("CREATE INDEX ON {} (xid)", self.name("queue")),
            format!("ALTER TABLE {} ALTER notes SET STORAGE EXTERNAL", self.name("queue")),
            format!("ALTER TABLE {} ADD PRIMARY KEY (id)", self.name("accepted")),
            format!("CREATE INDEX ON {} ({})", self.name("accepted"), key.join(", ")),
            format!("INSERT INTO {} VALUES ({partitions})", self.name("installed")),
        ]);
    }

    fn lock(&self, hop: usize) -> String {
        format!(
            "INSERT INTO {} AS own SELECT DISTINCT {hop}, hash_record_extended(ROW({}), 0) & {BUCKET_MASK}
    FROM unnest(taken) WHERE abs(hop) = {hop} ORDER BY 2 ON CONFLICT (hop, bucket) DO UPDATE SET hop = own.hop;",
            self.name("locks"),
            self.guard.slicing.fields(hop).join(", ")
        )
    }

    /// The key is left out if it could be that of a row which the writer may not see. Without hops, the key of
    /// the slice is in a row that it wrote.
    fn refusal(&self) -> String {
        let slicing = &self.guard.slicing;
        let described = |names: Vec<&str>, value: &str| {
            format!("{} || bad.{value}", text(&format!(" for the key ({})=", names.join(", "))))
        };
        let whole = described(slicing.key.iter().map(String::as_str).collect(), "key");
        let slice = described(
            slicing.slice_key.iter().map(|column| slicing.key[*column].as_str()).collect(),
            "slice",
        );
        let discreet = if self.guard.slicing.hops().next().is_none() { &slice } else { "''" };
        format!(
            "RAISE check_violation USING CONSTRAINT = {id}, MESSAGE = {} || CASE
      WHEN {}(coalesce(nullif(current_setting('role'), 'none'), session_user)::name) THEN {discreet} ELSE {whole} END;",
            text(&format!("canary: {} is violated", self.guard.id)),
            self.name("is_secret"),
            id = text(&self.guard.id),
        )
    }

    /// Each look-up comes after the lock on what it looks for, and so sees all who held that lock before.
    fn settle(&self, fingerprint: &str) -> String {
        let [note, queue, accepted] = ["note", "queue", "accepted"].map(|part| self.name(part));
        let step = |hop| {
            format!(
                "  {}\n  taken := taken || ARRAY(SELECT n FROM {}(taken) AS n);\n",
                self.lock(hop),
                self.name(&format!("step{hop}"))
            )
        };
        format!(
            "-- {fingerprint}
DECLARE
  taken {note}[];
  bad record;
BEGIN
  WITH own AS (DELETE FROM {queue} WHERE xid = pg_current_xact_id() RETURNING notes)
    SELECT ARRAY(SELECT unnest(notes) FROM own) INTO taken;
  IF cardinality(taken) = 0 OR {is_blind}() THEN RETURN true; END IF;
  IF current_setting('transaction_isolation') NOT LIKE 'read%' THEN
    IF NOT EXISTS (SELECT FROM {installed}) OR (SELECT * FROM {is_rewritten}()) THEN
      RAISE serialization_failure USING MESSAGE = {too_old};
    END IF;
  END IF;
{steps}  {lock}
  SELECT * INTO bad FROM {refused}(taken) LIMIT 1;
  IF NOT FOUND THEN
    SELECT EXISTS (SELECT FROM unnest(taken) WHERE hop = 0 AND num_nulls({key}) > 0) AS has_null,
           EXISTS (SELECT FROM {accepted}) AS has_accepted INTO bad;
    IF bad.has_accepted THEN
      DELETE FROM {accepted} WHERE id = ANY (ARRAY(SELECT * FROM {mended}(taken)));
    END IF;
    IF NOT bad.has_null THEN RETURN true; END IF;
    SELECT * INTO bad FROM {refused_null}(taken) LIMIT 1;
    IF NOT FOUND THEN RETURN true; END IF;
  END IF;
  {refusal}
END",
            is_blind = self.name("is_blind"),
            installed = self.name("installed"),
            is_rewritten = self.name("is_rewritten"),
            too_old = text(&format!("canary: this snapshot is too old to judge {}", self.guard.id)),
            steps = self.guard.slicing.hops().map(step).collect::<String>(),
            lock = self.lock(0),
            refused = self.name("refused"),
            key = self.guard.slicing.fields(0).join(", "),
            mended = self.name("mended"),
            refused_null = self.name("refused_null"),
            refusal = self.refusal(),
        )
    }

    fn pending_mark(&self) -> String {
        text(&format!("\n{}", self.name("settle")))
    }

    fn settings_of_install(&self) -> String {
        if has_other_types(self.guard) {
            format!("{SETTINGS_OF_INSTALL} {LOCALE_OF_INSTALL}")
        } else {
            SETTINGS_OF_INSTALL.into()
        }
    }

    fn at_commit(&self, design: &mut Design, fingerprint: &str) {
        let by_index = BY_INDEX.map(|setting| format!("SET {setting} = off")).join(" ");
        let settings = format!("{AS_OWNER} {by_index} {}", self.settings_of_install());
        self.add_function(design, "settle", "boolean", &settings, self.settle(fingerprint));

        // Whichever check comes first settles them all, in one order, so that no two wait for each other.
        let source = format!(
            "DECLARE
  pending text := current_setting({PENDING}, true);
  other regproc;
  done boolean;
BEGIN
  IF pending <> {mark} AND pending <> '' THEN
    FOR other IN
      SELECT p.oid FROM regexp_matches(pending, '(_canary_\\w+_settle)(?:\\n|$)', 'g') AS name, pg_proc p
      WHERE p.proname = name[1]::name AND p.prosecdef AND p.pronargs = 0 AND pg_get_userbyid(p.proowner) = CURRENT_USER
        AND strpos(pending, format(E'\\n\"%s\".%s', replace((SELECT nspname FROM pg_namespace WHERE oid = p.pronamespace), '\"', '\"\"'), p.proname)) > 0
      GROUP BY p.oid ORDER BY p.oid
    LOOP
      EXECUTE format('SELECT %s()', other);
    END LOOP;
    pending := set_config({PENDING}, '', true);
  END IF;
  done := {settle}();
  RETURN NULL;
END",
            mark = self.pending_mark(),
            settle = self.name("settle"),
        );
        self.add_function(design, "at_commit", "trigger", AS_OWNER, source);
        let queue = Relation { schema: Some(self.schema.clone()), name: self.guard.name.part("queue") };
        let name = self.guard.name.part("commit");
        let event =
            format!("AFTER INSERT ON {} DEFERRABLE INITIALLY DEFERRED FOR EACH ROW", self.name("queue"));
        design.statements.push(format!(
            "CREATE CONSTRAINT TRIGGER {name} {event} EXECUTE FUNCTION {}()",
            self.name("at_commit")
        ));
        design.statements.push(format!("ALTER TABLE {} ENABLE ALWAYS TRIGGER {name}", self.name("queue")));
        design.expected.push(Expected {
            name,
            table: Some(queue),
            is_for_each_row: true,
            ..Expected::default()
        });
    }

    /// The source of a trigger function. `gather` puts the notes into `canary_found`. Writes must go on
    /// if all tables are given to another owner, and the check then says that it is no longer enforced.
    fn queueing(&self, gather: &str) -> String {
        format!(
            "DECLARE
  canary_found {note}[];
  canary_pending text := coalesce(current_setting({PENDING}, true), '');
BEGIN
  {gather}
  IF cardinality(canary_found) > 0 AND has_table_privilege({queue_name}::regclass, 'INSERT') THEN
    IF strpos(canary_pending, {mark}) = 0 THEN
      canary_pending := set_config({PENDING}, canary_pending || {mark}, true);
    END IF;
    INSERT INTO {queue} (notes) VALUES (canary_found);
  END IF;
  RETURN NULL;
END",
            note = self.name("note"),
            mark = self.pending_mark(),
            queue = self.name("queue"),
            queue_name = text(&self.name("queue")),
        )
    }

    /// It makes a trigger depend on the query, so that a DROP ... CASCADE of what that reads takes the trigger
    /// along. It is false once the schema has another name, under which the trigger's function would fail.
    fn is_intact(&self) -> String {
        let schema = text(&quote(Dialect::Postgres, &self.schema));
        let query = text(&format!("{}({}[])", self.name("refused"), self.name("note")));
        format!(
            "{query}::pg_catalog.regprocedure IS NOT NULL AND pg_catalog.to_regnamespace({schema}) = {schema}::pg_catalog.regnamespace"
        )
    }

    fn on_writes(&self, design: &mut Design, number: usize, guarded: &GuardedTable) {
        let (note, notes) = (self.name("note"), self.name(&format!("notes{number}")));
        let of_row = |row: &str| format!("ARRAY(SELECT canary_note FROM {notes}({row}) AS canary_note)");
        let gather = format!(
            "IF TG_LEVEL = 'STATEMENT' THEN
    canary_found := ARRAY(SELECT ROW(canary_each.*)::{note} FROM (
      SELECT DISTINCT canary_note.* FROM canary_changed AS canary_row, {notes}(canary_row) AS canary_note) AS canary_each);
  ELSIF TG_OP = 'UPDATE' THEN canary_found := {old} || {new};
  ELSIF TG_OP = 'INSERT' THEN canary_found := {new};
  ELSE canary_found := {old};
  END IF;",
            old = of_row("OLD"),
            new = of_row("NEW"),
        );
        let function = format!("changed{number}");
        self.add_function(
            design,
            &function,
            "trigger",
            &format!("{AS_OWNER} SET jit = off"),
            self.queueing(&gather),
        );

        let table = &guarded.table.relation;
        let is_intact = self.is_intact();
        for (part, event, rows) in [("insert", "INSERT", "NEW"), ("delete", "DELETE", "OLD")] {
            let each = if guarded.is_in_a_tree { Each::Row } else { Each::StatementWith(rows) };
            let firing = Firing { event, each, condition: Some(&is_intact) };
            let expected = self.trigger(design, part, table, firing, &function);
            design.expected.push(expected);
        }
        // Only a row trigger can pass over an UPDATE of other columns. Unlike UPDATE OF, its condition also
        // sees what the application's own triggers have changed.
        let read = self.guard.columns_read(number);
        let [old, new] =
            ["OLD", "NEW"].map(|row| self.guard.slicing.columns_of(row, &guarded.table, &read).join(", "));
        let has_changed = format!("pg_catalog.record_image_ne(ROW({old}), ROW({new})) AND {is_intact}");
        let firing = Firing { event: "UPDATE", each: Each::Row, condition: Some(&has_changed) };
        let expected = self.trigger(design, "update", table, firing, &function);
        design.expected.push(Expected {
            columns: guarded.table.names(&read).into_iter().map(String::from).collect(),
            ..expected
        });
    }

    fn on_truncation(&self, design: &mut Design) {
        let gather = format!(
            "IF current_setting('transaction_isolation') NOT LIKE 'read%' THEN
    RAISE feature_not_supported USING MESSAGE = {}, HINT = 'Use DELETE, or READ COMMITTED.';
  END IF;
  IF NOT {}() THEN canary_found := ARRAY(SELECT canary_note FROM {}() AS canary_note); END IF;",
            text(&format!("canary: an older snapshot can't judge {} after a TRUNCATE", self.guard.id)),
            self.name("is_blind"),
            self.name("suspects"),
        );
        self.add_function(
            design,
            "truncated",
            "trigger",
            &format!("{AS_OWNER} {}", self.settings_of_install()),
            self.queueing(&gather),
        );
        let is_intact = self.is_intact();
        let firing = Firing { event: "TRUNCATE", each: Each::Statement, condition: Some(&is_intact) };
        for guarded in &self.guard.tables {
            let expected = self.trigger(design, "truncate", &guarded.table.relation, firing, "truncated");
            design.expected.push(expected);
            for partition in &guarded.partitions {
                self.trigger(design, "truncate", partition, firing, "truncated");
            }
        }
    }
}
