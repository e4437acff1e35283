//! On Postgres: two transactions that are each valid, and together are not.

use canary_tests::invariants::{COUNTER, CREDIT, Invariant, LEDGER, ON_CALL, OVERLAP, PAID, enforce, writer};
use canary_tests::{Conn, Db, Engine, eventually};

use super::UNBALANCED;

const LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];
const TWO_CUSTOMERS: &str = "INSERT INTO customers VALUES (1, 10), (2, 100); INSERT INTO corders VALUES (1, 1), (2, 2); INSERT INTO lines VALUES (1, 1, 4)";
const LINE: &str = "INSERT INTO lines VALUES (2, 2, 9)";

/// The invariant, the rows before, and the two writes.
const RACES: [(&Invariant, &str, [&str; 2]); 7] = [
    (
        &COUNTER,
        "INSERT INTO posts VALUES (2, 0)",
        ["INSERT INTO posts VALUES (1, 0)", "INSERT INTO comments VALUES (1, 1)"],
    ),
    (
        &PAID,
        "INSERT INTO orders VALUES (1, 0); INSERT INTO payments VALUES (1, 1)",
        ["UPDATE orders SET paid = 1", "DELETE FROM payments"],
    ),
    (
        &OVERLAP,
        "SELECT 1",
        ["INSERT INTO bookings VALUES (1, 1, 0, 2)", "INSERT INTO bookings VALUES (2, 1, 1, 3)"],
    ),
    (
        &ON_CALL,
        "INSERT INTO shifts VALUES (1); INSERT INTO doctors VALUES (1, 1, 1), (2, 1, 1)",
        ["UPDATE doctors SET on_call = 0 WHERE id = 1", "UPDATE doctors SET on_call = 0 WHERE id = 2"],
    ),
    (&CREDIT, TWO_CUSTOMERS, ["INSERT INTO lines VALUES (2, 1, 4)", "INSERT INTO lines VALUES (3, 1, 4)"]),
    (&CREDIT, TWO_CUSTOMERS, ["UPDATE corders SET customer = 1 WHERE id = 2", LINE]),
    (&CREDIT, TWO_CUSTOMERS, ["INSERT INTO corders VALUES (3, 1)", "INSERT INTO lines VALUES (2, 3, 9)"]),
];

/// The first has been judged, and holds its locks, when the second tries to commit. Returns the second's SQLSTATE.
fn commit_side_by_side(first: &mut Conn, second: &mut Conn) -> String {
    first.exec("SET CONSTRAINTS ALL IMMEDIATE");
    std::thread::scope(|scope| {
        let late = scope.spawn(|| second.fails("COMMIT").code);
        eventually("the second waits or ends", || late.is_finished() || first.is_waited_for());
        first.exec("COMMIT");
        late.join().unwrap()
    })
}

#[test]
fn of_two_writes_that_clash_only_the_first_commits_at_any_isolation_levels() {
    for (invariant, rows, [one, other]) in RACES {
        let db = Db::new(Engine::Postgres);
        let mut conn = invariant.set_up(&db);
        let (mut first, mut second) = (writer(&db), writer(&db));
        let empty: String =
            invariant.tables.iter().map(|(table, _)| format!("DELETE FROM {table};")).collect();
        for levels in LEVELS.iter().flat_map(|first| LEVELS.map(|second| [*first, second])) {
            for (writes, side_by_side) in
                [[one, other], [other, one]].into_iter().flat_map(|writes| [(writes, false), (writes, true)])
            {
                first.exec(&format!("BEGIN; {empty} {rows}; COMMIT"));
                first.exec(&format!("BEGIN ISOLATION LEVEL {}; {}", levels[0], writes[0]));
                second.exec(&format!("BEGIN ISOLATION LEVEL {}; {}", levels[1], writes[1]));
                let code = if side_by_side {
                    commit_side_by_side(&mut first, &mut second)
                } else {
                    first.exec("COMMIT");
                    second.fails("COMMIT").code
                };
                assert_eq!(
                    code,
                    if levels[1] == LEVELS[0] { "23514" } else { "40001" },
                    "{levels:?} {writes:?}"
                );
                assert_eq!(conn.text(invariant.query), "");
            }
        }
    }
}

#[test]
fn checks_that_are_written_in_opposite_orders_do_not_deadlock() {
    let db = Db::new(Engine::Postgres);
    LEDGER.set_up(&db);
    OVERLAP.set_up(&db);
    std::thread::scope(|scope| {
        for number in 0..4 {
            let mut writer = writer(&db);
            scope.spawn(move || {
                for id in (0..60).map(|round| round * 4 + number) {
                    let mut writes = [
                        format!("INSERT INTO entries VALUES ({id}, 1, 0)"),
                        format!("INSERT INTO bookings VALUES ({id}, 1, {id}, {id})"),
                    ];
                    writes.rotate_left(number % 2);
                    writer.exec(&writes.join("; "));
                }
            });
        }
    });
    assert_eq!(db.connect().text("SELECT count(*) FROM entries"), "240");
}

#[test]
fn an_install_sees_a_violation_that_commits_while_it_waits() {
    for engine in [Engine::Postgres, Engine::Plain] {
        let db = Db::new(engine);
        let mut conn = db.with(LEDGER.schema);
        let failure = db.racing(UNBALANCED, || enforce(&mut conn, LEDGER.check()).unwrap_err());
        assert!(failure.message.contains("[8]"), "{failure}");
    }
}
