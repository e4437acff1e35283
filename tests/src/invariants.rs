//! Six invariants that applications really have, and random writes to their tables. The suite, the soak and
//! the benchmarks of enforcement and tracking share them.

use fastrand::Rng;

use crate::{Conn, Db, Failure, Json, json};

/// A table's name, and its columns after `id`. All are integers.
pub type Table = (&'static str, &'static [&'static str]);

pub struct Invariant {
    pub id: &'static str,
    pub schema: &'static str,
    pub tables: &'static [Table],
    pub query: &'static str,
    /// Leaves no violation.
    pub repair: &'static str,
}

pub const LEDGER: Invariant = Invariant {
    id: "ledger",
    schema: "CREATE TABLE entries (id INTEGER PRIMARY KEY, txn INTEGER, amount INTEGER, note TEXT);
             CREATE INDEX entries_txn ON entries (txn)",
    tables: &[("entries", &["txn", "amount"])],
    query: "SELECT txn FROM entries GROUP BY txn HAVING sum(amount) <> 0",
    repair: "UPDATE entries SET amount = amount - own.total
             FROM (SELECT min(id) AS first, sum(amount) AS total FROM entries WHERE amount IS NOT NULL GROUP BY txn) own
             WHERE id = own.first AND own.total <> 0",
};

/// Entries that keep the ledger, and one that breaks it.
pub const BALANCED: &str = "INSERT INTO entries (id, txn, amount) VALUES (1, 7, 5), (2, 7, -5)";
pub const UNBALANCED: &str = "INSERT INTO entries (id, txn, amount) VALUES (99, 8, 5)";

pub const COUNTER: Invariant = Invariant {
    id: "counter",
    schema: "CREATE TABLE posts (id INTEGER PRIMARY KEY, n INTEGER, note TEXT);
             CREATE TABLE comments (id INTEGER PRIMARY KEY, post INTEGER, note TEXT);
             CREATE INDEX comments_post ON comments (post)",
    tables: &[("posts", &["n"]), ("comments", &["post"])],
    query: "SELECT p.id FROM posts p WHERE p.n <> (SELECT count(*) FROM comments c WHERE c.post = p.id)",
    repair: "UPDATE posts SET n = (SELECT count(*) FROM comments WHERE post = posts.id)",
};

pub const PAID: Invariant = Invariant {
    id: "paid",
    schema: "CREATE TABLE orders (id INTEGER PRIMARY KEY, paid INTEGER, note TEXT);
             CREATE TABLE payments (id INTEGER PRIMARY KEY, ord INTEGER, note TEXT);
             CREATE INDEX payments_ord ON payments (ord)",
    tables: &[("orders", &["paid"]), ("payments", &["ord"])],
    query: "SELECT o.id FROM orders o WHERE o.paid = 1 AND NOT EXISTS (SELECT 1 FROM payments p WHERE p.ord = o.id)",
    repair: "UPDATE orders SET paid = 0 WHERE paid = 1 AND NOT EXISTS (SELECT 1 FROM payments WHERE ord = orders.id)",
};

pub const OVERLAP: Invariant = Invariant {
    id: "overlap",
    schema: "CREATE TABLE bookings (id INTEGER PRIMARY KEY, room INTEGER, s INTEGER, e INTEGER, note TEXT);
             CREATE INDEX bookings_room ON bookings (room)",
    tables: &[("bookings", &["room", "s", "e"])],
    query: "SELECT a.room, a.id AS first, b.id AS second FROM bookings a JOIN bookings b
            ON a.room = b.room AND a.id < b.id AND a.s < b.e AND b.s < a.e",
    repair: "DELETE FROM bookings WHERE EXISTS (SELECT 1 FROM bookings a
             WHERE a.room = bookings.room AND a.id < bookings.id AND a.s < bookings.e AND bookings.s < a.e)",
};

pub const ON_CALL: Invariant = Invariant {
    id: "oncall",
    schema: "CREATE TABLE shifts (id INTEGER PRIMARY KEY, ward INTEGER, note TEXT);
             CREATE TABLE doctors (id INTEGER PRIMARY KEY, shift INTEGER, on_call INTEGER, note TEXT);
             CREATE INDEX doctors_shift ON doctors (shift)",
    tables: &[("shifts", &["ward"]), ("doctors", &["shift", "on_call"])],
    query: "SELECT s.id FROM shifts s WHERE NOT EXISTS (SELECT 1 FROM doctors d WHERE d.shift = s.id AND d.on_call = 1)",
    repair: "UPDATE doctors SET on_call = 1 WHERE id IN (SELECT min(id) FROM doctors GROUP BY shift);
             DELETE FROM shifts WHERE NOT EXISTS (SELECT 1 FROM doctors WHERE shift = shifts.id)",
};

pub const CREDIT: Invariant = Invariant {
    id: "credit",
    schema: "CREATE TABLE customers (id INTEGER PRIMARY KEY, lim INTEGER, note TEXT);
             CREATE TABLE corders (id INTEGER PRIMARY KEY, customer INTEGER, note TEXT);
             CREATE TABLE lines (id INTEGER PRIMARY KEY, ord INTEGER, amount INTEGER, note TEXT);
             CREATE INDEX corders_customer ON corders (customer);
             CREATE INDEX lines_ord ON lines (ord)",
    tables: &[("customers", &["lim"]), ("corders", &["customer"]), ("lines", &["ord", "amount"])],
    query: "SELECT c.id FROM customers c JOIN corders o ON o.customer = c.id JOIN lines l ON l.ord = o.id
            GROUP BY c.id, c.lim HAVING sum(l.amount) > c.lim",
    repair: "UPDATE customers SET lim = (SELECT sum(amount) FROM corders o JOIN lines ON ord = o.id WHERE customer = customers.id)
             WHERE lim < (SELECT sum(amount) FROM corders o JOIN lines ON ord = o.id WHERE customer = customers.id)",
};

pub const SIX: [&Invariant; 6] = [&LEDGER, &COUNTER, &PAID, &OVERLAP, &ON_CALL, &CREDIT];

impl Invariant {
    pub fn check(&self) -> Json {
        json!({ "id": self.id, "query": self.query })
    }

    /// Makes its tables and enforces it. Returns a connection that has canary.
    pub fn set_up(&self, db: &Db) -> Conn {
        let mut conn = db.with(self.schema);
        enforce(&mut conn, self.check()).unwrap();
        conn
    }
}

/// Installs a pack of this one check, named after it, with `enforce`.
pub fn enforce(conn: &mut Conn, mut check: Json) -> Result<Json, Failure> {
    check["enforce"] = true.into();
    conn.try_call("canary_install", &[&json!({ "name": check["id"], "check": [check] }).to_string()])
}

/// Installs a pack of this check with `track`, and of its [`twin`] without.
pub fn track(conn: &mut Conn, mut check: Json) -> Result<Json, Failure> {
    let mut plain = check.clone();
    plain["id"] = twin(check["id"].as_str().unwrap()).into();
    plain.as_object_mut().unwrap().remove("full_every");
    check["track"] = true.into();
    conn.try_call("canary_install", &[&json!({ "name": check["id"], "check": [check, plain] }).to_string()])
}

/// The id of the untracked copy of a check.
pub fn twin(id: &str) -> String {
    format!("{id}-in-full")
}

/// Returns the tracked check's, from the verdicts of one snapshot.
#[track_caller]
pub fn assert_same_as_twin(verdicts: &[Json], id: &str) -> Json {
    let [tracked, full] =
        [id, &twin(id)].map(|id| verdicts.iter().find(|verdict| verdict["id"] == id).unwrap());
    for field in ["status", "severity", "reason", "violations", "accepted", "sample"] {
        assert_eq!(tracked[field], full[field], "{field} of {tracked}");
    }
    assert_eq!(tracked["missed"], Json::Null, "{tracked}");
    tracked.clone()
}

/// The verdicts of a check and its twin.
pub fn judge_twins(conn: &mut Conn, id: &str) -> Result<Vec<Json>, Failure> {
    let options = json!({ "only": [id, twin(id)], "sample": 100 });
    let rows = conn.try_rows(&format!("SELECT verdict FROM canary_checks('{options}')"))?;
    Ok(rows.iter().map(|row| row[0].parse().unwrap()).collect())
}

/// A connection that has never loaded canary, with foreign keys on.
pub fn writer(db: &Db) -> Conn {
    let mut conn = db.connect_bare();
    conn.exec(db.pick("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF", "SET synchronous_commit = off"));
    conn
}

/// Tries a [`random_write`], which may fail only by a constraint of the table's own. Returns whether it succeeded.
#[track_caller]
pub fn try_write(conn: &mut Conn, sql: &str) -> bool {
    const KEYS_AND_FOREIGN_KEYS: [&str; 5] = ["23505", "23503", "1555", "2067", "787"];
    let Err(failure) = conn.try_rows(sql) else { return true };
    assert!(KEYS_AND_FOREIGN_KEYS.contains(&failure.code.as_str()), "{failure:?} from: {sql}");
    false
}

/// One statement. Its values are few, so that rows often meet.
pub fn random_write(db: &Db, tables: &[Table], rng: &mut Rng) -> String {
    let (table, columns) = tables[rng.usize(..tables.len())];
    let column = columns[rng.usize(..columns.len())];
    let id = rng.u8(0..7);
    let mut value = || if rng.u8(..10) == 0 { "NULL".into() } else { rng.u8(0..4).to_string() };
    let (new, old) = (value(), value());
    let mut row = |id: u8| format!("({id}, {})", Vec::from_iter(columns.iter().map(|_| value())).join(", "));
    let (one, next) = (row(id), row(id + 1));
    let into = format!("INTO {table} (id, {})", columns.join(", "));
    match rng.u8(..db.pick(17, 14)) {
        0..=2 => format!("INSERT {into} VALUES {one} ON CONFLICT DO NOTHING"),
        3 => format!("INSERT {into} VALUES {one}, {next}"),
        4 | 5 => {
            format!("INSERT {into} VALUES {one} ON CONFLICT (id) DO UPDATE SET {column} = excluded.{column}")
        }
        6..=8 => format!("UPDATE {table} SET {column} = {new} WHERE id = {id}"),
        9 => format!("UPDATE {table} SET {column} = {new} WHERE {column} = {old} OR id % 3 = {id}"),
        10 => format!("UPDATE {table} SET id = {} WHERE id = {id}", rng.u8(0..7)),
        11 => format!("DELETE FROM {table} WHERE id = {id}"),
        12 => format!("DELETE FROM {table} WHERE {column} = {old}"),
        13 if id == 0 => format!("{} {table}{}", db.pick("DELETE FROM", "TRUNCATE"), db.pick("", " CASCADE")),
        13 => format!("UPDATE {table} SET {column} = ({column} + 1) % 4"),
        14 => format!("REPLACE {into} VALUES {one}, {next}"),
        15 => {
            format!("UPDATE OR REPLACE {table} SET id = {}, {column} = {new} WHERE id = {id}", rng.u8(0..7))
        }
        _ => format!("INSERT OR {} {into} VALUES {one}, {next}", ["IGNORE", "FAIL"][rng.usize(..2)]),
    }
}
