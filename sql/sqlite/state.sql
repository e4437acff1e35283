-- canary's tables on SQLite, made by the first call that stores something. The core puts the schema
-- and the prefix _canary_ in front of each name. The Postgres install script describes the columns.
CREATE TABLE @state (
    format INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE @packs (
    key TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    definition TEXT NOT NULL
);
CREATE TABLE @checks (
    key TEXT NOT NULL PRIMARY KEY,
    id TEXT NOT NULL,
    pack TEXT,
    definition TEXT NOT NULL,
    search_path TEXT
);
