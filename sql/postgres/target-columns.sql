-- The columns of the table that a statement writes. A domain can bring a default of its own.
SELECT a.attname AS name,
       format_type(a.atttypid, a.atttypmod) AS type_name,
       coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(t.typdefaultbin, 0)) AS default_sql,
       a.attgenerated <> '' AS is_generated,
       a.attidentity <> '' AS is_identity,
       c.relkind IN ('r', 'p') AS is_in_ordinary_table,
       (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace) AS schema
FROM pg_class c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
WHERE c.oid = $1::oid
ORDER BY a.attnum
