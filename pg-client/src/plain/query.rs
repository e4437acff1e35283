//! One statement whose result is wanted, with what must run around it.

use canary_core::engine::{Row, Sink};
use canary_core::{Error, Kind, Result, Value};

use super::statement::Statement;
use crate::pipeline::Pipeline;

const WRITERS: &str = include_str!("writers.sql");

#[derive(Clone)]
pub struct Query {
    pub settings: Statement,
    pub statement: Statement,
    /// It lifts a time limit, which could otherwise be too short even for a rollback.
    pub afterwards: Option<Statement>,
    /// It is a user's, in a sandbox, where a read-only transaction still allows some writes.
    pub is_guarded: bool,
}

impl Query {
    pub fn send(&self, pipeline: &mut Pipeline) -> Result<()> {
        let count_writers =
            |pipeline: &mut Pipeline| if self.is_guarded { pipeline.send(WRITERS, &[]) } else { Ok(()) };
        count_writers(pipeline)?;
        for statement in [&self.settings, &self.statement].into_iter().chain(&self.afterwards) {
            statement.send(pipeline)?;
        }
        count_writers(pipeline)
    }

    pub fn receive(&self, pipeline: &mut Pipeline, sink: &mut dyn Sink) -> Result<u64> {
        let count_writers =
            |pipeline: &mut Pipeline| if self.is_guarded { only_value(pipeline) } else { Ok(Value::Null) };
        let writers_before = count_writers(pipeline)?;
        only_value(pipeline)?;
        let changed = pipeline.receive(sink)?;
        if self.afterwards.is_some() {
            only_value(pipeline)?;
        }
        if count_writers(pipeline)? != writers_before {
            return Err(Error::new(
                Kind::WriteAttempt,
                "a function that the check calls wrote to the database",
            ));
        }
        Ok(changed)
    }
}

/// The first value of the next statement's one row.
pub fn only_value(pipeline: &mut Pipeline) -> Result<Value> {
    let mut value = Value::Null;
    pipeline.receive(&mut |row: &dyn Row| {
        if row.width() > 0 {
            value = row.get(0)?;
        }
        Ok(())
    })?;
    Ok(value)
}
