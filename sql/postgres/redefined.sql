-- What this transaction has read, or may have used, and another has redefined since the snapshot.
-- $1 is a JSON list of the schemas on the search_path.
--
-- Postgres plans a query from the catalog as it is now, whatever the snapshot. This query reads the catalog
-- under the snapshot. Every form of DDL either adds an object, or updates or deletes a catalog row, and
-- so leaves its transaction's id in that row's xmax. VACUUM and ANALYZE write in place, and leave none.
WITH held AS MATERIALIZED (
    SELECT locked.relation AS oid, live.type, live.identity, seen.relname, seen.relnamespace,
           -- A concurrent refresh updates this row, but changes only rows, as any write does.
           CASE WHEN live.type = 'materialized view' AND seen.relfilenode = pg_relation_filenode(locked.relation)
                 AND live.identity = format('%s.%I', seen.relnamespace::regnamespace, seen.relname)
                THEN '0' ELSE seen.xmax END AS xmax
    FROM (
        SELECT DISTINCT relation FROM pg_lock_status()
        WHERE locktype = 'relation' AND pid = pg_backend_pid() AND relation >= 16384
    ) AS locked
    CROSS JOIN LATERAL pg_identify_object('pg_class'::regclass, locked.relation, 0) AS live
    LEFT JOIN LATERAL (
        SELECT relname, relnamespace, relfilenode, xmax FROM pg_class WHERE oid = locked.relation OFFSET 0
    ) AS seen ON true
),
was_read AS MATERIALIZED (
    SELECT * FROM held WHERE type IN ('table', 'view', 'materialized view', 'foreign table')
),
path AS MATERIALIZED (
    SELECT oid, nspname, xmax FROM pg_namespace
    WHERE nspname = ANY (ARRAY(
        SELECT (CASE name WHEN '$user' THEN current_user::text ELSE name END)::name
        FROM json_array_elements_text($1::json) AS name
    ))
),
catalog_rows (name, xmax) AS (
    SELECT r.identity, own.xmax
    FROM was_read AS r, LATERAL (
        SELECT r.xmax
        UNION ALL SELECT xmax FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0
        UNION ALL SELECT xmax FROM pg_rewrite WHERE ev_class = r.oid
        UNION ALL SELECT xmax FROM pg_inherits WHERE inhparent = r.oid
        UNION ALL SELECT xmax FROM pg_inherits WHERE inhrelid = r.oid
        UNION ALL SELECT xmax FROM pg_foreign_table WHERE ftrelid = r.oid
        UNION ALL SELECT xmax FROM pg_namespace WHERE oid = r.relnamespace
        -- The planner takes constraints to hold for every row.
        UNION ALL SELECT xmax FROM pg_constraint WHERE conrelid = r.oid
        UNION ALL SELECT xmax FROM pg_index WHERE indrelid = r.oid AND indisunique
        -- The name may have meant another table.
        UNION ALL SELECT xmax FROM pg_class
        WHERE relname = r.relname AND oid <> r.oid AND relnamespace = ANY (ARRAY(SELECT oid FROM path))
        -- The fields of a composite column.
        UNION ALL SELECT composite.xmax
        FROM pg_attribute AS own JOIN pg_type AS type ON type.oid = own.atttypid, LATERAL (
            SELECT xmax FROM pg_class WHERE oid = type.typrelid
            UNION ALL SELECT xmax FROM pg_attribute WHERE attrelid = type.typrelid
        ) AS composite
        WHERE own.attrelid = r.oid AND own.atttypid >= 16384
    ) AS own
    -- These take no lock, so which of them the query used can't be told.
    UNION ALL SELECT 'the schema ' || quote_ident(nspname), xmax FROM path
    UNION ALL SELECT 'the function ' || quote_ident(proname), xmax FROM pg_proc
    WHERE oid >= 16384 AND oid <= 4294967295 AND NOT pg_is_other_temp_schema(pronamespace)
    UNION ALL SELECT 'the operator ' || oprname, xmax FROM pg_operator WHERE oid >= 16384
    UNION ALL SELECT 'a cast', xmax FROM pg_cast WHERE oid >= 16384
    UNION ALL SELECT 'the enum label ' || quote_literal(enumlabel), xmax FROM pg_enum
)
-- The snapshot doesn't have these at all.
SELECT identity FROM was_read WHERE relname IS NULL
UNION ALL
SELECT identity FROM held
WHERE CASE WHEN type = 'index' AND relname IS NULL THEN pg_get_indexdef(oid) LIKE 'CREATE UNIQUE %' END
UNION ALL
SELECT name FROM catalog_rows WHERE @superseded
LIMIT 1
