-- Each row of pg_policy, with its conditions as SQL. The catalog and the migration probes both read a policy
-- here. A probe runs under its script's search_path.
SELECT p.*,
       pg_catalog.pg_get_expr(p.polqual, p.polrelid) AS using_condition,
       pg_catalog.pg_get_expr(p.polwithcheck, p.polrelid) AS check_condition
FROM pg_catalog.pg_policy AS p
