//! The core's scopes, as levels of a transaction and as the limits of the statements inside them.

use std::time::{Duration, Instant};

use canary_core::engine::{CHECK_LOCK_TIMEOUT, Scope};
use canary_core::{Error, Result};

use super::Plain;
use super::levels::Ending;
use super::statement::Statement;

type Body<'a> = &'a mut dyn FnMut() -> Result<()>;

/// What the open scopes mean for a statement.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub lock_timeout: Option<Duration>,
    /// When the earliest time limit of the sandboxes ends.
    pub deadline: Option<Instant>,
    pub in_snapshot: bool,
    pub in_sandbox: bool,
    pub in_write: bool,
    /// The statements that have changed settings since the snapshot began.
    pub preamble: Vec<Statement>,
}

impl Surroundings {
    pub fn new(lock_timeout: Option<Duration>) -> Self {
        Self { lock_timeout, ..Self::default() }
    }
}

impl Plain<'_> {
    pub(super) fn within(&self, scope: Scope, body: Body) -> Result<()> {
        let outer = self.surroundings.borrow().clone();
        let result = match scope {
            Scope::Snapshot => self.snapshot(body),
            // No other process runs the core, so none needs the context.
            Scope::Sandbox { timeout, context: _ } => self.sandbox(timeout, body),
            Scope::Write { .. } => {
                self.surroundings.borrow_mut().in_write |= !outer.in_snapshot;
                self.level(Ending::Keep, body)
            }
            Scope::LockWait(limit) => {
                self.surroundings.borrow_mut().lock_timeout = Some(limit);
                self.unspoiled(body)
            }
        };
        if !outer.in_snapshot {
            self.prefetched.take();
        }
        // A LockWait is no level, so the settings that were changed inside it stay.
        let inner = self.surroundings.replace(outer);
        if matches!(scope, Scope::LockWait(_)) {
            self.surroundings.borrow_mut().preamble = inner.preamble;
        }
        result
    }

    /// Fails if a statement has failed, before `body` or during it, even one that was ignored.
    fn unspoiled<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.levels.borrow().refuse_if_spoiled()?;
        let value = body()?;
        self.levels.borrow().refuse_if_spoiled()?;
        Ok(value)
    }

    pub(super) fn level<T>(&self, ending: Ending, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.levels.borrow().refuse_if_spoiled()?;
        if !self.levels.borrow().is_in_transaction() {
            self.lock_timeout_sent.take();
        }
        self.levels.borrow_mut().open(ending);
        let mut result = self.unspoiled(body);
        let mut levels = self.levels.borrow_mut();
        if result.is_ok() && ending == Ending::Keep && levels.has_work_to_keep() {
            levels.keep();
            // Inside a snapshot nothing is written, so nothing can fail to be kept.
            let is_read_only = self.surroundings.borrow().in_snapshot;
            match if is_read_only { Ok(()) } else { levels.flush(self.connection) } {
                Ok(()) => {
                    levels.close();
                    return result;
                }
                Err(error) => result = Err(error),
            }
        }
        levels.undo();
        self.lock_timeout_sent.take();
        result
    }

    /// As in the extension, nothing can be written inside.
    fn snapshot(&self, body: Body) -> Result<()> {
        let begins_read_only = !self.levels.borrow().is_in_transaction();
        self.surroundings.borrow_mut().in_snapshot = true;
        self.level(Ending::Undo, || {
            if !begins_read_only {
                self.levels.borrow_mut().hold(Statement::setting(&[("transaction_read_only", "on")]));
            }
            body()
        })
    }

    /// Always rolled back, which undoes what a read-only transaction still allows: settings,
    /// notifications and writes to temporary tables.
    fn sandbox(&self, timeout: Option<Duration>, body: Body) -> Result<()> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let guards = Statement::setting(&[("transaction_read_only", "on"), ("row_security", "off")]);
        {
            let mut surroundings = self.surroundings.borrow_mut();
            surroundings.lock_timeout.get_or_insert(CHECK_LOCK_TIMEOUT);
            surroundings.deadline = [surroundings.deadline, deadline].into_iter().flatten().min();
            surroundings.in_sandbox = true;
            surroundings.preamble.push(guards.clone());
        }
        let outer_has_asked = self.has_asked_in_sandbox.replace(false);
        let result = self.level(Ending::Undo, || {
            self.levels.borrow_mut().hold(guards);
            body()
        });
        self.has_asked_in_sandbox.set(outer_has_asked);

        let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        // A signal, or the loss of the connection, must reach the caller however late it is.
        let is_lost = self.connection.refuse_if_broken().is_err() || self.connection.is_stopping();
        match timeout {
            Some(timeout) if is_late && !is_lost => Err(Error::timeout(timeout)),
            _ => result,
        }
    }
}
