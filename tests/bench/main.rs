//! `make bench`: every figure in docs/performance.md, as ratios from one run. An argument picks the
//! benchmarks whose names hold it.

mod catalog;
mod checks;
mod cycles;
mod fleet;
mod measure;
mod migrations;

use canary_tests::{Db, Engine};

type Benchmark = (&'static str, fn(&Db));

const BENCHMARKS: &[Benchmark] = &[
    ("load", checks::load),
    ("overhead", checks::overhead),
    ("violations", checks::violations),
    ("cycles", cycles::recording),
    ("migration", migrations::no_op),
    ("catalog", catalog::whole),
    ("fleet", fleet::pack),
];

fn main() {
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| name.contains(&wanted)) {
        for engine in [Engine::Sqlite, Engine::Postgres] {
            println!("\n{name}, {engine:?}");
            run(&Db::new(engine));
        }
    }
}
