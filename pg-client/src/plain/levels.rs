//! The transaction and the savepoints behind a call's scopes. What begins or rolls back one is held
//! until a statement's result is wanted, and then goes in the same round trip.

use canary_core::engine::Row;
use canary_core::{Error, Result};

use super::statement::Statement;
use crate::Connection;
use crate::pipeline::Pipeline;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Keep,
    Undo,
}

/// Something that belongs to the level at this depth. 0 is the call itself.
struct AtDepth<T> {
    depth: usize,
    value: T,
}

pub struct Levels {
    /// The caller has a transaction open, so even the first level is a savepoint.
    pub is_joined: bool,
    /// For each open level, whether the server has heard of it.
    is_begun: Vec<bool>,
    held: Vec<AtDepth<Statement>>,
    /// An error of a statement. Nothing may run until its level is rolled back.
    spoiled: Option<AtDepth<Error>>,
}

/// `depth` is that of the savepoint's own level.
pub fn on_savepoint(verb: &str, depth: usize) -> Statement {
    Statement::fixed(&format!("{verb} canary_{depth}"))
}

impl Levels {
    pub fn new(is_joined: bool) -> Self {
        Self { is_joined, is_begun: Vec::new(), held: Vec::new(), spoiled: None }
    }

    pub fn depth(&self) -> usize {
        self.is_begun.len()
    }

    pub fn is_in_transaction(&self) -> bool {
        self.is_joined || self.depth() > 0
    }

    pub fn refuse_if_spoiled(&self) -> Result<()> {
        self.spoiled.as_ref().map_or(Ok(()), |spoiled| Err(spoiled.value.clone()))
    }

    pub fn spoil(&mut self, error: &Error) {
        let depth = self.depth();
        self.spoiled.get_or_insert_with(|| AtDepth { depth, value: error.clone() });
    }

    pub fn hold(&mut self, statement: Statement) {
        self.held.push(AtDepth { depth: self.depth(), value: statement });
    }

    /// A level that is undone only reads, so its transaction has one snapshot. One that is kept waits
    /// for locks, and must then see what their holders have committed.
    pub fn open(&mut self, ending: Ending) {
        let begin = match ending {
            _ if self.is_in_transaction() => on_savepoint("SAVEPOINT", self.depth() + 1),
            Ending::Undo => Statement::fixed("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
            Ending::Keep => Statement::fixed("BEGIN ISOLATION LEVEL READ COMMITTED"),
        };
        self.hold(begin);
        self.is_begun.push(false);
    }

    /// False if all that the innermost level has asked was prefetched.
    pub fn has_work_to_keep(&self) -> bool {
        self.is_begun.last() == Some(&true) || self.held.last().is_some_and(|held| held.depth == self.depth())
    }

    /// Holds what ends the innermost level and keeps its work. [`Self::close`] follows.
    pub fn keep(&mut self) {
        let is_savepoint = self.is_joined || self.depth() > 1;
        self.hold(if is_savepoint {
            on_savepoint("RELEASE", self.depth())
        } else {
            Statement::fixed("COMMIT")
        });
    }

    /// What is still held goes to the level outside.
    pub fn close(&mut self) {
        self.is_begun.pop();
        let depth = self.depth();
        self.held.iter_mut().rev().take_while(|held| held.depth > depth).for_each(|held| held.depth = depth);
    }

    pub fn undo(&mut self) {
        let is_begun = self.is_begun.pop() == Some(true);
        let depth = self.depth();
        while self.held.pop_if(|held| held.depth > depth).is_some() {}
        // The server has skipped all that came after an outer level's error.
        if self.spoiled.as_ref().is_some_and(|spoiled| spoiled.depth <= depth) {
            return;
        }
        self.spoiled = None;
        if !is_begun {
            // Its BEGIN or SAVEPOINT was never sent.
            self.held.pop();
        } else if self.is_in_transaction() {
            self.hold(on_savepoint("ROLLBACK TO", depth + 1));
            self.hold(on_savepoint("RELEASE", depth + 1));
        } else {
            self.hold(Statement::fixed("ROLLBACK"));
        }
    }

    /// Sends what is held, and then what `send` adds. The pipeline is left at the first result of those.
    pub fn exchange<'a>(
        &mut self,
        connection: &'a Connection,
        send: &mut dyn FnMut(&mut Pipeline) -> Result<()>,
    ) -> Result<Pipeline<'a>> {
        self.refuse_if_spoiled()?;
        let mut pipeline = Pipeline::new(connection)?;
        let held = std::mem::take(&mut self.held);
        for held in &held {
            held.value.send(&mut pipeline).map_err(|error| connection.break_off(error))?;
        }
        let sent = send(&mut pipeline);
        pipeline.sync()?;
        for AtDepth { depth, .. } in held {
            self.is_begun[..depth].fill(true);
            if let Err(error) = pipeline.receive(&mut |_: &dyn Row| Ok(())) {
                self.spoiled = Some(AtDepth { depth, value: error.clone() });
                return Err(error);
            }
        }
        self.is_begun.fill(true);
        sent.map(|()| pipeline)
    }

    pub fn flush(&mut self, connection: &Connection) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        self.exchange(connection, &mut |_| Ok(()))?.finish()
    }
}
