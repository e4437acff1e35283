//! The calls for the catalog and attestation.

use serde::Serialize;

use super::Request;
use crate::base::{Result, Value};
use crate::catalog::attest::{Difference, Report};
use crate::catalog::{self, Options};
use crate::checks::{self, Evaluator};

pub fn list(request: &Request) -> Result<Vec<Vec<Value>>> {
    Ok(catalog::read(request.db, &request.options(0)?)?.rows(request.db.dialect()))
}

pub fn export(request: &Request) -> Result<Value> {
    Ok(Value::json(&catalog::read_some(request.db, &request.options(0)?)?.export(request.db.dialect())))
}

fn compare(request: &Request) -> Result<Report> {
    let (declaration, options, plain) =
        (request.text(0)?, request.options::<Options>(1)?, checks::Options::default());
    request
        .store()?
        .read(|store| Evaluator::new(store, request.session, &plain).attest(declaration, &options))
}

pub fn attest(request: &Request) -> Result<Vec<Vec<Value>>> {
    Ok(compare(request)?.differences.iter().map(Difference::row).collect())
}

pub fn report(request: &Request) -> Result<Value> {
    #[derive(Serialize)]
    struct WithStatus {
        status: &'static str,
        #[serde(flatten)]
        report: Report,
    }
    let report = compare(request)?;
    Ok(Value::json(&WithStatus {
        status: if report.differences.is_empty() { "equal" } else { "different" },
        report,
    }))
}
