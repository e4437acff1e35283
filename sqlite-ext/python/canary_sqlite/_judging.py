"""Judges a pack that is only tried, on a connection that may have uncommitted rows. It stores nothing."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _command
from ._client import Client
from ._loading import ensure_loaded

ROWS_SHOWN = 10
#: libpq's status of a transaction in which a statement has failed.
TRANSACTION_FAILED = 3
#: The SQLSTATEs of a missing table or column, and of a denied privilege or row-level security.
BLINDING = {"42P01", "42703", "42501"}


class Unusable(Exception):
    """The pack can't be judged on this database at all."""


@dataclass
class Finding:
    """A check that doesn't pass."""

    id: str
    status: str
    message: str
    definition: dict[str, Any]
    rows: list[Any] = field(default_factory=list)

    def __str__(self) -> str:
        name = f" ({self.definition['name']})" if "name" in self.definition else ""
        lines = [f"canary: {self.id}{name} is {self.status}: {self.message}"]
        lines += [f"  {json.dumps(row, default=str, ensure_ascii=False)}" for row in self.rows]
        if "runbook" in self.definition:
            lines.append(f"Runbook: {self.definition['runbook']}")
        return "\n".join(lines)


class Pack:
    """Its methods take a bare client, since a toolkit's idea of the transaction may not be the server's."""

    def __init__(self, source: str) -> None:
        """`source` is a file's path, or a bundled pack's name."""
        path = Path(source)
        is_bundled = source.isidentifier() and not path.is_file()
        self.source = source if is_bundled else str(path.resolve())
        try:
            self.text = source if is_bundled else path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise Unusable(f"{source} can't be read as UTF-8 text: {error}") from error
        if not self.text.strip():
            raise Unusable(f"{source} is empty")
        #: What `canary explain` says of each check, for Postgres without the extension.
        self.explanations: list[dict[str, Any]] | None = None
        self.is_prepared = False

    def prepare(self, client: Client) -> None:
        """Call it before a test can take locks, since the command has a connection of its own."""
        if client.is_sqlite or self.is_prepared or is_aborted(client):
            return
        with _leaving_no_trace(client):
            if not client.extension_schema():
                self._explained(client)
        self.is_prepared = True

    def judge(self, client: Client) -> list[Finding]:
        if client.is_sqlite:
            ensure_loaded(client)
            return self._by_calls(client, "")
        with _leaving_no_trace(client):
            if schema := client.extension_schema():
                return self._by_calls(client, f"{schema}.")
            return self._by_queries(client)

    def _by_calls(self, client: Client, prefix: str) -> list[Finding]:
        options = json.dumps({"pack": self.text, "sample": ROWS_SHOWN})
        sql = f"SELECT CAST(verdict AS text) AS verdict FROM {prefix}canary_checks({client.placeholders(1)})"
        try:
            rows = client.rows(f"{sql} WHERE status <> 'pass'", options)
        except Exception as error:
            # A check that breaks is a verdict, so canary itself raises only for the pack as a whole.
            if "canary_checks: " in str(error):
                raise Unusable(f"{self.source}: {error}") from error
            raise
        findings = []
        for verdict in (json.loads(row["verdict"]) for row in rows):
            definition = client.call(f"{prefix}canary_explain", verdict["id"], options)["definition"]
            shown = [{"key": violation["key"], **violation["evidence"]} for violation in verdict["sample"]]
            findings.append(Finding(verdict["id"], verdict["status"], verdict["message"], definition, shown))
        return findings

    def _explained(self, client: Client) -> list[dict[str, Any]]:
        if self.explanations is not None:
            return self.explanations
        dsn = _command.dsn_of(client)
        pack = f"--pack={self.source}"
        explanations = []
        for verdict in _command.ask(dsn, "check", pack, "--timeout=1s")["checks"]:
            explanation = _command.ask(dsn, "explain", pack, "--", verdict["id"])
            refusal = f"the check {verdict['id']} has no SQL that works without the extension"
            definition = explanation["definition"]
            if definition.get("min_rows") and definition.get("tolerate"):
                raise Unusable(f"{refusal}: its query can't tell too few rows from a tolerated violation")
            if "blind_if" in definition:
                raise Unusable(f"{refusal}: no one query can heed its `blind_if`")
            if explanation["sql"] is None:
                hint = "\nThe command sees only committed tables." if verdict["status"] == "blind" else ""
                raise Unusable(f"{refusal}: {explanation['why_no_sql']}{hint}")
            explanations.append(explanation)
        self.explanations = explanations
        return explanations

    def _by_queries(self, client: Client) -> list[Finding]:
        explanations = self._explained(client)
        # With row security off, a query raises rather than miss the rows that a policy would hide.
        client.rows(
            "SELECT set_config('row_security', 'off', true), "
            "set_config('transaction_read_only', 'on', true); "
            "SAVEPOINT canary_check"
        )
        findings = []
        for explanation in explanations:
            id, definition = explanation["id"], explanation["definition"]
            sql = f"SELECT count(*) OVER () AS canary_count, * FROM (\n{explanation['sql']}\n) AS canary_rows"
            try:
                rows = client.rows(f"{sql} LIMIT {ROWS_SHOWN}")
                count = rows[0]["canary_count"] if rows else 0
            except Exception as error:
                client.rows("ROLLBACK TO canary_check")
                code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
                status = "blind" if code in BLINDING else "error"
                findings.append(Finding(id, status, str(error).partition("\n")[0], definition))
                continue
            if count > definition.get("tolerate", 0):
                shown = [{name: row[name] for name in row if name != "canary_count"} for row in rows]
                findings.append(
                    Finding(id, "fail", f"{count} violation{'s' * (count > 1)}", definition, shown)
                )
        return findings


def is_aborted(client: Client) -> bool:
    """On Postgres no query runs after one that has failed, until the transaction is rolled back."""
    return not client.is_sqlite and client.driver.info.transaction_status == TRANSACTION_FAILED


@contextmanager
def _leaving_no_trace(client: Client) -> Iterator[None]:
    """On Postgres: no lock, no setting, no error and no open transaction of ours outlasts the block."""
    was_idle = not client.is_in_transaction()
    if not was_idle:
        client.rows("SAVEPOINT canary_test")
    elif getattr(client.driver, "autocommit", False):
        client.rows("BEGIN")
    try:
        yield
    finally:
        if was_idle:
            client.rollback()
        else:
            client.rows("ROLLBACK TO canary_test; RELEASE canary_test")
