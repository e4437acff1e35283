-- How an INSERT into the relation $1 would differ from a COPY.
SELECT CASE
           WHEN c.relkind NOT IN ('r', 'p', 'f') THEN 'is not a table'
           WHEN row_security_active(c.oid) THEN 'has row-level security, under which COPY is refused'
           WHEN r.disabling IS NULL THEN NULL
           WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN 'has a rule, which only its owner can pass by'
           -- What the trigger writes would pass by the rule too.
           WHEN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 4 <> 0 AND NOT tgisinternal)
               THEN 'has a rule, which COPY would pass by, and a trigger'
       END AS obstacle,
       r.disabling AS disabling_rules,
       r.enabling AS enabling_rules,
       -- COPY fires its AFTER triggers, and checks foreign keys, only once all its rows are in.
       c.relkind = 'p' OR c.relispartition OR EXISTS (
           SELECT FROM pg_trigger
           WHERE tgrelid = c.oid AND tgtype & 4 <> 0 AND (NOT tgisinternal OR tgconstrrelid = c.oid)
       ) AS needs_one_statement
FROM pg_class c, LATERAL (
    SELECT string_agg(format('DISABLE RULE %I', rulename), ', ') AS disabling,
           string_agg(format('ENABLE %s RULE %I',
                             CASE ev_enabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, rulename), ', ') AS enabling
    FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3' AND ev_enabled <> 'D'
) r
WHERE c.oid = $1::oid
