//! The statements that scripts are made of, and the ways in which a database can be damaged.
//!
//! Each entry has the engines that know it, and a template. One that the engine rejects is drawn again.
//!
//! | In a template | Stands for |
//! |---|---|
//! | `{t}`, `{s}`, `{r}` | Three tables. Each has the key `id` |
//! | `{a}`, `{b}`; `{c}`; `{d}` | Text columns of `{t}`; of `{s}`; of `{r}` |
//! | `{index}`, `{view}`, `{trigger}`, `{constraint}` | One that exists. The last two are on `{t}` |
//! | `{new}`, `{other}` | New names, which must exist in the end if a whole run leaves them |
//! | `{inner}` | A new name inside a definition, which no probe looks at |
//! | `{n}`, `{x}` | A small number, and a new string |
//! | `{i}` | 1, 2, 3… in eight or more repeats of the statement |
//! | `[one/another]` | Either |
//! | `; ` | The end of a statement. A semicolon with no space after it is inside one |
//! | ` && ` | The same, between a DROP and the CREATE that replaces its object |

pub type Form = (&'static str, &'static str);

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    // Tables and columns
    ("SP", "CREATE TABLE [IF NOT EXISTS /]{new} (id INTEGER PRIMARY KEY, {inner} TEXT)"),
    ("SP", "CREATE TABLE IF NOT EXISTS {new} (id INTEGER PRIMARY KEY REFERENCES {t} ON DELETE CASCADE, {inner} TEXT); \
            INSERT INTO {new} (id, {inner}) SELECT id, {a} FROM {t} WHERE true ON CONFLICT DO NOTHING"),
    ("SP", "DROP TABLE [IF EXISTS /]{t}"),
    ("SP", "ALTER TABLE {t} RENAME TO {new}"),
    ("SP", "ALTER TABLE {t} ADD [COLUMN /]{new} TEXT[ DEFAULT {x}/]"),
    ("SP", "ALTER TABLE {t} DROP [COLUMN /]{a}"),
    ("SP", "ALTER TABLE {t} RENAME [COLUMN /]{a} TO {new}"),
    ("P", "ALTER TABLE [IF EXISTS /]{t} ADD IF NOT EXISTS {new} TEXT, DROP IF EXISTS {a}[ CASCADE/]"),
    ("P", "DROP TABLE IF EXISTS {t}[, {s}/] CASCADE"),
    ("P", "ALTER TABLE {t} ALTER {a} [SET/DROP] NOT NULL"),
    // Indexes, views, triggers and constraints
    ("SP", "CREATE [UNIQUE /]INDEX [IF NOT EXISTS /]{new} ON {t} ([{a}/{a}, {b}/lower({a})])[ WHERE {b} IS NOT NULL//]"),
    ("SP", "DROP INDEX IF EXISTS [{index} && CREATE INDEX {index}/{new} && CREATE INDEX {new}] ON {t} ({a})"),
    ("SP", "DROP INDEX [IF EXISTS /]{index}"),
    ("SP", "CREATE VIEW {new} AS SELECT [id, {a} FROM {t}/* FROM {t}/{a}, {c} FROM {t} JOIN {s} USING (id)]"),
    ("SP", "DROP VIEW IF EXISTS [{view} && CREATE VIEW {view}/{new} && CREATE VIEW {new}] AS SELECT id, {t}.{a} FROM {t} WHERE {b} > ''"),
    ("SP", "DROP VIEW [IF EXISTS /]{view}"),
    ("P", "CREATE OR REPLACE VIEW {new} AS SELECT id, {a} FROM {t}"),
    ("S", "CREATE TRIGGER [IF NOT EXISTS /]{new} AFTER [INSERT/UPDATE OF {a}] ON {t} BEGIN INSERT INTO log VALUES (new.id);END"),
    ("S", "DROP TRIGGER IF EXISTS {new} && CREATE TRIGGER {new} AFTER DELETE ON {t} WHEN old.{a} > '' BEGIN UPDATE {s} SET {c} = old.{b} WHERE id = 0;END"),
    ("S", "DROP TRIGGER [IF EXISTS /]{trigger}"),
    ("P", "CREATE [OR REPLACE /]TRIGGER {new} AFTER [INSERT/UPDATE OF {a}] ON {t} FOR EACH ROW EXECUTE FUNCTION logged()"),
    ("P", "DROP TRIGGER IF EXISTS {new} ON {t} && CREATE TRIGGER {new} AFTER INSERT ON {t} FOR EACH ROW WHEN (new.{a} > '') EXECUTE FUNCTION logged()"),
    ("P", "DROP TRIGGER [IF EXISTS /]{trigger} ON {t}"),
    ("P", "ALTER TABLE {t} ADD CONSTRAINT {new} [CHECK ({a} != '')/UNIQUE ({a}, {b})/FOREIGN KEY (id) REFERENCES {s} ON DELETE CASCADE]"),
    ("P", "ALTER TABLE {t} ADD CONSTRAINT {new} CHECK ({a} != '') NOT VALID; ALTER TABLE {t} VALIDATE CONSTRAINT {new}"),
    ("P", "ALTER TABLE {t} [DROP CONSTRAINT {constraint}/RENAME CONSTRAINT {constraint} TO {new}]"),
    ("P", "CREATE [SEQUENCE {new}/TYPE {new} AS ENUM ('a'); ALTER TYPE {new} ADD VALUE IF NOT EXISTS 'b']"),
    // Definitions and properties
    ("P", "ALTER TABLE {t} DROP CONSTRAINT IF EXISTS [{new} && ALTER TABLE {t} ADD CONSTRAINT {new}/{constraint} && ALTER TABLE {t} ADD CONSTRAINT {constraint}] [CHECK ({a} != {x})/UNIQUE ({a}, id)]"),
    ("P", "[ALTER TABLE {t} ENABLE ROW LEVEL SECURITY; /]DROP POLICY IF EXISTS {new} ON {t} && CREATE POLICY {new} ON {t} USING ({a} != {x})"),
    ("P", "CREATE OR REPLACE FUNCTION [{new}/shared]() RETURNS text LANGUAGE sql [STABLE /]AS $$SELECT {x}$$"),
    ("P", "[DROP DOMAIN IF EXISTS {new} && /]CREATE DOMAIN {new} AS text CHECK (VALUE != {x})"),
    ("P", "[DROP MATERIALIZED VIEW IF EXISTS {new} && /]CREATE MATERIALIZED VIEW {new} AS SELECT {a} FROM {t}"),
    ("P", "CREATE OR REPLACE VIEW {new} (one) [WITH (security_barrier) /]AS SELECT {a} FROM {t}"),
    ("P", "COMMENT ON [TABLE {t}/COLUMN {t}.{a}/VIEW {view}] IS [{x}/NULL]"),
    ("P", "[GRANT SELECT ON {t} TO/GRANT UPDATE ({a}) ON {t} TO/REVOKE ALL ON {t} FROM/GRANT SELECT ON ALL TABLES IN SCHEMA model TO] other"),
    ("P", "ALTER TABLE {t} ALTER {a} [TYPE varchar(40)/TYPE text/SET DEFAULT {x}/DROP DEFAULT]"),
    ("P", "CREATE SEQUENCE IF NOT EXISTS {new}; ALTER SEQUENCE {new} OWNED BY {t}.id"),
    ("P", "SET [LOCAL /]TIME ZONE 'UTC'"),
    // The same, on a column that then goes
    ("SP", "CREATE INDEX [IF NOT EXISTS /]{new} ON {t} ({a}); [DROP INDEX {new}; /]ALTER TABLE {t} [DROP {a}/RENAME {a} TO {other}]"),
    ("SP", "[DROP VIEW IF EXISTS {new} && /]CREATE VIEW {new} AS SELECT {a} FROM {t}; [DROP VIEW {new}; /]ALTER TABLE {t} [DROP {a}/DROP {a} CASCADE/RENAME {a} TO {other}]"),
    ("P", "ALTER TABLE {t} ADD CONSTRAINT {new} [CHECK ({a} != '')/UNIQUE ({a})]; ALTER TABLE {t} [DROP {a}/RENAME {a} TO {other}]"),
    // Writes
    ("SP", "UPDATE {t} SET {a} = [{x}/{b}/NULL] WHERE [id = {n}/{a} IS NULL/id IN (SELECT id FROM {s})]"),
    ("SP", "UPDATE {t} SET {a} = {c} FROM {s} WHERE {s}.id = {t}.id"),
    ("SP", "DELETE FROM {t}[ WHERE id = {n}/ WHERE {a} IS NULL/ WHERE id NOT IN (SELECT id FROM {s})/]"),
    ("SP", "INSERT INTO {t} (id, {a}) VALUES ({n}, {x}), (9, NULL) ON CONFLICT [DO NOTHING/(id) DO UPDATE SET {a} = excluded.{a}]"),
    ("SP", "INSERT INTO {t} (id, {a}) SELECT {n}, {x} WHERE NOT EXISTS (SELECT 1 FROM {t} WHERE id = {n})"),
    ("SP", "INSERT INTO {t} (id, {a}) VALUES ({i}, 'seed {i}') ON CONFLICT [DO NOTHING/(id) DO UPDATE SET {a} = excluded.{a}]"),
    ("S", "INSERT OR [IGNORE/REPLACE] INTO {t} (id, {a}) VALUES ([{n}, {x}/{i}, 'seed {i}'])"),
    // Backfills and copies, and the removal of their sources
    ("SP", "ALTER TABLE {t} ADD {new} TEXT; UPDATE {t} SET {new} = {a} WHERE {new} IS NULL; ALTER TABLE {t} DROP {a}"),
    ("SP", "ALTER TABLE {t} ADD {new} TEXT; UPDATE {t} SET {new} = {a} || {b}; ALTER TABLE {t} DROP {a}; ALTER TABLE {t} DROP {b}"),
    ("SP", "UPDATE {t} SET {a} = (SELECT {c} FROM {s} WHERE {s}.id = {t}.id) WHERE {a} IS NULL; [DROP TABLE {s}/ALTER TABLE {s} DROP {c}]"),
    ("SP", "INSERT INTO {t} (id, {a}) SELECT id + 10, {c} FROM {s} WHERE true ON CONFLICT DO NOTHING; [DROP TABLE {s}/DROP TABLE IF EXISTS {s}/DELETE FROM {s}]"),
    ("SP", "INSERT INTO {t} (id, {a}) SELECT {s}.id + 20, {c} || {d} FROM {s} JOIN {r} USING (id) WHERE true ON CONFLICT DO NOTHING; DROP TABLE {s}"),
    ("SP", "INSERT INTO {t} (id, {a}) SELECT id + 30, {c} FROM {s} UNION SELECT id + 40, {d} FROM {r} WHERE true ON CONFLICT DO NOTHING; \
            DROP TABLE IF EXISTS {s}; [DROP TABLE IF EXISTS {r}/DELETE FROM {r} WHERE id != {n}/DELETE FROM {r}]"),
    // Rebuilds and pragmas
    ("S", "PRAGMA foreign_keys = OFF; \
           -- canary:probe SELECT 1 FROM sqlite_master WHERE name = '{t:bare}' AND sql NOT LIKE '%{inner:bare}%'\n\
           BEGIN;CREATE TABLE next (id INTEGER PRIMARY KEY, {a} TEXT, {inner} TEXT);INSERT INTO next SELECT id, {t}.{a}, {t}.{b} FROM {t};\
           DROP TABLE {t};ALTER TABLE next RENAME TO {t};COMMIT; PRAGMA foreign_keys = ON"),
    ("P", "-- canary:probe SELECT FROM pg_class c WHERE oid = to_regclass('{t}') AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = '{inner:bare}')\n\
           BEGIN;CREATE TABLE next (id INTEGER CONSTRAINT {inner} PRIMARY KEY, {a} TEXT, {inner} TEXT);INSERT INTO next SELECT id, {t}.{a}, {t}.{b} FROM {t};\
           DROP TABLE {t};ALTER TABLE next RENAME TO {t};COMMIT"),
    ("S", "PRAGMA [user_version = {n}/application_id = {n}/foreign_keys = ON/synchronous = NORMAL/recursive_triggers = ON]"),
];

/// `{gone}` and `{gone_column}` are a table, and a column of `{t}`, that the script has removed by then.
#[rustfmt::skip]
pub const DAMAGES: &[Form] = &[
    ("SP", "DROP TABLE {t}"),
    ("SP", "DROP TABLE {t}"),
    ("SP", "ALTER TABLE {t} DROP {a}"),
    ("SP", "DROP [INDEX {index}/VIEW {view}]"),
    ("S", "DROP TRIGGER {trigger}"),
    ("P", "[DROP TRIGGER {trigger} ON {t}/ALTER TABLE {t} DROP CONSTRAINT {constraint}]"),
    ("SP", "DELETE FROM {t} WHERE id = {n}"),
    ("SP", "INSERT INTO {t} (id, {a}) VALUES (5{n}, {x})"),
    ("SP", "[ALTER TABLE {t} ADD {inner} TEXT/CREATE INDEX {inner} ON {t} ({a})]"),
    ("SP", "ALTER TABLE {t} ADD {gone_column} TEXT"),
    ("SP", "CREATE TABLE {gone} (id INTEGER PRIMARY KEY)"),
];
