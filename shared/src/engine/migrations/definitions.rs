//! Whether a stored object is the one that a CREATE would make, without making it.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Lookup, SchemaObject, underivable};
use crate::base::{Dialect, Result};
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::{Create, Statement};
use crate::sql::{Understood, grammar};

/// What a CREATE says, in the form in which its engine can compare it.
pub trait Definition {
    /// Whether the object exists, and is defined like this. Call it inside the sandbox.
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool>;

    /// Stops comparing what this later statement about the object decides.
    fn leave_to(&mut self, _later: &str) {}

    /// For one with no name: whether the engine may choose the name of this object for it.
    fn would_be_named(&self, _object: &SchemaObject) -> bool {
        false
    }
}

pub trait StoredDefinitions {
    /// One that can't be compared is refused a probe.
    fn wanted_definition(&self, create: &str) -> Result<Box<dyn Definition>>;

    /// Whether both names find something, and find the same. Call it inside the sandbox.
    fn is_one_object(
        &self,
        sandbox: &Sandbox,
        a: (&SchemaObject, Lookup),
        b: (&SchemaObject, Lookup),
    ) -> Result<bool>;

    /// The named objects that a DROP of this one would remove too. Call it inside the sandbox.
    fn taken_along(
        &self,
        sandbox: &Sandbox,
        dropped: &SchemaObject,
        cascade: bool,
    ) -> Result<Vec<SchemaObject>>;
}

/// Any other kind of statement is refused a probe.
pub fn read_create(dialect: Dialect, sql: &str) -> Result<Understood<Create>> {
    match grammar::statement(dialect, sql) {
        Ok(Statement::Create(create)) => Ok(Ok(*create)),
        Ok(_) => Err(underivable("it is no CREATE, and has no definition to compare")),
        Err(cause) => Ok(Err(cause)),
    }
}

/// The stored definition that a probe saw last, and what was made of it. A probe that is kept is
/// asked at every call, and so doesn't read the same text again.
pub struct LastRead<T>(RefCell<Option<(String, Rc<T>)>>);

impl<T> LastRead<T> {
    pub fn none() -> Self {
        Self(RefCell::new(None))
    }

    pub fn get_or_read(&self, text: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<Rc<T>> {
        if let Some((last_text, value)) = &*self.0.borrow()
            && last_text == text
        {
            return Ok(value.clone());
        }
        let value = Rc::new(read(text)?);
        self.0.replace(Some((text.into(), value.clone())));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_text_that_has_changed_is_read_again() {
        let last = LastRead::none();
        assert_eq!(*last.get_or_read("a", |_| Ok(1)).unwrap(), 1);
        assert_eq!(*last.get_or_read("a", |_| Ok(2)).unwrap(), 1);
        assert_eq!(*last.get_or_read("b", |_| Ok(3)).unwrap(), 3);
    }
}
