//! The SQL surface, as data that both adapters register. Postgres also declares it in its install
//! script, and a test keeps the two equal.

mod catalog;
mod checks;
pub mod client;
mod cycles;
mod migrations;
pub mod postgres_values;
pub mod results;

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value as Json;

use crate::base::{Error, Result, Rows, Value, json, limits};
use crate::engine::session::CallShape;
use crate::engine::{Database, Session, Transaction};
use crate::store::{LOCK_TIMEOUT, Store};

/// A function or a table-valued function of SQL.
pub struct Call {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    /// How many of the parameters must be given.
    pub required: usize,
    pub body: Body,
}

pub enum Body {
    Scalar(fn(&Request) -> Result<Value>),
    Table(&'static [&'static str], fn(&Request) -> Result<Vec<Vec<Value>>>),
}

const fn scalar(
    name: &'static str,
    parameters: &'static [&'static str],
    required: usize,
    run: fn(&Request) -> Result<Value>,
) -> Call {
    Call { name, parameters, required, body: Body::Scalar(run) }
}

const fn table(
    name: &'static str,
    parameters: &'static [&'static str],
    required: usize,
    columns: &'static [&'static str],
    run: fn(&Request) -> Result<Vec<Vec<Value>>>,
) -> Call {
    Call { name, parameters, required, body: Body::Table(columns, run) }
}

/// Everything here runs stored SQL or writes, so on SQLite all of it is direct-only.
#[rustfmt::skip]
pub static CALLS: &[Call] = &[
    scalar("canary_check", &["id", "options"], 1, checks::check),
    scalar("canary_ok", &["id", "options"], 1, checks::ok),
    scalar("canary_assert", &["id", "options"], 1, checks::assert),
    table("canary_checks", &["options"], 0, &["id", "status", "severity", "violations", "reason", "verdict"], checks::all),
    table("canary_findings", &["id", "options"], 1, &["key", "severity", "reason", "evidence"], checks::findings),
    scalar("canary_define", &["id", "query", "fields"], 2, checks::define),
    scalar("canary_install", &["pack"], 1, checks::install),
    scalar("canary_drop", &["id"], 1, checks::drop),
    scalar("canary_uninstall", &["pack"], 1, checks::uninstall),
    table("canary_invariants", &[], 0, &["id", "pack", "name", "severity", "kind", "runbook", "definition"], checks::invariants),
    table("canary_prove", &["check_id", "options"], 0, &["id", "example", "ok", "detail"], checks::prove),
    scalar("canary_suggest", &["options"], 0, checks::suggest),
    scalar("canary_run", &["options"], 0, cycles::run),
    scalar("canary_report", &["name", "rows_or_error"], 2, cycles::report),
    table("canary_status", &["options"], 0, &crate::cycles::status::COLUMNS, cycles::status),
    table("canary_history", &[], 0, &crate::store::HISTORY_COLUMNS, cycles::history),
    table("canary_alerts", &[], 0, &crate::cycles::outbox::COLUMNS, cycles::alerts),
    scalar("canary_claim_alerts", &["options"], 0, cycles::claim_alerts),
    scalar("canary_mark_delivered", &["id"], 1, cycles::mark_delivered),
    scalar("canary_defer_alert", &["id", "duration"], 2, cycles::defer_alert),
    scalar("canary_mute", &["id", "duration", "why", "options"], 3, cycles::mute),
    scalar("canary_configure", &["settings"], 0, cycles::configure),
    scalar("canary_schedule", &["cron", "options"], 0, cycles::schedule),
    scalar("canary_unschedule", &[], 0, cycles::unschedule),
    scalar("migrate_if_needed", &["script", "options"], 1, migrations::migrate),
    table("canary_migration_plan", &["script", "options"], 1, &crate::migrate::PLAN_COLUMNS, migrations::plan),
    scalar("canary_migration_probes", &["script", "options"], 1, migrations::probes),
    scalar("canary_journal_mode", &["mode", "options"], 1, migrations::journal_mode),
    table("canary_lock_holders", &[], 0, &crate::engine::locks::COLUMNS, migrations::lock_holders),
    scalar("canary_lock_report", &[], 0, migrations::lock_report),
    table("canary_catalog", &["options"], 0, &["artifact", "key", "fields"], catalog::list),
    scalar("canary_catalog_export", &["options"], 0, catalog::export),
    table("canary_attest", &["declaration", "options"], 1, &crate::catalog::attest::COLUMNS, catalog::attest),
    scalar("canary_attest_report", &["declaration", "options"], 1, catalog::report),
];

fn shape_of(name: &str) -> Option<CallShape> {
    CALLS.iter().find(|call| call.name == name).map(|call| match call.body {
        Body::Scalar(_) => CallShape::Scalar,
        Body::Table(..) => CallShape::Table,
    })
}

impl Call {
    /// A scalar's result is one row of one value.
    pub fn invoke(&'static self, db: &dyn Database, session: &Session, args: &[Value]) -> Result<Rows> {
        let request = Request { db, session, parameters: self.parameters, args };
        session.call(self.name, shape_of, || match self.answer(&request) {
            Ok(rows) => Ok(Rc::new(rows)),
            Err(error) => Err(error.at(self.name)),
        })
    }

    fn answer(&self, request: &Request) -> Result<Vec<Vec<Value>>> {
        if let Some(missing) = self.parameters[..self.required].get(request.args.len()) {
            return Err(Error::input(format!("the argument `{missing}` is required")));
        }
        match self.body {
            Body::Scalar(run) => Ok(vec![vec![run(request)?]]),
            Body::Table(_, run) => run(request),
        }
    }
}

/// The virtual table through which SQLite reads the facts of the check that is running.
pub mod bound_rows {
    use super::{Error, Result, Rows, Session, Value, limits};

    pub const NAME: &str = "canary_bound_rows";

    pub fn columns() -> impl Iterator<Item = String> {
        (0..limits::COLUMNS.max).map(|column| format!("c{column}"))
    }

    pub fn read(session: &Session, args: &[Value]) -> Result<Rows> {
        let number = args.first().and_then(Value::as_int);
        let index = number.and_then(|number| usize::try_from(number).ok());
        let rows = session.context(|context| context.bound.get(index?).cloned());
        rows.ok_or_else(|| Error::input(format!("{NAME} is for canary's own use")))
    }
}

/// One use of a call: its arguments, and the connection that it was made on.
pub struct Request<'a> {
    pub db: &'a dyn Database,
    session: &'a Session,
    parameters: &'static [&'static str],
    pub args: &'a [Value],
}

impl<'a> Request<'a> {
    /// Bytes are accepted, since that is how `readfile()` gives a file.
    fn nullable(&self, index: usize) -> Result<Option<&'a str>> {
        let problem = match self.args.get(index) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::Text(text) | Value::Json(text)) => return Ok(Some(text)),
            Some(Value::Blob(bytes)) => match str::from_utf8(bytes) {
                Ok(text) => return Ok(Some(text)),
                Err(_) if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                    "is UTF-16; save it as UTF-8".into()
                }
                Err(error) => format!("is not UTF-8 at byte {}", error.valid_up_to()),
            },
            Some(_) => "must be text".into(),
        };
        Err(Error::input(format!("the argument `{}` {problem}", self.parameters[index])))
    }

    fn text(&self, index: usize) -> Result<&'a str> {
        self.nullable(index)?
            .ok_or_else(|| Error::input(format!("the argument `{}` is NULL", self.parameters[index])))
    }

    /// An argument that may be left out. A NULL is refused: it is usually a file or a subquery that
    /// turned out to be missing.
    fn optional(&self, index: usize) -> Result<Option<&'a str>> {
        if index < self.args.len() { self.text(index).map(Some) } else { Ok(None) }
    }

    fn store(&self) -> Result<Store<'a>> {
        self.store_within(LOCK_TIMEOUT)
    }

    /// SQLite 3.37 reads the schema even to list a new connection's files, and so can be busy.
    fn store_within(&self, timeout: Duration) -> Result<Store<'a>> {
        self.db.retry_on_busy(timeout, || Store::locate(self.db, self.session))
    }

    fn options<T: Default + serde::Deserialize<'a>>(&self, index: usize) -> Result<T> {
        match self.optional(index)? {
            Some(text) => json::read(text, self.parameters[index], &limits::OPTIONS),
            None => Ok(T::default()),
        }
    }

    /// The result of a call that may have written.
    fn written<T: Serialize>(&self, result: &T, wrote: bool) -> Value {
        #[derive(Serialize)]
        struct Written<T> {
            #[serde(flatten)]
            result: T,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            awaits_commit: bool,
        }
        let awaits_commit = wrote && self.db.transaction() == Transaction::Open;
        Value::json(&Written { result, awaits_commit })
    }

    /// Like [`Self::written`], for a result whose status tells.
    fn changed(&self, result: Json) -> Value {
        self.written(&result, result["status"] != "unchanged")
    }
}
