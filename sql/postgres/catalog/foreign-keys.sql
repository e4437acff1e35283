-- The foreign keys of the tables $1. A key to a partitioned table has a hidden copy for each
-- partition, which is left out, as is the copy that each partition of its own table has. The triggers of
-- those copies are the ones that enforce it. Postgres 14 has no confdelsetcols, and only from version 18
-- is there a conenforced, so those are read by way of JSON.
WITH RECURSIVE idle(key, relation, firing) AS (
    SELECT tgconstraint, tgrelid, tgenabled FROM pg_trigger WHERE tgenabled IN ('D', 'R') AND tgconstraint <> 0
    UNION
    SELECT c.conparentid, i.relation, i.firing FROM idle i JOIN pg_constraint c ON c.oid = i.key AND c.conparentid <> 0
), exceptions AS MATERIALIZED (
    SELECT i.key, json_agg(json_build_object('schema', n.nspname, 'name', r.relname, 'firing', i.firing)) AS tables
    FROM idle i JOIN pg_class r ON r.oid = i.relation JOIN pg_namespace n ON n.oid = r.relnamespace
    GROUP BY i.key
)
SELECT c.conrelid AS table_oid,
       (SELECT json_agg((SELECT attname FROM pg_attribute WHERE attrelid = c.conrelid AND attnum = k.attnum) ORDER BY k.n)
        FROM unnest(c.conkey) WITH ORDINALITY k (attnum, n)) AS columns,
       n.nspname AS parent_schema,
       p.relname AS parent_name,
       (SELECT json_agg((SELECT attname FROM pg_attribute WHERE attrelid = c.confrelid AND attnum = k.attnum) ORDER BY k.n)
        FROM unnest(c.confkey) WITH ORDINALITY k (attnum, n)) AS parent_columns,
       c.confmatchtype::text AS match_type,
       c.confdeltype::text AS on_delete,
       CASE WHEN c.confdeltype IN ('n', 'd') THEN
           (SELECT string_agg(quote_ident(a.attname), ', ' ORDER BY k.n)
            FROM jsonb_array_elements_text(nullif(to_jsonb(c) -> 'confdelsetcols', 'null')) WITH ORDINALITY k (attnum, n)
            JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.attnum::smallint)
       END AS columns_set_on_delete,
       c.confupdtype::text AS on_update,
       c.condeferrable AS is_deferrable,
       c.condeferred AS is_initially_deferred,
       c.convalidated AS is_validated,
       c.convalidated OR (to_jsonb(c) ->> 'conenforced') IS DISTINCT FROM 'false' AS is_enforced,
       e.tables AS idle_on
FROM pg_constraint c
JOIN pg_class p ON p.oid = c.confrelid
JOIN pg_namespace n ON n.oid = p.relnamespace
LEFT JOIN exceptions e ON e.key = c.oid
WHERE c.conrelid = ANY ((SELECT $1::oid[])::oid[]) AND c.contype = 'f' AND c.conparentid = 0
