//! Asking many queries in one round trip, for a core that asks one at a time.
//!
//! The core does its work for show. Each query that has no answer yet is noted, and fails as deferred.
//! All that were noted are then asked together, and the work is done again, until it asks nothing new.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use canary_core::engine::{Row, Sink};
use canary_core::{Error, Kind, Result, Value, client};

use super::levels::{Levels, on_savepoint};
use super::query::{Query, only_value};
use super::statement::Statement;
use crate::Connection;
use crate::pipeline::Pipeline;

/// A query that would wait longer is left to be asked by itself, with the caller's own patience.
const LOCK_TIMEOUT: &str = "5";

/// A query, and the statements that have set its scopes up.
pub struct Question {
    pub preamble: Vec<Statement>,
    pub query: Query,
}

#[derive(Default)]
pub struct Answer {
    names: Vec<String>,
    rows: Vec<Vec<Value>>,
    error: Option<Error>,
}

/// The answers hold for one snapshot.
#[derive(Default)]
pub struct Prefetched {
    answers: HashMap<String, Rc<Answer>>,
    /// `Some` while the work is for show.
    pub wanted: Option<BTreeMap<String, Question>>,
}

impl Sink for Answer {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.names = names;
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self.rows.push(row.values()?);
        Ok(())
    }
}

impl Answer {
    pub fn replay(&self, sink: &mut dyn Sink) -> Result<u64> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        sink.columns(self.names.clone())?;
        self.rows.iter().try_for_each(|row| sink.row(row))?;
        Ok(0)
    }
}

impl Prefetched {
    pub fn is_idle(&self) -> bool {
        self.answers.is_empty() && self.wanted.is_none()
    }

    pub fn answer(&self, key: &str) -> Option<Rc<Answer>> {
        self.answers.get(key).cloned()
    }

    /// Asks them, in a level that will be undone. Returns whether another round is worth while.
    pub fn ask(
        &mut self,
        questions: BTreeMap<String, Question>,
        levels: &mut Levels,
        connection: &Connection,
    ) -> Result<bool> {
        if questions.is_empty() {
            return Ok(false);
        }
        // Each query's locks end with it, so one look at the whole catalog takes the place of each sandbox's.
        let has_guarded = questions.values().any(|question| question.query.is_guarded);
        let roll_back = on_savepoint("ROLLBACK TO", levels.depth());
        let mut pipeline = levels.exchange(connection, &mut |pipeline| {
            for question in questions.values() {
                roll_back.send(pipeline)?;
                question.send(pipeline)?;
            }
            roll_back.send(pipeline)?;
            if has_guarded {
                Statement::setting(&[("search_path", super::OWN_SEARCH_PATH)]).send(pipeline)?;
                pipeline.send(&client::any_relation_redefined(), &[])?;
            }
            Ok(())
        })?;
        let mut was_held_up = false;
        for (key, question) in questions {
            let mut answer = Answer::default();
            match question.receive(&mut pipeline, &mut answer) {
                Err(error) if error.fatal => return Err(error),
                Err(error) if error.is_contention() => was_held_up = true,
                result => {
                    answer.error = result.err();
                    self.answers.insert(key, Rc::new(answer));
                }
            }
            pipeline.skip_to_sync()?;
        }
        let _rolled_back = only_value(&mut pipeline)?;
        if has_guarded {
            let _search_path = only_value(&mut pipeline)?;
            let is_any_redefined = only_value(&mut pipeline)?;
            if is_any_redefined != false.into() {
                self.answers.clear();
                return Ok(false);
            }
        }
        Ok(!was_held_up)
    }
}

impl Question {
    fn send(&self, pipeline: &mut Pipeline) -> Result<()> {
        for statement in &self.preamble {
            statement.send(pipeline)?;
        }
        Statement::setting(&[("lock_timeout", LOCK_TIMEOUT)]).send(pipeline)?;
        self.query.send(pipeline)?;
        pipeline.sync()
    }

    fn receive(&self, pipeline: &mut Pipeline, answer: &mut Answer) -> Result<u64> {
        // The rollback, the preamble and the limit.
        for _ in 0..1 + self.preamble.len() + 1 {
            only_value(pipeline)?;
        }
        self.query.receive(pipeline, answer)
    }
}

pub fn deferred() -> Error {
    Error::new(Kind::Deferred, "the query will be asked along with others")
}
