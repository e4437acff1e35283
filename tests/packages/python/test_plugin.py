"""`pytest --canary`."""

import pytest

PACK = """
name = "shop"
[[check]]
id = "positive"
name = "Amounts are positive"
runbook = "Look at the import."
query = "SELECT id, note FROM t WHERE n < 0 AND note NOT LIKE '%ok%'"
enforce = true
[[check]]
id = "small"
table = "t"
holds = "n < 100"
tolerate = 1
"""

CONFTEST = """
import os, sqlite3, apsw, psycopg, psycopg2, psycopg2.extras, pytest, sqlalchemy.orm
URL = os.environ["DATABASE_URL"]
PATH = URL.removeprefix("sqlite:///")

@pytest.fixture
def canary_connection():
    connection = {connect}
    yield connection
    connection.close()

@pytest.fixture
def run(canary_connection):
    if isinstance(canary_connection, apsw.Connection):
        canary_connection.execute("BEGIN")
    if hasattr(canary_connection, "cursor"):
        return lambda sql: canary_connection.cursor().execute(sql)
    return lambda sql: canary_connection.execute(sqlalchemy.text(sql))
"""

SQLALCHEMY = [
    "sqlalchemy.create_engine(URL).connect()",
    "sqlalchemy.orm.Session(sqlalchemy.create_engine(URL))",
]
SQLITE = ["sqlite3.connect(PATH)", "sqlite3.connect(PATH, autocommit=False)", "apsw.Connection(PATH)"]
POSTGRES = [
    "psycopg.connect(URL, row_factory=psycopg.rows.scalar_row)",
    "psycopg2.connect(URL, cursor_factory=psycopg2.extras.RealDictCursor)",
]
TABLE = "CREATE TABLE t (id integer PRIMARY KEY, n integer, note text)"


@pytest.fixture
def project(pytester, database):
    def run(tests, *arguments, pack=PACK, connect=None):
        drivers = SQLITE if database.engine == "sqlite" else POSTGRES
        pytester.makeconftest(CONFTEST.format(connect=connect or drivers[0]))
        pytester.makepyfile(tests)
        (pytester.path / "pack.toml").write_bytes(pack.replace("\n", "\r\n").encode("utf-8-sig"))
        return pytester.runpytest_subprocess("-p", "no:django", "--strict-markers", *arguments)

    database.run(TABLE)
    return run


BREAKING = """
import pytest
def test_breaks(run): run("INSERT INTO t VALUES (1, -5, 'höpp')")
def test_tolerated(run): run("INSERT INTO t VALUES (1, 500, '')")
def test_without_database(): pass
@pytest.mark.no_canary
def test_on_purpose(run): run("INSERT INTO t VALUES (1, -5, '')")
"""


def test_a_broken_invariant_fails_its_test_on_every_driver(project, database):
    for connect in (SQLITE if database.engine == "sqlite" else POSTGRES) + SQLALCHEMY:
        result = project(BREAKING, "--canary=pack.toml", connect=connect)
        result.assert_outcomes(failed=1, passed=3, errors=0)
        result.stdout.fnmatch_lines(
            [
                "canary: positive (Amounts are positive) is fail: 1 violation",
                '  {*"id": 1, "note": "höpp"}',
                "Runbook: Look at the import.",
                "canary: judged after 2 of 4 tests",
            ]
        )
    assert database.run("SELECT count(*) FROM t") == [(0,)]
    assert database.canary_tables() == []


def test_a_connection_in_autocommit_is_judged_and_a_closed_one_is_not(project):
    tests = """
    def test_holds(run): run("INSERT INTO t VALUES (1, 1, '')")
    def test_closes(canary_connection): canary_connection.close()
    def test_breaks(run): run("UPDATE t SET n = -1")
    """
    connect = 'sqlalchemy.create_engine(URL, isolation_level="AUTOCOMMIT").connect()'
    project(tests, "--canary=pack.toml", connect=connect).assert_outcomes(passed=2, failed=1, warnings=1)


def test_without_the_flag_it_does_nothing(project):
    result = project(BREAKING)
    result.assert_outcomes(passed=4)
    result.stdout.no_fnmatch_line("canary:*")


def test_a_check_that_cannot_see_fails_the_test_and_leaves_the_transaction_usable(project):
    tests = """
    import pytest
    @pytest.fixture
    def cleanup(run):
        yield
        run("SELECT count(*) FROM renamed")
    def test_renames(run, cleanup):
        run("INSERT INTO t VALUES (1, 1, '')")
        run("ALTER TABLE t RENAME TO renamed")
    """
    project(tests, "--canary=pack.toml").assert_outcomes(failed=1, errors=0)


def test_a_query_sees_a_table_that_is_not_committed(project):
    tests = """
    def test_makes(run):
        run("INSERT INTO t VALUES (1, 1, '')")
        run("CREATE TABLE fresh AS SELECT 7 AS id")
    """
    result = project(
        tests, "--canary=pack.toml", pack="name = 'p'\n[[check]]\nid = 'F'\nquery = 'SELECT id FROM fresh'"
    )
    result.stdout.fnmatch_lines(["canary: F is fail: 1 violation"])


def test_a_pack_that_cannot_be_judged_ends_the_session_with_the_cause(project, database):
    misspelt = project(BREAKING, "--canary=pack.toml", pack=PACK.replace("query", "qeury"))
    assert misspelt.ret == pytest.ExitCode.USAGE_ERROR
    assert "qeury" in misspelt.stdout.str() + misspelt.stderr.str()
    project(BREAKING, "--canary=missing.toml").stderr.fnmatch_lines(["*missing.toml can't be read*"])

    generated = "name = 'p'\n[[check]]\nid = 'G'\nqueries = \"SELECT 'SELECT 1 WHERE 1 = 0'\""
    result = project(BREAKING, "--canary=pack.toml", pack=generated)
    if database.engine == "plain":
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        assert "its queries are written while it runs" in result.stdout.str() + result.stderr.str()
    else:
        result.assert_outcomes(passed=4)


@pytest.mark.parametrize("database", ["extension", "plain"], indirect=True)
def test_an_aborted_transaction_is_not_passed_in_silence(project):
    tests = """
    import pytest
    def test_aborts(run):
        with pytest.raises(Exception):
            run("SELECT 1 / 0")
    """
    project(tests, "--canary=pack.toml").assert_outcomes(passed=1, warnings=1)


@pytest.mark.parametrize("database", ["plain"], indirect=True)
def test_row_security_hides_nothing_in_silence(project, database):
    database.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    result = project("def test_nothing(run): pass", "--canary=pack.toml")
    result.stdout.fnmatch_lines(["canary: positive * is blind: *row-level security*"])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_it_works_under_xdist_and_names_a_python_that_cannot_load(project):
    result = project(BREAKING, "--canary=pack.toml", "-n1")
    result.assert_outcomes(failed=1, passed=3)
    result.stdout.fnmatch_lines(["canary: judged after 2 of 4 tests"])

    factory = 'type("C", (sqlite3.Connection,), {"enable_load_extension": property()})'
    hobbled = f"sqlite3.connect(PATH, factory={factory})"
    result = project(BREAKING, "--canary=pack.toml", connect=hobbled)
    assert "--enable-loadable-sqlite-extensions" in result.stdout.str() + result.stderr.str()


@pytest.mark.parametrize("database", ["plain"], indirect=True)
def test_too_few_rows_are_not_taken_for_a_tolerated_violation(project):
    result = project(BREAKING, "--canary=pack.toml", pack=PACK + "min_rows = 100\n")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "too few rows" in result.stdout.str() + result.stderr.str()
