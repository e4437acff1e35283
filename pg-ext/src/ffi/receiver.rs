//! Passes a statement's rows to a sink as the executor makes them. Collecting them would take
//! memory without bound, and a cursor or a row limit would turn parallel workers off.

use std::ffi::c_int;

use canary_core::engine::{Row, Sink};
use canary_core::{Error, Result, Value};
use pgrx::pg_guard;
use pgrx::pg_sys::{self, DestReceiver, Oid};

use super::datum::{self, Scratch};

/// To the executor, a pointer to it is a pointer to its first field.
#[repr(C)]
pub struct Receiver<'a> {
    base: DestReceiver,
    sink: &'a mut dyn Sink,
    types: Vec<Oid>,
    /// Whether the statement is one that gives rows.
    pub has_result: bool,
    scratch: Scratch,
    /// The sink's error, if it has had one.
    pub outcome: Result<()>,
}

impl<'a> Receiver<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        let base = DestReceiver {
            receiveSlot: Some(receive),
            rStartup: Some(start),
            rShutdown: Some(ignore),
            rDestroy: Some(ignore),
            // Any kind that neither SPI nor the executor treats specially.
            mydest: pg_sys::CommandDest::DestTuplestore,
        };
        Self { base, sink, types: Vec::new(), has_result: false, scratch: Scratch::new(), outcome: Ok(()) }
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn start(
    receiver: *mut DestReceiver,
    _command: c_int,
    description: pg_sys::TupleDesc,
) {
    // SAFETY: the executor passes back our receiver.
    let receiver = unsafe { &mut *receiver.cast::<Receiver>() };
    // SAFETY: the executor passes a valid description.
    let columns = unsafe { datum::columns(description) };
    receiver.has_result = true;
    receiver.types = columns.types;
    receiver.outcome = receiver.sink.columns(columns.names);
}

/// Returning false stops the query.
#[pg_guard]
unsafe extern "C-unwind" fn receive(slot: *mut pg_sys::TupleTableSlot, receiver: *mut DestReceiver) -> bool {
    // SAFETY: the executor passes back our receiver.
    let Receiver { sink, types, scratch, outcome, .. } = unsafe { &mut *receiver.cast::<Receiver>() };
    // SAFETY: the slot holds a row of the columns that `start` saw.
    unsafe {
        if ((*slot).tts_nvalid as usize) < types.len() {
            pg_sys::slot_getsomeattrs_int(slot, types.len() as c_int);
        }
    }
    if outcome.is_ok() {
        *outcome = scratch.with(|| sink.row(&Slot { slot, types }));
    }
    outcome.is_ok()
}

unsafe extern "C-unwind" fn ignore(_: *mut DestReceiver) {}

struct Slot<'a> {
    slot: *mut pg_sys::TupleTableSlot,
    types: &'a [Oid],
}

impl Row for Slot<'_> {
    fn width(&self) -> usize {
        self.types.len()
    }

    fn get(&self, column: usize) -> Result<Value> {
        let Some(&kind) = self.types.get(column) else {
            return Err(Error::internal(format_args!("a row has no column {column}")));
        };
        // SAFETY: the column exists, and `receive` has deformed it.
        unsafe {
            let slot = &*self.slot;
            Ok(if *slot.tts_isnull.add(column) {
                Value::Null
            } else {
                datum::read(*slot.tts_values.add(column), kind)
            })
        }
    }
}
