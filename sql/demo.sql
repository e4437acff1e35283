-- What `make demo` shows. Run it from the project's root.
.load dist/canary
.read sql/fleet-schema.sql
.mode box
INSERT INTO agent_ownership (agent_name) VALUES ('atlas'), ('borealis'), ('cygnus');
INSERT INTO schedule_executions (id, agent_name, status, started_at, queued_at, backlog_metadata)
SELECT 'run-' || value, CASE value % 3 WHEN 0 THEN 'borealis' ELSE 'atlas' END, 'queued',
       datetime('now'), datetime('now'), '{}'
FROM json_each('[1, 2, 3, 4, 5]');

CREATE TABLE count_cache AS
SELECT agent_name, count(*) AS count FROM schedule_executions WHERE status = 'queued' GROUP BY agent_name;
CREATE VIEW queued_counts AS SELECT * FROM count_cache;

.print
.print "A small fleet, whose application counts its queue through a cache."
.print "SELECT canary_check('B-01'):"
SELECT json_extract(v, '$.id') AS id, json_extract(v, '$.status') AS status, json_extract(v, '$.message') AS message
FROM (SELECT canary_check('B-01') AS v);

UPDATE schedule_executions SET status = 'running' WHERE id = 'run-1';

.print
.print "One execution starts, and nobody tells the cache."
.print "SELECT canary_check('B-01'):"
SELECT json_extract(v, '$.id') AS id, json_extract(v, '$.status') AS status, json_extract(v, '$.message') AS message
FROM (SELECT canary_check('B-01') AS v);
.print "SELECT * FROM canary_findings('B-01'):"
SELECT key, severity, evidence FROM canary_findings('B-01');
