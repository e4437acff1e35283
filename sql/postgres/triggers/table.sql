-- What the triggers need to know of the relation $1.
SELECT n.nspname AS schema,
       c.relname AS name,
       c.relkind::text AS kind,
       c.relpersistence = 't' OR n.nspname IN ('pg_catalog', 'information_schema') AS is_special,
       c.relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid) AS is_in_a_tree,
       c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_heirs,
       (SELECT coalesce(json_agg(json_build_object('schema', pn.nspname, 'name', p.relname, 'is_foreign', p.relkind = 'f')
                                 ORDER BY pn.nspname, p.relname), '[]')
        FROM pg_partition_tree(c.oid) tree JOIN pg_class p ON p.oid = tree.relid JOIN pg_namespace pn ON pn.oid = p.relnamespace
        WHERE c.relkind = 'p' AND p.oid <> c.oid) AS partitions,
       (SELECT coalesce(json_agg(json_build_object(
                   'number', a.attnum, 'name', a.attname,
                   -- From version 18 attnotnull is set even if the constraint is NOT VALID.
                   'is_not_null', a.attnotnull AND NOT EXISTS (
                       SELECT FROM pg_constraint
                       WHERE conrelid = a.attrelid AND contype = 'n' AND conkey[1] = a.attnum AND NOT convalidated),
                   'type_name', format_type(base.oid, -1),
                   'collation', (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
                                 WHERE oid = a.attcollation AND NOT collisdeterministic)) ORDER BY a.attnum), '[]')
        FROM pg_attribute a, LATERAL (
            WITH RECURSIVE up AS (
                SELECT oid, typbasetype FROM pg_type WHERE oid = a.atttypid
                UNION ALL
                SELECT t.oid, t.typbasetype FROM up JOIN pg_type t ON t.oid = up.typbasetype)
            SELECT * FROM up WHERE typbasetype = 0) AS base
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns,
       (SELECT coalesce(json_agg(json_build_object(
                   'columns', (i.indkey::int2[])[0:i.indnkeyatts - 1], 'is_unique', i.indisunique, 'is_primary', i.indisprimary)), '[]')
        FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am am ON am.oid = x.relam
        WHERE i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL AND am.amname IN ('btree', 'hash', 'gist')) AS indexes
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = $1::oid
