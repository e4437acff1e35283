"""Loads and unloads SQLite itself, as Node does for each worker thread, and uses canary each time."""

import _ctypes
import ctypes
import mmap
import sys

taken = []
for _ in range(3):
    sqlite = ctypes.CDLL("libsqlite3.so.0")
    db = ctypes.c_void_p()
    message = ctypes.c_char_p()
    assert sqlite.sqlite3_open(b":memory:", ctypes.byref(db)) == 0
    assert sqlite.sqlite3_enable_load_extension(db, 1) == 0
    code = sqlite.sqlite3_load_extension(db, sys.argv[1].encode(), None, ctypes.byref(message))
    assert code == 0, message.value
    sql = b"SELECT canary_define('C', 'SELECT 1 WHERE 0'); SELECT canary_assert('C')"
    assert sqlite.sqlite3_exec(db, sql, None, None, ctypes.byref(message)) == 0, message.value
    assert sqlite.sqlite3_close(db) == 0
    _ctypes.dlclose(sqlite._handle)
    # Whatever was freed is taken, so that SQLite can't come back at the same address.
    taken += [mmap.mmap(-1, 1 << 16) for _ in range(256)]
print("done")
