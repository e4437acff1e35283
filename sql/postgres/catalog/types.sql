-- The enums, domains, composites and ranges of the schemas $1.
SELECT n.nspname, t.typname, t.typtype::text,
       coalesce((SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
                (SELECT json_agg(format('%I %s', attname, format_type(atttypid, atttypmod)) ORDER BY attnum)
                 FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)),
       coalesce((SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid),
                format_type(nullif(t.typbasetype, 0), t.typtypmod)),
       t.typnotnull, pg_get_expr(t.typdefaultbin, 0),
       (SELECT collname FROM pg_collation WHERE oid = t.typcollation AND oid <> 100),
       (SELECT json_agg(json_build_array(pg_get_expr(conbin, 0), convalidated))
        FROM pg_constraint WHERE contypid = t.oid AND contype = 'c')
FROM pg_type t
JOIN pg_namespace n ON n.oid = t.typnamespace
LEFT JOIN pg_class c ON c.oid = t.typrelid
WHERE (t.typtype IN ('e', 'd', 'r') OR c.relkind = 'c')
  AND n.nspname IN (SELECT jsonb_array_elements_text($1::jsonb))
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e')
