-- The columns of the relation $1, each with its place in the primary key.
SELECT a.attname AS name,
       format_type(a.atttypid, a.atttypmod) AS declared_type,
       array_position(i.indkey[0 : i.indnkeyatts - 1], a.attnum) AS key_position
FROM pg_attribute a
LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
