"""Loads canary into a SQLite connection, calls it on SQLite or Postgres, and brings its command."""

from ._calls import check
from ._command import CommandFailed, command_path
from ._loading import CannotLoad, load, load_on_connect, loadable_path
from ._suspension import CannotResume, suspended

__all__ = [
    "CannotLoad",
    "CannotResume",
    "CommandFailed",
    "check",
    "command_path",
    "load",
    "load_on_connect",
    "loadable_path",
    "suspended",
]
