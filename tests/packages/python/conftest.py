"""Tests of the installed wheel. frameworks.rs runs them, with a Postgres cluster in CANARY_TEST_PGHOST."""

import json
import os
import sqlite3
import subprocess
import uuid
from contextlib import closing
from dataclasses import dataclass

import canary_sqlite
import psycopg
import pytest

pytest_plugins = ["pytester"]


@dataclass
class Database:
    engine: str
    url: str

    def connect(self):
        if self.engine != "sqlite":
            return psycopg.connect(self.url, autocommit=True)
        connection = sqlite3.connect(self.url.removeprefix("sqlite:///"), autocommit=True)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def run(self, sql):
        with closing(self.connect()) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def canary(self, *arguments):
        command = [canary_sqlite.command_path(), *arguments, "--format=json", f"--db={self.url}"]
        ran = subprocess.run(command, capture_output=True, text=True)
        assert ran.stdout, ran.stderr
        return json.loads(ran.stdout)

    def trigger_states(self):
        return [check["triggers"]["state"] for check in self.canary("list")["checks"]]

    def canary_tables(self):
        if self.engine == "sqlite":
            return self.run("SELECT name FROM sqlite_master WHERE name LIKE '%canary%'")
        return self.run(r"SELECT relname FROM pg_class WHERE relname LIKE '\_canary%'")


@pytest.fixture(params=["sqlite", "extension", "plain"])
def database(request, tmp_path, monkeypatch):
    """An empty one, which DATABASE_URL names too."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/app.db"
    else:
        host, name = os.environ["CANARY_TEST_PGHOST"], f"py_{uuid.uuid4().hex}"
        template = "template1" if request.param == "extension" else "template0"
        with psycopg.connect(host=host, user="postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} OWNER app TEMPLATE {template}")
        url = f"postgresql://app@/{name}?host={host}"
    monkeypatch.setenv("DATABASE_URL", url)
    return Database(request.param, url)
