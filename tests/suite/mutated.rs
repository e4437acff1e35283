//! The fuzzer's targets on both engines, with seeded damage to its seeds.

#[path = "../fuzz/targets.rs"]
mod targets;

use crate::plain_helpers::rows_with_helpers;
use canary_tests::{Db, literal, root};

canary_tests::on_every_engine!(no_mutated_input_panics);

/// Cuts, repeats and splices pieces, or puts in something awkward.
fn mutated(seeds: &[Vec<char>], random: &mut fastrand::Rng) -> String {
    const AWKWARD: [&str; 16] = [
        "'",
        "\"",
        "(",
        ")",
        ";",
        ",",
        "--",
        "/*",
        "\\",
        "é",
        "\n",
        "$$",
        "[",
        "{",
        "-99999999999999999999",
        "1e999",
    ];
    let mut text = seeds[random.usize(..seeds.len())].clone();
    for _ in 0..random.usize(..4) {
        let other = &seeds[random.usize(..seeds.len())];
        let start = random.usize(..=text.len());
        let from = random.usize(..other.len());
        let end = text.len().min(start + random.usize(..12));
        let piece: Vec<_> = match random.u8(..4) {
            0 => Vec::new(),
            1 => AWKWARD[random.usize(..AWKWARD.len())].chars().collect(),
            2 => text[start..end].repeat(2),
            _ => other[from..].iter().copied().take(random.usize(..30)).collect(),
        };
        text.splice(start..end, piece);
    }
    text.into_iter().collect()
}

fn no_mutated_input_panics(db: &Db) {
    let rounds = canary_tests::setting("CANARY_TEST_ROUNDS").unwrap_or(100) as usize;
    let mut conn = db.with(targets::SCHEMA);
    let mut random = fastrand::Rng::with_seed(9);
    for (target, statements) in targets::TARGETS {
        let files = (1..).map_while(|number| {
            std::fs::read_to_string(root().join(format!("tests/fuzz/seeds/{target}/{number}"))).ok()
        });
        let seeds = files.map(|text| text.chars().collect()).collect::<Vec<_>>();
        let mut accepted = 0;
        for _ in 0..rounds {
            let input = literal(&mutated(&seeds, &mut random));
            conn.exec("BEGIN");
            for sql in statements {
                let result =
                    rows_with_helpers(&mut conn, &sql.replace("$1", &format!("CAST({input} AS text)")));
                let said = result.as_ref().map_or_else(ToString::to_string, |rows| rows.concat().concat());
                assert!(!targets::is_a_fault(target, &said), "{target}: {input}: {said}");
                if result.is_err() {
                    break;
                }
                accepted += 1;
            }
            conn.exec("ROLLBACK");
        }
        assert!(accepted > rounds / 20, "{target}: nearly every input was refused");
    }
}
