"""Two hooks for Alembic's env.py."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _suspension

__all__ = ["include_name", "suspended"]


def include_name(name: str | None, type_: str, parent_names: Mapping[str, str | None]) -> bool:
    """Keeps autogenerate away from canary's tables. Give it to `context.configure`."""
    if type_ == "schema":
        return name not in ("canary", "canary_state")
    return not (type_ == "table" and name is not None and name.startswith("_canary_"))


@contextmanager
def suspended(context: Any) -> Iterator[None]:
    """Suspends canary's triggers around an upgrade or a downgrade. Put it outside `begin_transaction`.

    It does nothing for `--sql`, or for a command that migrates nothing, such as `revision`.
    """
    migration = context.get_context()
    if context.is_offline_mode() or "destination_rev" not in migration.opts:
        yield
        return
    switch = _suspension.Switch(migration.connection, "an Alembic migration")
    with switch.around(has_work=not _is_at_destination(context)):
        yield


def _is_at_destination(context: Any) -> bool:
    migration = context.get_context()
    if migration.opts["destination_rev"] not in ("head", "heads"):
        return False
    return set(migration.get_current_heads()) == set(context.get_head_revisions())
