"""Loads the library into SQLite connections, and then migrates and installs."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._client import Client


class CannotLoad(RuntimeError):
    """This connection can't load SQLite extensions."""


def loadable_path() -> str:
    """The library's full path, for a client that loads it by itself."""
    name = "canary.dylib" if sys.platform == "darwin" else "canary.so"
    return str(Path(__file__).resolve().with_name(name))


def load(connection: Any, *, packs: Sequence[str] = (), migrate: str | None = None) -> None:
    """Loads canary into a connection of sqlite3 or apsw.

    Then it applies the script `migrate`, and installs `packs` (texts, or bundled names). Neither takes
    a lock unless there is work. If either is given, whatever the connection has open is committed.
    """
    if hasattr(connection, "dialect") or hasattr(connection, "get_bind"):
        raise CannotLoad("For SQLAlchemy, call `load_on_connect(engine)` rather than `load`.")
    _load_library(connection)
    _set_up(Client(connection, "sqlite"), packs, migrate)


def load_on_connect(engine: Any, *, packs: Sequence[str] = (), migrate: str | None = None) -> None:
    """Does what `load` does for every connection of a SQLAlchemy engine, also an asynchronous one.

    On Postgres, where the server has the extension, it only migrates and installs.
    """
    from sqlalchemy import event

    engine = getattr(engine, "sync_engine", engine)
    if engine.dialect.name not in ("sqlite", "postgresql"):
        raise CannotLoad(f"canary supports SQLite and Postgres, not {engine.dialect.name}")

    def prepare(connection: Any, record: Any, *_: Any) -> None:
        if record.info.get(prepare):
            return
        client = Client(connection, engine.dialect.name)
        if client.is_sqlite:
            _load_library(connection)
        _set_up(client, packs, migrate)
        record.info[prepare] = True

    event.listen(engine, "connect", prepare)
    # For connections that were in the pool already.
    event.listen(engine, "checkout", prepare)


def ensure_loaded(client: Client) -> None:
    """SQLite refuses to load it a second time while a cursor is open."""
    if not client.rows("SELECT 1 FROM pragma_function_list WHERE name = 'canary_checks'"):
        _load_library(client.driver)


def _load_library(connection: Any) -> None:
    if hasattr(connection, "run_async"):
        # SQLAlchemy's adapter of aiosqlite, which has the methods whether or not sqlite3 does.
        try:
            connection.run_async(_load_asynchronously)
        except AttributeError as error:
            raise _cannot_load(connection) from error
        return
    if hasattr(connection, "enable_load_extension"):
        allow, load_extension = connection.enable_load_extension, connection.load_extension
    elif hasattr(connection, "enableloadextension"):  # An older apsw, such as Debian 12's.
        allow, load_extension = connection.enableloadextension, connection.loadextension
    else:
        raise _cannot_load(connection)
    if inspect.iscoroutinefunction(allow):
        raise CannotLoad(
            "This connection is asynchronous. Run `await connection.enable_load_extension(True)`, "
            "and then `await connection.load_extension(canary_sqlite.loadable_path())`."
        )
    allow(True)
    try:
        load_extension(loadable_path())
    finally:
        allow(False)


async def _load_asynchronously(connection: Any) -> None:
    await connection.enable_load_extension(True)
    try:
        await connection.load_extension(loadable_path())
    finally:
        await connection.enable_load_extension(False)


def _cannot_load(connection: Any) -> CannotLoad:
    return CannotLoad(
        f"{type(connection).__module__}.{type(connection).__name__} can't load SQLite extensions. "
        f"If it is from sqlite3, {sys.executable} was built without --enable-loadable-sqlite-extensions: "
        "use a Python from Debian, Homebrew or conda, or the package apsw. The command `canary` works "
        "with any Python."
    )


def _set_up(client: Client, packs: Sequence[str], migrate: str | None) -> None:
    """A driver may open a transaction that nobody asked for, and a pool would roll that back."""
    packs = [packs] if isinstance(packs, str) else packs
    if not packs and migrate is None:
        return
    client.commit()
    # Outside a transaction a script can also switch the journal mode, or turn foreign keys off.
    opens_transactions = getattr(client.driver, "autocommit", None) is False
    if opens_transactions:
        client.driver.autocommit = True
    try:
        if migrate is not None:
            client.call("migrate_if_needed", migrate, '{"apply": true}')
            client.commit()
        for pack in packs:
            client.call("canary_install", pack)
            client.commit()
    finally:
        if opens_transactions:
            client.driver.autocommit = False
