-- The enums, domains, composites and ranges of the schemas $1.
SELECT n.nspname AS schema,
       t.typname AS name,
       t.typtype::text AS kind,
       coalesce((SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
                (SELECT json_agg(format('%I %s', attname, format_type(atttypid, atttypmod)) ORDER BY attnum)
                 FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)) AS labels,
       coalesce((SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid),
                format_type(nullif(t.typbasetype, 0), t.typtypmod)) AS base,
       t.typnotnull AS is_not_null,
       pg_get_expr(t.typdefaultbin, 0) AS "default",
       (SELECT collname FROM pg_collation WHERE oid = t.typcollation AND oid <> 100) AS collation,
       (SELECT json_agg(json_build_object('expression', pg_get_expr(conbin, 0), 'is_validated', convalidated))
        FROM pg_constraint WHERE contypid = t.oid AND contype = 'c') AS checks
FROM pg_type t
JOIN pg_namespace n ON n.oid = t.typnamespace
LEFT JOIN pg_class c ON c.oid = t.typrelid
WHERE (t.typtype IN ('e', 'd', 'r') OR c.relkind = 'c')
  AND n.nspname IN (SELECT jsonb_array_elements_text($1::jsonb))
  AND t.typname !~ '^_canary_.+_[0-9a-f]{8}_'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e')
