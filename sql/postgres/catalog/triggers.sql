-- The triggers on the relations $1. Each partition, at any depth, has a copy of a row trigger. It is the
-- copy that fires, and it can be switched by itself.
WITH RECURSIVE copies(original, relation, firing) AS (
    SELECT tgparentid, tgrelid, tgenabled FROM pg_trigger WHERE tgparentid <> 0
    UNION ALL
    SELECT t.tgparentid, c.relation, c.firing FROM copies c JOIN pg_trigger t ON t.oid = c.original AND t.tgparentid <> 0
), exceptions AS MATERIALIZED (
    SELECT c.original, json_agg(json_build_object('schema', n.nspname, 'name', r.relname, 'firing', c.firing)) AS tables
    FROM copies c
    JOIN pg_trigger t ON t.oid = c.original AND t.tgenabled <> c.firing
    JOIN pg_class r ON r.oid = c.relation
    JOIN pg_namespace n ON n.oid = r.relnamespace
    GROUP BY c.original
)
SELECT t.tgrelid AS relation_oid, t.tgname AS name, t.tgenabled::text AS firing, e.tables AS differs_on,
       pg_get_triggerdef(t.oid) AS definition
FROM pg_trigger t
LEFT JOIN exceptions e ON e.original = t.oid
WHERE t.tgrelid = ANY ((SELECT $1::oid[])::oid[]) AND NOT t.tgisinternal AND t.tgparentid = 0
  AND t.tgname !~ '^_canary_.+_[0-9a-f]{8}_'
