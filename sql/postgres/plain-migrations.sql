-- The statements that have run once, without the extension. Its update script describes the columns.
CREATE TABLE @migrations (
    name text COLLATE "C",
    revision bigint,
    sha256 text NOT NULL,
    applied_at bigint NOT NULL,
    kin text NOT NULL,
    is_superseded integer NOT NULL,
    PRIMARY KEY (name, revision)
);
