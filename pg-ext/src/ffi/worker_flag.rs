//! One flag in shared memory, by which a parallel worker tells its leader for which kinds of time a helper
//! gave NULL. Postgres gives a worker no other way back but a row, an error or the client's log.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};

use canary_core::Result;
use canary_core::base::time::OddTimes;
use pgrx::pg_sys;

use super::{Ending, subtransaction};

const MAGIC: u64 = u64::from_be_bytes(*b"canary:1");

#[repr(C)]
struct Shared {
    /// With the next, it tells this segment from any other.
    magic: u64,
    leader_pid: i32,
    odd_times: AtomicU8,
}

/// The leader's side.
#[derive(Clone, Copy)]
pub struct WorkerFlag {
    shared: &'static Shared,
    handle: pg_sys::dsm_handle,
}

thread_local!(static OWN: Cell<Option<WorkerFlag>> = const { Cell::new(None) });

impl WorkerFlag {
    /// This backend's, which is made once and lasts until it exits. `None` if the server has no
    /// shared memory to spare.
    pub fn lowered() -> Result<Option<Self>> {
        if OWN.get().is_none() {
            let made = subtransaction(Ending::Rollback, || {
                OWN.set(Some(Self::create()));
                Ok(())
            });
            if let Err(error) = made
                && error.fatal
            {
                return Err(error);
            }
        }
        Ok(OWN.get().inspect(|flag| flag.shared.odd_times.store(0, Ordering::SeqCst)))
    }

    fn create() -> Self {
        // SAFETY: without flags, `dsm_create` raises rather than return null. A segment is aligned for
        // any type, and a pinned one stays mapped until the backend exits.
        unsafe {
            let segment = pg_sys::dsm_create(size_of::<Shared>(), 0);
            pg_sys::dsm_pin_mapping(segment);
            let shared = pg_sys::dsm_segment_address(segment).cast::<Shared>();
            shared.write(Shared { magic: MAGIC, leader_pid: pg_sys::MyProcPid, odd_times: 0.into() });
            Self { shared: &*shared, handle: pg_sys::dsm_segment_handle(segment) }
        }
    }

    /// What a worker gives to [`raise_leaders_flag`].
    pub fn handle(self) -> String {
        self.handle.to_string()
    }

    pub fn odd_times(self) -> OddTimes {
        OddTimes(self.shared.odd_times.load(Ordering::SeqCst))
    }
}

/// The handle comes from a setting, which any role can set. So nothing is written to a segment that
/// is not the flag of this worker's own leader.
pub fn raise_leaders_flag(handle: &str, met: OddTimes) {
    let Ok(handle) = handle.parse() else { return };
    // SAFETY: `dsm_attach` takes any number, and gives null if no segment has it. The segment is read
    // only within its length, as integers, and as a `Shared` only once they show that it is one.
    unsafe {
        let leader = (*pg_sys::MyProc).lockGroupLeader;
        let segment = if leader.is_null() { return } else { pg_sys::dsm_attach(handle) };
        if segment.is_null() {
            return;
        }
        let shared = pg_sys::dsm_segment_address(segment).cast::<Shared>();
        if pg_sys::dsm_segment_map_length(segment) >= size_of::<Shared>()
            && (&raw const (*shared).magic).read_volatile() == MAGIC
            && (&raw const (*shared).leader_pid).read_volatile() == (*leader).pid
        {
            (*shared).odd_times.fetch_or(met.0, Ordering::SeqCst);
        }
        pg_sys::dsm_detach(segment);
    }
}
