-- What goes with the object in `dropped`, which the caller defines. $1 is whether the DROP has CASCADE.
gone(classid, objid) AS (
    SELECT classid, objid FROM dropped
    UNION
    -- It is a view's rule that depends on what the view reads.
    SELECT COALESCE(of_rule.refclassid, d.classid), COALESCE(of_rule.refobjid, d.objid)
    FROM gone
    JOIN pg_catalog.pg_depend d ON d.refclassid = gone.classid AND d.refobjid = gone.objid
    LEFT JOIN pg_catalog.pg_depend of_rule
        ON of_rule.classid = d.classid AND of_rule.objid = d.objid AND of_rule.deptype = 'i'
        AND d.classid = 'pg_catalog.pg_rewrite'::pg_catalog.regclass
    WHERE d.objsubid = 0 AND ($1 OR d.deptype <> 'n')
),
-- No statement names what is part of something else, or what a partition has from its parent.
own AS (
    SELECT classid, objid FROM gone
    EXCEPT SELECT classid, objid FROM dropped
    EXCEPT SELECT classid, objid FROM gone JOIN pg_catalog.pg_depend USING (classid, objid)
    WHERE deptype IN ('i', 'e', 'P', 'S')
),
named(kind, name, in_schema, of_table) AS (
    SELECT relkind::pg_catalog.text, relname, relnamespace, indrelid
    FROM own JOIN pg_catalog.pg_class c ON c.tableoid = classid AND c.oid = objid
    LEFT JOIN pg_catalog.pg_index ON indexrelid = c.oid
    WHERE relkind IN ('v', 'm', 'i', 'I')
    UNION ALL SELECT 'trigger', tgname, NULL, tgrelid
    FROM own JOIN pg_catalog.pg_trigger t ON t.tableoid = classid AND t.oid = objid
    UNION ALL SELECT 'policy', polname, NULL, polrelid
    FROM own JOIN pg_catalog.pg_policy p ON p.tableoid = classid AND p.oid = objid
    UNION ALL SELECT 'constraint', conname, NULL, conrelid
    FROM own JOIN pg_catalog.pg_constraint c ON c.tableoid = classid AND c.oid = objid
    UNION ALL SELECT 'routine', proname, pronamespace, NULL
    FROM own JOIN pg_catalog.pg_proc p ON p.tableoid = classid AND p.oid = objid
    UNION ALL SELECT 'domain', typname, typnamespace, NULL
    FROM own JOIN pg_catalog.pg_type t ON t.tableoid = classid AND t.oid = objid
    WHERE typtype = 'd'
)
SELECT kind, nspname::pg_catalog.text AS schema, name::pg_catalog.text, c.relname::pg_catalog.text AS of_table
FROM named
LEFT JOIN pg_catalog.pg_class c ON c.oid = of_table
JOIN pg_catalog.pg_namespace n ON n.oid = COALESCE(in_schema, c.relnamespace)
WHERE c.relkind IS DISTINCT FROM 't'
