"""Loading and suspending, on the drivers that Debian's Python lacks."""

import asyncio
import sqlite3

import canary_sqlite as canary
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

SCRIPT = "CREATE TABLE t (id integer PRIMARY KEY, n integer)"
PACK = "name = 'p'\n[[check]]\nid = 'positive'\ntable = 't'\nholds = 'n > 0'\nenforce = true"


@pytest.mark.parametrize("autocommit", [False, True])
def test_what_load_stores_is_committed_in_either_mode(tmp_path, autocommit):
    connection = sqlite3.connect(tmp_path / "app.db", autocommit=autocommit)
    canary.load(connection, migrate=f"PRAGMA journal_mode = WAL; {SCRIPT}", packs=[PACK])
    assert connection.autocommit is autocommit
    assert connection.in_transaction is not autocommit
    connection.close()

    connection = sqlite3.connect(tmp_path / "app.db", autocommit=autocommit)
    canary.load(connection)
    assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert canary.check(connection, "positive")["status"] == "pass"


@pytest.mark.parametrize(
    ("database", "driver"),
    [
        ("sqlite", "sqlite+aiosqlite"),
        ("extension", "postgresql+asyncpg"),
        ("extension", "postgresql+psycopg"),
    ],
    indirect=["database"],
)
def test_an_asynchronous_engine_loads_migrates_and_installs(database, driver):
    async def statuses():
        engine = create_async_engine(f"{driver}:{database.url.partition(':')[2]}")
        canary.load_on_connect(engine, migrate=SCRIPT, packs=[PACK])
        async with engine.connect() as first, engine.connect() as second:
            with pytest.raises(TypeError, match="run_sync"):
                canary.check(first, "positive")
            verdicts = [await connection.run_sync(canary.check, "positive") for connection in (first, second)]
        await engine.dispose()
        return [verdict["status"] for verdict in verdicts]

    assert asyncio.run(statuses()) == ["pass", "pass"]
    assert database.trigger_states() == ["active"]


@pytest.fixture
def enforced(database, tmp_path):
    database.run(SCRIPT)
    (tmp_path / "pack.toml").write_text(PACK)
    database.canary("install", tmp_path / "pack.toml")
    return database


def test_a_block_is_suspended_and_then_judged(enforced):
    connection = enforced.connect()
    with canary.suspended(connection, "a load"):
        assert enforced.trigger_states() == ["suspended"]
    assert enforced.trigger_states() == ["active"]

    with pytest.raises(ZeroDivisionError), canary.suspended(connection, "a load"):
        connection.execute("BEGIN")
        connection.execute("INSERT INTO t VALUES (1, -1)")
        raise ZeroDivisionError
    assert enforced.trigger_states() == ["active"]

    with pytest.raises(canary.CannotResume, match="is violated"), canary.suspended(connection, "a load"):
        connection.execute("INSERT INTO t VALUES (1, -1)")
    assert enforced.trigger_states() == ["suspended"]


@pytest.mark.parametrize("database", ["plain"], indirect=True)
def test_the_command_finds_its_database_under_asyncpg(enforced):
    def states_inside(connection):
        with canary.suspended(connection, "a load"):
            return enforced.trigger_states()

    async def states():
        engine = create_async_engine(enforced.url.replace("postgresql:", "postgresql+asyncpg:"))
        async with engine.connect() as connection:
            inside = await connection.run_sync(states_inside)
        await engine.dispose()
        return inside + enforced.trigger_states()

    assert asyncio.run(states()) == ["suspended", "active"]


def test_what_someone_else_suspended_stays_so(enforced):
    enforced.canary("suspend", "--why=mine")
    with canary.suspended(enforced.connect(), "a load"):
        pass
    assert enforced.trigger_states() == ["suspended"]


@pytest.mark.parametrize("database", ["extension", "plain"], indirect=True)
def test_an_open_transaction_is_joined_or_refused(enforced):
    with pytest.raises(Exception, match="is violated" if enforced.engine == "extension" else "Commit first"):
        with (
            sqlalchemy.create_engine(enforced.url).begin() as connection,
            canary.suspended(connection, "a load"),
        ):
            connection.exec_driver_sql("INSERT INTO t VALUES (1, -1)")
    assert enforced.trigger_states() == ["active"]
    assert enforced.run("SELECT count(*) FROM t") == [(0,)]
