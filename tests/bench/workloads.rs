//! The six invariants with many rows, and the small transactions of their applications.

use canary_tests::invariants::{COUNTER, CREDIT, Invariant, LEDGER, ON_CALL, OVERLAP, PAID, enforce, writer};
use canary_tests::{Conn, Db, json};
use fastrand::Rng;
use postgres::types::Type;

use crate::measure::{median, milliseconds, series};

pub const SMALL: usize = 10_000;
pub const LARGE: usize = 1_000_000;
/// Above every id that a load gives.
const FIRST_NEW_ID: i32 = 50_000_000;
const TRANSACTIONS_PER_TURN: usize = 50;

pub struct Workload {
    pub invariant: &'static Invariant,
    /// Valid rows for the numbers `i` of `numbers`. The last table gets one for each.
    pub load: &'static str,
    /// `$1` is a new id, and `$2` a key that exists.
    pub small: &'static [&'static str],
    /// For the trigger by hand: each table, with the key of its row.
    pub keys: &'static [(&'static str, &'static str)],
    /// Its query, for the one `KEY`.
    violation: &'static str,
}

pub const WORKLOADS: [Workload; 6] = [
    Workload {
        invariant: &LEDGER,
        load: "INSERT INTO entries (id, txn, amount) SELECT i, i / 2, 1 - 2 * (i % 2) FROM numbers",
        small: &[
            "INSERT INTO entries VALUES ($1, $2, 5, NULL)",
            "INSERT INTO entries VALUES (-$1, $2, -5, NULL)",
        ],
        keys: &[("entries", "NEW.txn")],
        violation: "SELECT 1 FROM entries WHERE txn = KEY GROUP BY txn HAVING sum(amount) <> 0",
    },
    Workload {
        invariant: &COUNTER,
        load: "INSERT INTO posts (id, n) SELECT i / 10, 10 FROM numbers WHERE i % 10 = 0;
               INSERT INTO comments (id, post) SELECT i, i / 10 FROM numbers",
        small: &["INSERT INTO comments VALUES ($1, $2, NULL)", "UPDATE posts SET n = n + 1 WHERE id = $2"],
        keys: &[("posts", "NEW.id"), ("comments", "NEW.post")],
        violation: "SELECT 1 FROM posts p WHERE id = KEY AND n <> (SELECT count(*) FROM comments WHERE post = p.id)",
    },
    Workload {
        invariant: &PAID,
        load: "INSERT INTO orders (id, paid) SELECT i, 1 FROM numbers; INSERT INTO payments (id, ord) SELECT i, i FROM numbers",
        small: &["INSERT INTO orders VALUES ($1, 1, NULL)", "INSERT INTO payments VALUES ($1, $1, NULL)"],
        keys: &[("orders", "NEW.id"), ("payments", "NEW.ord")],
        violation: "SELECT 1 FROM orders o WHERE id = KEY AND paid = 1 AND NOT EXISTS (SELECT 1 FROM payments WHERE ord = o.id)",
    },
    Workload {
        invariant: &OVERLAP,
        load: "INSERT INTO bookings (id, room, s, e) SELECT i, i / 10, i, i + 1 FROM numbers",
        small: &["INSERT INTO bookings VALUES ($1, $2, $1, $1 + 1, NULL)"],
        keys: &[("bookings", "NEW.room")],
        violation: "SELECT 1 FROM bookings WHERE room = KEY AND id <> NEW.id AND s < NEW.e AND NEW.s < e",
    },
    Workload {
        invariant: &ON_CALL,
        load: "INSERT INTO shifts (id) SELECT i / 10 FROM numbers WHERE i % 10 = 0;
               INSERT INTO doctors (id, shift, on_call) SELECT i, i / 10, 1 FROM numbers",
        small: &["UPDATE doctors SET on_call = 1 - on_call WHERE id = $2 * 10"],
        keys: &[("shifts", "NEW.id"), ("doctors", "NEW.shift")],
        violation: "SELECT 1 FROM shifts s WHERE id = KEY AND NOT EXISTS (SELECT 1 FROM doctors WHERE shift = s.id AND on_call = 1)",
    },
    Workload {
        invariant: &CREDIT,
        load: "INSERT INTO customers (id, lim) SELECT i / 10, 1000 FROM numbers WHERE i % 10 = 0;
               INSERT INTO corders (id, customer) SELECT i / 5, i / 10 FROM numbers WHERE i % 5 = 0;
               INSERT INTO lines (id, ord, amount) SELECT i, i / 5, 1 FROM numbers",
        small: &["INSERT INTO lines VALUES ($1, $2, 1, NULL)"],
        keys: &[
            ("customers", "NEW.id"),
            ("corders", "NEW.customer"),
            ("lines", "(SELECT customer FROM corders WHERE id = NEW.ord)"),
        ],
        violation: "SELECT 1 FROM customers c WHERE id = KEY
                    AND lim < (SELECT sum(amount) FROM corders o JOIN lines ON ord = o.id WHERE customer = c.id)",
    },
];

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    None,
    ByHand,
    Enforced,
    Tracked,
}

/// It sees neither deletes, REPLACE nor races.
fn by_hand(db: &Db, workload: &Workload) -> String {
    let deferred = "CREATE TABLE never (id INTEGER PRIMARY KEY);
                    CREATE TABLE open (k INTEGER PRIMARY KEY, up DEFAULT 0 REFERENCES never DEFERRABLE INITIALLY DEFERRED);";
    let mut script = db.pick(deferred, "").to_owned();
    for (table, key) in workload.keys {
        let is_violated = format!("EXISTS ({})", workload.violation.replace("KEY", key));
        let columns = workload.invariant.tables.iter().find(|(name, _)| name == table).unwrap().1.join(", ");
        let body = format!(
            "BEGIN DELETE FROM open WHERE k = {key}; INSERT INTO open (k) SELECT {key} WHERE {is_violated}; END;"
        );
        script += &db.pick(
            format!(
                "CREATE TRIGGER {table}_i AFTER INSERT ON {table} {body}
                 CREATE TRIGGER {table}_u AFTER UPDATE OF {columns} ON {table} {body}"
            ),
            format!(
                "CREATE FUNCTION {table}() RETURNS trigger LANGUAGE plpgsql AS
                   $$ BEGIN IF {is_violated} THEN RAISE check_violation; END IF; RETURN NULL; END $$;
                 CREATE CONSTRAINT TRIGGER guard AFTER INSERT OR UPDATE OF {columns} ON {table}
                   DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION {table}();"
            ),
        );
    }
    script
}

/// A database with one workload's rows, and a writer.
pub struct Stage {
    writer: Conn,
    pub db: Db,
    guard: Guard,
    rows: usize,
    next_id: i32,
    rng: Rng,
}

impl Stage {
    pub fn new(like: &Db, workload: &Workload, guard: Guard, rows: usize) -> Self {
        let db = Db::new(like.engine);
        let mut conn = db.with(&format!(
            "{}; {}",
            db.pick("PRAGMA journal_mode = WAL", "SELECT 1"),
            workload.invariant.schema
        ));
        let mut stage = Self {
            writer: writer(&db),
            db,
            guard: Guard::None,
            rows: 0,
            next_id: FIRST_NEW_ID,
            rng: Rng::with_seed(1),
        };
        stage.load(workload.load, rows);
        conn.exec(like.pick("SELECT 1", "VACUUM ANALYZE"));
        match guard {
            Guard::None => {}
            Guard::ByHand => conn.exec(&by_hand(like, workload)),
            Guard::Enforced => drop(enforce(&mut conn, workload.invariant.check()).unwrap()),
            Guard::Tracked => {
                let mut check = workload.invariant.check();
                check["track"] = true.into();
                conn.call("canary_install", &[&json!({ "name": "tracked", "check": [check] }).to_string()]);
                conn.call("canary_run", &[]);
            }
        }
        Self { guard, ..stage }
    }

    /// Frees its disk. `other` is its one connection besides the writer.
    pub fn discard(self, other: Conn) {
        drop((self.writer, other));
        if !self.db.is_sqlite() {
            let mut admin = Db::existing(self.db.cluster(), "postgres").connect_as("postgres");
            admin.exec(&format!("DROP DATABASE {} WITH (FORCE)", self.db.name));
        }
    }

    /// Appends rows in one transaction, and returns the milliseconds.
    pub fn load(&mut self, load: &str, rows: usize) -> f64 {
        let numbers = format!(
            "FROM (SELECT value + {} - 1 AS i FROM {}) AS numbers",
            self.rows,
            series(&self.db, rows)
        );
        let mut sql = load.replace("FROM numbers", &numbers);
        if self.db.is_sqlite() && self.guard == Guard::Enforced {
            sql = format!("INSERT INTO _canary_batch DEFAULT VALUES; {sql}; DELETE FROM _canary_batch");
        }
        self.rows += rows;
        milliseconds(|| self.writer.exec(&format!("BEGIN; {sql}; COMMIT")))
    }

    /// The median milliseconds of some transactions of these prepared statements.
    pub fn turn(&mut self, statements: &[&str]) -> f64 {
        self.transactions(statements, TRANSACTIONS_PER_TURN)
    }

    /// The same of so many.
    pub fn transactions(&mut self, statements: &[&str], count: usize) -> f64 {
        let mut arguments = || {
            self.next_id += 1;
            [self.next_id, self.rng.i32(0..self.rows as i32 / 10)]
        };
        let all: Vec<_> = (0..count).map(|_| arguments()).collect();
        let transaction = [&["BEGIN"], statements, &["COMMIT"]].concat();
        let mut times = Vec::new();
        if self.db.is_sqlite() {
            let conn = self.writer.raw_sqlite();
            let mut prepared: Vec<_> =
                transaction.iter().map(|sql| conn.prepare(&sql.replace('$', "?")).unwrap()).collect();
            for arguments in all {
                times.push(milliseconds(|| {
                    for statement in &mut prepared {
                        statement
                            .execute(rusqlite::params_from_iter(&arguments[..statement.parameter_count()]))
                            .unwrap();
                    }
                }));
            }
        } else {
            let client = self.writer.raw_postgres();
            let prepared: Vec<_> =
                transaction.iter().map(|sql| client.prepare_typed(sql, &[Type::INT4; 2]).unwrap()).collect();
            for [id, key] in all {
                times.push(milliseconds(|| {
                    for statement in &prepared {
                        client.execute(statement, &[&id, &key]).unwrap();
                    }
                }));
            }
        }
        median(times)
    }
}

/// The stages take turns. Returns the median for each.
pub fn in_turns(stages: &mut [Stage], turns: usize, mut work: impl FnMut(&mut Stage) -> f64) -> Vec<f64> {
    let mut times = vec![Vec::new(); stages.len()];
    for _ in 0..turns {
        stages.iter_mut().zip(&mut times).for_each(|(stage, times)| times.push(work(stage)));
    }
    times.into_iter().map(median).collect()
}
