"""`pytest --canary PACK`: judges the pack after each test that uses the database."""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from ._client import Client
from ._command import CommandFailed
from ._judging import Pack, Unusable, is_aborted
from ._loading import CannotLoad

FIXTURE = "canary_connection"
#: Each of pytest-django's ways to the database goes through this one.
DJANGO_FIXTURE = "_django_db_helper"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("canary").addoption(
        "--canary",
        action="append",
        default=[],
        metavar="PACK",
        help=f"judge this pack after each test that uses the fixture {FIXTURE}, or Django's database",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "no_canary: this test may leave an invariant broken")
    if sources := config.getoption("canary"):
        try:
            config.pluginmanager.register(Judge([Pack(source) for source in sources]), "canary-judge")
        except Unusable as error:
            raise pytest.UsageError(f"--canary: {error}") from error


class Judge:
    """The plugin proper, which is there only under `--canary`."""

    def __init__(self, packs: list[Pack]) -> None:
        self.packs = packs
        #: That of the test which is running.
        self.request: pytest.FixtureRequest | None = None
        self.was_judged = False
        self.tests: Counter[bool] = Counter()

    @pytest.fixture(autouse=True)
    def _canary_request(self, request: pytest.FixtureRequest) -> Iterator[None]:
        self.request = None if request.node.get_closest_marker("no_canary") else request
        self.was_judged = False
        yield
        self.request = None

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        connection = self.connection()
        if connection is None:
            return
        if isinstance(item, pytest.Function) and _is_django_case(item.instance):
            # Such a test tears down and rolls back before pytest hears that it has ended.
            item.obj = self.then_judging(item.obj)
            setattr(item.instance, item.name, item.obj)
        with _ending_the_session():
            for pack in self.packs:
                pack.prepare(Client.of(connection).bare())

    def then_judging(self, test: Callable[[], Any]) -> Callable[[], Any]:
        if inspect.iscoroutinefunction(test):
            test = sys.modules["asgiref.sync"].async_to_sync(test)

        @functools.wraps(test)
        def judged() -> None:
            test()
            self.judge()

        return judged

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """It comes after the test itself, and only if that has not raised."""
        if self.request is not None and not _is_django_case(self.request.instance):
            self.judge()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Any:
        """A report is all that comes back from a worker of pytest-xdist."""
        outcome = yield
        outcome.get_result().canary_judged = self.was_judged

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self.tests[getattr(report, "canary_judged", False)] += 1

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        judged, total = self.tests[True], sum(self.tests.values())
        line = f"canary: judged after {judged} of {total} tests"
        if judged == 0:
            line += f", since none that passed used the fixture {FIXTURE} or Django's database"
        if total > 0:
            terminalreporter.write_line(line, yellow=judged == 0)

    def connection(self) -> Any:
        """That of the test which is running, if it has one."""
        request = self.request
        if request is None:
            return None
        if FIXTURE in request.fixturenames:
            return request.getfixturevalue(FIXTURE)
        if "default" in _django_databases(request):
            return sys.modules["django.db"].connection
        return None

    def judge(self) -> None:
        connection = self.connection()
        if connection is None:
            return
        if why := _why_unreadable(connection):
            warnings.warn(pytest.PytestWarning(f"canary: not judged, since {why}"), stacklevel=1)
            return
        # A SQLAlchemy session may hold rows that it would write before its own next query.
        if getattr(connection, "autoflush", False):
            connection.flush()
        with _ending_the_session():
            client = Client.of(connection).bare()
            findings = [finding for pack in self.packs for finding in pack.judge(client)]
        self.was_judged = True
        if findings:
            pytest.fail("\n\n".join(map(str, findings)), pytrace=False)


def _why_unreadable(connection: Any) -> str | None:
    if _is_closed(connection):
        return "the test has closed its connection"
    is_failed_session = hasattr(connection, "get_bind") and not connection.is_active
    if is_failed_session or is_aborted(Client.of(connection)):
        return "a statement has failed, and the transaction can only be rolled back"
    return None


def _is_closed(connection: Any) -> bool:
    try:
        # sqlite3 and apsw have no flag for it, but raise.
        getattr(connection, "in_transaction", None)
    except Exception:
        return True
    return bool(getattr(connection, "closed", False))


def _is_django_case(instance: object) -> bool:
    testcases = sys.modules.get("django.test.testcases")
    return testcases is not None and isinstance(instance, testcases.SimpleTestCase)


def _django_databases(request: pytest.FixtureRequest) -> Collection[str]:
    """The aliases of those that the test may use."""
    declared: Any = ()
    if _is_django_case(request.instance):
        declared = request.instance.databases
    elif DJANGO_FIXTURE in request.fixturenames:
        marker = request.node.get_closest_marker("django_db")
        declared = (marker and marker.kwargs.get("databases")) or ["default"]
    return ["default"] if declared == "__all__" else declared


@contextmanager
def _ending_the_session() -> Iterator[None]:
    """Every later test would fail in the same way."""
    try:
        yield
    except (CannotLoad, CommandFailed, Unusable) as error:
        pytest.exit(f"--canary: {error}", returncode=pytest.ExitCode.USAGE_ERROR)
