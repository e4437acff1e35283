//! What no SQL can make the shipped library do: panic. These run in the copy of SQLite that
//! sqlite-loadable builds for its bindings.

use std::ffi::{c_char, c_int};

use sqlite_loadable::ext::sqlite3;

use super::{Connection, Safety, VirtualTable, sqlite3_canary_init};

unsafe extern "C" {
    fn sqlite3_auto_extension(entry: *const ()) -> c_int;
    fn sqlite3_open(path: *const c_char, db: *mut *mut sqlite3) -> c_int;
    fn sqlite3_close(db: *mut sqlite3) -> c_int;
}

#[test]
fn a_panic_in_a_callback_is_an_sql_error() {
    let mut db = std::ptr::null_mut();
    // SAFETY: the entry point has the signature that SQLite expects, and the path is a C string.
    unsafe {
        assert_eq!(sqlite3_auto_extension(sqlite3_canary_init as *const ()), 0);
        assert_eq!(sqlite3_open(c":memory:".as_ptr(), &mut db), 0);
    }
    let connection = Connection(db);
    connection.add_function("boom", 0, Safety::DirectOnly, |_| panic!("100%s sure")).unwrap();
    let rows = Box::new(|_: &[_]| panic!("100%s sure"));
    connection
        .add_table(VirtualTable { name: "booms", columns: vec!["a".into()], parameters: &[], rows })
        .unwrap();
    for sql in ["SELECT boom()", "SELECT * FROM booms"] {
        let error = connection.prepare(sql).unwrap().step().unwrap_err();
        assert_eq!(error.message, "internal error in canary: 100%s sure");
    }
    // SAFETY: the connection is open, and is not used again.
    assert_eq!(unsafe { sqlite3_close(db) }, 0);
}
