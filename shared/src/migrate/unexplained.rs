//! The steps whose effect canary can't derive, and the objects that they may change.

use std::collections::HashMap;

use super::action::Action;
use super::script::Step;
use crate::base::Dialect;
use crate::sql::words;

#[derive(Default)]
pub struct Unexplained {
    last_step: Option<usize>,
    /// The steps that alter, refresh, make or remove something, under each name that it may have.
    by_name: HashMap<String, Vec<usize>>,
}

impl Unexplained {
    pub fn of(dialect: Dialect, steps: &[Step]) -> Self {
        let mut unexplained = Self::default();
        for (step, own) in steps.iter().enumerate() {
            for command in &own.commands {
                let action = &command.action;
                let is_opaque = matches!(action, Action::Opaque(_));
                if own.derived().is_some() && !is_opaque {
                    continue;
                }
                unexplained.last_step = Some(step);
                let objects = action.removed().iter().chain(action.made());
                let mut names: Vec<_> = objects.map(|object| object.name.name.clone()).collect();
                if is_opaque
                    && let Ok(words) = words::names(dialect, &command.sql)
                    && words.first().is_some_and(|verb| verb == "alter" || verb == "refresh")
                {
                    names = words;
                }
                for name in names {
                    unexplained.by_name.entry(name).or_default().push(step);
                }
            }
        }
        unexplained
    }

    pub fn has_any_after(&self, step: usize) -> bool {
        self.last_step.is_some_and(|last| last > step)
    }

    /// Those after `step` that may change an object of this name.
    pub fn changing(&self, name: &str, step: usize) -> &[usize] {
        let steps = self.by_name.get(name).map_or(&[][..], Vec::as_slice);
        &steps[steps.partition_point(|earlier| *earlier <= step)..]
    }
}
