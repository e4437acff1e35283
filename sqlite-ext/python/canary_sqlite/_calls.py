"""Judges a check from Python."""

from __future__ import annotations

import datetime
import decimal
import json
from collections.abc import Callable, Mapping
from typing import Any

from ._client import Client


def check(
    connection: Any, id: str, facts: Callable[[], Mapping[str, Any]] | None = None, **options: Any
) -> dict[str, Any]:
    """A check's verdict, from a DB-API connection, SQLAlchemy's Connection or Session, or Django's.

    `facts` returns rows by the fact's name. They are read at another instant than the database, so
    before a failure is reported, both are read once more.
    """

    def judge() -> dict[str, Any]:
        given = options if facts is None else {**options, "facts": dict(facts())}
        return Client.of(connection).call(
            "canary_check", id, json.dumps(given, default=_plain, allow_nan=False)
        )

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
