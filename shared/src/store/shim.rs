//! SHIM: reading rows by position. Use `Store::query::<T>`, with `MaybeDamaged` for a stored value.
#![allow(dead_code, unused_imports)]

use super::Store;
use crate::base::{Result, Value};

impl Store<'_> {
    pub(super) fn rows(&self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        self.db.rows(&self.qualified(sql), params)
    }

    pub(super) fn stored(&self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>> {
        if self.head.is_some() { self.rows(sql, params) } else { Ok(Vec::new()) }
    }
}

pub fn text(value: &Value) -> String {
    value.text().unwrap_or_default().into_owned()
}

pub fn int(value: &Value) -> i64 {
    value.as_int().unwrap_or(0)
}

pub fn flag(value: &Value) -> bool {
    int(value) != 0
}
