-- The checks and foreign keys of the tables $1. A key to a partitioned table has a hidden copy for
-- each partition, and Postgres 18 lists NOT NULL here too; both are left out.
SELECT c.conrelid, c.contype::text, c.convalidated, NOT c.connoinherit, pg_get_expr(c.conbin, c.conrelid),
       (SELECT json_agg((SELECT attname FROM pg_attribute WHERE attrelid = c.conrelid AND attnum = k.attnum) ORDER BY k.n)
        FROM unnest(c.conkey) WITH ORDINALITY k (attnum, n) WHERE c.contype = 'f'),
       n.nspname, p.relname,
       (SELECT json_agg((SELECT attname FROM pg_attribute WHERE attrelid = c.confrelid AND attnum = k.attnum) ORDER BY k.n)
        FROM unnest(c.confkey) WITH ORDINALITY k (attnum, n)),
       c.confmatchtype::text, c.confdeltype::text, c.confupdtype::text, c.condeferrable, c.condeferred,
       CASE WHEN c.confdeltype IN ('n', 'd') THEN pg_get_constraintdef(c.oid) END,
       c.contype = 'f' AND c.oid NOT IN (SELECT tgconstraint FROM pg_trigger WHERE tgenabled IN ('D', 'R'))
FROM pg_constraint c
LEFT JOIN pg_class p ON p.oid = c.confrelid
LEFT JOIN pg_namespace n ON n.oid = p.relnamespace
WHERE c.conrelid = ANY ((SELECT $1::oid[])::oid[]) AND (c.contype = 'c' OR c.contype = 'f' AND c.conparentid = 0)
