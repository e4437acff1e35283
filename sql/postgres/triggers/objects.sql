-- The objects of the role's whose names begin with $1. For a tenant, $2 is its schema, and they are there alone.
WITH functions AS (
    SELECT p.oid, p.pronamespace, p.proname, p.prosrc, p.prosecdef FROM pg_proc p
    WHERE p.proname >= $1::name AND p.proname < ($1 || '~')::name AND pg_get_userbyid(p.proowner) = CURRENT_USER
), objects AS (
    SELECT 'FUNCTION' AS kind, pronamespace AS schema, proname AS name, oid::regprocedure::text AS signature,
           CASE WHEN prosecdef THEN prosrc END AS source, NULL::oid AS relation, NULL::oid AS trigger
    FROM functions
    UNION ALL
    SELECT CASE relkind WHEN 'c' THEN 'TYPE' WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, relnamespace, relname, oid::regclass::text, NULL, NULL, NULL
    FROM pg_class
    WHERE relname >= $1::name AND relname < ($1 || '~')::name AND relkind IN ('r', 'c', 'S') AND pg_get_userbyid(relowner) = CURRENT_USER
    UNION ALL
    SELECT 'TRIGGER', f.pronamespace, t.tgname, t.tgenabled::text, NULL, t.tgrelid, t.oid
    FROM functions f
    JOIN pg_depend d ON d.refclassid = 'pg_proc'::regclass AND d.refobjid = f.oid AND d.classid = 'pg_trigger'::regclass
    JOIN pg_trigger t ON t.oid = d.objid AND t.tgfoid = f.oid
)
SELECT o.kind, n.nspname AS schema, o.name, o.signature, o.source, rn.nspname AS table_schema, r.relname AS table_name,
       EXISTS (SELECT FROM pg_trigger WHERE oid = o.trigger AND tgtype & 1 <> 0) AS is_for_each_row,
       to_json(ARRAY(SELECT DISTINCT a.attname FROM pg_depend d JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
                     WHERE d.classid = 'pg_trigger'::regclass AND d.objid = o.trigger AND d.refclassid = 'pg_class'::regclass)) AS columns
FROM objects o
JOIN pg_namespace n ON n.oid = o.schema
LEFT JOIN pg_class r ON r.oid = o.relation
LEFT JOIN pg_namespace rn ON rn.oid = r.relnamespace
WHERE $2 = '' OR n.nspname = $2::name
