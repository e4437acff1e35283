-- The check constraints of the tables $1. Only from version 18 is there a conenforced, so that is read by
-- way of JSON. A constraint that isn't enforced is never validated.
SELECT conrelid AS table_oid, pg_get_expr(conbin, conrelid) AS expression, convalidated AS is_validated,
       convalidated OR (to_jsonb(c) ->> 'conenforced') IS DISTINCT FROM 'false' AS is_enforced,
       NOT connoinherit AS is_inherited
FROM pg_constraint c
WHERE conrelid = ANY ((SELECT $1::oid[])::oid[]) AND contype = 'c'
