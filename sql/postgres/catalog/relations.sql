-- The tables and views of the schemas $1, without extensions' members and canary's own tables. A partition that is half
-- detached has no parent, since no new query of the parent reads it.
SELECT c.oid,
       n.nspname AS schema,
       c.relname AS name,
       c.relkind::text AS kind,
       c.relpersistence = 'u' AS is_unlogged,
       c.relrowsecurity AS has_row_security,
       c.relforcerowsecurity AS forces_row_security,
       CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END AS partition_key,
       pg_get_expr(c.relpartbound, 0) AS partition_bound,
       (SELECT json_agg(json_build_object('schema', pn.nspname, 'name', p.relname) ORDER BY i.inhseqno)
        FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
        WHERE i.inhrelid = c.oid AND NOT i.inhdetachpending) AS parents,
       CASE WHEN c.relkind = 'f' THEN
           (SELECT srvname FROM pg_foreign_table f JOIN pg_foreign_server s ON s.oid = f.ftserver WHERE f.ftrelid = c.oid)
       END AS foreign_server,
       d.description AS comment,
       to_json(c.reloptions) AS options
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
  AND n.nspname IN (SELECT jsonb_array_elements_text($1::jsonb))
  AND c.relname !~ '^_canary_(state|packs|checks|records|history|alerts|reports|memories|mutes|migrations|acceptances)$'
  AND c.relname !~ '^_canary_.+_[0-9a-f]{8}_'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
