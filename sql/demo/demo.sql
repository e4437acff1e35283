-- What `make demo` shows. Run it from the project's root.
.load dist/canary
.read sql/fleet-schema.sql
.read sql/demo/fleet.sql
CREATE TEMP TABLE run AS
SELECT json_object('now', '2026-01-01T00:00:00Z', 'facts', json(CAST(readfile('sql/demo/facts.json') AS TEXT))) AS options;
-- A first cycle, so that the checks that need memory have some.
CREATE TEMP TABLE first AS SELECT canary_install('fleet'), canary_run(options) FROM run;
.mode box --wrap 80

.print
.print "A healthy fleet. SELECT * FROM canary_checks(:facts):"
SELECT id, json_extract(verdict, '$.name') AS name, status FROM run, canary_checks(options);

.read sql/demo/faults.sql
.print
.print "The same fleet, after the faults in sql/demo/faults.sql:"
SELECT id, json_extract(verdict, '$.name') AS name, status, severity,
       json_extract(verdict, '$.sample[0].key[0]') AS "first violation", reason
FROM run, canary_checks(options) WHERE status <> 'pass';

.print
.print "SELECT * FROM canary_findings('B-01'):"
SELECT e.key AS evidence, e.value FROM canary_findings('B-01') f, json_each(f.evidence) e;
