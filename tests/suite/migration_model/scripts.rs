//! A whole script, started from the state after each of its prefixes and from damaged ones, ends as it
//! does bare or is refused with nothing changed.

use canary_tests::{Db, Failure, literal, on_every_engine};

use super::generate::Generator;
use super::lab::{Lab, Statement, text_of};
use super::state::State;
use super::{Tally, seeds};

on_every_engine!(a_script_ends_as_it_does_bare_or_changes_nothing);

const APPLIED: &str = "applied, as the bare script";
const IDLE: &str = "up to date, as the bare script";
const RESUMED: &str = "applied, where the bare script fails";
const FINISHED: &str = "up to date, where the bare script fails";
const HALF_WAY: &str = "refused, where the bare script fails on damage";
const NOT_RESUMED: &str = "refused, where the bare script fails on its own work";
const NO_PROBE: &str = "refused for want of a probe, where the bare script runs";
const OVER_CAUTIOUS: &str = "refused for another reason, where the bare script runs";

const FLOORS: &[(&str, f64)] =
    &[(APPLIED, 0.2), (IDLE, 0.01), (RESUMED, 0.08), (FINISHED, 0.05), (HALF_WAY, 0.02), (NO_PROBE, 0.005)];

/// A script, and what becomes of its base when it is run bare.
struct Trial {
    base: String,
    script: Vec<Statement>,
    /// The state after each prefix, from the empty one to the whole.
    states: Vec<State>,
    probed_names: Vec<String>,
    values: Vec<String>,
}

/// One start of a trial's script.
struct Case<'a> {
    trial: &'a Trial,
    /// How many of its statements have run before.
    done: usize,
    damage: Vec<Statement>,
}

/// Which of the statements that have run before are run again, if the engine lets them. SQLite lets a view
/// or a trigger name a column that has since been renamed, which is not what anyone wants.
#[derive(Clone, Copy)]
enum Repeats {
    All,
    /// Those that leave no view or trigger that the engine finds broken.
    Sound,
    Writes,
}

struct WholeRun {
    end: State,
    /// The places of the statements that did not run.
    skipped: Vec<usize>,
}

/// An error says which promise is broken.
type Judged<T> = Result<T, String>;

fn a_script_ends_as_it_does_bare_or_changes_nothing(db: &Db) {
    let mut lab = Lab::new(db);
    let mut tally = Tally::default();
    let mut failed_seeds = Vec::new();
    for seed in seeds(db.pick(100, 25)) {
        let mut generator = Generator::new(db, seed);
        let trial = Trial::new(&mut generator, &mut lab);
        if let Err(report) = trial.start_from_every_state(&mut generator, &mut lab, &mut tally) {
            println!("-- {:?}, CANARY_TEST_SEED={seed}\n{report}", db.engine);
            failed_seeds.push(seed);
        }
    }
    tally.assert_floors(
        &format!("Scripts on {:?}", db.engine),
        if failed_seeds.is_empty() { FLOORS } else { &[] },
    );
    assert!(failed_seeds.is_empty(), "these seeds fail, and their cases are above: {failed_seeds:?}");
}

impl Trial {
    fn new(generator: &mut Generator, lab: &mut Lab) -> Self {
        let base = generator.base();
        lab.set_base(&base);
        let script = generator.script(lab);
        lab.restore(&[]);
        let mut states = vec![lab.state()];
        for statement in script.chunks(1) {
            lab.run(statement).unwrap();
            states.push(lab.state());
        }
        let probed_names = generator.probed_names.clone();
        Self { base, script, states, probed_names, values: generator.values.clone() }
    }

    fn start_from_every_state(
        &self,
        generator: &mut Generator,
        lab: &mut Lab,
        tally: &mut Tally,
    ) -> Judged<()> {
        for done in 0..=self.script.len() {
            let damage = generator.damage(lab, &self.script[..done], &self.states[..done]);
            let mut cases = vec![Case { trial: self, done, damage: Vec::new() }];
            let is_unfair = lab.db.is_sqlite() && self.turns_name_into_string(done, &lab.state());
            if !damage.is_empty() && !is_unfair {
                cases.push(Case { trial: self, done, damage });
            }
            for case in cases {
                tally.add(case.judge(lab).map_err(|broken| case.report(&broken))?);
            }
        }
        Ok(())
    }

    /// SQLite reads a quoted name that no column has as a string. So does canary, unless the script
    /// itself removes that column: nothing else can tell it from a string that is meant.
    fn turns_name_into_string(&self, done: usize, damaged: &State) -> bool {
        let script = text_of(&self.script);
        let columns = self.states[..=done].iter().flat_map(|state| state.all("column"));
        columns.filter(|column| damaged.has(&column.table) && !damaged.has(&column.name)).any(|column| {
            script.contains(&format!("\"{}\"", column.name)) && !self.removes_by_name(&column.name)
        })
    }

    /// Whether a DROP or a RENAME of just this object takes it away for good.
    fn removes_by_name(&self, name: &str) -> bool {
        let removes = |(place, statement): (usize, &Statement)| {
            let is_removed = self.states[place].has(name) && !self.states[place + 1].has(name);
            is_removed && statement.sql.contains(name) && !statement.sql.starts_with("--")
        };
        !self.end().has(name) && self.script.iter().enumerate().any(removes)
    }

    fn end(&self) -> &State {
        self.states.last().unwrap()
    }
}

fn same(actual: &State, expected: &State, promise: &str) -> Judged<()> {
    if actual == expected { Ok(()) } else { Err(format!("{promise}\n{}", actual.difference_from(expected))) }
}

impl Case<'_> {
    fn setup(&self) -> Vec<Statement> {
        [&self.trial.script[..self.done], &self.damage].concat()
    }

    /// Returns the outcome.
    fn judge(&self, lab: &mut Lab) -> Judged<&'static str> {
        let script = text_of(&self.trial.script);
        lab.restore(&self.setup());
        let bare = lab.run(&self.trial.script).ok().map(|()| lab.state());

        lab.restore(&self.setup());
        let before = lab.state();
        let result = lab.apply(&script);
        let after = lab.state();
        let is_applied = match result {
            Ok(status) => status == "applied",
            Err(failure) => {
                same(&after, &before, "a refusal has changed something")?;
                return self.kind_of_refusal(&failure, bare.is_some());
            }
        };
        if !is_applied {
            same(&after, &before, "it is up to date, and has changed something")?;
        }
        match lab.apply(&script) {
            Ok(status) if status == "up_to_date" => {}
            second => return Err(format!("the second start gives {second:?}")),
        }
        if let Some(bare) = bare {
            same(&after, &bare, "it ends otherwise than the bare script")?;
            return Ok(if is_applied { APPLIED } else { IDLE });
        }
        self.judge_resumed(lab, &before, &after)?;
        Ok(if is_applied { RESUMED } else { FINISHED })
    }

    fn kind_of_refusal(&self, failure: &Failure, runs_bare: bool) -> Judged<&'static str> {
        if failure.code == "XX000" || failure.message.contains("internal") {
            return Err(format!("it fails inside: {failure}"));
        }
        Ok(match (runs_bare, self.damage.is_empty()) {
            (true, _) if failure.message.contains("probe") => NO_PROBE,
            (true, _) => OVER_CAUTIOUS,
            (false, true) => NOT_RESUMED,
            (false, false) => HALF_WAY,
        })
    }

    /// The bare script fails here, and canary has succeeded.
    fn judge_resumed(&self, lab: &mut Lab, before: &State, after: &State) -> Judged<()> {
        let trial = self.trial;
        if after == trial.end() {
            return Ok(());
        }
        // Damage that the script doesn't touch stays, and a write that runs again may meet the work of
        // later ones. So a whole run from here is one of all the statements that can still run.
        let mut runs =
            [Repeats::Sound, Repeats::All, Repeats::Writes].map(|repeats| self.whole_run(lab, repeats));
        runs.sort_by_key(|run| run.end != *after);
        let [WholeRun { end, skipped }, ..] = runs;
        same(after, &end, "it ends otherwise than a whole run")?;

        let base_names = trial.states[0].objects.iter().map(|object| &object.name);
        for name in &trial.probed_names {
            if trial.end().has(name) && !after.has(name) {
                return Err(format!("a whole run makes {name}, which is missing"));
            }
        }
        for name in base_names.chain(&trial.probed_names).filter(|name| trial.removes_by_name(name)) {
            if after.has(name) {
                return Err(format!("a whole run removes {name}, which is still there"));
            }
        }
        for place in skipped.into_iter().filter(|place| *place >= self.done) {
            self.refuse_lost_rows(place, before, after)?;
        }
        Ok(())
    }

    fn whole_run(&self, lab: &mut Lab, repeats: Repeats) -> WholeRun {
        lab.restore(&self.setup());
        let mut skipped = Vec::new();
        let mut place = 0;
        for statements in self.trial.script.chunk_by(|_, next| next.is_replacement) {
            let is_repeat = place + statements.len() <= self.done;
            let has_run = match repeats {
                Repeats::Sound if is_repeat => lab.attempt_checked(statements),
                Repeats::Writes if is_repeat && statements[0].changes_schema() => false,
                _ => lab.attempt(statements),
            };
            if !has_run {
                skipped.push(place);
            }
            place += statements.len();
        }
        WholeRun { end: lab.state(), skipped }
    }

    /// The statement at `place` has never run. What it would have copied must still be somewhere.
    fn refuse_lost_rows(&self, place: usize, before: &State, after: &State) -> Judged<()> {
        let trial = self.trial;
        let sql = &trial.script[place].sql;
        // With one side of a join gone, there is no row to copy.
        if !sql.starts_with("INSERT") || sql.contains("JOIN") {
            return Ok(());
        }
        for value in &trial.values {
            let is_copied = trial.states[place + 1].count(value) > trial.states[place].count(value);
            if is_copied && trial.end().count(value) > 0 && before.count(value) > 0 && after.count(value) == 0
            {
                return Err(format!("{value} is lost, which statement {} would have saved", place + 1));
            }
        }
        Ok(())
    }

    /// What is wrong, as comments, and SQL that shows it on an empty database.
    fn report(&self, broken: &str) -> String {
        let comments: String = broken.lines().map(|line| format!("-- {line}\n")).collect();
        format!(
            "{comments}{};\n{}-- The damage, if any:\n{}SELECT migrate_if_needed({}, '{{\"apply\": true}}');\n",
            self.trial.base,
            text_of(&self.trial.script[..self.done]),
            text_of(&self.damage),
            literal(&format!("\n{}", text_of(&self.trial.script))),
        )
    }
}
