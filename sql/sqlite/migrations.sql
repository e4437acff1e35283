-- The statements that have run once. The Postgres update script describes the columns.
CREATE TABLE IF NOT EXISTS main._canary_migrations (
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    applied_at INTEGER NOT NULL,
    kin TEXT NOT NULL,
    is_superseded INTEGER NOT NULL
)
