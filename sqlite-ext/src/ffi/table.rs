//! Table-valued functions: eponymous, direct-only virtual tables over the rows of a finished call.

use std::ffi::{c_char, c_int, c_void};
use std::mem;

use canary_core::api::{Table, TableRows};
use canary_core::sql::quote;
use canary_core::{Dialect, Result, Value};
use sqlite_loadable::ext::{
    sqlite3, sqlite3_context, sqlite3_index_info, sqlite3_module, sqlite3_value, sqlite3_vtab,
    sqlite3_vtab_cursor, sqlite3ext_create_module_v2,
};

use super::{Connection, OK, c_string, destroy, guard, owned_message, sqlite, value};

const CONSTRAINT: c_int = 19;
const EQUALS: u8 = 2;
const DIRECT_ONLY: c_int = 3;

type MakeRows = Box<dyn Fn(&[Value]) -> Result<Table>>;

pub struct VirtualTable {
    pub name: &'static str,
    pub columns: Vec<String>,
    pub parameters: &'static [&'static str],
    pub rows: MakeRows,
}

impl VirtualTable {
    /// Each parameter is a hidden column.
    fn declaration(&self) -> String {
        let visible = self.columns.iter().map(|name| quote(Dialect::Sqlite, name));
        let hidden = self.parameters.iter().map(|name| format!("arg_{name} HIDDEN"));
        let columns: Vec<_> = visible.chain(hidden).collect();
        format!("CREATE TABLE x({})", columns.join(", "))
    }
}

#[repr(C)]
struct Connected {
    base: sqlite3_vtab,
    /// SQLite keeps the module's data until its last table is disconnected.
    table: *const VirtualTable,
}

#[repr(C)]
struct Cursor {
    base: sqlite3_vtab_cursor,
    args: Vec<Value>,
    /// What the call gave for these arguments.
    table: Option<Table>,
    unread: Option<TableRows>,
    /// `None` at the end.
    row: Option<Vec<Value>>,
    position: usize,
}

impl Cursor {
    fn start(&mut self, table: &VirtualTable, args: Vec<Value>) -> Result<()> {
        self.unread = None;
        self.position = 0;
        // The inner loop of a join comes back for every outer row; it must see the same rows.
        if self.table.is_none() || self.args != args {
            self.table = None;
            self.table = Some((table.rows)(&args)?);
            self.args = args;
        }
        self.unread = self.table.as_ref().map(Table::rows);
        self.read_row()
    }

    fn read_row(&mut self) -> Result<()> {
        self.row = self.unread.as_mut().and_then(Iterator::next).transpose()?;
        Ok(())
    }

    /// Runs a callback's body, and gives SQLite its error.
    fn answer(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> c_int {
        let Err(error) = guard(|| body(self)) else { return OK };
        self.row = None;
        // SAFETY: SQLite keeps a table while it has a cursor, and frees the message. One that it never took is ours.
        unsafe {
            let earlier_message = mem::replace(&mut (*self.base.pVtab).zErrMsg, owned_message(&error));
            sqlite!(free(earlier_message.cast()));
        }
        error.sqlite_code()
    }
}

static MODULE: sqlite3_module = sqlite3_module {
    iVersion: 1,
    xConnect: Some(connect),
    xBestIndex: Some(best_index),
    xDisconnect: Some(disconnect),
    xOpen: Some(open),
    xClose: Some(close),
    xFilter: Some(filter),
    xNext: Some(next),
    xEof: Some(eof),
    xColumn: Some(column),
    xRowid: Some(rowid),
    // SAFETY: the other fields are optional callbacks, for which zero is `None`.
    ..unsafe { mem::zeroed() }
};

impl Connection {
    pub fn add_table(self, table: VirtualTable) -> Result<()> {
        let name = c_string(table.name);
        let data = Box::into_raw(Box::new(table)).cast();
        // SAFETY: the connection is open. SQLite owns `data` from here on, even if this fails.
        self.check(unsafe {
            sqlite3ext_create_module_v2(self.0, name.as_ptr(), &MODULE, data, Some(destroy::<VirtualTable>))
        })
    }
}

/// # Safety
/// `cursor` came from [`open`] and is not closed.
unsafe fn parts<'a>(cursor: *mut sqlite3_vtab_cursor) -> (&'a mut Cursor, &'a VirtualTable) {
    // SAFETY: both structs start with their base, and SQLite keeps a table while it has a cursor.
    unsafe { (&mut *cursor.cast(), &*(*(*cursor).pVtab.cast::<Connected>()).table) }
}

unsafe extern "C" fn connect(
    db: *mut sqlite3,
    data: *mut c_void,
    _: c_int,
    _: *const *const c_char,
    out: *mut *mut sqlite3_vtab,
    _: *mut *mut c_char,
) -> c_int {
    // SAFETY: `data` is our table, `out` is SQLite's out-parameter, and it expects a zeroed base.
    unsafe {
        let table = &*data.cast::<VirtualTable>();
        let code = sqlite!(declare_vtab(db, c_string(&table.declaration()).as_ptr()));
        if code == OK {
            sqlite!(vtab_config(db, DIRECT_ONLY));
            *out = Box::into_raw(Box::new(Connected { base: mem::zeroed(), table })).cast();
        }
        code
    }
}

/// Takes each argument from an equality on its hidden column.
unsafe extern "C" fn best_index(connected: *mut sqlite3_vtab, info: *mut sqlite3_index_info) -> c_int {
    // SAFETY: `connected` is ours.
    let table = unsafe { &*(*connected.cast::<Connected>()).table };
    // SAFETY: SQLite lends it to this call alone.
    let info = unsafe { &mut *info };
    for parameter in 0..table.parameters.len() {
        let column = (table.columns.len() + parameter) as c_int;
        match find_argument(info, column) {
            Argument::Absent => break,
            Argument::NotYetKnown => return CONSTRAINT,
            Argument::Constraint(index) => {
                // SAFETY: the array has an element for each constraint.
                let usage = unsafe { &mut *info.aConstraintUsage.add(index) };
                usage.argvIndex = parameter as c_int + 1;
                usage.omit = 1;
            }
        }
    }
    info.estimatedCost = 1000.0;
    info.estimatedRows = 1000;
    OK
}

/// What a plan offers for one hidden column.
enum Argument {
    Absent,
    /// It comes from a table that this join order reaches later.
    NotYetKnown,
    Constraint(usize),
}

fn find_argument(info: &sqlite3_index_info, column: c_int) -> Argument {
    let mut found = Argument::Absent;
    for index in 0..info.nConstraint as usize {
        // SAFETY: only SQLite makes an `info`, and its array has `nConstraint` elements.
        let constraint = unsafe { *info.aConstraint.add(index) };
        if constraint.iColumn == column && constraint.op == EQUALS {
            if constraint.usable != 0 {
                return Argument::Constraint(index);
            }
            found = Argument::NotYetKnown;
        }
    }
    found
}

unsafe extern "C" fn disconnect(connected: *mut sqlite3_vtab) -> c_int {
    // SAFETY: it came from `connect`, and SQLite is done with it. A message that it never took is ours.
    unsafe { sqlite!(free(Box::from_raw(connected.cast::<Connected>()).base.zErrMsg.cast())) };
    OK
}

unsafe extern "C" fn open(connected: *mut sqlite3_vtab, out: *mut *mut sqlite3_vtab_cursor) -> c_int {
    let cursor = Cursor {
        base: sqlite3_vtab_cursor { pVtab: connected },
        args: Vec::new(),
        table: None,
        unread: None,
        row: None,
        position: 0,
    };
    // SAFETY: `out` is SQLite's out-parameter.
    unsafe { *out = Box::into_raw(Box::new(cursor)).cast() };
    OK
}

unsafe extern "C" fn close(cursor: *mut sqlite3_vtab_cursor) -> c_int {
    // SAFETY: it came from `open`, and SQLite is done with it.
    unsafe { destroy::<Cursor>(cursor.cast()) };
    OK
}

unsafe extern "C" fn filter(
    cursor: *mut sqlite3_vtab_cursor,
    _: c_int,
    _: *const c_char,
    count: c_int,
    values: *mut *mut sqlite3_value,
) -> c_int {
    // SAFETY: SQLite passes an open cursor and `count` live values.
    unsafe {
        let (cursor, table) = parts(cursor);
        cursor.answer(|cursor| cursor.start(table, value::read_all(count, values)?))
    }
}

unsafe extern "C" fn next(cursor: *mut sqlite3_vtab_cursor) -> c_int {
    // SAFETY: SQLite passes an open cursor.
    let (cursor, _) = unsafe { parts(cursor) };
    cursor.position += 1;
    cursor.answer(Cursor::read_row)
}

unsafe extern "C" fn eof(cursor: *mut sqlite3_vtab_cursor) -> c_int {
    // SAFETY: SQLite passes an open cursor.
    let (cursor, _) = unsafe { parts(cursor) };
    cursor.row.is_none().into()
}

unsafe extern "C" fn column(
    cursor: *mut sqlite3_vtab_cursor,
    context: *mut sqlite3_context,
    index: c_int,
) -> c_int {
    // SAFETY: SQLite passes an open cursor and a live context.
    unsafe {
        let (cursor, table) = parts(cursor);
        let cell = match (index as usize).checked_sub(table.columns.len()) {
            Some(parameter) => cursor.args.get(parameter),
            None => cursor.row.as_ref().and_then(|row| row.get(index as usize)),
        };
        value::set_result(context, Ok(cell.unwrap_or(&Value::Null)));
    }
    OK
}

unsafe extern "C" fn rowid(cursor: *mut sqlite3_vtab_cursor, out: *mut i64) -> c_int {
    // SAFETY: SQLite passes an open cursor and its out-parameter.
    unsafe {
        let (cursor, _) = parts(cursor);
        *out = cursor.position as i64;
    }
    OK
}
