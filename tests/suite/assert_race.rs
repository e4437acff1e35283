//! What `canary_assert` does and doesn't promise when two Postgres transactions write at once.

use canary_tests::{Conn, Db, Engine};

fn bookings() -> Db {
    let db = Db::new(Engine::Postgres);
    db.with(
        "CREATE TABLE booking (id int, during int4range);
         SELECT canary_define('OVERLAP', 'SELECT a.id FROM booking a JOIN booking b ON a.id < b.id AND a.during && b.during')",
    );
    db
}

/// Two open transactions, each of which has booked the same time and asserted the check.
fn both_assert(db: &Db, isolation: &str) -> [Conn; 2] {
    [1, 2].map(|id| {
        db.with(&format!(
            "BEGIN ISOLATION LEVEL {isolation}; INSERT INTO booking VALUES ({id}, '[1,5)');
             SELECT canary_assert('OVERLAP')"
        ))
    })
}

#[test]
fn an_assertion_does_not_stop_a_race() {
    for isolation in ["READ COMMITTED", "REPEATABLE READ"] {
        let db = bookings();
        for mut conn in both_assert(&db, isolation) {
            conn.exec("COMMIT");
        }
        assert_eq!(db.connect().outcome("OVERLAP"), "fail null");
    }
    let comments = "SELECT bool_and(obj_description(oid, 'pg_proc') LIKE '%doesn''t stop a race%')
                    FROM pg_proc WHERE proname = 'canary_assert'";
    assert_eq!(bookings().connect().text(comments), "1");
}

#[test]
fn serializable_transactions_stop_it() {
    let db = bookings();
    let [mut first, mut second] = both_assert(&db, "SERIALIZABLE");
    first.exec("COMMIT");
    assert_eq!(second.fails("COMMIT").code, "40001");
}

#[test]
fn a_lock_that_every_writer_takes_first_stops_it() {
    let db = bookings();
    let book = |id| {
        format!(
            "SELECT pg_advisory_xact_lock(1); INSERT INTO booking VALUES ({id}, '[1,5)'); SELECT canary_assert('OVERLAP')"
        )
    };
    let mut second = db.connect();
    assert_eq!(db.racing(&book(1), || second.fails(&book(2)).code), "23514");
}
