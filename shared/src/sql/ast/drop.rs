//! A tree can be taller than a small host thread's stack could drop by plain recursion. Every cycle
//! among the tree's types goes through one of these.

use std::mem::{replace, take};

use super::{Expr, ExprKind, FromItem, FromKind, Query, QueryBody, With};
use crate::base::limits::recurse;

fn drop_on_any_stack<T>(children: T) {
    recurse(|| drop(children));
}

impl std::ops::Drop for Expr {
    fn drop(&mut self) {
        if !matches!(self.kind, ExprKind::Literal(_) | ExprKind::Column(_)) {
            drop_on_any_stack(replace(&mut self.kind, ExprKind::Default));
        }
    }
}

impl std::ops::Drop for Query {
    fn drop(&mut self) {
        drop_on_any_stack(replace(&mut self.body, QueryBody::Values(Vec::new())));
    }
}

impl std::ops::Drop for QueryBody {
    fn drop(&mut self) {
        if let Self::SetOperation { operands, .. } = self {
            drop_on_any_stack(take(operands));
        }
    }
}

impl std::ops::Drop for With {
    fn drop(&mut self) {
        drop_on_any_stack(take(&mut self.tables));
    }
}

impl std::ops::Drop for FromItem {
    fn drop(&mut self) {
        let nothing = FromKind::Functions { functions: Vec::new() };
        drop_on_any_stack(replace(&mut self.kind, nothing));
    }
}
