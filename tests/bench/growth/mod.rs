//! Each public call at a usual size and at ten times that. `scenes` lists the cases, and `trial`
//! measures one of them.

mod scenes;
mod trial;

use canary_core::api::{Body, CALLS};
use canary_tests::{Conn, Db, Engine, literal};
use scenes::{SCENES, SIZELESS};
pub use trial::serve_if_asked;
use trial::{Cost, Job, Trial};

use crate::measure::verdict;

const STEP: usize = 10;
const GOAL: f64 = 15.0;
/// A case that comes this close to the goal is tried again, and its least cost counts.
const DOUBTFUL: f64 = 12.0;
const MOST_TRIES: usize = 3;
/// Smaller costs are counted as this much, since they are mostly noise.
const FLOOR: Cost = Cost { milliseconds: 1.0, megabytes: 1.0 };

/// A database that is large in one way, and the calls that this could slow down.
struct Scene {
    /// What its size counts.
    unit: &'static str,
    usual: usize,
    build: fn(&Db, &mut Conn, usize),
    cases: &'static [Case],
}

struct Case {
    call: &'static str,
    /// What sets it apart from the scene's other cases of that call.
    variant: &'static str,
    work: Work,
}

enum Work {
    /// One call, which is rolled back. Its result must hold the text `shows`, so that no quick
    /// refusal is taken for speed.
    Call { arguments: fn(&mut Conn, usize) -> Vec<String>, shows: &'static str },
    /// Claims so many alerts at a time and marks each, until none is left.
    Drain { limit: usize },
    /// The command sends every alert to a webhook.
    Deliver,
}

/// A scene at one size.
struct Stage {
    db: Db,
    size: usize,
}

/// Runs the cases whose engine, unit, call and variant hold all of `words` between them.
pub fn run(words: &[String]) {
    require_every_call();
    let mut measured = 0;
    let mut broken = 0;
    for engine in [Engine::Sqlite, Engine::Postgres] {
        for scene in SCENES {
            let is_wanted = |case: &&Case| {
                let label = format!("{engine:?} {} {}", scene.unit, case.label()).to_lowercase();
                words.iter().all(|word| label.contains(&word.to_lowercase()))
            };
            let cases: Vec<_> = scene.cases.iter().filter(is_wanted).collect();
            if cases.is_empty() {
                continue;
            }
            println!("\ngrowth, {engine:?}: {} and {} {}", scene.usual, scene.usual * STEP, scene.unit);
            let stages = [scene.usual, scene.usual * STEP].map(|size| Stage::build(engine, scene, size));
            for case in cases {
                measured += 1;
                match compare(case, &stages) {
                    Ok(growth) => println!("  {:<46} {growth}", case.label()),
                    Err(why) => {
                        println!("  {:<46} BROKEN: {why}", case.label());
                        broken += 1;
                    }
                }
            }
        }
    }
    assert!(measured > 0, "no case has all of the words {words:?}");
    assert_eq!(broken, 0, "some cases could not be measured");
}

fn require_every_call() {
    for call in CALLS {
        let has_case = SCENES.iter().flat_map(|scene| scene.cases).any(|case| case.call == call.name);
        let has_reason = SIZELESS.iter().any(|(name, _reason)| *name == call.name);
        assert!(
            has_case != has_reason,
            "{} needs either a case in SCENES or a reason in SIZELESS",
            call.name
        );
    }
}

fn compare(case: &Case, [usual, large]: &[Stage; 2]) -> Result<Growth, String> {
    let mut growth = Growth { usual: usual.cost_of(case)?, large: large.cost_of(case)? };
    for _ in 1..MOST_TRIES {
        if growth.worst() < DOUBTFUL {
            break;
        }
        growth.usual = growth.usual.least(usual.cost_of(case)?);
        growth.large = growth.large.least(large.cost_of(case)?);
    }
    Ok(growth)
}

impl Case {
    fn label(&self) -> String {
        if self.variant.is_empty() { self.call.into() } else { format!("{}, {}", self.call, self.variant) }
    }

    fn sql(&self, arguments: &[String]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|argument| literal(argument)).collect();
        let call = CALLS.iter().find(|call| call.name == self.call).expect("a public call");
        let select = if matches!(call.body, Body::Scalar(_)) { "SELECT" } else { "SELECT * FROM" };
        format!("{select} {}({})", self.call, arguments.join(", "))
    }
}

impl Stage {
    fn build(engine: Engine, scene: &Scene, size: usize) -> Self {
        let db = Db::new(engine);
        let mut conn = db.with(db.pick("PRAGMA synchronous = OFF", "SET client_min_messages = error"));
        (scene.build)(&db, &mut conn, size);
        if !db.is_sqlite() {
            db.connect_as("postgres").exec("VACUUM ANALYZE");
        }
        Self { db, size }
    }

    fn cost_of(&self, case: &Case) -> Result<Cost, String> {
        let trial = Trial { db: &self.db };
        match case.work {
            Work::Call { arguments, shows } => {
                let sql = case.sql(&arguments(&mut self.db.connect(), self.size));
                trial.in_new_process(Job::Call { sql: &sql, shows })
            }
            Work::Drain { limit } => {
                self.refill_outbox();
                trial.in_new_process(Job::Drain { limit, alerts: self.size })
            }
            Work::Deliver => {
                self.refill_outbox();
                trial.of_delivery(self.size)
            }
        }
    }

    fn refill_outbox(&self) {
        let alerts = self.db.pick("_canary_alerts", "canary.own_alerts");
        self.db.with(&format!("UPDATE {alerts} SET delivered_at = NULL, claimed_until = NULL"));
        if !self.db.is_sqlite() {
            self.db.connect_as("postgres").exec("VACUUM ANALYZE canary.alerts");
        }
    }
}

struct Growth {
    usual: Cost,
    large: Cost,
}

impl Growth {
    fn in_time(&self) -> f64 {
        self.large.milliseconds / self.usual.milliseconds.max(FLOOR.milliseconds)
    }

    fn in_memory(&self) -> f64 {
        self.large.megabytes / self.usual.megabytes.max(FLOOR.megabytes)
    }

    fn worst(&self) -> f64 {
        self.in_time().max(self.in_memory())
    }
}

impl std::fmt::Display for Growth {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { usual, large } = self;
        write!(f, "{:>8.1} / {:>7.1} ms = {:>4.1}x", large.milliseconds, usual.milliseconds, self.in_time())?;
        write!(f, "{:>8.1} / {:>5.1} MB = {:>4.1}x", large.megabytes, usual.megabytes, self.in_memory())?;
        write!(f, "   goal {GOAL}x: {}", verdict(self.worst() <= GOAL))
    }
}
