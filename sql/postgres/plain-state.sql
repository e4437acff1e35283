-- canary's tables on Postgres without the extension. The core puts the schema and the prefix _canary_ in
-- front of each name. The extension's install script describes the columns. Each table has a key, since a
-- publication of all tables would refuse an update without one.
CREATE TABLE @state (
    format integer PRIMARY KEY,
    revision bigint NOT NULL DEFAULT 0,
    generation bigint NOT NULL DEFAULT 0,
    last_alert bigint NOT NULL DEFAULT 0,
    pruned_at bigint,
    settings text NOT NULL DEFAULT '{}'
);
CREATE TABLE @packs (
    key text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    definition text NOT NULL
);
CREATE TABLE @checks (
    key text COLLATE "C" PRIMARY KEY,
    id text NOT NULL,
    pack text COLLATE "C",
    definition text NOT NULL,
    search_path text,
    observer boolean NOT NULL
);
CREATE INDEX _canary_observers ON @checks (pack) WHERE observer;
CREATE TABLE @records (
    key text COLLATE "C" PRIMARY KEY,
    id text NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    violations bigint NOT NULL,
    reason text,
    first_at bigint NOT NULL,
    checked_at bigint NOT NULL,
    cycles bigint NOT NULL,
    verdict text NOT NULL,
    generation bigint NOT NULL,
    since bigint NOT NULL,
    signature text NOT NULL,
    tracking text NOT NULL
);
CREATE TABLE @history (
    key text COLLATE "C",
    run bigint,
    id text NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    violations bigint NOT NULL,
    reason text,
    first_at bigint NOT NULL,
    checked_at bigint NOT NULL,
    cycles bigint NOT NULL,
    verdict text NOT NULL,
    PRIMARY KEY (key, run)
);
CREATE TABLE @alerts (
    id bigint PRIMARY KEY,
    check_id text NOT NULL,
    kind text NOT NULL,
    severity text NOT NULL,
    payload text NOT NULL,
    created_at bigint NOT NULL,
    delivered_at bigint,
    claimed_until bigint,
    attempts bigint NOT NULL DEFAULT 0
);
CREATE INDEX _canary_undelivered ON @alerts (id) WHERE delivered_at IS NULL;
CREATE INDEX _canary_queues ON @alerts (check_id, id) WHERE delivered_at IS NULL;
CREATE INDEX _canary_leases ON @alerts (claimed_until) WHERE delivered_at IS NULL AND claimed_until IS NOT NULL;
CREATE TABLE @reports (
    key text COLLATE "C" PRIMARY KEY,
    observed_at bigint NOT NULL,
    content text,
    error text
);
CREATE TABLE @memories (
    key text COLLATE "C" PRIMARY KEY,
    remembered_at bigint NOT NULL,
    content text NOT NULL
);
CREATE TABLE @mutes (
    key text COLLATE "C" PRIMARY KEY,
    until bigint NOT NULL,
    why text NOT NULL
);
