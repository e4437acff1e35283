-- The columns of the relation $1. A default, which a domain can bring too, is printed only if $2,
-- since that waits for the table's lock.
SELECT a.attname AS name,
       format_type(a.atttypid, a.atttypmod) AS declared_type,
       array_position(i.indkey[0 : i.indnkeyatts - 1], a.attnum) AS key_position,
       CASE WHEN $2::boolean THEN coalesce(
           (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum),
           (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = a.atttypid))
       END AS default_sql,
       a.attgenerated <> '' AS is_generated,
       a.attidentity <> '' AS is_identity,
       c.relkind IN ('r', 'p') AS is_in_ordinary_table,
       n.nspname AS schema
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisprimary
WHERE c.oid = $1::oid
ORDER BY a.attnum
