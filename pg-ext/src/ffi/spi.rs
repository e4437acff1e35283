//! Runs statements through raw SPI. pgrx's own takes a new snapshot for each query once the
//! transaction has written.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_int};

use canary_core::engine::Sink;
use canary_core::{Error, Kind, Result, Value};
use pgrx::pg_sys::{self, Datum, Oid, SPIPlanPtr};

use super::datum;
use super::receiver::Receiver;

pub struct SpiStatement<'a> {
    pub sql: &'a str,
    pub params: &'a [Value],
    /// Run under the active snapshot rather than a new one.
    pub read_only: bool,
}

const MOST_KEPT: usize = 500;

#[derive(PartialEq, Eq, Hash)]
struct PlanKey {
    sql: String,
    parameter_types: Vec<Oid>,
    /// The values of [`PARSE_SETTINGS`].
    settings: String,
}

/// They decide what a text means, and Postgres doesn't make a plan again when one changes.
const PARSE_SETTINGS: [&CStr; 6] = [
    c"TimeZone",
    c"DateStyle",
    c"IntervalStyle",
    c"timezone_abbreviations",
    c"lc_monetary",
    c"transform_null_equals",
];

pub fn parse_settings() -> String {
    PARSE_SETTINGS.map(super::setting).join("\n")
}

thread_local! {
    /// Postgres makes a kept plan again when the schema or the `search_path` changes.
    static KEPT: RefCell<HashMap<PlanKey, SPIPlanPtr>> = RefCell::default();
}

impl SpiStatement<'_> {
    /// A user's statement, whose parameters are bound as it is parsed.
    pub fn run(&self, sink: &mut dyn Sink) -> Result<u64> {
        let options = pg_sys::SPIPrepareOptions {
            parserSetup: Some(super::parse::bind_constants),
            parserSetupArg: (&raw const self.params).cast_mut().cast(),
            cursorOptions: pg_sys::CURSOR_OPT_PARALLEL_OK as c_int,
            ..Default::default()
        };
        let prepare = |_: &mut [Oid]| {
            // SAFETY: SPI is connected and copies the text, and the plan ends before `self` does.
            single(unsafe { pg_sys::SPI_prepare_extended(datum::c_string(self.sql), &options) })
        };
        SpiStatement { params: &[], ..*self }.connected(sink, prepare)
    }

    /// A statement whose plan is kept for the life of the backend, or until there are too many.
    pub fn run_kept(&self, sink: &mut dyn Sink) -> Result<u64> {
        self.connected(sink, |types| {
            let key = PlanKey {
                sql: self.sql.to_owned(),
                parameter_types: types.to_vec(),
                settings: parse_settings(),
            };
            if let Some(plan) = KEPT.with_borrow(|kept| kept.get(&key).copied()) {
                return Ok(plan);
            }
            // SAFETY: SPI is connected, and copies the text and the types.
            let plan = single(unsafe {
                pg_sys::SPI_prepare(datum::c_string(self.sql), types.len() as c_int, types.as_mut_ptr())
            })?;
            // SAFETY: the plan is valid and not yet kept.
            unsafe { pg_sys::SPI_keepplan(plan) };
            if KEPT.with_borrow(HashMap::len) >= MOST_KEPT {
                for old in KEPT.take().into_values() {
                    // SAFETY: no kept plan is running. Only a call runs one, `Session::call` refuses
                    // a call inside another, and a sink must not use the database.
                    unsafe { pg_sys::SPI_freeplan(old) };
                }
            }
            KEPT.with_borrow_mut(|kept| kept.insert(key, plan));
            Ok(plan)
        })
    }

    /// If Postgres raises, the rollback that must follow disconnects SPI.
    fn connected(
        &self,
        sink: &mut dyn Sink,
        plan: impl FnOnce(&mut [Oid]) -> Result<SPIPlanPtr>,
    ) -> Result<u64> {
        let mut types: Vec<_> = self.params.iter().map(datum::natural_type).collect();
        // SAFETY: we are in a transaction.
        unsafe { pg_sys::SPI_connect() };
        let result = plan(&mut types).and_then(|plan| self.execute(plan, &types, sink));
        // SAFETY: it was connected above, and nothing of its memory is still in use.
        unsafe { pg_sys::SPI_finish() };
        result
    }

    fn execute(&self, plan: SPIPlanPtr, types: &[Oid], sink: &mut dyn Sink) -> Result<u64> {
        let mut receiver = Receiver::new(sink);
        // SAFETY: the list has room for each parameter, and the receiver outlives the execution.
        let code = unsafe {
            let params = pg_sys::makeParamList(types.len() as c_int);
            for (index, (value, kind)) in self.params.iter().zip(types).enumerate() {
                let datum = datum::make(value, *kind);
                (*params).params.as_mut_ptr().add(index).write(pg_sys::ParamExternData {
                    value: datum.unwrap_or(Datum::null()),
                    isnull: datum.is_none(),
                    pflags: pg_sys::PARAM_FLAG_CONST as u16,
                    ptype: *kind,
                });
            }
            let dest = (&raw mut receiver).cast();
            let options =
                pg_sys::SPIExecuteOptions { params, read_only: self.read_only, dest, ..Default::default() };
            pg_sys::SPI_execute_plan_extended(plan, &options)
        };
        if code < 0 {
            return Err(Error::new(
                Kind::Unsupported,
                "Postgres can't run this kind of statement inside a function",
            ));
        }
        receiver.outcome?;
        // SPI also counts the rows that a query gave. One with RETURNING has a code of its own.
        let only_read = [pg_sys::SPI_OK_SELECT, pg_sys::SPI_OK_UTILITY].contains(&(code as u32));
        if receiver.has_result && only_read {
            return Ok(0);
        }
        // SAFETY: a plain read of what the execution has just set.
        Ok(unsafe { pg_sys::SPI_processed })
    }
}

/// Refuses a plan of no statement, or of several.
fn single(plan: SPIPlanPtr) -> Result<SPIPlanPtr> {
    // SAFETY: preparing raises rather than fail, so the plan is valid; an empty list is null.
    match unsafe { pg_sys::SPI_plan_get_plan_sources(plan).as_ref() } {
        Some(statements) if statements.length == 1 => Ok(plan),
        _ => Err(Error::new(Kind::WriteAttempt, "exactly one statement is allowed")),
    }
}
