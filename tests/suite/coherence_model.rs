//! `left`/`right` against a model, with sides that are in order, nearly in order, and in none.

use canary_tests::Db;

canary_tests::on_every_engine!(
    sides_are_compared_as_the_model_compares_them,
    a_duplicate_has_the_same_evidence_in_any_order
);

fn a_duplicate_has_the_same_evidence_in_any_order(db: &Db) {
    let mut conn =
        db.with("CREATE TABLE item (k INTEGER, v INTEGER); INSERT INTO item VALUES (1, 2), (1, 3), (1, 1)");
    for order in ["v", "v DESC", "v % 3"] {
        let side = |rows: &str| format!("SELECT k, v FROM item WHERE {rows} ORDER BY {order}");
        let fields = canary_tests::json!({ "key": ["k"], "left": side("v < 3"), "right": side("v > 1") });
        conn.exec(&format!("SELECT canary_define('T', NULL, '{fields}')"));
        let evidence = &conn.call("canary_check", &["T"])["sample"][0]["evidence"];
        assert_eq!(evidence, &canary_tests::json!({ "left": { "v": 1 }, "right": { "v": 2 } }), "{order}");
    }
}

fn sides_are_compared_as_the_model_compares_them(db: &Db) {
    let mut conn = db.with("CREATE TABLE item (side INTEGER, place INTEGER, a INTEGER, b TEXT, v INTEGER)");
    let side = |side: u8| format!("SELECT a, b, v FROM item WHERE side = {side} ORDER BY place");
    let fields = canary_tests::json!({ "key": ["a", "b"], "left": side(0), "right": side(1) });
    conn.exec(&format!("SELECT canary_define('T', NULL, '{fields}')"));
    let keys: Vec<_> = [-70, -1, 0, 64, 300]
        .iter()
        .flat_map(|a| ["NULL", "'a'", "'aa'", "'b'"].map(|b| format!("{a}, {b}")))
        .collect();
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..150 {
        let sides = [(); 2].map(|()| {
            let mut rows: Vec<_> = (0..keys.len()).map(|key| (key, random.u8(..8) / 7)).collect();
            rows.retain(|_| random.u8(..4) > 0);
            for _ in 0..random.usize(..3) {
                let row = (random.usize(..keys.len()), 0);
                rows.insert(random.usize(..=rows.len()), row);
            }
            rows
        });
        conn.exec("DELETE FROM item");
        for (side, rows) in sides.iter().enumerate() {
            let values: Vec<_> = rows
                .iter()
                .enumerate()
                .map(|(place, (key, v))| format!("({side}, {place}, {}, {v})", keys[*key]))
                .collect();
            conn.exec(&format!("INSERT INTO item VALUES {}", values.join(", ")));
        }
        let reason = |key: usize| {
            let [left, right] = [0, 1]
                .map(|side| Vec::from_iter(sides[side].iter().filter(|row| row.0 == key).map(|row| row.1)));
            match (&left[..], &right[..]) {
                ([_, _, ..], _) | (_, [_, _, ..]) => Some("duplicate_key"),
                ([_], []) => Some("left_only"),
                ([], [_]) => Some("right_only"),
                _ => (left != right).then_some("value_differs"),
            }
        };
        let expected: Vec<_> = (0..keys.len()).filter_map(reason).collect();
        assert_eq!(conn.text("SELECT reason FROM canary_findings('T')"), expected.join(", "), "{sides:?}");
    }
}
