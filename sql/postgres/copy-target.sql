-- How an INSERT into the relation $1 would differ from a COPY.
SELECT CASE
           WHEN c.relkind NOT IN ('r', 'p', 'f') THEN 'is not a table'
           WHEN row_security_active(c.oid) THEN 'has row-level security, under which COPY is refused'
           WHEN EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3' AND ev_enabled <> 'D')
               THEN 'has a rule, which COPY would pass by'
       END AS obstacle,
       -- COPY fires its AFTER triggers, and checks foreign keys, only once all its rows are in.
       c.relkind = 'p' OR c.relispartition OR EXISTS (
           SELECT FROM pg_trigger
           WHERE tgrelid = c.oid AND tgtype & 4 <> 0 AND (NOT tgisinternal OR tgconstrrelid = c.oid)
       ) AS needs_one_statement
FROM pg_class c
WHERE c.oid = $1::oid
