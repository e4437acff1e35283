"""Loads canary on each SQLite connection, and suspends its triggers while `migrate` works."""

from __future__ import annotations

from typing import Any

from django.apps import AppConfig, apps
from django.core.management.base import CommandError
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from .._client import Client
from .._loading import ensure_loaded
from .._suspension import CannotResume, Switch

VENDORS = ("sqlite", "postgresql")


class CanaryConfig(AppConfig):  # type: ignore[misc]
    name = "canary_sqlite.django"
    label = "canary"

    def ready(self) -> None:
        connection_created.connect(_load)
        for connection in connections.all(initialized_only=True):
            if connection.connection is not None:
                _load(connection)
        pre_migrate.connect(_suspend)


def _load(connection: Any, **_: Any) -> None:
    if connection.vendor == "sqlite":
        ensure_loaded(Client.of(connection))


def _switch(alias: str) -> Switch:
    return Switch(connections[alias], "a Django migration")


def _apps_with_models() -> list[AppConfig]:
    """Each signal of `migrate` is sent once for each of these, in this order."""
    return [app for app in apps.get_app_configs() if app.models_module is not None]


def _suspend(sender: AppConfig, using: str, plan: list[Any] | None = None, **_: Any) -> None:
    if sender is not _apps_with_models()[0] or connections[using].vendor not in VENDORS:
        return
    # It is connected this late to come last, so that its failure keeps no other receiver from its work.
    post_migrate.connect(_resume, sender=_apps_with_models()[-1])
    if plan:
        _switch(using).suspend()


def _resume(sender: AppConfig, using: str, **_: Any) -> None:
    """Even after an empty plan, since an earlier run may have failed."""
    post_migrate.disconnect(_resume, sender=sender)
    try:
        _switch(using).resume()
    except CannotResume as error:
        raise CommandError(str(error)) from error
