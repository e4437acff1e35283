-- Accepted keys, without the extension. Its update script describes the columns.
CREATE TABLE @acceptances (
    key text COLLATE "C",
    place bigint,
    why text NOT NULL,
    accepted_at bigint NOT NULL,
    until bigint,
    content bytea NOT NULL,
    PRIMARY KEY (key, place)
);
