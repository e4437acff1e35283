-- The columns of the tables $1. `bottom` is the type under any domains, whose NOT NULL and default
-- are the column's too. A default that draws from a sequence which the column owns is a serial.
-- From version 18 a NOT NULL is a constraint too, and attnotnull is set even if that is NOT VALID.
-- The subquery parses the list once, where a bare cast would for every row.
WITH RECURSIVE under(domain, type, required, preset) AS (
    SELECT oid, typbasetype, typnotnull, pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE typtype = 'd'
    UNION ALL
    SELECT u.domain, t.typbasetype, u.required OR t.typnotnull, u.preset
    FROM under u JOIN pg_type t ON t.oid = u.type AND t.typtype = 'd'
), bottom AS MATERIALIZED (
    SELECT u.* FROM under u JOIN pg_type t ON t.oid = u.type AND t.typtype <> 'd'
), odd AS MATERIALIZED (
    SELECT conrelid, conkey[1] AS attnum, convalidated, connoinherit
    FROM pg_constraint WHERE contype = 'n' AND (connoinherit OR NOT convalidated)
)
SELECT a.attrelid AS table_oid,
       a.attname AS name,
       format_type(a.atttypid, a.atttypmod) AS declared_type,
       format_type(b.type, NULL) AS type_under_domain,
       coalesce(b.type, a.atttypid) IN (SELECT enumtypid FROM pg_enum) AS is_enum,
       a.attnotnull OR b.required IS TRUE AS is_not_null,
       odd.convalidated IS NOT FALSE OR b.required IS TRUE AS is_validated,
       odd.connoinherit IS NOT TRUE OR b.required IS TRUE AS is_inherited,
       a.atthasdef OR b.preset IS NOT NULL AS has_expression,
       CASE WHEN a.atthasdef THEN
           (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum)
           ELSE b.preset
       END AS expression,
       nullif(a.attgenerated::text, '') AS generated,
       nullif(a.attidentity::text, '') AS identity,
       CASE WHEN a.attcollation NOT IN (0, 100) THEN
           (SELECT collname FROM pg_collation WHERE oid = a.attcollation)
       END AS collation,
       CASE WHEN a.atthasdef THEN
           (SELECT format('nextval(%L::regclass)', s.objid::regclass) FROM pg_depend s
            WHERE s.refclassid = 'pg_class'::regclass AND s.refobjid = a.attrelid AND s.refobjsubid = a.attnum
              AND s.classid = 'pg_class'::regclass AND s.deptype = 'a'
              AND (SELECT relkind FROM pg_class WHERE oid = s.objid) = 'S' LIMIT 1)
       END AS serial_expression
FROM pg_attribute a
LEFT JOIN bottom b ON b.domain = a.atttypid
LEFT JOIN odd ON odd.conrelid = a.attrelid AND odd.attnum = a.attnum
WHERE a.attrelid = ANY ((SELECT $1::oid[])::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum
