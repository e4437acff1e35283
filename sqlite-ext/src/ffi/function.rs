//! Scalar functions.

use std::ffi::c_int;

use canary_core::{Result, Value};
use sqlite_loadable::FunctionFlags as Flags;
use sqlite_loadable::ext::{sqlite3_context, sqlite3_value, sqlite3ext_create_function_v2};

use super::{Connection, c_string, destroy, guard, sqlite, value};

type Function = Box<dyn Fn(&[Value]) -> Result<Value>>;

/// SQLite 3.45 and later want it for a function that returns JSON; older ones ignore it.
const RESULT_SUBTYPE: c_int = 0x100_0000;

#[derive(Clone, Copy)]
pub enum Safety {
    /// Its result depends on its arguments alone, so an index or a constraint may use it.
    Pure,
    /// It has no effects, but may read the clock or the running check.
    Innocuous,
    /// Out of reach of the triggers and views that a file brings with it.
    DirectOnly,
}

impl Safety {
    fn flags(self) -> c_int {
        match self {
            Self::Pure => (Flags::INNOCUOUS | Flags::DETERMINISTIC).bits(),
            Self::Innocuous => Flags::INNOCUOUS.bits(),
            Self::DirectOnly => Flags::DIRECTONLY.bits() | RESULT_SUBTYPE,
        }
    }
}

impl Connection {
    pub fn add_function(
        self,
        name: &str,
        arguments: usize,
        safety: Safety,
        function: impl Fn(&[Value]) -> Result<Value> + 'static,
    ) -> Result<()> {
        let flags = Flags::UTF8.bits() | safety.flags();
        let name = c_string(name);
        let data = Box::into_raw(Box::<Function>::new(Box::new(function))).cast();
        let free = destroy::<Function>;
        // SAFETY: the connection is open. SQLite owns `data` from here on, even if this fails.
        self.check(unsafe {
            sqlite3ext_create_function_v2(
                self.0,
                name.as_ptr(),
                arguments as c_int,
                flags,
                data,
                Some(call),
                None,
                None,
                Some(free),
            )
        })
    }
}

unsafe extern "C" fn call(context: *mut sqlite3_context, count: c_int, values: *mut *mut sqlite3_value) {
    // SAFETY: SQLite passes a live context and arguments, and the user data is our `Function`.
    unsafe {
        let result = guard(|| {
            let function = &*sqlite!(user_data(context)).cast::<Function>();
            function(&value::read_all(count, values)?)
        });
        value::set_result(context, result.as_ref());
    }
}
