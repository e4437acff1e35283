-- Accepted keys. The Postgres update script describes the columns.
CREATE TABLE IF NOT EXISTS @acceptances (
    key TEXT NOT NULL,
    place INTEGER NOT NULL,
    why TEXT NOT NULL,
    accepted_at INTEGER NOT NULL,
    until INTEGER,
    content BLOB NOT NULL,
    PRIMARY KEY (key, place)
)
