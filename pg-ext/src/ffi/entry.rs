//! The C functions that the install script names.

use canary_core::api::Table;
use canary_core::engine::helpers::Helper;
use canary_core::{Result, Value};
use pgrx::pg_guard;
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};

use super::datum;
use super::error::raising;
use super::result_table::ResultTable;
use crate::database::CallSite;
use crate::dispatch;

pub static VERSION_1: pg_sys::Pg_finfo_record = pg_sys::Pg_finfo_record { api_version: 1 };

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
    super::watch_schema();
}

/// A helper runs once per row, so what it looks up is kept with the expression.
#[derive(Clone, Copy)]
struct ResolvedHelper {
    helper: &'static Helper,
    /// Invalid past the last argument.
    argument_types: [Oid; 2],
    result_type: Oid,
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
            let mut declared = std::ptr::null_mut();
            let mut count = 0;
            pg_sys::get_func_signature(self.function(), &mut declared, &mut count);
            let actual = |index| match pg_sys::get_fn_expr_argtype((*self.0).flinfo, index) {
                Oid::INVALID => *declared.add(index as usize),
                kind => pg_sys::getBaseType(kind),
            };
            (0..count).map(actual).collect()
        }
    }

    fn arguments(self, types: &[Oid]) -> Vec<Value> {
        let mut values = Vec::with_capacity(types.len());
        for (index, kind) in types.iter().enumerate() {
            // SAFETY: there is an argument of each of these types.
            let value =
                unsafe { pgrx::pg_getarg_datum(self.0, index).map(|datum| datum::read(datum, *kind)) };
            values.push(value.unwrap_or(Value::Null));
        }
        values
    }

    /// Whether the argument is a constant, or a parameter of the calling statement.
    fn is_given(self, index: usize) -> bool {
        // SAFETY: the function manager always supplies `flinfo`, and any index may be asked about.
        unsafe { pg_sys::get_fn_expr_arg_stable((*self.0).flinfo, index as i32) }
    }

    fn returns_rows(self) -> bool {
        // SAFETY: the function manager always supplies `flinfo`.
        unsafe { (*(*self.0).flinfo).fn_retset }
    }

    fn run_call(self) -> Result<Datum> {
        super::encoding::find_conversion();
        let args = self.arguments(&self.argument_types());
        let has_computed_argument = (0..args.len()).any(|index| !self.is_given(index));
        let site = CallSite { extension_schema: self.schema(), has_computed_argument };
        let rows = dispatch::run_call(&self.name(), site, &args)?;
        if self.returns_rows() {
            return self.table(&rows);
        }
        Ok(self.scalar(&rows.into_scalar()?, self.result_type()))
    }

    fn run_helper(self) -> Result<Datum> {
        let ResolvedHelper { helper, argument_types, result_type } = self.resolved_helper()?;
        let count = argument_types.iter().take_while(|kind| **kind != Oid::INVALID).count();
        let value = dispatch::run_helper(helper, &self.arguments(&argument_types[..count]))?;
        Ok(self.scalar(&value, result_type))
    }

    fn resolved_helper(self) -> Result<ResolvedHelper> {
        // SAFETY: `fn_extra` is null, or what an earlier call put in the expression's memory below.
        unsafe {
            let function = (*self.0).flinfo;
            if (*function).fn_extra.is_null() {
                let actual = self.argument_types();
                let resolved = ResolvedHelper {
                    helper: dispatch::find_helper(&self.name())?,
                    argument_types: std::array::from_fn(|at| actual.get(at).copied().unwrap_or(Oid::INVALID)),
                    result_type: self.result_type(),
                };
                let memory = pg_sys::MemoryContextAlloc((*function).fn_mcxt, size_of::<ResolvedHelper>());
                memory.cast::<ResolvedHelper>().write(resolved);
                (*function).fn_extra = memory;
            }
            Ok(*(*function).fn_extra.cast())
        }
    }

    fn result_type(self) -> Oid {
        // SAFETY: the function exists while it runs.
        unsafe { pg_sys::get_func_rettype(self.function()) }
    }

    fn scalar(self, value: &Value, kind: Oid) -> Datum {
        // SAFETY: the call is valid.
        datum::make(value, kind).unwrap_or_else(|| unsafe { pgrx::pg_return_null(self.0) })
    }

    fn table(self, rows: &Table) -> Result<Datum> {
        // SAFETY: the call is valid, and the table is dropped before it returns.
        let table = unsafe { ResultTable::begin(self.0) }?;
        for row in rows.rows() {
            pgrx::check_for_interrupts!();
            table.add(&row?);
        }
        Ok(Datum::null())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn canary_call(fcinfo: FunctionCallInfo) -> Datum {
    // SAFETY: Postgres is the caller, and nothing here must be dropped.
    unsafe { raising(|| Invocation(fcinfo).run_call()) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn canary_helper(fcinfo: FunctionCallInfo) -> Datum {
    // SAFETY: Postgres is the caller, and nothing here must be dropped.
    unsafe { raising(|| Invocation(fcinfo).run_helper()) }
}
