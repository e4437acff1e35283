"""`manage.py canary …`: the `canary` command, on the project's database."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DEFAULT_DB_ALIAS, connections

from ...._command import command_path, conninfo, option


class Command(BaseCommand):  # type: ignore[misc]
    help = "Runs the canary command on this project's database."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=list(connections))
        parser.add_argument("args", nargs=argparse.REMAINDER, metavar="COMMAND ...")

    def run_from_argv(self, argv: list[str]) -> None:
        """From a shell this process becomes the command, which so gets its signals and its terminal."""
        own = argparse.ArgumentParser(prog="manage.py canary", add_help=False, allow_abbrev=False)
        own.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=list(connections))
        # Django has read these two already.
        own.add_argument("--settings")
        own.add_argument("--pythonpath")
        options, arguments = own.parse_known_args(argv[2:])
        try:
            os.execve(command_path(), ["canary", *arguments], _environment(options.database))
        except CommandError as error:
            sys.exit(str(error))

    def handle(self, *args: str, **options: Any) -> None:
        """For `call_command`."""
        environment = _environment(options["database"])
        ran = subprocess.run([command_path(), *args], env=environment, capture_output=True, encoding="utf-8")
        self.stdout.write(ran.stdout, ending="")
        self.stderr.write(ran.stderr, ending="")
        if ran.returncode != 0:
            raise CommandError(f"canary exited with {ran.returncode}", returncode=ran.returncode)


def _environment(alias: str) -> dict[str, str]:
    return {**os.environ, "DATABASE_URL": _dsn(connections[alias])}


def _dsn(connection: Any) -> str:
    if connection.vendor == "sqlite":
        return str(connection.settings_dict["NAME"])
    if connection.vendor != "postgresql":
        raise CommandError(f"canary supports SQLite and Postgres, not {connection.vendor}")
    settings = connection.get_connection_params()
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        settings["options"] = f"{settings.get('options', '')} {option('role', role)}"
    return conninfo(settings)
