//! What a probe asks of the catalog: whether objects exist, joined by NOT, AND and OR.

use super::{Lookup, ObjectQueries, SchemaObject};
use crate::base::Result;
use crate::engine::relations::Location;

pub enum Condition {
    Exists(SchemaObject, Lookup),
    IsView(SchemaObject),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// Answers the questions that a condition is made of, without SQL for the whole of it.
pub trait Answers {
    fn exists(&self, object: &SchemaObject, lookup: Lookup) -> Result<bool>;
    fn is_view(&self, relation: &SchemaObject) -> Result<bool>;
}

impl Condition {
    pub fn exists(object: &SchemaObject, lookup: Lookup) -> Self {
        Self::Exists(object.clone(), lookup)
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn and(self, other: Self) -> Self {
        Self::All(vec![self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::Any(vec![self, other])
    }

    /// A query that returns a row if it holds.
    pub fn query(&self, engine: &dyn ObjectQueries, location: &Location) -> String {
        format!("SELECT 1 WHERE {}", self.sql(engine, location))
    }

    fn sql(&self, engine: &dyn ObjectQueries, location: &Location) -> String {
        let joined = |parts: &[Self], operator: &str| {
            let parts: Vec<_> = parts.iter().map(|part| part.sql(engine, location)).collect();
            format!("({})", parts.join(operator))
        };
        match self {
            Self::Exists(object, lookup) => engine.object_exists(location, object, *lookup),
            Self::IsView(relation) => engine.object_is_view(location, relation),
            Self::Not(inner) => format!("NOT {}", inner.sql(engine, location)),
            Self::All(parts) => joined(parts, " AND "),
            Self::Any(parts) => joined(parts, " OR "),
        }
    }

    pub fn evaluate(&self, answers: &dyn Answers) -> Result<bool> {
        let any_is = |parts: &[Self], wanted: bool| -> Result<bool> {
            for part in parts {
                if part.evaluate(answers)? == wanted {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        match self {
            Self::Exists(object, lookup) => answers.exists(object, *lookup),
            Self::IsView(relation) => answers.is_view(relation),
            Self::Not(inner) => Ok(!inner.evaluate(answers)?),
            Self::All(parts) => Ok(!any_is(parts, false)?),
            Self::Any(parts) => any_is(parts, true),
        }
    }
}
