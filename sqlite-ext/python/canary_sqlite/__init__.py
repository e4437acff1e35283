"""Loads canary into a SQLite connection, and calls it on SQLite or Postgres."""

from __future__ import annotations

import datetime
import decimal
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

__all__ = ["CannotLoad", "check", "load", "load_on_connect", "loadable_path"]


class CannotLoad(RuntimeError):
    """This connection can't load SQLite extensions."""


def loadable_path() -> str:
    """The library's full path, for a client that loads it by itself."""
    return str(
        Path(__file__).resolve().with_name("canary.dylib" if sys.platform == "darwin" else "canary.so")
    )


def load(connection: Any, *, packs: Sequence[str] = (), migrate: str | None = None) -> None:
    """Loads canary into a connection of sqlite3 or apsw.

    Then it applies the script `migrate`, and installs `packs` (texts, or bundled names). Neither takes
    a lock unless there is work. If either is given, whatever the connection has open is committed.
    """
    if hasattr(connection, "enable_load_extension"):
        allow, load_extension = connection.enable_load_extension, connection.load_extension
    elif hasattr(connection, "enableloadextension"):  # An older apsw, such as Debian 12's.
        allow, load_extension = connection.enableloadextension, connection.loadextension
    else:
        raise CannotLoad(
            f"{type(connection).__module__}.{type(connection).__name__} can't load SQLite extensions. "
            f"If it is from sqlite3, {sys.executable} was built without --enable-loadable-sqlite-extensions: "
            "use a Python from Debian, Homebrew or conda, or the package apsw."
        )
    allow(True)
    try:
        load_extension(loadable_path())
    finally:
        allow(False)
    _set_up(connection, packs, migrate)


def load_on_connect(engine: Any, *, packs: Sequence[str] = (), migrate: str | None = None) -> None:
    """Does what `load` does for every connection of a SQLAlchemy engine.

    On Postgres, where the server has the extension, it only migrates and installs.
    """
    from sqlalchemy import event

    if engine.dialect.name not in ("sqlite", "postgresql"):
        raise CannotLoad(f"canary supports SQLite and Postgres, not {engine.dialect.name}")

    def prepare(connection: Any, record: Any, *_: Any) -> None:
        if record.info.get(prepare):
            return
        if engine.dialect.name == "sqlite":
            load(connection, packs=packs, migrate=migrate)
        else:
            _set_up(connection, packs, migrate)
        record.info[prepare] = True

    event.listen(engine, "connect", prepare)
    # For connections that were in the pool already.
    event.listen(engine, "checkout", prepare)


def check(
    connection: Any, id: str, facts: Callable[[], Mapping[str, Any]] | None = None, **options: Any
) -> dict[str, Any]:
    """A check's verdict, from a DB-API connection, or a SQLAlchemy Connection or Session.

    `facts` returns rows by the fact's name. They are read at another instant than the database, so
    before a failure is reported, both are read once more.
    """

    def judge() -> dict[str, Any]:
        given = options if facts is None else {**options, "facts": dict(facts())}
        return _call(connection, "canary_check", id, json.dumps(given, default=_plain, allow_nan=False))

    verdict = judge()
    return judge() if verdict["status"] == "fail" and facts is not None else verdict


def _plain(value: object) -> object:
    if isinstance(value, (datetime.datetime, datetime.date)):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        if value == value.to_integral_value():
            return int(value)
        if decimal.Decimal(repr(float(value))) == value:
            return float(value)
        raise ValueError("a fact has a Decimal with more digits than a float keeps; pass it in whole units")
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a fact can't hold a {type(value).__name__}")


def _call(connection: Any, function: str, *arguments: str) -> dict[str, Any]:
    if hasattr(connection, "get_bind"):
        connection = connection.connection()
    is_sqlalchemy = hasattr(connection, "exec_driver_sql")
    if is_sqlalchemy:
        is_sqlite = connection.dialect.name == "sqlite"
    else:
        is_sqlite = hasattr(connection, "total_changes") or hasattr(connection, "totalchanges")
    placeholders = ", ".join(["?" if is_sqlite else "CAST(%s AS text)"] * len(arguments))
    sql = f"SELECT CAST({function}({placeholders}) AS text) AS result"
    if is_sqlalchemy:
        result = connection.exec_driver_sql(sql, arguments).scalar_one()
    else:
        cursor = connection.cursor()
        try:
            cursor.execute(sql, arguments)
            row = cursor.fetchall()[0]
            result = row["result"] if isinstance(row, Mapping) else row[0]
        finally:
            cursor.close()
    parsed: dict[str, Any] = json.loads(result)
    return parsed


def _commit(connection: Any) -> None:
    """apsw has no `commit`, and with `autocommit=True` that of sqlite3 or psycopg2 ignores a BEGIN."""
    if hasattr(connection, "commit"):
        connection.commit()
    if getattr(connection, "autocommit", None) is not False and _is_in_transaction(connection):
        cursor = connection.cursor()
        cursor.execute("COMMIT")
        cursor.close()


def _is_in_transaction(connection: Any) -> bool:
    if hasattr(connection, "get_transaction_status"):
        return bool(connection.get_transaction_status())
    return bool(getattr(connection, "in_transaction", False))


def _set_up(connection: Any, packs: Sequence[str], migrate: str | None) -> None:
    """A driver may open a transaction that nobody asked for, and a pool would roll that back."""
    packs = [packs] if isinstance(packs, str) else packs
    if not packs and migrate is None:
        return
    _commit(connection)
    # Outside a transaction a script can also switch the journal mode, or turn foreign keys off.
    opens_transactions = getattr(connection, "autocommit", None) is False
    if opens_transactions:
        connection.autocommit = True
    try:
        if migrate is not None:
            _call(connection, "migrate_if_needed", migrate, '{"apply": true}')
            _commit(connection)
        for pack in packs:
            _call(connection, "canary_install", pack)
            _commit(connection)
    finally:
        if opens_transactions:
            connection.autocommit = False
