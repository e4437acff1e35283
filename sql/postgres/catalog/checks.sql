-- The check constraints of the tables $1.
SELECT conrelid AS table_oid, pg_get_expr(conbin, conrelid) AS expression, convalidated AS is_validated,
       NOT connoinherit AS is_inherited
FROM pg_constraint
WHERE conrelid = ANY ((SELECT $1::oid[])::oid[]) AND contype = 'c'
