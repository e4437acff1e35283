"""Runs the `canary` command, for Postgres without the extension."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._client import Client

#: The settings of a connection that decide where it leads, and as whom.
LIBPQ_SETTINGS = (
    "service host hostaddr port dbname user password passfile options "
    "sslmode sslcert sslkey sslpassword sslrootcert sslcrl target_session_attrs"
).split()


class CommandFailed(RuntimeError):
    """The `canary` command has failed. The message is its own."""


def command_path() -> str:
    """The full path of the `canary` command that came with this package."""
    return str(Path(__file__).resolve().with_name("bin") / "canary")


def conninfo(settings: Mapping[str, Any]) -> str:
    """A DSN in libpq's own form, from those of the settings that it knows."""
    given = {name: str(settings[name]) for name in LIBPQ_SETTINGS if settings.get(name)}
    return " ".join(
        "{}='{}'".format(name, re.sub(r"['\\]", r"\\\g<0>", value)) for name, value in given.items()
    )


def option(name: str, value: str) -> str:
    """A server's setting, as libpq's `options` takes it."""
    return "-c {}={}".format(name, re.sub(r"[\s\\]", r"\\\g<0>", value))


def dsn_of(client: Client) -> str:
    """Leads to the same Postgres database, with the same role and `search_path`."""
    settings = client.address()
    # A pooler may refuse `options`, so only what the session has changed goes there.
    changed = client.rows(
        "SELECT name, setting FROM pg_catalog.pg_settings WHERE name = 'search_path' AND source = 'session' "
        "UNION ALL SELECT 'role', current_user WHERE current_user <> session_user"
    )
    options = [settings.get("options", ""), *(option(row["name"], row["setting"]) for row in changed)]
    return conninfo({**settings, "options": " ".join(options).strip()})


def ask(dsn: str, *arguments: str) -> dict[str, Any]:
    """The command's JSON result. A check that doesn't pass is a result too."""
    # A process list would show an argument, and the DSN may hold a password.
    environment = {**os.environ, "DATABASE_URL": dsn}
    command = [command_path(), arguments[0], "--format=json", *arguments[1:]]
    ran = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
    result: dict[str, Any] = json.loads(ran.stdout or "{}")
    if ran.returncode != 0 and not result.get("checks"):
        raise CommandFailed(ran.stderr.strip() or ran.stdout)
    return result
