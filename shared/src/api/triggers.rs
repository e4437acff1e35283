//! The calls that show and switch the triggers of enforced and tracked checks.

use super::{Request, Table};
use crate::base::{Result, Value};
use crate::checks::triggers::explain;
use crate::checks::triggers::suspension::{self, Switch};

pub fn list(request: &Request) -> Result<Table> {
    request.store()?.read(|store| explain::list(store)).map(Table::from)
}

pub fn suspend(request: &Request) -> Result<Value> {
    let switched = suspension::suspend(&mut request.store()?, request.text(0)?)?;
    Ok(request.written(&switched, switched.status != Switch::Unchanged))
}

pub fn resume(request: &Request) -> Result<Value> {
    let switched = suspension::resume(&mut request.store()?)?;
    Ok(request.written(&switched, switched.status != Switch::Unchanged))
}
