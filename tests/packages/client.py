"""Uses the installed wheel on the fleet in app.db, and on the one at the Postgres URL that is given."""

import pathlib
import sqlite3
import sys

import apsw
import canary_sqlite as canary
import sqlalchemy.orm

assert pathlib.Path(canary.loadable_path()).with_name("py.typed").exists()
assert canary.loadable_path().startswith(sys.prefix)


def counts(*readings):
    remaining = list(readings)
    return lambda: {"queued_counts": [{"agent_name": "a1", "count": remaining.pop(0)}]}


def judges(connection):
    assert canary.check(connection, "B-01")["status"] == "pass"
    for readings, status in [((1,), "pass"), ((5, 1), "pass"), ((5, 5), "fail")]:
        assert canary.check(connection, "B-01", counts(*readings))["status"] == status


class Eager(sqlite3.Connection):
    """Is always in a transaction, as sqlite3 is with autocommit=False."""

    def cursor(self, *args):
        if not self.in_transaction:
            super().cursor().execute("BEGIN")
        return super().cursor(*args)


class Autocommit(sqlite3.Connection):
    """Ignores commit(), as sqlite3 does with autocommit=True."""

    autocommit = True

    def commit(self):
        pass


for name, connection in [
    ("apsw.db", apsw.Connection("apsw.db")),
    ("autocommit.db", sqlite3.connect("autocommit.db", factory=Autocommit)),
]:
    connection.cursor().execute("BEGIN")
    canary.load(connection, packs=["health"], migrate="CREATE TABLE kept (a)")
    connection.close()
    stored = "SELECT (SELECT count(*) FROM kept), count(*) FROM _canary_packs"
    assert sqlite3.connect(name).execute(stored).fetchall() == [(0, 1)]

connection = sqlite3.connect("app.db")
canary.load(connection)
judges(connection)

for url, arguments in [("sqlite:///app.db", {"factory": Eager}), (sys.argv[1], {})]:
    engine = sqlalchemy.create_engine(url, connect_args=arguments)
    engine.connect().close()
    canary.load_on_connect(
        engine, packs=["fleet"], migrate="ALTER TABLE agent_ownership ADD COLUMN note TEXT"
    )
    engine.connect().close()
    engine.dispose()
    other = sqlalchemy.create_engine(url)
    canary.load_on_connect(other)
    with other.connect() as first, other.connect() as second:
        assert first.exec_driver_sql("SELECT count(*) FROM canary_invariants").scalar() == 19
        assert first.exec_driver_sql("SELECT count(note) FROM agent_ownership").scalar() == 0
        judges(first)
        judges(sqlalchemy.orm.Session(second))

try:
    canary.load(object())
except canary.CannotLoad as error:
    assert "--enable-loadable-sqlite-extensions" in str(error)
    print("done")
