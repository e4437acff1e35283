//! The rows of a table-valued call, handed to the executor in a tuple store.

use canary_core::{Error, Kind, Result, Value};
use pgrx::pg_sys::SetFunctionReturnMode::{SFRM_Materialize, SFRM_Materialize_Random};
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};

use super::datum::{self, Scratch};

/// The store and its description are in the query's memory, and the executor frees them.
pub struct ResultTable {
    store: *mut pg_sys::Tuplestorestate,
    description: pg_sys::TupleDesc,
    types: Vec<Oid>,
    scratch: Scratch,
}

impl ResultTable {
    /// Makes an empty store the result of the call.
    ///
    /// # Safety
    /// `call` is the call in progress, and outlasts the table.
    pub unsafe fn begin(call: FunctionCallInfo) -> Result<Self> {
        // SAFETY: the caller's promise. For a function that returns rows, this is null or that struct.
        let info = unsafe { (*call).resultinfo.cast::<pg_sys::ReturnSetInfo>().as_mut() };
        let Some(info) = info.filter(|info| takes_a_store(info)) else {
            return Err(Error::new(
                Kind::Unsupported,
                "this function must be called where a table can stand",
            ));
        };
        let may_rewind = info.allowedModes as u32 & SFRM_Materialize_Random != 0;
        // SAFETY: the executor supplies a context, and the description is not null. Both results are
        // made in the query's memory, as the executor expects.
        unsafe {
            let outer = pg_sys::MemoryContextSwitchTo((*info.econtext).ecxt_per_query_memory);
            info.setDesc = pg_sys::CreateTupleDescCopy(info.expectedDesc);
            info.setResult = pg_sys::tuplestore_begin_heap(may_rewind, false, pg_sys::work_mem);
            pg_sys::MemoryContextSwitchTo(outer);
        }
        info.returnMode = SFRM_Materialize;
        // SAFETY: the description has just been made.
        let types = unsafe { datum::columns(info.setDesc) }.types;
        Ok(Self { store: info.setResult, description: info.setDesc, types, scratch: Scratch::new() })
    }

    /// Columns that a newer library has added at the end are left out, so the library can be
    /// upgraded before the extension's SQL.
    pub fn add(&self, row: &[Value]) {
        self.scratch.with(|| {
            let mut values = Vec::with_capacity(self.types.len());
            let mut nulls = Vec::with_capacity(self.types.len());
            for (column, kind) in self.types.iter().enumerate() {
                let datum = row.get(column).and_then(|value| datum::make(value, *kind));
                values.push(datum.unwrap_or(Datum::null()));
                nulls.push(datum.is_none());
            }
            // SAFETY: there is a value of the right type for each column, and the store copies them.
            unsafe {
                pg_sys::tuplestore_putvalues(
                    self.store,
                    self.description,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
            }
        });
    }
}

fn takes_a_store(info: &pg_sys::ReturnSetInfo) -> bool {
    info.allowedModes as u32 & SFRM_Materialize != 0 && !info.expectedDesc.is_null()
}
