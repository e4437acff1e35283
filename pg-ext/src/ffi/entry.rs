//! The C functions that the install script names.

use canary_core::engine::helpers::Helper;
use canary_core::{Error, Kind, Result, Value};
use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};

use super::datum::{self, Scratch};
use super::raise;

static VERSION_1: pg_sys::Pg_finfo_record = pg_sys::Pg_finfo_record { api_version: 1 };

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_canary_call() -> &'static pg_sys::Pg_finfo_record {
    &VERSION_1
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_canary_helper() -> &'static pg_sys::Pg_finfo_record {
    &VERSION_1
}

#[pg_guard]
extern "C-unwind" fn _PG_init() {
    super::watch_relations();
}

/// A call in progress. Postgres keeps it valid until the entry point returns.
#[derive(Clone, Copy)]
struct Invocation(FunctionCallInfo);

impl Invocation {
    fn function(self) -> Oid {
        // SAFETY: the function manager always supplies `flinfo`.
        unsafe { (*(*self.0).flinfo).fn_oid }
    }

    fn name(self) -> String {
        // SAFETY: the result is null or a C string.
        unsafe { datum::string(pg_sys::get_func_name(self.function())) }
    }

    fn schema(self) -> String {
        // SAFETY: the result is null or a C string.
        unsafe { datum::string(pg_sys::get_namespace_name(pg_sys::get_func_namespace(self.function()))) }
    }

    fn argument_types(self) -> Vec<Oid> {
        // SAFETY: the call is valid, and its signature has a type for each argument. The expression
        // is absent only when C code calls us, and then the declared type is the actual one.
        unsafe {
            let (mut declared, mut count) = (std::ptr::null_mut(), 0);
            pg_sys::get_func_signature(self.function(), &mut declared, &mut count);
            let actual = |index| match pg_sys::get_fn_expr_argtype((*self.0).flinfo, index) {
                Oid::INVALID => *declared.add(index as usize),
                kind => pg_sys::getBaseType(kind),
            };
            (0..count).map(actual).collect()
        }
    }

    fn arguments(self, types: &[Oid]) -> Vec<Value> {
        // SAFETY: there is an argument of each of these types.
        let read = |(index, kind): (usize, &Oid)| unsafe {
            pgrx::pg_getarg_datum(self.0, index).map_or(Value::Null, |datum| datum::read(datum, *kind))
        };
        types.iter().enumerate().map(read).collect()
    }

    fn result_type(self) -> Oid {
        // SAFETY: the function exists while it runs.
        unsafe { pg_sys::get_func_rettype(self.function()) }
    }

    fn scalar(self, value: &Value, kind: Oid) -> Datum {
        // SAFETY: the call is valid.
        datum::make(value, kind).unwrap_or_else(|| unsafe { pgrx::pg_return_null(self.0) })
    }

    /// Hands the executor a tuple store. Columns that a newer library has added at the end are left
    /// out, so the library can be upgraded before the extension's SQL.
    fn table(self, rows: &[Vec<Value>]) -> Result<Datum> {
        // SAFETY: the result info is checked before use. The description and the store are made in the
        // query's memory, as the executor expects, and each row has a value for each column.
        unsafe {
            let info = (*self.0).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let materialize = pg_sys::SetFunctionReturnMode::SFRM_Materialize;
            if info.is_null()
                || (*info).allowedModes as u32 & materialize == 0
                || (*info).expectedDesc.is_null()
            {
                return Err(Error::new(
                    Kind::Unsupported,
                    "this function must be called where a table can stand",
                ));
            }
            let outer = pg_sys::MemoryContextSwitchTo((*(*info).econtext).ecxt_per_query_memory);
            let description = pg_sys::CreateTupleDescCopy((*info).expectedDesc);
            let rewinds =
                (*info).allowedModes as u32 & pg_sys::SetFunctionReturnMode::SFRM_Materialize_Random != 0;
            let store = pg_sys::tuplestore_begin_heap(rewinds, false, pg_sys::work_mem);
            pg_sys::MemoryContextSwitchTo(outer);
            ((*info).returnMode, (*info).setResult, (*info).setDesc) = (materialize, store, description);

            let (types, scratch) = (datum::columns(description).1, Scratch::new());
            for row in rows {
                pgrx::check_for_interrupts!();
                scratch.with(|| {
                    let made =
                        types.iter().enumerate().map(|(column, kind)| datum::make(row.get(column)?, *kind));
                    let (mut values, mut nulls): (Vec<_>, Vec<_>) =
                        made.map(|datum| (datum.unwrap_or(Datum::null()), datum.is_none())).unzip();
                    pg_sys::tuplestore_putvalues(store, description, values.as_mut_ptr(), nulls.as_mut_ptr());
                });
            }
            Ok(Datum::null())
        }
    }
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn canary_call(fcinfo: FunctionCallInfo) -> Datum {
    let call = Invocation(fcinfo);
    let result = crate::run_call(&call.name(), call.schema(), &call.arguments(&call.argument_types()))
        .and_then(|rows| {
            // SAFETY: the function manager always supplies `flinfo`.
            if unsafe { (*(*fcinfo).flinfo).fn_retset } {
                call.table(&rows)
            } else {
                Ok(call.scalar(&rows[0][0], call.result_type()))
            }
        });
    result.unwrap_or_else(|error| raise(&error))
}

/// A helper runs once per row, so what it looks up is kept with the expression.
#[derive(Clone, Copy)]
struct Resolved {
    helper: &'static Helper,
    types: [Oid; 2],
    result: Oid,
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn canary_helper(fcinfo: FunctionCallInfo) -> Datum {
    let call = Invocation(fcinfo);
    // SAFETY: `fn_extra` is null, or the `Resolved` that an earlier call put in the expression's memory.
    let Resolved { helper, types, result } = unsafe {
        let function = (*fcinfo).flinfo;
        if (*function).fn_extra.is_null() {
            let helper = crate::find_helper(&call.name()).unwrap_or_else(|error| raise(&error));
            let actual = call.argument_types();
            let types = std::array::from_fn(|index| actual.get(index).copied().unwrap_or(Oid::INVALID));
            let resolved = Resolved { helper, types, result: call.result_type() };
            (*function).fn_extra = pg_sys::MemoryContextAlloc((*function).fn_mcxt, size_of::<Resolved>());
            (*function).fn_extra.cast::<Resolved>().write(resolved);
        }
        *(*function).fn_extra.cast()
    };
    let given = types.iter().take_while(|kind| **kind != Oid::INVALID).count();
    match crate::run_helper(helper, &call.arguments(&types[..given])) {
        Ok(value) => call.scalar(&value, result),
        Err(error) => raise(&error),
    }
}
