-- The columns of the table that a statement writes. A domain can bring a default of its own.
SELECT a.attname, format_type(a.atttypid, a.atttypmod),
       coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(t.typdefaultbin, 0)),
       a.attgenerated <> '', a.attidentity <> '', c.relkind NOT IN ('r', 'p'),
       (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace)
FROM pg_class c
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
WHERE c.oid = $1::oid
ORDER BY a.attnum
