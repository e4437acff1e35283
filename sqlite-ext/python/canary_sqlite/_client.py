"""One face for the connections of sqlite3, apsw, psycopg, SQLAlchemy and Django."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import closing
from typing import Any

Row = dict[str, Any]


class Client:
    """A DB-API connection."""

    def __init__(self, connection: Any, dialect: str | None = None) -> None:
        #: The driver's own connection, or SQLAlchemy's adapter of an asynchronous one.
        self.driver = connection
        looks_like_sqlite = hasattr(connection, "total_changes") or hasattr(connection, "totalchanges")
        self.is_sqlite = dialect == "sqlite" if dialect else looks_like_sqlite

    @staticmethod
    def of(connection: Any) -> Client:
        """Takes a DB-API connection, SQLAlchemy's Connection or Session, or Django's connection."""
        if hasattr(connection, "__aenter__") and not hasattr(connection, "__enter__"):
            raise TypeError(
                f"canary can't wait for the asynchronous {type(connection).__name__}. "
                "With SQLAlchemy, call it through `await connection.run_sync(...)`."
            )
        if hasattr(connection, "get_bind"):
            connection = connection.connection()
        if hasattr(connection, "exec_driver_sql"):
            return SqlAlchemyClient(connection)
        if hasattr(connection, "ensure_connection"):
            connection.ensure_connection()
            return Client(connection.connection, connection.vendor)
        if not hasattr(connection, "cursor"):
            raise TypeError(f"canary needs a database connection, and got {type(connection).__name__}")
        return Client(connection)

    def bare(self) -> Client:
        """The same connection, past any toolkit."""
        return Client(self.driver, "sqlite" if self.is_sqlite else "postgresql")

    def address(self) -> dict[str, Any]:
        """On Postgres: libpq's settings for another such connection."""
        info = getattr(self.driver, "driver_connection", self.driver).info
        settings = info.get_parameters() if hasattr(info, "get_parameters") else info.dsn_parameters
        own = {"host": info.host, "port": info.port, "dbname": info.dbname, "user": info.user}
        return {**settings, **own, "password": info.password}

    def rows(self, sql: str, *arguments: str) -> list[Row]:
        """Runs one statement. Without arguments, no character in it is a placeholder."""
        with closing(self.driver.cursor()) as cursor:
            if hasattr(self.driver, "row_factory") and hasattr(cursor, "row_factory"):
                # Plain tuples, whatever a connection of sqlite3 or psycopg 3 makes of its own rows.
                cursor.row_factory = None if self.is_sqlite else lambda _: tuple
            cursor.execute(*((sql, arguments) if arguments else (sql,)))
            if hasattr(cursor, "getdescription"):
                # apsw describes a row only while it is the current one.
                return [_named(cursor.getdescription(), row) for row in cursor]
            if cursor.description is None:
                return []
            return [_named(cursor.description, row) for row in cursor.fetchall()]

    def placeholders(self, count: int) -> str:
        if self.is_sqlite:
            return ", ".join(["?"] * count)
        is_numbered = "asyncpg" in type(self.driver).__module__
        marks = [f"${number + 1}" if is_numbered else "%s" for number in range(count)]
        return ", ".join(f"CAST({mark} AS text)" for mark in marks)

    def call(self, function: str, *arguments: str) -> Row:
        """The result of one of canary's functions that return JSON."""
        sql = f"SELECT CAST({function}({self.placeholders(len(arguments))}) AS text) AS result"
        result: Row = json.loads(self.rows(sql, *arguments)[0]["result"])
        return result

    def extension_schema(self) -> str | None:
        """On Postgres: where canary's functions are, as SQL, if it has the extension of 0.2 or later."""
        found = self.rows(
            "SELECT pronamespace::regnamespace::text AS schema FROM pg_catalog.pg_proc "
            "WHERE proname = 'canary_explain' AND probin = '$libdir/canary' LIMIT 1"
        )
        return str(found[0]["schema"]) if found else None

    def is_in_transaction(self) -> bool:
        driver = getattr(self.driver, "driver_connection", self.driver)
        if hasattr(driver, "info"):
            return bool(driver.info.transaction_status)
        if hasattr(driver, "is_in_transaction"):
            return bool(driver.is_in_transaction())
        return bool(getattr(driver, "in_transaction", False))

    def commit(self) -> None:
        self._end("commit")

    def rollback(self) -> None:
        self._end("rollback")

    def _end(self, how: str) -> None:
        """apsw has no such method, and with `autocommit=True` that of sqlite3 or psycopg2 ignores a BEGIN."""
        if hasattr(self.driver, how):
            getattr(self.driver, how)()
        if getattr(self.driver, "autocommit", None) is not False and self.is_in_transaction():
            self.rows(how.upper())


class SqlAlchemyClient(Client):
    """Its statements go through SQLAlchemy, which must know of each transaction."""

    def __init__(self, connection: Any) -> None:
        super().__init__(connection.connection.dbapi_connection, connection.dialect.name)
        self.connection = connection

    def rows(self, sql: str, *arguments: str) -> list[Row]:
        result = self.connection.exec_driver_sql(
            sql, arguments or None, execution_options={"no_parameters": not arguments}
        )
        return [dict(zip(result.keys(), row)) for row in result] if result.returns_rows else []

    def address(self) -> dict[str, Any]:
        if hasattr(getattr(self.driver, "driver_connection", self.driver), "info"):
            return super().address()
        # A driver that isn't built on libpq, such as asyncpg.
        url = self.connection.engine.url
        parts = url.translate_connect_args(username="user", database="dbname")
        return {"sslmode": url.query.get("ssl"), **parts, **url.query}

    def is_in_transaction(self) -> bool:
        return bool(self.connection.in_transaction())

    def _end(self, how: str) -> None:
        if self.connection.in_transaction():
            getattr(self.connection.get_transaction(), how)()


def _named(description: Any, row: Any) -> Row:
    if isinstance(row, Mapping):
        return dict(row)
    return {column[0]: value for column, value in zip(description, row)}
