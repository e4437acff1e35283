//! The calls that show and switch the triggers of enforced checks.

use super::{Request, Table};
use crate::base::{Result, Value};
use crate::checks::enforcement::explain;
use crate::checks::enforcement::suspension::{self, Switch};

pub fn triggers(request: &Request) -> Result<Table> {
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
