-- The policies of the tables $1. The role 0 is PUBLIC, and no other can have the name public.
SELECT p.polrelid AS table_oid,
       p.polname AS name,
       CASE p.polcmd WHEN '*' THEN 'all' WHEN 'r' THEN 'select' WHEN 'a' THEN 'insert'
                     WHEN 'w' THEN 'update' WHEN 'd' THEN 'delete' END AS command,
       p.polpermissive AS is_permissive,
       to_json(ARRAY(SELECT rolname::text FROM pg_roles WHERE oid = ANY (p.polroles)
                     UNION ALL SELECT 'public' WHERE 0 = ANY (p.polroles))) AS roles,
       p.polqual IS NOT NULL AS has_using,
       p.using_condition,
       p.polwithcheck IS NOT NULL AS has_check,
       p.check_condition
FROM (@stored) AS p
WHERE p.polrelid = ANY ((SELECT $1::oid[])::oid[])
