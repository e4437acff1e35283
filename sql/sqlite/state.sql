-- canary's tables on SQLite, made by the first call that stores something. The core puts the schema
-- and the prefix _canary_ in front of each name. The Postgres install script describes the columns.
CREATE TABLE @state (
    format INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    generation INTEGER NOT NULL DEFAULT 0,
    last_alert INTEGER NOT NULL DEFAULT 0,
    pruned_at INTEGER,
    settings TEXT NOT NULL DEFAULT '{}'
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
    search_path TEXT,
    observer INTEGER NOT NULL
);
CREATE INDEX @observers ON _canary_checks (pack) WHERE observer;
CREATE TABLE @records (
    key TEXT NOT NULL,
    id TEXT NOT NULL,
    status TEXT NOT NULL,
    severity TEXT NOT NULL,
    violations INTEGER NOT NULL,
    reason TEXT,
    first_at INTEGER NOT NULL,
    checked_at INTEGER NOT NULL,
    cycles INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    generation INTEGER NOT NULL,
    since INTEGER NOT NULL,
    signature TEXT NOT NULL,
    tracking TEXT NOT NULL,
    PRIMARY KEY (key)
);
CREATE TABLE @history (
    key TEXT NOT NULL,
    run INTEGER NOT NULL,
    id TEXT NOT NULL,
    status TEXT NOT NULL,
    severity TEXT NOT NULL,
    violations INTEGER NOT NULL,
    reason TEXT,
    first_at INTEGER NOT NULL,
    checked_at INTEGER NOT NULL,
    cycles INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    PRIMARY KEY (key, run)
);
CREATE TABLE @alerts (
    id INTEGER NOT NULL,
    check_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    severity TEXT NOT NULL,
    payload TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    delivered_at INTEGER,
    claimed_until INTEGER,
    attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (id)
);
CREATE TABLE @reports (
    key TEXT NOT NULL,
    observed_at INTEGER NOT NULL,
    content TEXT,
    error TEXT,
    PRIMARY KEY (key)
);
CREATE TABLE @memories (
    key TEXT NOT NULL,
    remembered_at INTEGER NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (key)
);
CREATE TABLE @mutes (
    key TEXT NOT NULL,
    until INTEGER NOT NULL,
    why TEXT NOT NULL,
    PRIMARY KEY (key)
);
CREATE INDEX @undelivered ON _canary_alerts (id) WHERE delivered_at IS NULL;
