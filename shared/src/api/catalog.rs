//! The calls for the catalog and attestation.

use super::Request;
use crate::base::{Result, Value};
use crate::catalog;
use crate::catalog::attest::AttestationReport;
use crate::checks::{self, CommonOptions, LiveInputs};
use crate::model::catalog_options::CatalogOptions;

pub fn list(request: &Request) -> Result<Vec<Vec<Value>>> {
    let schema = catalog::read(request.db, &request.options(0)?)?;
    Ok(schema.rows(request.db.dialect()))
}

pub fn export(request: &Request) -> Result<Value> {
    let schema = catalog::read_some(request.db, &request.options(0)?)?;
    Ok(Value::json(&schema.export(request.db.dialect())))
}

pub fn attest(request: &Request) -> Result<Vec<Vec<Value>>> {
    Ok(compare(request)?.differences.into_iter().map(|difference| difference.row()).collect())
}

pub fn report(request: &Request) -> Result<Value> {
    Ok(Value::json(&compare(request)?))
}

fn compare(request: &Request) -> Result<AttestationReport> {
    let declaration = request.text(0)?;
    let options: CatalogOptions = request.options(1)?;
    let usual = CommonOptions::default();
    request.store()?.read(|store| {
        let inputs = LiveInputs::new(store, &usual);
        checks::attest(&inputs, declaration, &options)
    })
}
