-- The end of `make demo`. The refused COMMIT makes sqlite3 exit with 1.
.load dist/canary
PRAGMA foreign_keys = ON;
CREATE TABLE entries (id INTEGER PRIMARY KEY, txn INTEGER, amount INTEGER);
CREATE INDEX entries_txn ON entries (txn);
CREATE TEMP TABLE defined AS
SELECT canary_define('ledger', 'SELECT txn FROM entries GROUP BY txn HAVING sum(amount) <> 0', '{"enforce": true}');
.mode box

.print
.print "A ledger whose entries must balance at COMMIT:"
.echo on
BEGIN; INSERT INTO entries (txn, amount) VALUES (7, 100), (7, -90);
COMMIT;
SELECT * FROM _canary_refused;
INSERT INTO entries (txn, amount) VALUES (7, -10);
COMMIT;
SELECT count(*) AS committed FROM entries;
