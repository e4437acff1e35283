//! `make bench`: every figure in docs/reference/performance.md, as ratios from one run. Arguments pick the
//! benchmarks whose names hold them, but those after `growth` pick among its cases.

mod catalog;
mod checks;
mod command;
mod cycles;
mod enforcement;
mod fleet;
mod growth;
mod measure;
mod migrations;
mod peers;
mod plain;
mod plugin;
mod scripts;
mod tracking;
mod workloads;

use canary_tests::{Db, Engine};

type Benchmark = (&'static str, fn(&Db));

const BENCHMARKS: &[Benchmark] = &[
    ("load", checks::load),
    ("overhead", checks::overhead),
    ("violations", checks::violations),
    ("rules", checks::rules),
    ("coherence", checks::coherence),
    ("accepted", checks::accepted),
    ("tenants", command::tenants),
    ("enforcement", enforcement::writes),
    ("tracking", tracking::checks_and_writes),
    ("cycles", cycles::recording),
    ("migration", migrations::no_op),
    ("connection", scripts::new_connection),
    ("scripts", scripts::long),
    ("catalog", catalog::whole),
    ("fleet", fleet::pack),
    ("plain", plain::against_the_extension),
    ("command", command::start_up),
    ("watch", command::watch),
    ("pytest", plugin::each_test),
    ("peers", peers::whole_processes),
];

fn main() {
    growth::serve_if_asked();
    let words: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let growth = words.iter().position(|word| word == "growth");
    let names = &words[..growth.unwrap_or(words.len())];
    for (name, run) in
        BENCHMARKS.iter().filter(|(name, _)| words.is_empty() || names.iter().any(|word| name.contains(word)))
    {
        for engine in [Engine::Sqlite, Engine::Postgres] {
            println!("\n{name}, {engine:?}");
            run(&Db::new(engine));
        }
    }
    match growth {
        Some(position) => growth::run(&words[position + 1..]),
        None if words.is_empty() => growth::run(&[]),
        None => {}
    }
}
