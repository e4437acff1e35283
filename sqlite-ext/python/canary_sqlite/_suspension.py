"""Takes the triggers of enforced and tracked checks out of the way of another tool's migration."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from . import _command
from ._client import Client
from ._loading import ensure_loaded

#: Without such a table nothing is installed, and the command needn't be asked.
_ANY_STATE = "SELECT 1 FROM pg_catalog.pg_class WHERE relname = '_canary_checks'"


class CannotResume(RuntimeError):
    """An enforced check is violated or no longer runs, so all triggers stay suspended."""


class Switch:
    """Suspends and resumes: by SQL where the database has canary, and otherwise by the command.

    If the connection has a transaction open at first, it joins that. Otherwise it commits each step.
    """

    def __init__(self, connection: Any, why: str) -> None:
        self.client = Client.of(connection)
        self.why = why
        self.is_joined = self.client.is_in_transaction()
        self.dsn: str | None = None
        self.prefix = ""
        if self.client.is_sqlite:
            ensure_loaded(self.client)
        elif schema := self.client.extension_schema():
            self.prefix = f"{schema}."
        self.has_calls = self.client.is_sqlite or bool(self.prefix)
        if not self.has_calls and self.client.rows(_ANY_STATE):
            self.dsn = _command.dsn_of(self.client)
        self._commit()

    def suspend(self) -> None:
        if self.has_calls:
            self.client.call(f"{self.prefix}canary_suspend", self.why)
            self._commit()
        elif self.dsn and self._triggers():
            if self.is_joined:
                raise _command.CommandFailed(
                    "This database has no canary extension, so the command suspends and resumes on a "
                    "connection of its own, and could not see what your open transaction changes. "
                    "Commit first: with SQLAlchemy, use engine.connect() rather than engine.begin()."
                )
            _command.ask(self.dsn, "suspend", f"--why={self.why}")

    def resume(self) -> None:
        """It leaves alone what was suspended for another reason."""
        self._commit()
        if any(row["state"] == "suspended" and row["detail"] == self.why for row in self._triggers()):
            try:
                if self.dsn:
                    _command.ask(self.dsn, "resume")
                else:
                    self.client.call(f"{self.prefix}canary_resume")
            except Exception as error:
                raise CannotResume(
                    f"After {self.why}, canary can't resume: {getattr(error, 'orig', error)}\n"
                    "What was committed stays, and no check is enforced now. Mend the rows, or install the "
                    "changed pack. Then do this again, or run `canary resume`."
                ) from error
        self._commit()

    @contextmanager
    def around(self, has_work: bool = True) -> Iterator[None]:
        """Without work it still resumes, in case an earlier run has left the triggers suspended."""
        self._commit()
        if has_work:
            self.suspend()
        try:
            yield
        except BaseException:
            # The block's own error matters more, and a check that stays suspended says so in its verdict.
            with suppress(Exception):
                if not self.is_joined:
                    self.client.rollback()
                self.resume()
            raise
        self.resume()

    def _triggers(self) -> list[dict[str, Any]]:
        if self.has_calls:
            return self.client.rows(f"SELECT state, detail FROM {self.prefix}canary_triggers()")
        if not self.dsn:
            return []
        try:
            checks = _command.ask(self.dsn, "list")["checks"]
        except _command.CommandFailed as error:
            # The state tables may be empty, or another role's. An outage has the same exit code.
            if "none is installed" in str(error):
                return []
            raise
        return [check["triggers"] for check in checks if "triggers" in check]

    def _commit(self) -> None:
        if not self.is_joined:
            self.client.commit()


def suspended(connection: Any, why: str) -> AbstractContextManager[None]:
    """Removes canary's triggers for the length of a block, and then makes them again.

    That raises `CannotResume` if an enforced check is violated by then, or no longer runs.
    If the connection has no transaction open, what the block leaves open is committed, or rolled back
    if it raises. If it has one, everything joins that, and you end it.
    """
    return Switch(connection, why).around()
