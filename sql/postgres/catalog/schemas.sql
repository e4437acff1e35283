-- Every schema, and whether it is the application's rather than the server's or an extension's.
SELECT nspname AS name,
       nspname !~ '^pg_' AND nspname <> 'information_schema'
       AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_namespace'::regclass AND objid = n.oid AND deptype = 'e')
       AS is_read_by_default
FROM pg_namespace n
