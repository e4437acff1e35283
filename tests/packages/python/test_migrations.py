"""What Django and Alembic do besides the examples of their guides."""

import sys

import pytest

PACK = """
name = "books"
[[check]]
id = "ledger"
query = "SELECT txn FROM books_entry GROUP BY txn HAVING sum(amount) <> 0"
enforce = true
"""
UNBALANCED = "INSERT INTO books_entry (id, txn, amount) VALUES (1, 7, 5)"

SETTINGS = """
import dj_database_url
SECRET_KEY = "none"
INSTALLED_APPS = ["django.contrib.contenttypes", "canary_sqlite.django", "books"]
DATABASES = {{"default": {{**dj_database_url.config(), "TEST": {test}}}}}
"""
MODELS = """
from django.db import models
class Entry(models.Model):
    txn = models.IntegerField(db_index=True)
    amount = models.IntegerField()
"""
MIGRATION = """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("books", "0001_initial")]
    operations = [migrations.RunSQL({sql!r})]
"""


@pytest.fixture
def manage(pytester, database):
    def run(*arguments):
        return pytester.run(sys.executable, "-m", "django", *arguments)

    test = {"TEMPLATE": "template0"} if database.engine == "plain" else {}
    pytester.makepyfile(settings=SETTINGS.format(test=test), **{"books/__init__": "", "books/models": MODELS})
    pytester.maketxtfile(pack=PACK)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_SETTINGS_MODULE", "settings")
        for command in (["makemigrations", "books"], ["migrate"], ["canary", "install", "pack.txt"]):
            assert run(*command).ret == 0
        yield run


def test_django_stays_suspended_until_a_migration_leaves_no_violation(manage, pytester, database):
    pytester.makepyfile(**{"books/migrations/0002_load": MIGRATION.format(sql=UNBALANCED)})
    failed = manage("migrate")
    failed.stderr.fnmatch_lines(["CommandError: After a Django migration*is violated*"])
    assert database.trigger_states() == ["suspended"]
    assert manage("canary", "--database", "default", "check").ret == 4

    database.run("DELETE FROM books_entry")
    assert manage("migrate").ret == 0
    assert database.trigger_states() == ["active"]
    called = manage(
        "shell", "-c", "from django.core.management import call_command; call_command('canary', 'list')"
    )
    called.stdout.fnmatch_lines(["ledger*enforced*"])


def test_djangos_own_test_cases_are_judged_before_they_roll_back(manage, pytester):
    pytester.makepyfile("""
    from django.test import SimpleTestCase, TestCase, TransactionTestCase
    from books.models import Entry

    class Rolled(TestCase):
        def test_breaks(self): Entry.objects.create(txn=1, amount=1)
        def test_holds(self): Entry.objects.create(txn=1, amount=0)
        async def test_breaks_later(self): await Entry.objects.acreate(txn=1, amount=1)
        def test_skips(self): Entry.objects.create(txn=1, amount=1); self.skipTest("why not")
        def tearDown(self): Entry.objects.all().delete()
    class Flushed(TransactionTestCase):
        def test_breaks(self): Entry.objects.create(txn=1, amount=1)
    class Simple(SimpleTestCase):
        def test_has_no_database(self): pass

    def test_by_fixture(db): Entry.objects.create(txn=1, amount=1)
    def test_by_transactional_fixture(transactional_db): Entry.objects.create(txn=1, amount=0)
    def test_has_no_database(): pass
    """)
    result = pytester.runpytest_subprocess("--canary=pack.txt")
    result.assert_outcomes(failed=4, passed=4, skipped=1, errors=0)
    result.stdout.fnmatch_lines(["canary: judged after 6 of 9 tests"])


ENV = """
import os, sqlalchemy as sa
from alembic import context
from canary_sqlite import alembic as canary
metadata = sa.MetaData()
engine = sa.create_engine(os.environ["DATABASE_URL"])
metadata.reflect(engine, only=["books_entry"])
with engine.connect() as connection:
    context.configure(
        connection, target_metadata=metadata, include_name=canary.include_name, include_schemas=True
    )
    with canary.suspended(context), context.begin_transaction():
        context.run_migrations()
"""
REVISION = """
from alembic import op
revision, down_revision = "1", None
def upgrade(): op.execute({sql!r})
def downgrade(): pass
"""


def test_alembic_suspends_only_to_migrate_and_resumes_after_a_failure(pytester, database):
    def alembic(*arguments, sql=None):
        if sql:
            pytester.makepyfile(**{"migrations/versions/one": REVISION.format(sql=sql)})
        return pytester.run(sys.executable, "-B", "-m", "alembic", *arguments)

    database.run("CREATE TABLE books_entry (id integer PRIMARY KEY, txn integer, amount integer)")
    database.canary("install", pytester.maketxtfile(pack=PACK))
    alembic("init", "migrations")
    pytester.makepyfile(**{"migrations/env": ENV})

    assert "no_such_table" in alembic("upgrade", "head", sql="DELETE FROM no_such_table").stderr.str()
    assert database.trigger_states() == ["active"]
    assert "is violated" in alembic("upgrade", "head", sql=UNBALANCED).stderr.str()
    assert database.trigger_states() == ["suspended"]
    database.run("DELETE FROM books_entry")
    assert alembic("upgrade", "head").ret == 0
    assert database.trigger_states() == ["active"]

    version = "PRAGMA schema_version" if database.engine == "sqlite" else "SELECT max(oid) FROM pg_trigger"
    before = database.run(version)
    for arguments in (["check"], ["current"], ["upgrade", "head"]):
        assert alembic(*arguments).ret == 0
    assert database.run(version) == before
    assert alembic("downgrade", "base").ret == 0
    assert database.run(version) != before
    assert database.trigger_states() == ["active"]


def test_django_migrates_after_the_last_pack_is_uninstalled(manage, pytester):
    assert manage("canary", "uninstall", "books").ret == 0
    pytester.makepyfile(**{"books/migrations/0002_load": MIGRATION.format(sql=UNBALANCED)})
    assert manage("migrate").ret == 0
