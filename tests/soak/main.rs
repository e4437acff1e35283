//! `make soak`: races against enforcement and tracking, faults under load, then leaks. The arguments are the seconds of faults for each engine,
//! the number of calls, and a seed. The seed fixes what is tried, but not how the processes interleave.

mod enforcement;
mod faults;
mod leaks;
mod tracking;
mod worker;

use canary_tests::{Cluster, Db, Engine};

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if let [role, dsn, seed] = &args[..]
        && role == "worker"
    {
        return worker::main(dsn, seed.parse().unwrap());
    }
    let numbers: Vec<u64> = args.iter().map(|number| number.parse().unwrap()).collect();
    let [seconds, calls, seed] = numbers[..] else { panic!("expected SECONDS CALLS SEED") };
    enforcement::races(seconds, seed);
    tracking::faults(seconds, seed);
    // A cluster of its own, since it is crashed.
    for db in [Db::new(Engine::Sqlite), Db::create(&Cluster::start("max_connections = 200"))] {
        println!("{:?}, seed {seed}", db.engine);
        faults::soak(&db, seconds, seed);
        leaks::calls(&db, calls);
    }
    leaks::loads(calls / 100);
    leaks::valgrind();
}
