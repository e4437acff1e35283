"""Loads canary on each SQLite connection, and suspends its triggers while `migrate` works."""

from __future__ import annotations

from typing import Any

from django.apps import AppConfig, apps
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from .._client import Client
from .._loading import ensure_loaded
from .._suspension import Switch

VENDORS = ("sqlite", "postgresql")


class CanaryConfig(AppConfig):  # type: ignore[misc]
    name = "canary_sqlite.django"
    label = "canary"

    def ready(self) -> None:
        connection_created.connect(_load)
        for connection in connections.all(initialized_only=True):
            if connection.connection is not None:
                _load(connection)
        # Both signals are sent once for each app that has models.
        first = next((app for app in apps.get_app_configs() if app.models_module is not None), None)
        pre_migrate.connect(_suspend, sender=first)
        post_migrate.connect(_resume, sender=first)


def _load(connection: Any, **_: Any) -> None:
    if connection.vendor == "sqlite":
        ensure_loaded(Client.of(connection))


def _switch(alias: str) -> Switch:
    return Switch(connections[alias], "a Django migration")


def _suspend(using: str, plan: list[Any] | None = None, **_: Any) -> None:
    if plan and connections[using].vendor in VENDORS:
        _switch(using).suspend()


def _resume(using: str, **signal: Any) -> None:
    """Even with an empty plan, since an earlier run may have failed. `flush` sends no plan at all."""
    if "plan" in signal and connections[using].vendor in VENDORS:
        _switch(using).resume()
